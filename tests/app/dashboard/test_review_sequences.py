"""Uploads, locks, saves and decisions in any order, against a plain model of the register."""

import random
from datetime import date, timedelta

import pytest

from collapsescope import InputError
from collapsescope.app.dashboard.panels import since_panel
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import today
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.reports import render
from collapsescope.app.store import bundles, decisions, register, saving
from collapsescope.app.store.decisions import Reviewer

# The commonest of three items' share in each synthetic quarter, in percent.
TOP_SHARES = [34, 40, 98]
BOARD = Reviewer("Board")


def quarter(number, dated):
    """Two runs, so that a report has one to choose. The first stays as it was."""
    days = [date(2025, 1 + 3 * number, 1) + timedelta(day) for day in range(6)]
    rows = [
        f"{run},{day if dated else step},{top},{(100 - top) // 2},{(100 - top) // 2}\n"
        for run, top in (("calm", 34), ("shop", TOP_SHARES[number]))
        for step, day in enumerate(days)
    ]
    return Source("export.csv", f"run,step,a,b,c\n{''.join(rows)}".encode())


class Review:
    """`saved` has the digests of each quarter's audits that stand, the quarters as first saved."""

    def __init__(self, rng, monkeypatch, dated):
        self.rng, self.monkeypatch, self.dated = rng, monkeypatch, dated
        self.space, self.saved, self.withdrawn = Workspace(), {}, []
        self.clock, self.open = 1_780_000_000, None
        self.space.show("healthy")
        self.sleep()
        self.upload()
        self.space.describe(system="Shop")
        self.rerun()

    def rerun(self):
        since_panel.refresh(self.space, no_progress)
        assert self.space.problem is None

    @property
    def system(self):
        return register.system("Shop")

    def upload(self):
        self.rerun()
        lock, before = self.space.document.lock, self.open
        self.open = self.rng.choice([number for number in range(3) if number != before])
        self.space.offer((quarter(self.open, self.dated),))
        self.space.take_upload(no_progress)
        self.space.answer(take_it=True)
        self.space.take_upload(no_progress)
        self.rerun()
        if self.dated and lock:
            lock = self.space.document.lock
            assert (lock.intact, lock.limits_only, lock.overturned) == (True, True, None)
            assert not any(entry.is_change for entry in lock.log)

    def lock(self):
        self.space.lock_audit("Risk team", "agreed")
        self.rerun()
        digest = bundles.digest_of(self.space.for_report())
        self.sleep()
        assert bundles.digest_of(self.space.for_report()) == digest

    def sleep(self):
        self.clock += 86_400
        self.monkeypatch.setenv("SOURCE_DATE_EPOCH", str(self.clock))
        self.rerun()

    def reword(self):
        words = f"reason {self.rng.random()}"
        self.space.describe(rationale=words)
        self.rerun()
        if lock := self.space.document.lock:
            assert words in lock.log[-1].what

    def save(self):
        self.space.open_run = "calm"
        document = self.space.for_report()
        twins = self.saved.get(self.open, [])
        twin = register.audit_of(self.system, twins[-1]) if twins else None
        try:
            saved = saving.save_audit(document)
        except InputError:
            assert bundles.digest_of(document) in self.withdrawn
            return
        assert document.focus_audit.standing == saved.audit.standing
        if twin and twin.decision and twin.headline == document.audit.headline:
            assert saved.audit == twin
        if saved.is_new:
            self.saved.setdefault(self.open, []).append(saved.audit.digest)
        self.sleep()
        assert not saving.save_audit(self.space.for_report()).is_new

    def decide(self):
        if self.saved:
            decisions.decide(self.system, self.system.current, "reject", BOARD, "No")

    def withdraw(self):
        if self.saved:
            number = self.rng.choice(list(self.saved))
            for digest in self.saved.pop(number):
                decisions.withdraw(register.audit_of(self.system, digest), BOARD, "By mistake")
                self.withdrawn.append(digest)
            self.rerun()

    def check(self):
        if not self.saved:
            return
        system = self.system
        order = sorted(self.saved) if self.dated else list(self.saved)
        assert [audit.digest for audit in system.history] == [self.saved[at][-1] for at in order]
        assert {audit.digest for audit in system.withdrawn} == set(self.withdrawn)
        for at, number in enumerate(order):
            later = {digest for other in order[at:] for digest in self.saved[other]}
            assert register.audit_of(system, self.saved[number][-1]).follows not in later
        if any(audit.decision for audit in system.audits) and not system.current.decision:
            assert "undecided" in system.needs(today())


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_register_holds_through_any_sequence(monkeypatch, seed, dated):
    monkeypatch.setattr(render, "to_pdf", lambda report: b"%PDF")
    rng = random.Random(seed)
    review = Review(rng, monkeypatch, dated)
    for step in rng.sample(3 * ["upload"] + 2 * ["lock", "decide"] + ["reword", "withdraw"], 9):
        getattr(review, step)()
        if rng.random() < 0.7:
            review.save()
        review.check()
    assert review.saved or review.withdrawn
