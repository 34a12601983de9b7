"""A run's verdict and panels as HTML for a notebook: no script, and nothing to fetch."""

from collections.abc import Sequence

from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import RunAudit
from collapsescope.app.wording.spelling import in_python

from .blocks import Banner
from .render import filled
from .sections.findings import POINTS_DRAWN


def to_html(
    judged: JudgedRuns, live: JudgedRun, above: Sequence[str], notes: Sequence[str] = ()
) -> str:
    run = RunAudit.of(live, judged)
    return filled(
        "notebook.html",
        above=above,
        synthetic=judged.dataset.synthetic,
        banner=Banner.of(run.tone, run.headline, run.account(quoting=True)),
        points=run.first_points(quoting=False),
        next_step=run.next_step,
        svg=to_svg(four_panels(live, POINTS_DRAWN)),
        notes=[in_python(note) for note in notes],
    )
