"""Making the state rule from the outputs' vectors."""

import hashlib
import re
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError, counted
from collapsescope.app.models.embedding import DEFAULT_MODEL, MULTILINGUAL_MODEL
from collapsescope.app.read.counting.outputs import Outputs
from collapsescope.app.read.notes import Routine
from collapsescope.app.settings import ClusterOptions
from collapsescope.core.collapse.newcomers import Newcomers
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.outputs import pair_entropy
from collapsescope.core.collapse.states import DEFAULT_STATES, Assignment, Vectors, assign_states
from collapsescope.core.series import Floats, Ints

from .run_form import RunForm
from .state_labels import label_states, looks_foreign
from .state_rule import StateMap, StateRule

# A point or a comma before a digit belongs to a number.
_PUNCTUATION = re.compile(r"(?:[\s!?;:…\"'“”‘’。！？，]|[.,](?!\d))+")


@dataclass(frozen=True, eq=False)
class Sorting:
    """What a rule is made from. `runs` has each run's counts of outputs, and its baseline steps.

    `inherited` is the digest of an earlier audit's states, which are then not fitted again.
    """

    outputs: Outputs
    runs: list[tuple[CountTable, Ints]]
    trials: list[CountTable]
    options: ClusterOptions
    inherited: str = ""

    @cached_property
    def fitted(self) -> Floats:
        """How often the baselines have each distinct output."""
        pooled = sum(table.pooled(baseline) for table, baseline in self.runs)
        return np.bincount(self.outputs.content, pooled).astype(float)

    @property
    def tables(self) -> list[CountTable]:
        return [*(table for table, _ in self.runs), *self.trials]

    @cached_property
    def prompts(self) -> Ints | None:
        """For each distinct output, the digest of the prompt that it first answered."""
        outputs = self.outputs
        if outputs.prompt is None:
            return None
        cells = np.concatenate(
            [*(table.state for table in self.tables), range(len(outputs.prompt))]
        )
        _, first = np.unique(outputs.content[cells], return_index=True)
        prompt: Ints = outputs.prompt[cells[first]]
        return prompt if outputs.prompt_digests is None else outputs.prompt_digests[prompt]

    @cached_property
    def _first_cells(self) -> dict[CountTable, int]:
        sizes = (len(self.by_content(table).step) for table in self.tables)
        return dict(zip(self.tables, accumulate(sizes, initial=0), strict=False))

    def states_in(self, table: CountTable, rule: StateRule) -> Ints:
        """The state of each cell of one of the `tables`."""
        content = self.outputs.content[table.state]
        _, place = np.unique(table.step << 32 | content, return_inverse=True)
        founded = rule.founded[self._first_cells[table] + place]
        return np.where(founded < 0, rule.assignment.state[content], founded)

    def with_forms(self, rule: StateRule, vectors: Vectors | None) -> StateRule:
        """They are kept in the rule, so that they are there when the texts are withheld."""
        if rule.forms or not self.outputs.texts:
            return rule
        forms = [
            RunForm.of(self.outputs, table, self.states_in(table, rule), int(baseline[0]), vectors)
            for table, baseline in self.runs
        ]
        return replace(rule, forms=forms)

    def by_content(self, table: CountTable) -> CountTable:
        """With an output's prompts taken together."""
        return table.regrouped(self.outputs.content[table.state], table.n_states)

    @cached_property
    def fingerprint(self) -> str:
        outputs, options = self.outputs, self.options
        digest = hashlib.sha256(self.fitted.astype("<f8").tobytes())
        choices = options.states, options.seed, options.encoder, options.backend
        for part in (*map(str, choices), *outputs.texts):
            digest.update(part.encode("utf-8", "surrogatepass") + b"\0")
        if outputs.vectors is not None:
            digest.update(outputs.vectors.astype("<f4").tobytes())
        # States are founded step by step, so it matters where each output stands.
        prompt = np.zeros_like(outputs.content) if outputs.prompt is None else outputs.prompt
        for table in self.tables:
            cells = table.step, outputs.content[table.state], prompt[table.state], table.weight
            digest.update(np.array(cells, "<f8")[:, np.lexsort(cells)].tobytes() + b"\0")
        for _, baseline in self.runs:
            digest.update(baseline.astype("<i8").tobytes() + b"\0")
        digest.update(self.inherited.encode())
        return digest.hexdigest()

    def rule(self, vectors: Vectors, origin: dict[str, Any], given: StateMap | None) -> StateRule:
        """With an earlier audit's states, every step comes after the baseline."""
        if given:
            newcomers, known = given.resumed(vectors, self.prompts, origin["model"])
            after, named, seed = [-1] * len(self.runs), given.labels, given.origin["seed"]
        else:
            known = self._baseline_states(vectors)
            newcomers, named, seed = Newcomers(vectors, self.fitted, known), [], self.options.seed
            after = [int(baseline[-1]) for _, baseline in self.runs]
        contents = [text.encode(errors="replace") for text in self.outputs.texts]
        if self.outputs.vectors is not None:
            contents = [vector.tobytes() for vector in vectors]
        names = np.array(list(map(zlib.crc32, contents)))

        # Trials come last, so that adding one changes nothing in a run.
        tables = [self.by_content(table) for table in self.tables]
        founded = newcomers.follow(tables[: len(self.runs)], after, names)
        forerunners = newcomers.forerunners()[: len(vectors)]
        founded += newcomers.follow(tables[len(self.runs) :], [-1] * len(self.trials), names)

        state, content = np.concatenate(founded), np.concatenate([table.state for table in tables])
        old, new = np.flatnonzero(self.fitted), state >= 0
        members = np.r_[old, content[new]], np.r_[known.state[old], state[new]]
        labels = label_states(self.outputs.texts, *members, newcomers.states)
        rule = StateRule(
            self.fingerprint,
            known,
            [*named, *labels[len(named) :]],
            origin | {"seed": seed},
            state,
            forerunners,
            np.concatenate(self._within_prompt(vectors)),
            landmarks=given.landmarks if given else None,
            given=given.later if given else None,
            later=newcomers.founded,
        )
        return self.with_forms(rule, vectors)

    def notes(self, rule: StateRule) -> list[str]:
        origin, k = rule.origin, len(rule.assignment.centres)
        made = "The vectors were taken as given"
        if origin["model"]:
            made = f"Texts were embedded with {origin['model']} ({origin['backend']} backend)"
        states = (
            f"{k} states fitted on the baseline's {int(self.fitted.sum()):,} outputs "
            f"(k-means, seed {origin['seed']})"
        )
        if self.inherited:
            states = f"the {k} states of an earlier audit's baseline"
        notes: list[str] = [Routine(f"{made}, and sorted into {states}.")]
        if len(rule.labels) > k:
            later = counted(len(rule.labels) - k, "more state")
            notes.append(Routine(f"Later outputs that are unlike those formed {later}."))
        wanted = self.options.states or DEFAULT_STATES
        if k < wanted and not self.inherited:
            notes.append(
                f"The baseline has too few different outputs for {wanted} states, so k is {k}."
            )
        if origin.get("long_texts"):
            long = counted(origin["long_texts"], "text")
            notes.append(Routine(f"Too long for the model, and so covered in pieces: {long}."))
        is_default = origin["model"] == DEFAULT_MODEL and rule.assignment.centres.size
        if is_default and looks_foreign(self.outputs.texts):
            notes.append(
                "The texts do not look like English prose, which the default encoder was made for. "
                f"For other languages, use the encoder {MULTILINGUAL_MODEL}."
            )
        return notes

    def _baseline_states(self, vectors: Vectors) -> Assignment:
        options = self.options
        try:
            return assign_states(vectors, self.fitted, options.states, options.seed, self.prompts)
        except ValueError as error:
            raise InputError(f"No states can be made: {error}. Choose another baseline.") from None

    def _within_prompt(self, vectors: Vectors) -> list[Floats]:
        """Each run's. Texts that differ only in case and punctuation count as one."""
        outputs, first = self.outputs, dict[str, int]()
        if outputs.prompt is None:
            return [np.full(table.n_steps, np.nan) for table, _ in self.runs]
        content = outputs.content
        if outputs.texts:
            plain = (_PUNCTUATION.sub(" ", text).strip().casefold() for text in outputs.texts)
            originals = np.array([first.setdefault(text, at) for at, text in enumerate(plain)])
            content = originals[content]
        return [
            pair_entropy(
                table, baseline, content[table.state], vectors, outputs.prompt[table.state]
            )
            for table, baseline in self.runs
        ]
