"""What the runner says before its trials, and after them."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from collapsescope.app.errors import counted, listing, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.recovery import Recovery
from collapsescope.core.studies.trials import StoppingRule, sensitivity

from ..summary import WIDTH


def opening(
    result: JudgedRun, branch: int, rule: StoppingRule, budget: int, saved: int
) -> list[str]:
    """The plan, and anything that is known beforehand to keep the verdict from being firm."""
    judgement = result.judgement
    window = judgement.thresholds.window
    lines = [
        f"Trying {listing(rule.names[:-1])} and controls from {result.at(branch)}: "
        f"{counted(window, 'step')} each, and at most {counted(budget, 'trial')} in all."
    ]
    if saved:
        lines.append(f"Carrying on from the {counted(saved, 'trial')} already saved.")
    found = sensitivity(result.measurement, branch, None, window)
    if judgement.verdict < Verdict.RECOVERABLE:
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
    trials, failures = counted(sum(each.trials for each in arms), "trial"), Counter(failed)
    saved = f", saved in {quote(out, 200)}" if out else ""
    lines = [f"{trials} from {result.at(arms[0].branch_step)}{saved}."]
    told = {each.intervention: f"{each.recovered} of {each.trials} came back" for each in arms}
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
    others = [each.intervention for each in arms if each.intervention not in rule.names]
    if not rule.settled(arms) and others:
        remarks.append(f"Earlier trials of {listing(others)} count too; name them to run more.")
    return lines + textwrap.wrap(" ".join(remarks), WIDTH, break_on_hyphens=False)
