"""Made-up entries for the register, which cost no audit. Their bundles are a few bytes."""

import hashlib

from collapsescope.app.portfolio import SavedAudit
from collapsescope.app.store import decisions, folder, register
from collapsescope.core.collapse import Verdict

ACTIONS = {"healthy": "continue", "warning": "watch", "untested": "test", "collapsed": "stop"}


def entry(system, date="2026-01-01", verdict="healthy", level=10.0, **fields):
    digest = hashlib.sha256(repr((system, date, verdict, level, fields)).encode()).hexdigest()
    usual = {
        "digest": digest,
        "kind": "trajectory",
        "system": system,
        "owner": "",
        "date": date,
        "headline": verdict.capitalize(),
        "standing": verdict,
        "tone": Verdict[verdict.upper()],
        "synthetic": True,
        "verdict": verdict,
        "action": ACTIONS[verdict],
        "level": level,
        "unit": "states",
    }
    return SavedAudit(**usual | fields)


def put(*words, **fields):
    audit = entry(*words, **fields)
    folder.put(audit, lambda file: file.write(audit.digest.encode()))
    return audit


def decide(audit, choice, by, reason):
    system = register.system(audit.system)
    return decisions.decide(system, audit, choice, decisions.Reviewer(by), reason)


def latest_bundle(name):
    return register.bundle_of(register.system(name).audits[-1])
