"""An audit as a few lines for a terminal."""

import textwrap

from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun, JudgedRuns

from . import advice, conditions, overview
from . import verdict as wording
from .beside import since
from .beside.finding import Finding
from .beside.findings import findings, foremost
from .recovery import trials

WIDTH = 100


def to_text(audit: JudgedRuns) -> str:
    lines = ["SYNTHETIC DATA"] if audit.dataset.synthetic else []
    if len(audit.dataset.runs) == 1:
        lines += _one_run(audit, audit.results[0])
    else:
        width = min(max(len(result.name) for result in audit.results), 40)
        lines += [overview.tally(audit), ""]
        lines += [f"{each.name:<{width}}  {wording.headline(each)}" for each in audit.results]
        worst = audit.worst
        lines += [
            "",
            f"The run that most needs attention is {worst.name}:",
            *_one_run(audit, worst),
        ]
    return "\n".join(map(printable, lines))


def in_brief(audit: JudgedRuns, result: JudgedRun) -> list[str]:
    mark = " (synthetic data)" if audit.dataset.synthetic else ""
    return [
        wording.headline(result) + mark,
        *textwrap.wrap(
            f"{wording.summary(result, quoting=True)} {wording.how_sure(result)}", WIDTH
        ),
        *_listed(foremost(findings(audit, result))),
        *textwrap.wrap(f"Next: {advice.next_step(result)}", WIDTH),
    ]


def _listed(found: list[Finding]) -> list[str]:
    return [line for each in found for line in textwrap.wrap(str(each), WIDTH)]


def _one_run(audit: JudgedRuns, result: JudgedRun) -> list[str]:
    lines = [wording.headline(result)]
    lines += textwrap.wrap(
        f"{wording.summary(result, quoting=True)} {wording.how_sure(result)}", WIDTH
    )
    shown = findings(audit, result)
    lines += [*_listed([each for each in shown if each.title == since.TITLE]), ""]
    found = conditions.conditions(result)
    width = max(26, *(len(each.comparison) + 2 for each in found))
    lines += [f"  {each.name:<26}{each.comparison:<{width}}{each.status}" for each in found]
    lines += ["", *_listed([each for each in shown if each.title != since.TITLE])]
    if events := wording.history(result):
        told = "; ".join(f"{what} at {result.at(step)}" for step, what in events)
        lines += textwrap.wrap(f"History: {told}.", WIDTH)
    lines += textwrap.wrap(f"Next: {advice.next_step(result)}", WIDTH)
    return lines + trials.to_text(audit, result, WIDTH)
