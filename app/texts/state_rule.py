"""A fitted state rule with its origin, and the file that it is stored in."""

import io
import json
import zipfile
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from collapsescope.core.collapse.states import Assignment, Founded
from collapsescope.core.series import Floats, Ints

from .state_map import Landmarks, StateMap, packed, unpacked

FORMAT = 2
_LATER = ("founded", "forerunners", "within_prompt")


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
        arrays = {each.name: getattr(self.assignment, each.name) for each in fields(Assignment)}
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
            if about["format"] > FORMAT:
                raise ValueError("the state rule was written by a newer collapsescope")
            arrays = {each.name: stored[each.name] for each in fields(Assignment)}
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
