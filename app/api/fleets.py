"""`collapsescope.compare`, for sets of agent transcripts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from collapsescope.app import tables
from collapsescope.app.agents import batch, change, display, fleet_wording
from collapsescope.app.agents.fleet import FORMAT, CheckedRuns
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.read.source import no_progress
from collapsescope.app.read.transcripts.folders import holds_transcripts
from collapsescope.app.reports.blocks import Report
from collapsescope.core.agent.policy import BUILT_IN
from collapsescope.core.collapse import Verdict

from .arguments import as_list, paths_among
from .results import Result


class FleetComparison(Result):
    """Sets of agent runs, each against the first.

    headline: whether a later set is worse or better, in a sentence.
    worse: whether one is worse in any measure, by more than chance explains.
    notes: what was skipped or assumed.
    """

    def __init__(self, checked: Mapping[str, CheckedRuns], date: str) -> None:
        self._inputs = [source for runs in checked.values() for source in runs.sources]
        self._sets = {name: runs.audit.fleet for name, runs in checked.items()}
        self._found, self._date = change.differences(self._sets), date
        self._unchecked = [title for runs in checked.values() for title in runs.audit.unchecked]
        _, self.headline = change.answer(self._found, next(iter(checked)))
        worse = [difference.name for difference in self._found if difference.is_worse]
        self.worse: bool = bool(worse)
        self._advice = fleet_wording.advice(self._sets[worse[0]]) if worse else ""
        notes = (note for runs in checked.values() for note in fleet_wording.notes(runs.audit))
        self.notes: list[str] = list(dict.fromkeys(notes))

    def to_json(self) -> str:
        """What `collapsescope compare --json` prints."""
        sets = [{"name": name, **fleet.to_dict()} for name, fleet in self._sets.items()]
        answer = {"format": FORMAT, "headline": self.headline, "worse": self.worse}
        found = [asdict(difference) for difference in self._found]
        return tables.dumps(answer | {"differences": found, "sets": sets, "notes": self.notes})

    def to_text(self) -> str:
        """What `collapsescope compare` prints."""
        table = display.aligned(change.table(self._sets, self._found))
        lines = [f"{self.headline}. {self._advice}".strip(), *table, "", change.METHOD]
        return "\n".join(map(printable, lines))

    def exit_status(self, fail_on: Sequence[str]) -> int:
        """Under any verdict, 1 if a set is worse. Raises InputError where that is not known."""
        if other := set(fail_on).difference(map(str, Verdict)):
            raise InputError(
                f"Transcripts cannot be checked for {min(other)}. Give --fail-on warning, which "
                "fails if a later set is worse."
            )
        if fail_on and self._unchecked and not self.worse:
            raise InputError(
                f"No check could run on {quote(self._unchecked[0], 200)}, so --fail-on cannot pass."
            )
        return int(bool(fail_on) and self.worse)

    @property
    def _report(self) -> Report:
        from collapsescope.app.reports.sections.agents import compose_change

        return compose_change(self._sets, self._advice, self._inputs, self._date)

    def __repr__(self) -> str:
        return self.to_text()


def sets_in(given: object, options: Mapping[str, Any]) -> dict[str, Path]:
    """The files or folders by name, if they hold transcripts and no column was asked for."""
    items = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    paths = paths_among(items)
    as_table = any(options.get(name) for name in ("kind", "time", "state", "text", "score"))
    if as_table or not paths or len(paths) < len(items) or not holds_transcripts(paths[0]):
        return {}
    names = [path.resolve().name for path in paths]
    if isinstance(given, Mapping):
        names = list(map(str, given))
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    if len(set(names)) < 2:
        raise InputError(
            "These are agent transcripts. Name two sets of them, the older first; or compare "
            "groups within one with “collapsescope agent --by version”."
        )
    return dict(zip(names, paths, strict=True))


def compare_sets(
    sets: Mapping[str, Path], date: str, options: Mapping[str, Any]
) -> FleetComparison:
    policy, progress = BUILT_IN["calibrated"], options.get("progress", no_progress)
    use_cache = not options.get("no_cache")
    checked = {
        name: batch.check_paths([path], policy, None, progress, use_cache=use_cache)
        for name, path in sets.items()
    }
    return FleetComparison(checked, date)
