"""How the latest version's answers differ from the first's. It changes no verdict."""

from collections.abc import Iterator
from dataclasses import asdict

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import versions

from .finding import Check, Finding

# The verdict speaks of these.
_DIVERSITY = ("content", "openings", "layouts", "lengths")


def find(run: JudgedRun) -> Iterator[Finding]:
    form = versions.form_of(run)
    assert form is not None
    notable = [
        difference
        for difference in form.changes.differences
        if difference.measure not in _DIVERSITY and versions.is_notable(difference)
    ]
    if notable:
        old, new = form.changes.steps
        text = f"From {run.at(old)} to {run.at(new)}: {'; '.join(map(versions.change, notable))}."
        figures = {"differences": list(map(asdict, notable))}
        yield Finding("differences", "medium", "What changed", text, run.label(new), figures)


CHECK = Check(
    kind="differences",
    subject="the answers' form",
    find=find,
    applies=lambda run: versions.form_of(run) is not None,
)
