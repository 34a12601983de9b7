"""A run's verdict and panels as HTML for a notebook: no script, and nothing to fetch."""

from collections.abc import Sequence

from collapsescope.app.charts import palette
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.render.svg import to_svg
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.wording import advice
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.beside.findings import findings, foremost
from collapsescope.app.wording.spelling import in_python

from .render import filled
from .sections.findings import POINTS_DRAWN


def to_html(
    audit: JudgedRuns, run: JudgedRun, above: Sequence[str], notes: Sequence[str] = ()
) -> str:
    return filled(
        "notebook.html",
        above=above,
        synthetic=audit.dataset.synthetic,
        shape=wording.SHAPES[wording.run_tone(run)],
        colour=palette.VERDICTS[wording.run_tone(run)],
        headline=wording.headline(run),
        summary=f"{wording.summary(run, quoting=True)} {wording.how_sure(run)}",
        findings=foremost(findings(audit, run)),
        next_step=advice.next_step(run),
        svg=to_svg(four_panels(run, POINTS_DRAWN)),
        notes=[in_python(each) for each in notes],
    )
