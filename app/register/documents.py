"""A saved audit's report, made again with the decisions on it. The bundle stays as it is."""

from dataclasses import replace

from collapsescope.app.analysis.portfolio import SavedAudit, System
from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.reports import portfolio, report
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.bundle.archive import open_archive

from . import agent_bundle, store, summaries


def report_of(system: System, audit: SavedAudit) -> Report:
    source = Source.from_path(store.bundle_of(audit))
    if audit.kind == "agent":
        found = agent_bundle.read(source).summary
        document = portfolio.agent_record(audit, found.policy, found.table, found.transcripts)
    else:
        case, evidence = summaries.reopened(open_archive(source))
        again = summaries.of_case(case, audit.digest)
        if (again.verdict, again.action) != (audit.verdict, audit.action):
            raise InputError(
                "This release does not reach the verdict that was saved, so it cannot write that "
                "report again. The bundle holds it as it was; get that with --bundle."
            )
        named = replace(case.metadata, system=audit.system)
        case = replace(case, metadata=named, decisions=audit.decisions)
        document = report.compose(case, evidence)
    if audit is (latest := system.alike(audit)[-1]):
        return document
    return replace(document, marks=[*document.marks, f"SUPERSEDED {latest.date}"])
