"""What the data shows beside the verdict: a module for each kind of finding.

To add a kind, add a module with a `CHECK`. The page, the report, the JSON, `--fail-on` and `watch`
list whatever is found here.
"""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache

from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.core.collapse.judgement import ACTIONS

from .finding import SEVERITIES, Check, Finding

MOST_AT_FIRST = 3


@cache
def checks() -> dict[str, Check]:
    """Every check, by the kind of finding that it gives."""
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    modules = map(importlib.import_module, names)
    return {module.CHECK.kind: module.CHECK for module in modules if hasattr(module, "CHECK")}


@once_each
def alerts(run: JudgedRun) -> list[Finding]:
    """The findings that call for an action, the gravest first. Quick enough for every step."""
    found = [
        finding
        for check in checks().values()
        if check.advises
        for finding in _found(run, check)
        if finding.advice
    ]
    return _worst_first(found)


def of_run(run: JudgedRun) -> list[Finding]:
    """The findings that the run gives on its own, the worst first."""
    return _worst_first(finding for check in checks().values() for finding in _found(run, check))


def in_audit(run: JudgedRun, audit: JudgedRuns) -> list[Finding]:
    """All of a run's findings, the worst first."""
    found = of_run(run)
    for check in checks().values():
        found += check.find_in_audit(run, audit)
    return _worst_first(found)


def of_kind(kind: str, run: JudgedRun, audit: JudgedRuns) -> list[Finding]:
    check = checks()[kind]
    return [*_found(run, check), *check.find_in_audit(run, audit)]


def not_checked(run: JudgedRun) -> dict[str, str]:
    """The kinds that apply to this system but that its data does not allow, and what it lacks."""
    applying = (check for check in checks().values() if check.applies(run))
    lacking = {check.kind: check.missing(run) for check in applying}
    return {kind: reason for kind, reason in lacking.items() if reason}


def what_was_checked(run: JudgedRun) -> str:
    """The line under an answer that reassures: what it rests on, and what it cannot speak for."""
    applying = [check for check in checks().values() if check.subject and check.applies(run)]
    lacking = not_checked(run)
    made = [check.subject for check in applying if check.kind not in lacking]
    unmade = [check.subject for check in applying if check.kind in lacking]
    (made if run.has_entropy else unmade).insert(0, "diversity")
    if run.measurement.trend is not None:
        made.insert(0, "a fall of the score")
    elif run.kind == "training":
        unmade.insert(0, "a fall of the score")
    line = f"{', '.join(made)}."
    return f"{line} Not checked, for lack of data: {', '.join(unmade)}." if unmade else line


def foremost(found: Iterable[Finding]) -> list[Finding]:
    """Those for the first screen, or a report's first page. A signal is told of once."""
    first: list[Finding] = []
    for finding in found:
        told = {name for earlier in first for name in earlier.signals}
        if finding.prominent and not _repeats(finding, told):
            first.append(finding)
    return first[:MOST_AT_FIRST]


def further(found: Sequence[Finding]) -> list[Finding]:
    """Those after the foremost that could still change a decision."""
    first = foremost(found)
    # A catalogue's coverage is always weighed, and "1 of 2" needs its other half.
    kinds = {"coverage", *(finding.kind for finding in first)}
    told = {name for finding in first for name in finding.signals}
    return [
        finding
        for finding in found
        if finding not in first
        and (finding.prominent or finding.kind in kinds)
        and not _repeats(finding, told)
    ]


def _repeats(finding: Finding, told: set[str]) -> bool:
    return bool(finding.signals) and not finding.advice and told.issuperset(finding.signals)


def _found(run: JudgedRun, check: Check) -> list[Finding]:
    known = _known(run)
    if check.kind not in known:
        possible = check.applies(run) and not check.missing(run)
        known[check.kind] = list(check.find(run)) if possible else []
    return known[check.kind]


@once_each
def _known(run: JudgedRun) -> dict[str, list[Finding]]:
    return {}


def _worst_first(found: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[int, int, int]:
        action = ACTIONS.index(finding.advice.action) if finding.advice else 0
        return action, SEVERITIES.index(finding.severity), checks()[finding.kind].priority

    return sorted(found, key=rank, reverse=True)
