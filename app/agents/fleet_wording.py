"""Runs side by side in words and tables, the same on the page, in the report and in a terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence

from collapsescope.app.errors import counted, printable, quote
from collapsescope.app.wording.terms import fine_percent
from collapsescope.core.agent.policy import CHECKS
from collapsescope.core.collapse import Verdict

from .fleet import AgentAudit, Fleet, Rate, error_rate
from .result import TranscriptAudit
from .wording import NAMES, status

Table = dict[str, list[str]]

MAX_NOTES = 10
# Tools are named as the main source of errors when at most so many have this share of so many.
_FEW_TOOLS, _MOST_ERRORS, _LEAST_ERRORS = 2, 0.8, 5
_TIMES_THE_REST = 2  # their rate of errors, over the other tools'


def rate(found: Rate) -> str:
    if not found.among:
        return "not known"
    share, low, high = map(fine_percent, (found.share, *found.interval))
    return f"{found.count:,} of {found.among:,}: {share} ({low} to {high})"


def money(fleet: Fleet) -> str:
    if fleet.cost is None:
        return "not known"
    amount = f"${fleet.cost:,.2f}" if fleet.cost >= 0.005 else "under $0.01"
    if fleet.priced < len(fleet.runs):
        return f"{amount} for {counted(fleet.priced, 'run')}"
    return amount


def tone(fleet: Fleet) -> Verdict:
    """The verdict whose colour and shape a fleet borrows."""
    if fleet.triggered.count:
        return Verdict.COLLAPSED
    in_doubt = fleet.failed.count or fleet.unchecked or fleet.narrowed
    return Verdict.WARNING if in_doubt else Verdict.HEALTHY


def headline(fleet: Fleet) -> str:
    failed, triggered, runs = fleet.failed, fleet.triggered, len(fleet.runs)
    fired = f"{triggered.count:,}" if triggered.count else "none"
    if not triggered.among and not failed.count:
        told = f"No check could run on any of {runs:,} runs"
    elif not failed.count:
        told = f"{fired.capitalize()} of {triggered.among:,} runs set off a trigger"
    elif failed.among < runs:
        told = (
            f"Of {runs:,} runs, {fired} set off a trigger; {failed.count:,} of the "
            f"{failed.among:,} with an outcome failed"
        )
    else:
        told = (
            f"{fine_percent(failed.share)} of {runs:,} runs failed, and {fired} set off a trigger"
        )
    return f"{told}; the fleet relies on fewer tools than it did" if fleet.narrowed else told


def advice(fleet: Fleet) -> str:
    errors = error_rate(fleet.tools).count
    for number in range(1, _FEW_TOOLS + 1):
        theirs, rest = error_rate(fleet.tools[:number]), error_rate(fleet.tools[number:])
        has_most = errors >= _LEAST_ERRORS and theirs.count >= _MOST_ERRORS * errors
        # The busiest tool has most errors even where all are equally reliable.
        if has_most and (not rest.among or theirs.share > _TIMES_THE_REST * rest.share):
            names = " and ".join(quote(tool.name) for tool in fleet.tools[:number])
            return f"Start with {names}: {theirs.count:,} of the {errors:,} tool errors are there."
    if fleet.triggered.count:
        return "Start with the runs that set off a trigger."
    if fleet.narrowed:
        return "See when its tools narrowed, and what changed that day."
    if fleet.failed.count:
        return "Read the runs that failed: no check explains them."
    if fleet.unchecked:
        return "Read the notes on what could not be checked."
    return "Nothing needs doing."


def figures(fleet: Fleet) -> dict[str, str]:
    """Only those that the logs allow."""
    sources, cost = {run.cost_source for run in fleet.runs}, money(fleet)
    if "estimate" in sources:
        cost = f"about {cost} at list prices, with no caching"
    elif "price list" in sources:
        cost = f"{cost} at list prices"
    found = {
        "Failed": rate(fleet.failed) if fleet.failed.among else "",
        "Looped": rate(fleet.looped),
        "Any trigger": rate(fleet.triggered) if fleet.triggered.count > fleet.looped.count else "",
        "Tool errors": rate(error_rate(fleet.tools)) if fleet.tools else "",
        "Tokens stuck": _tokens_stuck(fleet.runs),
        "Cost": cost if fleet.priced else "",
        "Not checked": counted(fleet.unchecked, "run") if fleet.unchecked else "",
    }
    return {name: figure for name, figure in found.items() if figure}


def caveats(fleet: Fleet) -> str:
    """One line on what the logs did not allow."""
    lacking = [] if fleet.failed.among else ["failures, as the logs record no outcomes"]
    for check in CHECKS:
        missed = sum(run.checks[check].status == "not_measured" for run in fleet.runs)
        if missed:
            lacking.append(f"{NAMES[check].lower()} in {counted(missed, 'run')}")
    intervals = "Brackets are 95% intervals."
    return f"Not measured: {'; '.join(lacking)}. {intervals}" if lacking else intervals


def notes(audit: AgentAudit) -> list[str]:
    """Each once. Of many runs, only the first's and those that they often share."""
    every = Counter(note for run in audit.transcripts for note in run.notes)
    if not audit.is_fleet:
        return list(every)
    usual = [note for note, _ in every.most_common(MAX_NOTES)]
    shown = list(dict.fromkeys([*audit.transcripts[0].notes, *usual]))
    rest = len(every) - len(shown)
    return [*shown, f"--json has {counted(rest, 'more note')}."] if rest else shown


