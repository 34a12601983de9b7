"""An audit's runs ranked by their groups, with what to keep and which settings matter."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.dataset import UNNAMED_RUN
from collapsescope.app.read.run_folders.run_settings import Settings, Value
from collapsescope.core.collapse import Score
from collapsescope.core.studies import comparison as core
from collapsescope.core.studies import setting_effects
from collapsescope.core.studies.comparison import Ending, Measure, Ranking, Undecidable
from collapsescope.core.studies.setting_effects import SettingEffect

from .alignment import AlignedRun, Clock, common_clock, common_score, on_shared_limits
from .grouping import Grouping, find_copies, group_runs
from .settings import differing, read_settings

# Unfinished runs are compared at so many different steps at most.
MAX_RUNGS = 20


@dataclass(frozen=True, eq=False)
class ComparedRun(AlignedRun):
    """A run that is `left_out` has no `levels`."""

    group: str
    settings: Settings
    levels: Ending | None = None
    left_out: Literal["too short", "other score", "copy"] | None = None
    copy_of: str | None = None

    def value(self, measure: Measure) -> float | None:
        return Group(self.group, [self]).mean(measure)


@dataclass(frozen=True, eq=False)
class Group:
    """The seeds of one setting, or a run that stands alone."""

    name: str
    runs: list[ComparedRun]

    @property
    def endings(self) -> list[Ending]:
        return [run.levels for run in self.runs if run.levels]

    @property
    def failed(self) -> list[ComparedRun]:
        return [run for run in self.runs if run.failed_at is not None]

    def mean(self, measure: Measure) -> float | None:
        """Where it ends, in the log's own sign."""
        levels, score = core.levels(self.endings, measure), self.runs[0].score
        sign = score.sign if measure == "score" and score else 1
        return sign * fmean(level.value for level in levels) if levels else None


@dataclass(frozen=True)
class StopOrKeep:
    """A sound run's `place` among the sound runs that came as far as `x`, and its score there."""

    x: float
    score: float
    place: int
    among: int
    stop: bool


