"""`collapsescope systems`."""

import argparse
import shutil

from collapsescope.app import files, tables
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.home import home
from collapsescope.app.portfolio import System, by_attention
from collapsescope.app.records import register_output
from collapsescope.app.reports import portfolio
from collapsescope.app.reports.render import save
from collapsescope.app.store import folder, saving
from collapsescope.app.store import register as store
from collapsescope.app.wording.portfolio import refusals

from .console import emit, tell
from .outcomes import check_names


def run(args: argparse.Namespace) -> int:
    if args.system is None and (args.bundle or args.audit):
        raise InputError("--bundle and --audit are about one system. Name it: systems SYSTEM.")
    check_names(args.report, args.bundle, [])
    if args.bundle and args.bundle.resolve().is_relative_to(folder.bundles().resolve()):
        raise InputError("--bundle would write among the register's own. Choose another folder.")
    register, day = store.read(), today()
    if args.system is None:
        systems = by_attention(register.systems, day)
        for path in args.report:
            save(portfolio.compose(systems, register.refused, day), path)
    else:
        systems = [store.system(args.system)]
        _hand_out(systems[0], args)
    for note in refusals(register.refused):
        tell(f"note: {note}")
    if args.json:
        emit(tables.dumps(register_output.to_json(systems, register.refused, day)))
    elif args.system is not None:
        emit(register_output.history_text(systems[0], day))
    elif systems:
        emit(register_output.to_text(systems, day))
    else:
        emit(
            f"The register in {quote(home(), 200)} is empty. Add an audit with: "
            "collapsescope audit FILE --system NAME --save"
        )
    return 0


def _hand_out(system: System, args: argparse.Namespace) -> None:
    audit = store.audit_of(system, args.audit)
    if args.report:
        document = saving.report_of(system, audit)
        for path in args.report:
            save(document, path)
    if args.bundle:
        with store.bundle_of(audit).open("rb") as saved, files.whole(args.bundle) as copy:
            shutil.copyfileobj(saved, copy)
