"""A fleet in plain words and tables, the same on the page, in the report and in a terminal."""

from collections.abc import Mapping, Sequence

from collapsescope.app.errors import counted, printable, quote
from collapsescope.core.agent.policy import CHECKS
from collapsescope.core.collapse import Verdict

from .fleet import Fleet, Rate, error_rate
from .result import TranscriptAudit
from .wording import NAMES

Table = dict[str, list[str]]

INTERVALS = "Brackets are exact 95% intervals, which take runs, and calls, as independent."
# Tools are named as the main source of errors when at most so many have this share of so many.
_FEW_TOOLS, _MOST_ERRORS, _LEAST_ERRORS = 2, 0.8, 5
_TIMES_THE_REST = 2  # their rate of errors, over the other tools'


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 else f"{share:.0%}"


def rate(found: Rate) -> str:
    if not found.among:
        return "not known"
    low, high = found.interval
    share = f"{percent(found.share)} ({percent(low)} to {percent(high)})"
    return f"{found.count:,} of {found.among:,}: {share}"


def money(fleet: Fleet) -> str:
    if fleet.cost is None:
        return "not known"
    amount = f"${fleet.cost:,.2f}" if fleet.cost >= 0.005 else "under $0.01"
    return amount if fleet.priced == fleet.runs else f"{amount} for {counted(fleet.priced, 'run')}"


def tone(fleet: Fleet) -> Verdict:
    """The verdict whose colour and shape a fleet borrows."""
    if fleet.triggered.count:
        return Verdict.COLLAPSED
    in_doubt = fleet.failed.count or fleet.unchecked or fleet.narrowed
    return Verdict.WARNING if in_doubt else Verdict.HEALTHY


def headline(fleet: Fleet) -> str:
    told = _outcomes(fleet)
    return f"{told}; the fleet relies on fewer tools than it did" if fleet.narrowed else told


def _outcomes(fleet: Fleet) -> str:
    failed, fired = fleet.failed, f"{fleet.triggered.count:,}" if fleet.triggered.count else "none"
    if fleet.unchecked == fleet.runs and not failed.count:
        return f"No check could run on any of {fleet.runs:,} runs"
    if not failed.count:
        return f"{fired.capitalize()} of {fleet.triggered.among:,} runs set off a trigger"
    if failed.among < fleet.runs:
        return (
            f"Of {fleet.runs:,} runs, {fired} set off a trigger; {failed.count:,} of the "
            f"{failed.among:,} with an outcome failed"
        )
    return f"{percent(failed.share)} of {fleet.runs:,} runs failed, and {fired} set off a trigger"


def advice(fleet: Fleet) -> str:
    errors = fleet.tool_errors.count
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
    return "Read the notes on what could not be checked." if fleet.unchecked else ""


def figures(fleet: Fleet, runs: Sequence[TranscriptAudit]) -> dict[str, str]:
    """Only those that the logs allow."""
    estimated = any(run.context_estimated and run.stuck_tokens for run in runs)
    guessed = any(run.cost_source == "estimate" for run in runs)
    found = {
        "Failed": rate(fleet.failed) if fleet.failed.among else "",
        "Looped": rate(fleet.looped),
        "Any trigger": rate(fleet.triggered) if fleet.triggered.count > fleet.looped.count else "",
        "Tool errors": rate(fleet.tool_errors) if fleet.tools else "",
        "Tokens stuck": f"{'about ' if estimated else ''}{fleet.stuck_tokens:,}",
        "Cost": f"{'about ' if guessed else ''}{money(fleet)}" if fleet.priced else "",
        "Not checked": counted(fleet.unchecked, "run") if fleet.unchecked else "",
    }
    return {name: figure for name, figure in found.items() if figure}


def caveats(fleet: Fleet, runs: Sequence[TranscriptAudit]) -> str:
    told = []
    if not fleet.failed.among:
        told.append("The logs record no outcomes.")
    if not fleet.priced:
        told.append("The cost is not known: the logs name no model with a listed price.")
    elif any(run.cost_source == "estimate" for run in runs):
        told.append("Where logs give no usage, cost is an estimate that allows for no caching.")
    elif any(run.cost_source == "price list" for run in runs):
        told.append("Cost is at the list prices in the installed genai-prices.")
    for check in CHECKS:
        if missed := sum(run.checks[check].status == "not_measured" for run in runs):
            told.append(f"{NAMES[check]} was not measured in {counted(missed, 'run')}.")
    return " ".join([*told, INTERVALS])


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
    table["Tool errors"] = [f"{fleet.tool_errors.count:,}" for fleet in fleets]
    table["Tokens stuck"] = [f"{fleet.stuck_tokens:,}" for fleet in fleets]
    if any(fleet.priced for fleet in fleets):
        table["Cost"] = list(map(money, fleets))
    return table


def not_listed(runs: Sequence[TranscriptAudit], listed: int) -> str:
    quiet = [run for run in runs if not run.flagged]
    failed = sum(bool(run.failed) for run in quiet)
    told = f"{counted(len(quiet), 'run')} set off no trigger"
    told += f", though {failed:,} of them failed." if failed else "."
    if rest := len(runs) - len(quiet) - listed:
        told = f"And {rest:,} more. {told}"
    return told
