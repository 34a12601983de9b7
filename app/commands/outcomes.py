"""What the commands have in common once there is a result: files to write, and an exit status."""

import argparse
from pathlib import Path
from typing import Any

from collapsescope.app.api.arguments import check_outputs
from collapsescope.app.reports.render import check_name

from .console import tell


def check_names(reports: list[Path], bundle: Path | None, inputs: list[Path | None]) -> None:
    """Before the work, which may be long."""
    for path in reports:
        check_name(path)
    check_outputs([*reports, bundle], inputs)


def tell_saved(system: str, digest: str | None, *, is_new: bool = True) -> None:
    if digest is not None:
        from collapsescope.app.store import register
        from collapsescope.app.wording.portfolio import saved

        tell(saved(register.system(system), digest, is_new=is_new))


def report_options(args: argparse.Namespace) -> dict[str, Any]:
    names = "system", "owner", "rationale", "date", "examples", "save"
    return {name: getattr(args, name) for name in names}
