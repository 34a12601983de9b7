"""What changed between two steps' texts: measures with intervals, phrases, subjects and answers."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from collapsescope.core.collapse.states import Vectors
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies.differences import (
    MOST_GROUPS,
    Difference,
    effective_kinds,
    means,
    resampled,
)

from .form import Form, Phrase, phrase_counts

MOST_COMPARED, MOST_LISTED = 2_000, 5
# Fewer prompts than this are too few to resample, so the answers themselves are.
MIN_PROMPTS = 10
# Of the many phrases and subjects, one is listed if its share moved by this many standard errors.
LISTED_ERRORS = 4

_REFUSAL = re.compile(
    r"\bapologi[sz]e|\bsorry\b|^unfortunately|\bi can(no|')t|\bi (will not|won't)"
    r"|\bi (do not|don't) (have|feel)|\bi('m| am) (not able|unable)"
    r"|tut mir leid|\bdésolée?\b|je ne peux pas|lo siento|no puedo|mi dispiace|não posso|desculpe"
    r"|извините|я не могу|抱歉|对不起|我无法|我不能|申し訳|죄송"
)
_REFUSAL_REACH = 80

_KINDS: dict[str, Callable[[Form], Hashable]] = {
    "openings": lambda form: form.opening,
    "layouts": lambda form: form.layout,
    "lengths": lambda form: form.length_class,
}
_MEANS: dict[str, Callable[[Form], float]] = {
    "length": lambda form: len(form.text),
    "refusals": lambda form: refuses(form.text),
    "repetition": lambda form: form.repetition,
    "bold": lambda form: "bold type" in form.markup,
    "lists": lambda form: "a list" in form.markup,
    "headings": lambda form: "headings" in form.markup,
}


@dataclass(frozen=True, eq=False)
class Sample:
    """Some answers of one step. Each has the number of its text, of its prompt and of its state."""

    step: int
    content: Ints
    prompt: Ints
    state: Ints

    def take(self, rows: Ints | slice) -> "Sample":
        return Sample(self.step, self.content[rows], self.prompt[rows], self.state[rows])


@dataclass(frozen=True)
class Moved:
    """The share of the answers that have a phrase, or are in a state, before and after."""

    name: str
    before: float
    after: float


@dataclass(frozen=True)
class Changes:
    """`steps` are the two that were compared, and `answers` how many of each.

    `prompts` is the number that were paired, or 0. `subjects` are named by their state's number.
    `most_changed` has a prompt's number and those of its two texts, the furthest apart first.
    """

    steps: tuple[int, int]
    answers: tuple[int, int]
    prompts: int
    differences: list[Difference]
    phrases: list[Moved]
    subjects: list[Moved]
    most_changed: list[tuple[int, int, int]]


def refuses(text: str) -> bool:
    """Whether it opens with a refusal or an apology, in English or one of a few other languages."""
    return bool(_REFUSAL.search(text[:_REFUSAL_REACH].lower().replace("’", "'")))


def changes_between(
    old: Sample, new: Sample, form_of: Callable[[int], Form], vectors: Vectors | None
) -> Changes:
    """The answers come in a random order, so that the first few are a fair sample."""
    old, new, prompts = _paired(old, new)
    forms = [list(map(form_of, sample.content.tolist())) for sample in (old, new)]
    # A larger sample shows more kinds, so those are counted in samples of one size.
    size = min(map(len, forms))
    groups = min(max(prompts or size, 2), MOST_GROUPS)
    weights = [resampled(old.prompt, groups, 0), resampled(new.prompt, groups, 0 if prompts else 1)]

    def diversity(measure: str, kinds: Sequence[Sequence[Hashable]]) -> Difference:
        before, after = (
            effective_kinds(_numbered(own[:size]), weight[:, :size])
            for own, weight in zip(kinds, weights, strict=True)
        )
        return Difference.of(measure, before, after)

    def mean(measure: str, values: Sequence[Sequence[float]]) -> Difference:
        before, after = (
            means(np.array(own, dtype=float), weight)
            for own, weight in zip(values, weights, strict=True)
        )
        # The rule of three: a share that is never seen in n answers may still be 3 / n.
        return Difference.of(measure, before, after, unseen=3 / size)

    states = [old.state.tolist(), new.state.tolist()]
    differences = [diversity("content", states)]
    differences += [
        diversity(name, [list(map(kind, own)) for own in forms]) for name, kind in _KINDS.items()
    ]
    differences += [
        mean(name, [list(map(value, own)) for own in forms]) for name, value in _MEANS.items()
    ]
    sizes = len(old.content), len(new.content)
    subjects = _moved([Counter(map(str, own)) for own in states], sizes)
    return Changes(
        steps=(old.step, new.step),
        answers=sizes,
        prompts=prompts,
        differences=differences,
        phrases=_phrases(forms, sizes),
        subjects=_first_of_each(subjects),
        most_changed=_most_changed(old, new, vectors) if prompts and vectors is not None else [],
    )


def _paired(old: Sample, new: Sample) -> tuple[Sample, Sample, int]:
    """The answers to the prompts that both have, and their number; or any answers, and 0."""
    shared = np.intersect1d(old.prompt, new.prompt)
    fewest = min(len(np.unique(sample.prompt)) for sample in (old, new))
    if len(shared) < max(MIN_PROMPTS, fewest / 2):
        old, new = (
            replace(sample, prompt=np.arange(len(sample.prompt))).take(slice(MOST_COMPARED))
            for sample in (old, new)
        )
        return old, new, 0
    room = len(shared) * MOST_COMPARED // max(len(old.prompt), len(new.prompt))
    shared = np.random.default_rng(0).permutation(shared)[: max(room, MIN_PROMPTS)]
    old, new = (
        sample.take(np.flatnonzero(np.isin(sample.prompt, shared))) for sample in (old, new)
    )
    return old, new, len(shared)


def _numbered(kinds: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])


def _moved(counts: Sequence[Counter[str]], sizes: tuple[int, int]) -> list[Moved]:
    """Those whose share moved beyond chance, the largest move first."""
    found = []
    for name in sorted({*counts[0], *counts[1]}):
        before, after = counts[0][name] / sizes[0], counts[1][name] / sizes[1]
        pooled = (counts[0][name] + counts[1][name]) / sum(sizes)
        variance = pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1])
        if (after - before) ** 2 > LISTED_ERRORS**2 * variance:
            found.append(Moved(name, before, after))
    return sorted(found, key=lambda moved: -abs(moved.after - moved.before))


def _first_of_each(found: list[Moved]) -> list[Moved]:
    gained = [moved for moved in found if moved.after > moved.before]
    lost = [moved for moved in found if moved.after < moved.before]
    return gained[:MOST_LISTED] + lost[:MOST_LISTED]


def _phrases(forms: Sequence[list[Form]], sizes: tuple[int, int]) -> list[Moved]:
    """A long stock phrase is many short ones that overlap, so only the first of those is kept."""
    counts = list(map(phrase_counts, forms))
    common = {" ".join(phrase): phrase for own in counts for phrase, _ in own.most_common(200)}
    named = [Counter({name: own[phrase] for name, phrase in common.items()}) for own in counts]
    kept, seen = [], set[Phrase]()
    for moved in _moved(named, sizes):
        phrase = common[moved.name]
        pairs = set(pairwise(phrase))
        if seen.isdisjoint(pairs):
            user = next(form for own in forms for form in own if phrase in form.phrases)
            kept.append(replace(moved, name=user.as_written(phrase)))
        seen |= pairs
    return _first_of_each(kept)


def _most_changed(old: Sample, new: Sample, vectors: Vectors) -> list[tuple[int, int, int]]:
    """By the distance in meaning between one answer of each to the same prompt."""
    prompts, in_old, in_new = np.intersect1d(old.prompt, new.prompt, return_indices=True)
    before, after = old.content[in_old], new.content[in_new]
    apart: Floats = np.linalg.norm(vectors[before] - vectors[after], axis=1)
    order = np.argsort(-apart, kind="stable")[:MOST_LISTED]
    return [(int(prompts[at]), int(before[at]), int(after[at])) for at in order if apart[at] > 0]
