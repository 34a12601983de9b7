"""Fitted states as they are stored: one audit's rule, and the map that it hands on to the next."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from collapsescope.app.earlier import START_AFRESH
from collapsescope.app.errors import InputError, check_format
from collapsescope.core.collapse.states import Assignment, Founded, Vectors, assign_to
from collapsescope.core.series import Bools, Floats, Ints

FORMAT = 2
_LATER = ("founded", "forerunners", "within_prompt")

# As many as `Newcomers` compares with.
MOST_LANDMARKS = 2_000
# A log with this share of the landmarks among its outputs has grown from theirs. Our choice.
GROWN_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A sample of the outputs that the states were fitted on: what a later flood is unlike."""

    vectors: Vectors
    weight: Floats
    held_out: Ints
    off_map: Bools

    @classmethod
    def of(cls, vectors: Vectors, rows: Ints, weight: Floats, known: Assignment) -> "Landmarks":
        # Embeddings have length 1, and half precision halves the bundle.
        kept = vectors.astype(np.float16) if np.abs(vectors).max() <= 1 else vectors
        return cls(kept, weight, known.held_out[rows], known.held_out_off_map[rows])


Arrays = TypeVar("Arrays", Landmarks, Founded)


def packed(**groups: Landmarks | Founded | None) -> dict[str, Any]:
    held = ((group, vars(arrays)) for group, arrays in groups.items() if arrays)
    return {f"{group}_{name}": array for group, own in held for name, array in own.items()}


def unpacked(kind: type[Arrays], group: str, stored: Mapping[str, Any]) -> Arrays | None:
    names = [f"{group}_{item.name}" for item in fields(kind)]
    return kind(*(stored[name] for name in names)) if names[0] in stored else None


def landmark_rows(fitted: Floats) -> tuple[Ints, Floats]:
    """Which outputs to keep, drawn by how often the baseline has them, and what each stands for."""
    if np.count_nonzero(fitted) <= MOST_LANDMARKS:
        return np.flatnonzero(fitted), fitted[fitted > 0]
    share = fitted.sum() / MOST_LANDMARKS
    marks = (np.arange(MOST_LANDMARKS) + 0.5) * share
    rows, times = np.unique(np.searchsorted(np.cumsum(fitted), marks), return_counts=True)
    return rows, times * share


