"""Trials in words: their table, which fix to use or to try, and what the runner says."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from collapsescope.app import remedies
from collapsescope.app.errors import counted, listing, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.wording import command, fixes
from collapsescope.app.wording.checkpoints import branch_step, succeeded
from collapsescope.app.wording.terminal import wrapped
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.recovery import Recovery, precedes_break, trial_length
from collapsescope.core.studies.trials import StoppingRule, sensitivity


def to_text(audit: JudgedRuns, result: JudgedRun) -> list[str]:
    """For a terminal: the fixes that were tried, ranked, or else those to try."""
    ranking = fixes.compared(result)
    if ranking:
        which = wrapped([f"Which fix: {fixes.which(result, ranking)}"])
        return ["", *which, *fixes.lines(ranking)]
    if not remedies.are_due(result):
        return []
    opening, usual = remedies.usual(audit, result)
    listed = ["", opening, *(f"  {item}" for item in remedies.items(usual))]
    if result.kind == "catalogue":
        return [*listed, "To test one, make the change, and add --event DATE=NAME."]
    if result.kind == "outputs":
        return listed
    return [
        *listed,
        "To test the first, with your own script as trial.py (see collapsescope trials --help):",
        f"  {command.trials_command(audit, result, branch_step(result), [usual[0].name])}",
    ]


def trial_columns(result: JudgedRun) -> dict[str, list[Any]]:
    """The latest branch step first, and within a step the best intervention first."""
    thresholds = result.judgement.thresholds
    arms = sorted(result.judgement.recoveries, key=lambda arm: -arm.branch_step)
    named, on_score = thresholds.interventions, bool(arms) and all(arm.on_score for arm in arms)
    columns: dict[str, list[Any]] = {
        "From step": [result.label(arm.branch_step) for arm in arms],
        "Intervention": [arm.intervention for arm in arms],
        "Admissible": [named is None or arm.intervention in named for arm in arms],
        "Kept the score" if on_score else "Came back": [
            f"{arm.recovered} of {arm.trials}" for arm in arms
        ],
        "95% interval": [" to ".join(map(percent, arm.interval)) for arm in arms],
    }
    if on_score:
        return columns
    other, count = "displacement", "displaced"
    if thresholds.rule == "displacement":
        other, count = "restoration", "restored"
    columns |= {
        f"By {other} rule": [
            arm.evidence and f"{getattr(arm.evidence, count)} of {arm.trials}" for arm in arms
        ],
        "Mean H": [arm.evidence and arm.evidence.mean_entropy for arm in arms],
        "H to beat": [arm.evidence and arm.evidence.level + arm.evidence.bar for arm in arms],
        "Detectable rise": [arm.evidence and arm.evidence.noise for arm in arms],
        "Relapsed": [arm.evidence and arm.evidence.relapsed for arm in arms],
        "Swapped": [arm.evidence and arm.evidence.swapped for arm in arms],
    }
    lost = [arm.evidence and arm.evidence.lost_score for arm in arms]
    return (
        columns | {"Lost the score": lost} if any(count is not None for count in lost) else columns
    )


def opening(
    result: JudgedRun, branch: int, rule: StoppingRule, budget: int, saved: int
) -> list[str]:
    """The plan, and anything that is known beforehand to keep the verdict from being firm."""
    judgement = result.judgement
    window = judgement.thresholds.window
    steps = trial_length(result.measurement, branch, window)
    lines = [
        f"Trying {listing(rule.names[:-1])} and controls from {result.at(branch)}: "
        f"{counted(steps, 'step')} each, and at most {counted(budget, 'trial')} in all."
    ]
    if saved:
        lines.append(f"Carrying on from the {counted(saved, 'trial')} already saved.")
    found = sensitivity(result.measurement, branch, None, window)
    if precedes_break(result.measurement, branch):
        lines.append("They run past the step of the break, and ask whether the score survives.")
    elif not result.has_entropy:
        lines.append(
            "note: The log has no entropy to come back, so go by each fix's change in score. "
            "--max-trials limits the cost."
        )
    elif judgement.verdict < Verdict.RECOVERABLE:
        lines.append(
            "note: The run is not contracted, so trials will compare the fixes but not change its "
            f"verdict ({judgement.verdict!s})."
        )
    elif judgement.verdicts[branch] < Verdict.RECOVERABLE:
        lines.append(
            f"note: The run was not contracted at {result.at(branch)}, so these trials cannot give "
            f"a firm verdict. For that, pass --from {quote(result.label(result.last))}."
        )
    elif sum(result.measurement.judged > branch) > window:
        lines.append(
            f"note: The run has gone on for more than {counted(window, 'step')} since, so a "
            f"recovery cannot be firm. For that, pass --from {quote(result.label(result.last))}."
        )
    elif found.floor >= found.allowed:
        lines.append("note: This step is too noisy for a firm collapse; a recovery can be firm.")
    return lines


def account(
    result: JudgedRun,
    arms: Sequence[Recovery],
    rule: StoppingRule,
    failed: Sequence[str],
    out: Path | None,
    *,
    spent: bool,
) -> list[str]:
    """`failed` has the intervention of each trial that gave nothing to judge."""
    trials, failures = counted(sum(arm.trials for arm in arms), "trial"), Counter(failed)
    saved = f", saved in {quote(out, 200)}" if out else ""
    lines = [f"{trials} from {result.at(arms[0].branch_step)}{saved}."]
    verb = succeeded(arms)
    told = {arm.intervention: f"{arm.recovered} of {arm.trials} {verb}" for arm in arms}
    told |= {name: "no result" for name in rule.names if name not in told}
    width = min(max(map(len, told)), 40)
    for name, text in told.items():
        lost = f"; {failures[name]} failed, and did not count" if failures[name] else ""
        lines.append(f"  {name:<{width}}  {text}{lost}")
    remarks = []
    if failures:
        remarks.append("If a fix itself makes trials fail, it is worse than its count shows.")
    if not rule.settled(arms) and spent:
        remarks.append("The limit on trials was reached. To carry on, raise --max-trials.")
    others = [arm.intervention for arm in arms if arm.intervention not in rule.names]
    if not rule.settled(arms) and others:
        remarks.append(f"Earlier trials of {listing(others)} count too; name them to run more.")
    return lines + wrapped([" ".join(remarks)])
