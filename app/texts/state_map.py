"""An earlier audit's states, by which later outputs are sorted."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from collapsescope.app.earlier import START_AFRESH
from collapsescope.app.errors import InputError
from collapsescope.core.collapse.states import Assignment, Founded, Vectors, assign_to
from collapsescope.core.series import Bools, Floats, Ints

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
    held = ((group, vars(each)) for group, each in groups.items() if each)
    return {f"{group}_{name}": array for group, own in held for name, array in own.items()}


def unpacked(kind: type[Arrays], group: str, stored: Mapping[str, Any]) -> Arrays | None:
    names = [f"{group}_{each.name}" for each in fields(kind)]
    return kind(*(stored[name] for name in names)) if names[0] in stored else None


def landmark_rows(fitted: Floats) -> tuple[Ints, Floats]:
    """Which outputs to keep, drawn by how often the baseline has them, and what each stands for."""
    if np.count_nonzero(fitted) <= MOST_LANDMARKS:
        return np.flatnonzero(fitted), fitted[fitted > 0]
    each = fitted.sum() / MOST_LANDMARKS
    marks = (np.arange(MOST_LANDMARKS) + 0.5) * each
    rows, times = np.unique(np.searchsorted(np.cumsum(fitted), marks), return_counts=True)
    return rows, times * each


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
        content = b"".join(each.astype("<f8").tobytes() for each in arrays)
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
    names = (each.name for each in fields(known) if each.name not in ("centres", "radius"))
    return replace(known, **{name: getattr(known, name)[:outputs] for name in names})


def _made(model: str | None, size: int) -> str:
    return f"texts embedded with {model}" if model else f"given vectors of {size} numbers"
