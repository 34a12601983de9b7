"""Adding an audit to the register. What is there is never changed: a later audit supersedes it."""

from collections.abc import Sequence
from datetime import date

from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.analysis.portfolio import SavedAudit, tidy
from collapsescope.app.document import Document, ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source
from collapsescope.app.reports.bundle import archive, evidence

from . import agent_bundle, database, folder, summaries

LONGEST_NAME = 200


def check(about: ReportMetadata) -> None:
    """Whether such an audit can be saved: to be asked before the work, which may be long."""
    if not tidy(about.system):
        raise InputError("An audit is saved under its system's name. Give one with --system.")
    if len(about.system) > LONGEST_NAME:
        raise InputError(f"--system may have {LONGEST_NAME} characters at most. Shorten it.")
    # With a mistyped year it would stay the current audit, and it cannot be taken back.
    if (date.fromisoformat(about.date) - date.fromisoformat(today())).days > 365:
        raise InputError(f"{quote(about.date)} is over a year from now. Correct --date.")
    with database.transaction():
        pass


def save_audit(case: Document) -> SavedAudit:
    """`case` as its report has it: with the lock's log up to date, and secret texts withheld."""
    check(case.metadata)
    audit = summaries.of_case(case, evidence.gather(case).digest)
    folder.put(audit, lambda file: archive.write(case, file))
    return audit


def save_agent_audit(
    sources: Sequence[Source],
    results: Sequence[AgentResult],
    policy: NamedPolicy,
    about: ReportMetadata,
) -> SavedAudit:
    check(about)
    bundle = agent_bundle.gather(sources, results, policy, about)
    folder.put(bundle.entry, bundle.write)
    return bundle.entry