@dataclass(frozen=True, eq=False)
class Comparison:
    """`audit` has every run judged on the same limits; `h_min` is None where there can be none.

    groups: those that were ranked, which `ranking` points into.
    window: the stretch of the common clock over which levels were taken.
    score: the one that the ranked runs share.
    samples: the sample size that entropies were brought to, where the runs' sizes differ.
    """

    audit: JudgedRuns
    grouping: Grouping
    runs: list[ComparedRun]
    groups: list[Group]
    ranking: Ranking
    clock: Clock
    window: tuple[float, float]
    score: Score | None
    h_min: float | None
    samples: int | None

    @property
    def ranked(self) -> list[Group]:
        return [self.groups[at] for at in self.ranking.order]

    @property
    def leader(self) -> Group:
        return self.groups[self.ranking.order[0]]

    @property
    def rival(self) -> Group:
        return self.groups[self.ranking.rival]

    @property
    def grouped(self) -> bool:
        return len(self.grouping.groups) < len(self.runs)

    @property
    def winner(self) -> Group | None:
        return None if self.ranking.best is None else self.leader

    @cached_property
    def distinct(self) -> list[ComparedRun]:
        return [run for run in self.runs if not run.copy_of]

    @cached_property
    def in_order(self) -> list[ComparedRun]:
        """By group, and in each the best sound run first; then those left out, and copies last."""

        def rank(run: ComparedRun) -> tuple[bool, float]:
            levels = core.levels([run.levels] if run.levels else [], self.ranking.gap.measure)
            return run.failed_at is not None, -levels[0].value

        def rank_left_out(run: ComparedRun) -> tuple[bool, float]:
            decision = self.decisions.get(run.name)
            return run.left_out == "copy", decision.place / decision.among if decision else 2

        ranked = [run for group in self.ranked for run in sorted(group.runs, key=rank)]
        return ranked + sorted((run for run in self.runs if run.left_out), key=rank_left_out)

    @property
    def best(self) -> ComparedRun | None:
        return self.in_order[0] if self.winner else None

    @cached_property
    def decisions(self) -> dict[str, StopOrKeep]:
        """Each sound run against the others at equal steps: its own last, if it is a short one."""
        comparable = self.clock != "share" and self.ranking.reason != "one setting"
        if not (comparable and self.audit.kind == "training"):
            return {}
        sound = [run for run in self.distinct if run.score and run.failed_at is None]
        start = min((run.start for run in sound), default=0)
        ends = sorted({min(run.end, self.window[1]) for run in sound})
        rungs = sorted({*ends[:: len(ends) // MAX_RUNGS + 1], *ends[-1:]})
        # One seed's bad luck is no reason to stop it, while its setting may yet be the best.
        close = [self.leader, *(self.groups[at] for at in self.ranking.tied)]
        contenders = {
            run for group in close for run in group.runs if self.grouping.by != "settings"
        }
        found = {}
        for number, end in enumerate(rungs, 1):
            since = end - core.LAST_SHARE * (end - start)
            levels = {
                run: run.score_level(since, end) for run in sound if run.start < end <= run.end
            }
            rivals = list(levels.values())
            for run, level in levels.items():
                if bisect_right(rungs, run.end) == number:
                    place = 1 + sum(rival.value > level.value for rival in rivals)
                    sign = run.score.sign if run.score else 1
                    stop = run not in contenders and core.should_stop(level, rivals)
                    found[run.name] = StopOrKeep(end, sign * level.value, place, len(rivals), stop)
        return found

    @cached_property
    def settings(self) -> dict[str, list[Value | None]]:
        """Those that differ, with the value of each of the `distinct` runs."""
        return differing([run.settings for run in self.distinct])

    @cached_property
    def sound_scores(self) -> list[float | None]:
        """Of the `distinct` runs, those that were ranked and did not break."""
        return [run.value("score") if run.failed_at is None else None for run in self.distinct]

    @cached_property
    def effects(self) -> list[SettingEffect]:
        """The settings that go with breaking, and then those that go with the score."""
        if self.audit.kind == "catalogue":
            return []
        broke = np.array([run.failed_at is not None for run in self.distinct])
        found = setting_effects.on_breaking(self.settings, broke)
        levels = [level for group in self.groups for level in core.levels(group.endings, "score")]
        if levels:
            noise = 2 * median(np.hypot(level.error, level.seed_spread) for level in levels)
            found += setting_effects.on_score(
                self.settings, np.array(self.sound_scores, float), noise
            )
        return found


def compare(inputs: Inputs, audit: JudgedRuns, patterns: Sequence[str] = ()) -> Comparison:
    """`patterns` say which runs are seeds of one setting, in place of their names."""
    if len(audit.results) < 2:
        name = audit.results[0].name
        name = inputs.names[0] if name == UNNAMED_RUN else name
        lone = (
            f"There is only one run to compare, {quote(name)}. "
            "Name two or more logs, or the column that separates the runs with --run."
        )
        raise InputError(" ".join([*audit.measured.skipped_notes[:3], lone]))
    audit, h_min = on_shared_limits(audit)
    settings = read_settings(inputs, audit)
    grouping = group_runs(inputs, audit, settings, patterns)
    clock, runs = _aligned(audit, grouping, settings)
    runs, window, samples = _with_levels(runs)
    members: dict[str, list[ComparedRun]] = {}
    for run in runs:
        if run.levels:
            members.setdefault(run.group, []).append(run)
    groups = [Group(name, own) for name, own in members.items()]
    score = next(filter(None, (run.score for run in runs)), None)
    undecidable: Undecidable | None = None
    if grouping.by == "one setting":
        undecidable = "one setting"
    elif score is None and sum(run.measurement.trend is not None for run in audit.results) > 1:
        # Runs that were trained for different things have no reason to be equally diverse.
        undecidable = "different scores"
    endings = [group.endings for group in groups]
    ranking = core.rank(endings, undecidable, trade_off=audit.kind == "catalogue")
    return Comparison(audit, grouping, runs, groups, ranking, clock, window, score, h_min, samples)


def _aligned(
    audit: JudgedRuns, grouping: Grouping, settings: dict[str, Settings]
) -> tuple[Clock, list[ComparedRun]]:
    results, copies = audit.results, find_copies(audit.results, grouping)
    group_of = {run: group for group, names in grouping.groups.items() for run in names}
    clock, axes = common_clock(results)
    # A copy is of its original's group here, or a score that only the two share would count.
    scores = common_score(results, [group_of[copies.get(run.name, run.name)] for run in results])
    runs = []
    for result, x, score in zip(results, axes, scores, strict=True):
        run = ComparedRun(result, x, score, group_of[result.name], settings[result.name])
        if run.name in copies:
            run = replace(run, left_out="copy", copy_of=copies[run.name])
        elif not score and (any(scores) or not result.has_entropy):
            run = replace(run, left_out="other score")
        runs.append(run)
    if len({run.group for run in runs if not run.left_out}) < 2:
        raise InputError(
            "These runs share neither a score nor an entropy, so they cannot be compared. Log one "
            "score under one name in every run, and name it with --score."
        )
    return clock, runs


def _with_levels(
    runs: list[ComparedRun],
) -> tuple[list[ComparedRun], tuple[float, float], int | None]:
    """A run that failed is not too short, and does not shorten the others."""
    usable = [run for run in runs if not run.left_out]
    start = min(run.start for run in usable)
    ends: dict[str, list[float]] = {}
    for run in [run for run in usable if run.failed_at is None] or usable:
        ends.setdefault(run.group, []).append(run.end)
    end = core.common_end(start, list(ends.values()))
    window = end - core.LAST_SHARE * (end - start), end
    ranked = [run for run in usable if run.end >= end or run.failed_at is not None]
    sizes = {run.sample_size(end) for run in ranked}
    samples = (min(sizes) or None) if len(sizes) > 1 else None
    endings = core.with_bounded_spread([run.ending(*window, samples) for run in ranked])
    levels = dict(zip(ranked, endings, strict=True))
    done = [
        replace(run, levels=levels[run])
        if run in levels
        else replace(run, left_out=run.left_out or "too short")
        for run in runs
    ]
    return done, window, samples
