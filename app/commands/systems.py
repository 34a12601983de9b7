"""`collapsescope systems`."""

import argparse
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from collapsescope.app import files, tables
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.files import home
from collapsescope.app.portfolio import SavedAudit, System, by_attention
from collapsescope.app.reports import portfolio
from collapsescope.app.reports.render import save
from collapsescope.app.store import folder, register, saving, sources
from collapsescope.app.wording import portfolio as wording
from collapsescope.app.wording.terminal import aligned

from .console import ProgressLines, emit, tell
from .outcomes import check_names

FORMAT = 1


def run(args: argparse.Namespace) -> int:
    if args.system is None and (args.bundle or args.audit):
        raise InputError("--bundle and --audit are about one system. Name it: systems SYSTEM.")
    check_names(args.report, args.bundle, [])
    if args.bundle and args.bundle.resolve().is_relative_to(folder.bundles().resolve()):
        raise InputError("--bundle would write among the register's own. Choose another folder.")
    failures = _refresh(args.system) if args.refresh else 0
    found, day = register.read(), today()
    if args.system is None:
        systems = by_attention(found.systems, day)
        for path in args.report:
            save(portfolio.compose(systems, found.refused, day), path)
    else:
        systems = [register.system(args.system)]
        _hand_out(systems[0], args)
    for note in wording.refusals(found.refused):
        tell(f"note: {note}")
    if args.json:
        emit(tables.dumps(_to_json(systems, found.refused, day)))
    elif args.system is not None:
        emit(_history_text(systems[0], day))
    elif systems:
        emit(_to_text(systems, day))
    else:
        emit(
            f"The register in {quote(home(), 200)} is empty. Add an audit with: "
            "collapsescope audit FILE --system NAME --save"
        )
    return 2 if failures else 0


def _refresh(name: str | None) -> int:
    """The number of systems that could not be audited."""
    from collapsescope.app.api.refreshing import refresh

    failures = 0
    for system in register.read().systems if name is None else [register.system(name)]:
        try:
            source = sources.source_of(system)
            saved = source and refresh(system, source, ProgressLines())
        # Whatever is wrong with one system's data, the others must be audited.
        except Exception as error:
            failures += 1
            cause = error.message if isinstance(error, InputError) else repr(error)
            tell(f"error: {quote(system.name)} was not refreshed. {cause}")
            continue
        told = "its data is unchanged."
        if source is None:
            told = "not refreshed: the register has no source for it. Save it from a path."
        elif saved and saved.is_new:
            told = f"{wording.finding(saved.audit)}. Saved as {saved.audit.digest[:16]}."
        tell(f"{quote(system.name)}: {told}")
    return failures


def _hand_out(system: System, args: argparse.Namespace) -> None:
    audit = register.audit_of(system, args.audit)
    if args.report:
        report = saving.report_of(system, audit)
        for path in args.report:
            save(report, path)
    if args.bundle:
        with register.bundle_of(audit).open("rb") as saved, files.whole(args.bundle) as copy:
            shutil.copyfileobj(saved, copy)


def _to_json(systems: Sequence[System], refused: Mapping[str, str], today: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "systems": [
            {
                "name": system.name,
                "owner": system.owner,
                "needs": system.needs(today),
                "trend": system.trend,
                "review_by": system.due,
                "audits": list(map(_audit_record, system.audits)),
                "agent_audits": list(map(_audit_record, system.agent_audits)),
                "withdrawn": list(map(_audit_record, system.withdrawn)),
            }
            for system in systems
        ],
        "refused": [{"file": path, "reason": why} for path, why in refused.items()],
    }


def _audit_record(audit: SavedAudit) -> dict[str, Any]:
    found: dict[str, Any] = {"triggered": audit.standing == "triggered"}
    if audit.kind == "trajectory":
        names = "verdict", "action", "firm", "run", "level", "unit"
        found = {name: getattr(audit, name) for name in names}
    decisions = [asdict(decision) for decision in audit.decisions]
    return {
        "date": audit.date,
        "period": audit.period and asdict(audit.period),
        "digest": audit.digest,
        **found,
        "headline": audit.headline,
        "synthetic": audit.synthetic,
        "bundle": audit.file,
        "outside_key": audit.outside_key,
        "decision": decisions[-1] if decisions else None,
        "decisions": decisions,
        "withdrawal": audit.withdrawal and asdict(audit.withdrawal),
    }


def _to_text(systems: Sequence[System], today: str) -> str:
    columns = wording.system_columns(systems, today)
    lines = [wording.headline(systems, today), wording.tally(systems), "", *_aligned(columns)]
    return "\n".join(map(printable, lines))


def _history_text(system: System, today: str) -> str:
    about = [
        wording.name(system),
        system.owner and f"owner: {system.owner}",
        system.due and f"review due {system.due}",
        wording.attention(system, today),
    ]
    lines = [" · ".join(filter(None, about))]
    for title, columns in (
        ("Audits", wording.audit_columns(system.audits[::-1])),
        ("Agent audits", wording.audit_columns(system.agent_audits[::-1])),
        ("Decisions", wording.decision_columns(system.saved)),
    ):
        if columns.get("Date"):
            lines += ["", title, *_aligned(columns)]
    if system.conditions:
        lines += ["", "Conditions", *map(wording.condition, system.conditions)]
    if system.withdrawn:
        lines += ["", "Withdrawn", *wording.withdrawals(system)]
    return "\n".join(map(printable, lines))


def _aligned(columns: Mapping[str, Sequence[str | None]]) -> list[str]:
    filled = {
        title: [(cell or "-").replace("\n", " / ") for cell in cells]
        for title, cells in columns.items()
        if any(cells)
    }
    return aligned(filled)