def tools_table(fleet: Fleet) -> Table:
    """Those with errors."""
    erring = [tool for tool in fleet.tools if tool.errors]
    return {
        "Tool": [printable(tool.name) for tool in erring],
        "Calls with an error": [rate(error_rate([tool])) for tool in erring],
    }


def groups_table(field: str, groups: Mapping[str, Fleet]) -> Table:
    fleets = groups.values()
    table = {f"By {printable(field)}": list(map(printable, groups))}
    if any(fleet.failed.among for fleet in fleets):
        table["Failed"] = [rate(fleet.failed) for fleet in fleets]
    table["Looped"] = [rate(fleet.looped) for fleet in fleets]
    table["Tool errors"] = [f"{error_rate(fleet.tools).count:,}" for fleet in fleets]
    table["Tokens stuck"] = [f"{fleet.stuck_tokens:,}" for fleet in fleets]
    if any(fleet.priced for fleet in fleets):
        table["Cost"] = list(map(money, fleets))
    return table


def runs_table(runs: Sequence[TranscriptAudit]) -> Table:
    """A column for each check would leave a page no room for the runs' names."""
    table = {
        "Run": [f"{run.title} (synthetic)" if run.synthetic else run.title for run in runs],
        "Turns stuck": [f"{run.stuck_turns:,} of {run.turns:,}" for run in runs],
        "Tokens stuck": [_tokens_stuck([run]) for run in runs],
        "Findings": list(map(_findings, runs)),
    }
    if any(run.failed is not None for run in runs):
        outcomes = {True: "failed", False: "succeeded", None: "not known"}
        table["Outcome"] = [outcomes[run.failed] for run in runs]
    return table


def _tokens_stuck(runs: Sequence[TranscriptAudit]) -> str:
    about = "about " if any(run.context_estimated and run.stuck_tokens for run in runs) else ""
    return f"{about}{sum(run.stuck_tokens for run in runs):,}"


def _findings(run: TranscriptAudit) -> str:
    found = [
        f"{NAMES[name]} {status(check)}."
        for name, check in sorted(run.checks.items(), key=lambda item: not item[1].events)
        if check.events or check.status == "not_measured"
    ]
    if not run.triggered:
        found.insert(0, "No check could run." if run.unchecked else "No trigger fired.")
    return " ".join(found)


def not_listed(runs: Sequence[TranscriptAudit], listed: int) -> str:
    quiet = [run for run in runs if not run.flagged]
    failed = sum(bool(run.failed) for run in quiet)
    told = f"{counted(len(quiet), 'run')} set off no trigger"
    told += f", though {failed:,} of them failed." if failed else "."
    rest = len(runs) - len(quiet) - listed
    return f"And {rest:,} more. {told}" if rest else told