@dataclass(frozen=True, eq=False)
class StateMap:
    """The baseline's states, and the `later` ones that were founded since."""

    centres: Floats
    radius: float
    labels: list[str]
    origin: dict[str, Any]
    landmarks: Landmarks
    later: Founded | None

    @cached_property
    def digest(self) -> str:
        arrays = self.centres, *packed(later=self.later).values()
        content = b"".join(array.astype("<f8").tobytes() for array in arrays)
        return hashlib.sha256(content).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        about = json.dumps([self.radius, self.labels, self.origin]).encode()
        buffer = io.BytesIO()
        arrays = packed(landmark=self.landmarks, later=self.later)
        np.savez(buffer, about=about, centres=self.centres, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "StateMap":
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            marks, later = (
                unpacked(Landmarks, "landmark", stored),
                unpacked(Founded, "later", stored),
            )
            assert marks is not None
            radius, labels, origin = json.loads(stored["about"].item())
            return cls(stored["centres"], radius, labels, origin, marks, later)

    def assign(
        self, vectors: Vectors, model: str | None
    ) -> tuple[Vectors, Floats, Assignment, bool]:
        """The vectors with the landmarks after them, how often each was fitted, and their states.

        An output that is itself a landmark is held out as it was, so a grown log reads the same.
        The last value says whether this is one.
        """
        marks, size = self.landmarks, self.centres.shape[1]
        if (model, vectors.shape[1]) != (self.origin["model"], size):
            raise InputError(
                f"The earlier audit's states are for {_made(self.origin['model'], size)}, and "
                f"these are {_made(model, vectors.shape[1])}. Bring the same kind, or "
                f"{START_AFRESH}."
            )
        every = np.concatenate([vectors, marks.vectors.astype(vectors.dtype)])
        known = assign_to(every, self.centres, self.radius)
        place = {row.tobytes(): at for at, row in enumerate(marks.vectors)}
        found = np.zeros(len(marks.weight), dtype=bool)
        for row, vector in enumerate(every):
            if (at := place.get(vector.astype(marks.vectors.dtype).tobytes())) is not None:
                known.held_out[row] = marks.held_out[at]
                known.held_out_off_map[row] = marks.off_map[at]
                found[at] |= row < len(vectors)
        return (
            every,
            np.r_[np.zeros(len(vectors)), marks.weight],
            known,
            bool(found.mean() >= GROWN_SHARE),
        )


def first_of(known: Assignment, outputs: int) -> Assignment:
    names = (item.name for item in fields(known) if item.name not in ("centres", "radius"))
    return replace(known, **{name: getattr(known, name)[:outputs] for name in names})


def _made(model: str | None, size: int) -> str:
    return f"texts embedded with {model}" if model else f"given vectors of {size} numbers"


@dataclass(frozen=True, eq=False)
class StateRule:
    """`fingerprint` identifies the outputs and settings that it was made from.

    `origin` has the model, its revision, the backend, the seed and the number of long texts.
    Method 1's rules end there. `founded` has the later state, or -1, of each step's distinct
    outputs: run after run, and then the trials. `forerunners` has the later state, or -1, that
    would hold each output of the baseline. `within_prompt` has a value for each step of each run.
    `equal_score_groups` is kept, by run, where the outputs' own scores are withheld. `later`
    describes the later states. Inherited states came with `landmarks`, and the later ones `given`.
    """

    fingerprint: str
    assignment: Assignment
    labels: list[str]
    origin: dict[str, Any]
    founded: Ints | None = None
    forerunners: Ints | None = None
    within_prompt: Floats | None = None
    equal_score_groups: dict[str, list[float]] = field(default_factory=dict)
    landmarks: Landmarks | None = None
    given: Founded | None = None
    later: Founded | None = None

    def map(self, landmarks: Landmarks) -> StateMap:
        """To be handed on."""
        known = self.assignment
        return StateMap(
            known.centres, known.radius, self.labels, self.origin, landmarks, self.later
        )

    @property
    def inherited(self) -> StateMap | None:
        """The map that it was made from."""
        return replace(self.map(self.landmarks), later=self.given) if self.landmarks else None

    def to_bytes(self) -> bytes:
        """An .npz of plain arrays, with no pickles and no timestamps."""
        about = {
            "format": 1 if self.founded is None else FORMAT,
            "fingerprint": self.fingerprint,
            "labels": self.labels,
            "origin": self.origin,
        }
        arrays = {item.name: getattr(self.assignment, item.name) for item in fields(Assignment)}
        if self.founded is not None:
            arrays |= {name: getattr(self, name) for name in _LATER}
        # Where the centres are withheld, so is all else that comes from the texts' meaning.
        if self.assignment.centres.size:
            arrays |= packed(landmark=self.landmarks, given=self.given, later=self.later)
        if self.equal_score_groups:
            about["equal_score_groups"] = self.equal_score_groups
        arrays |= {
            "position": self.assignment.position.astype(np.float16),
            "about": json.dumps(about).encode(),
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in arrays.items():
                entry = io.BytesIO()
                np.save(entry, array, allow_pickle=False)
                archive.writestr(
                    zipfile.ZipInfo(f"{name}.npy"), entry.getvalue(), zipfile.ZIP_DEFLATED
                )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "StateRule":
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            check_format(about["format"], FORMAT, "The rule for the states")
            arrays = {item.name: stored[item.name] for item in fields(Assignment)}
            later = {name: stored.get(name) for name in _LATER}
            later["landmarks"] = unpacked(Landmarks, "landmark", stored)
            later |= {name: unpacked(Founded, name, stored) for name in ("given", "later")}
        arrays |= {"radius": float(arrays["radius"]), "position": arrays["position"].astype(float)}
        return cls(
            about["fingerprint"],
            Assignment(**arrays),
            about["labels"],
            about["origin"],
            **later,
            equal_score_groups=about.get("equal_score_groups", {}),
        )
