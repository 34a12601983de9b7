"""A bundle that was dropped on the page: how it fared, and the audit that it held."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from collapsescope.app.document import ReportMetadata, Verification
from collapsescope.app.lock import Entry, FileDigest, Lock, digests
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.state_rule import StateRule

if TYPE_CHECKING:
    from collapsescope.app.store.contents import Contents


@dataclass(frozen=True)
class Reopened:
    """`particulars` carry a failure with them, into every report and bundle made from here."""

    verification: Verification
    data: tuple[FileDigest, ...]
    recipe: Recipe
    particulars: ReportMetadata
    log: tuple[Entry, ...]
    states: bytes | None

    @cached_property
    def rule(self) -> StateRule | None:
        return None if self.states is None else StateRule.from_bytes(self.states)

    def holds(
        self, inputs: Inputs, recipe: Recipe, about: ReportMetadata, lock: Lock | None
    ) -> bool:
        now = digests(inputs), recipe, about, lock.log if lock else ()
        return now == (self.data, self.recipe, self.particulars, self.log)


def reopen(source: Source) -> tuple["Contents", Reopened]:
    """Raises InputError where there is no audit to show."""
    from collapsescope.app.store.archive import open_archive
    from collapsescope.app.store.contents import contents
    from collapsescope.app.store.verify import verify

    archive = open_archive(source)
    stored, checked = contents(archive), verify(archive)
    faults = stored.particulars.unverified or tuple(checked.differences)
    return stored, Reopened(
        checked,
        digests(stored.inputs),
        stored.recipe,
        replace(stored.particulars, unverified=faults),
        stored.lock.log if stored.lock else (),
        stored.rule.to_bytes() if stored.rule else None,
    )
