"""The register with 500 systems of 20 audits each, and a decision on every other audit.

The entries are made up, and their bundles are a few bytes: a list reads no bundle that it knows.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from itertools import product
from unittest.mock import patch

from register_tools import ACTIONS, entry

from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.store import database, folder, register

from .tools import COMMAND, Row, process_cost

SYSTEMS, AUDITS = 500, 20


def _fill() -> None:
    """In one transaction: 15,000 saves would each wait for the disk."""
    verdicts = list(ACTIONS)
    folder.bundles().mkdir()
    with database.transaction(write=True) as held:
        for system, quarter in product(range(SYSTEMS), range(AUDITS)):
            date = f"{2020 + quarter // 4}-{quarter % 4 * 3 + 1:02}-01"
            verdict = verdicts[(system + quarter * quarter) % len(verdicts)]
            audit = entry(f"System {system}", date, verdict, 40.0 - quarter, owner="A team")
            (folder.bundles() / f"{audit.digest}.zip").write_text(audit.digest)
            folder._enter(held, audit, hashlib.sha256(audit.digest.encode()).hexdigest())
        held.execute(
            'INSERT INTO decisions (digest, decision, "by", reason, date, review_by, '
            "self_declared) SELECT digest, 'conditions', 'Board', 'Retrain first', date, "
            "'2025-06-30', 1 FROM audits WHERE (id + id / 20) % 2"
        )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, {HOME_VARIABLE: name}):
        _fill()
        # A save does this for its own bundle.
        register.read()
        yield Row(
            "`systems --json`, 500 systems of 20 audits",
            str(process_cost([COMMAND, "systems", "--json"])),
        )
