"""What the commands have in common once there is a result: files to write, and an exit status."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from collapsescope.app.api.arguments import check_outputs
from collapsescope.app.errors import InputError, printable
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.notes import Routine
from collapsescope.app.reports.overview import what_was_read

from .console import tell

if TYPE_CHECKING:
    from collapsescope.app.agents.fleet import AgentAudit
    from collapsescope.app.portfolio import Saved


def check_names(reports: list[Path], bundle: Path | None, inputs: list[Path | None]) -> None:
    """Before the work, which may be long."""
    for path in reports:
        from collapsescope.app.reports.render import check_name

        check_name(path)
    check_outputs([*reports, bundle], inputs)


def tell_notes(dataset: Dataset, notes: Sequence[str], *, verbose: bool) -> None:
    """After the answer: a line on what was read, and the notes that could change that answer."""
    every = [*notes, *dataset.hints]
    if not verbose:
        tell("")
        tell(f"{what_was_read(dataset)} --verbose says more.")
    for note in every:
        if verbose or not isinstance(note, Routine):
            tell(f"note: {note}")


def tell_saved(saved: "Saved | None") -> None:
    if saved is not None:
        from collapsescope.app.store import register
        from collapsescope.app.wording import portfolio

        tell(portfolio.saved(register.system(saved.audit.system), saved))


def trigger_status(checks: "AgentAudit") -> int:
    """A run on which no check could run must not pass."""
    unchecked = checks.unchecked
    for gap in checks.gaps:
        tell(f"WARNING: {gap}")
    if unchecked and not checks.triggered:
        others = f" and {len(unchecked) - 1} more" if unchecked[1:] else ""
        raise InputError(
            f"No check could run on {printable(unchecked[0])}{others}, so "
            "--fail-on-trigger cannot pass. Give --context-window, a log with its text, or a "
            "policy with a check turned on."
        )
    return int(checks.triggered)
