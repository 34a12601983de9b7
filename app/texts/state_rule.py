"""Fitted states as they are stored: one audit's rule, and the map that it hands on to the next."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from collapsescope.app.earlier import START_AFRESH
from collapsescope.app.errors import InputError, check_format
from collapsescope.app.validation import plain
from collapsescope.core.collapse.newcomers import Founded, Newcomers
from collapsescope.core.collapse.states import Assignment, Landmarks, Vectors, assign_to
from collapsescope.core.series import Floats, Ints

if TYPE_CHECKING:
    from .run_form import RunForm

FORMAT = 3
_LATER = ("founded", "forerunners", "within_prompt")


Arrays = TypeVar("Arrays", Landmarks, Founded)


def _npz(about: object, arrays: Mapping[str, Any]) -> bytes:
    """Plain arrays, with no pickles and no timestamps."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, about=json.dumps(about).encode(), **arrays)
    return buffer.getvalue()


def packed(**groups: Landmarks | Founded | None) -> dict[str, Any]:
    held = ((group, vars(arrays)) for group, arrays in groups.items() if arrays)
    named = {f"{group}_{name}": array for group, own in held for name, array in own.items()}
    return {name: array for name, array in named.items() if array is not None}


def unpacked(kind: type[Arrays], group: str, stored: Mapping[str, Any]) -> Arrays | None:
    names = [f"{group}_{item.name}" for item in fields(kind)]
    return kind(*(stored[name] for name in names if name in stored)) if names[0] in stored else None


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
        arrays = packed(landmark=self.landmarks, later=self.later) | {"centres": self.centres}
        return _npz([self.radius, self.labels, self.origin], arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "StateMap":
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            marks = unpacked(Landmarks, "landmark", stored)
            later = unpacked(Founded, "later", stored)
            assert marks is not None
            radius, labels, origin = json.loads(stored["about"].item())
            return cls(stored["centres"], radius, labels, origin, marks, later)

    def resumed(
        self, vectors: Vectors, prompt: Ints | None, model: str | None
    ) -> tuple[Newcomers, Assignment]:
        """Ready to go on with these outputs, and the baseline's state that each one has."""
        marks, size, outputs = self.landmarks, self.centres.shape[1], len(vectors)
        if (model, vectors.shape[1]) != (self.origin["model"], size):
            raise InputError(
                f"The earlier audit's states are for {_made(self.origin['model'], size)}, and "
                f"these are {_made(model, vectors.shape[1])}. Bring the same kind, or "
                f"{START_AFRESH}."
            )
        every = np.concatenate([vectors, marks.vectors.astype(vectors.dtype)])
        if prompt is not None:
            # Each landmark is its own twin, whatever its prompt.
            prompt = np.r_[prompt, np.zeros(len(marks.weight), dtype=int)]
        known = assign_to(every, prompt, self.centres, self.radius, marks)
        # A landmark counts as the first output that is the same, if there is one.
        _, first, which = np.unique(marks.among(every), return_index=True, return_inverse=True)
        fitted = np.bincount(first[which[outputs:]], marks.weight, len(every)).astype(float)
        newcomers = Newcomers(every, fitted, known)
        if self.later:
            newcomers.resume(self.later)
        own = {name: getattr(known, name)[:outputs] for name in ("state", "off_map", "position")}
        return newcomers, replace(known, **own)


def _made(model: str | None, size: int) -> str:
    return f"texts embedded with {model}" if model else f"given vectors of {size} numbers"


@dataclass(frozen=True, eq=False)
class StateRule:
    """`fingerprint` identifies the outputs and settings that it was made from.

    `origin` has the model, its revision, the backend, the seed and the number of long texts.
    `founded` has the later state, or -1, of each step's distinct outputs: run after run, and then
    the trials. `forerunners` has the later state, or -1, that would hold each output of the
    baseline. `within_prompt` has a value for each step of each run, and `forms` one for each run.
    `equal_score_groups` is kept, by run, where the outputs' own scores are withheld. `later`
    describes the later states. Inherited states came with `landmarks`, and the later ones `given`.
    """

    fingerprint: str
    assignment: Assignment
    labels: list[str]
    origin: dict[str, Any]
    founded: Ints
    forerunners: Ints
    within_prompt: Floats
    forms: list["RunForm"] = field(default_factory=list)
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
        about = {
            "format": FORMAT,
            "fingerprint": self.fingerprint,
            "labels": self.labels,
            "origin": self.origin,
            "forms": plain(self.forms),
        }
        if self.equal_score_groups:
            about["equal_score_groups"] = self.equal_score_groups
        arrays = vars(self.assignment) | {name: getattr(self, name) for name in _LATER}
        arrays["position"] = self.assignment.position.astype(np.float16)
        # Where the centres are withheld, so is all else that comes from the texts' meaning.
        if self.assignment.centres.size:
            arrays |= packed(landmark=self.landmarks, given=self.given, later=self.later)
        return _npz(about, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "StateRule":
        from .run_form import RunForm  # A bundle of counts or entropies does without it.

        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            check_format(about["format"], FORMAT, "The rule for the states")
            arrays = {item.name: stored[item.name] for item in fields(Assignment)}
            if "held_out" in stored:  # Format 2 kept the baseline's own assignment apart.
                arrays |= {"state": stored["held_out"], "off_map": stored["held_out_off_map"]}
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
            forms=list(map(RunForm.from_dict, about.get("forms", ()))),
            equal_score_groups=about.get("equal_score_groups", {}),
        )
