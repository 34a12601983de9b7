"""Getting the state rule for a set of outputs, by the cheapest way that gives the same one.

Every audit has an `Embedder`, so what only texts need is imported where it is used.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Progress, no_progress
from collapsescope.core.collapse.states import Landmarks, landmark_rows

if TYPE_CHECKING:
    from .sorting import Sorting
    from .state_rule import StateMap, StateRule


# Raise this when the same vectors would give another rule, so that cached ones are not used.
_METHOD = "7"
_SORTING = "Sorting the outputs into states"


@dataclass(frozen=True)
class Embedder:
    """A `stored` rule that fits the data is used in place of any model.

    With `stored_only`, there is no other way. `renumbered` vouches that the outputs are those
    that the stored rule was made for, under other names. `inherited` are an earlier audit's states.
    """

    progress: Progress = no_progress
    use_cache: bool = True
    stored: StateRule | None = None
    stored_only: bool = False
    renumbered: bool = False
    inherited: StateMap | None = None

    def rule(self, sorting: Sorting) -> StateRule:
        from collapsescope.app.models.cache import DiskCache
        from collapsescope.app.models.embedding import embed, open_encoder

        from .state_rule import StateRule

        outputs, options, fingerprint = sorting.outputs, sorting.options, sorting.fingerprint
        if self.stored and self.renumbered:
            return replace(self.stored, fingerprint=fingerprint)
        shipped = _shipped() if self.use_cache and not self.stored_only else []
        for known in (self.stored, *shipped):
            if known and known.fingerprint == fingerprint:
                return sorting.with_forms(known, None)
        if self.stored_only:
            raise InputError(
                "The stored states were made for other outputs, or for another baseline, k or "
                "seed. Making new ones takes the original texts."
            )
        states = self._states(sorting.inherited) if sorting.inherited else None
        if outputs.vectors is not None:
            origin = {"model": None, "revision": None, "backend": "given"}
            self.progress(1, _SORTING)
            return sorting.rule(outputs.vectors, origin, states)
        self.progress(0, "Finding the encoder; its first use downloads it")
        encoder = open_encoder(options.encoder, options.backend)
        disk = DiskCache([*encoder.identity, "rule", _METHOD]) if self.use_cache else None
        if disk and (cached := disk.get([fingerprint])):
            return StateRule.from_bytes(cached[fingerprint])
        vectors, long = embed(outputs.texts, encoder, self.progress, use_cache=self.use_cache)
        self.progress(1, _SORTING)
        rule = sorting.rule(vectors, encoder.identity._asdict() | {"long_texts": long}, states)
        if disk:
            disk.put({fingerprint: rule.to_bytes()})
        return rule

    def hand_on(self, sorting: Sorting, rule: StateRule) -> StateMap:
        """An audit's states, for the next. A first audit's baseline is embedded again for them."""
        from collapsescope.app.models.embedding import embed, open_encoder

        if rule.landmarks is not None:
            return rule.map(rule.landmarks)
        outputs, options = sorting.outputs, sorting.options
        rows, weight = landmark_rows(sorting.fitted)
        if outputs.vectors is not None:
            vectors = outputs.vectors[rows]
        else:
            texts = [outputs.texts[at] for at in rows]
            encoder = open_encoder(options.encoder, options.backend)
            vectors, _ = embed(texts, encoder, self.progress, use_cache=self.use_cache)
        prompts = None if sorting.prompts is None else sorting.prompts[rows]
        return rule.map(Landmarks.of(vectors, weight, prompts))

    def _states(self, digest: str) -> StateMap:
        for states in (self.inherited, self.stored and self.stored.inherited):
            if states and states.digest == digest:
                return states
        raise InputError(
            "These settings sort outputs into an earlier audit's states, which only a bundle "
            "holds. Give that audit's bundle, or this one's, as --since."
        )


@cache
def _shipped() -> list[StateRule]:
    """The rules of the demos, which let them open without a model."""
    from .state_rule import StateRule

    stored = (
        file for file in files("collapsescope.demo_data").iterdir() if file.name.endswith(".npz")
    )
    return [StateRule.from_bytes(file.read_bytes()) for file in stored]
