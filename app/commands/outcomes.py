"""What the commands have in common once there is a result: files to write, and an exit status."""

import argparse
from pathlib import Path
from typing import Any

from collapsescope.app.api.arguments import check_outputs
from collapsescope.app.portfolio import Saved
from collapsescope.app.reports.render import check_name

from .console import tell


def check_names(reports: list[Path], bundle: Path | None, inputs: list[Path | None]) -> None:
    """Before the work, which may be long."""
    for path in reports:
        check_name(path)
    check_outputs([*reports, bundle], inputs)


def tell_saved(saved: Saved | None) -> None:
    if saved is not None:
        from collapsescope.app.store import register
        from collapsescope.app.wording import portfolio

        tell(portfolio.saved(register.system(saved.audit.system), saved))


def report_options(args: argparse.Namespace) -> dict[str, Any]:
    names = "system", "owner", "rationale", "date", "examples", "save"
    return {name: getattr(args, name) for name in names}
