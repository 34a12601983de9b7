"""What `supervise` tried, and what each attempt gained."""

from collections.abc import Iterator
from dataclasses import asdict

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.run_folders.attempts import Attempt
from collapsescope.core.collapse.trajectory import CONTROL

from .finding import Check, Finding


def describe(attempt: Attempt) -> str:
    """Follows "Attempt 2"."""
    change = "unchanged" if attempt.intervention == CONTROL else quote(attempt.intervention, 40)
    start = f"step {attempt.step}" if attempt.checkpoint else "the start"
    ending = {
        "running": "has not ended",
        "sound": "ended sound",
        "broken": f"broke at step {attempt.broke_at or 0:.12g}",
        "crashed": "crashed",
        "interrupted": "was interrupted",
    }[attempt.outcome]
    score = "" if attempt.score is None else f"; its last score was {attempt.score:.4g}"
    return f"({change}, from {start}) {ending}{score}"


def find(run: JudgedRun) -> Iterator[Finding]:
    attempts, trend = run.source.attempts, run.measurement.trend
    broken = [attempt for attempt in attempts[:-1] if attempt.outcome == "broken"]
    if not broken:
        return
    told = [f"Attempt {number} {describe(tried)}." for number, tried in enumerate(attempts, 1)]
    gained = None
    if trend is not None and broken[0].score is not None:
        gained = (trend.now - broken[0].score) * trend.score.sign
        change = "gained" if gained >= 0 else "lost"
        told.append(f"Since the first break, the score has {change} {abs(gained):.3g}.")
    records = [asdict(attempt) for attempt in attempts]
    for record in records:
        del record["abandoned"]
    yield Finding(
        "attempts",
        "medium",
        f"Rolled back {counted(len(broken), 'time')}" if broken[1:] else "Rolled back once",
        " ".join(told),
        since=broken[0].broke_at,
        figures={"attempts": records, "gained": gained},
    )


CHECK = Check(kind="attempts", find=find, priority=5)
