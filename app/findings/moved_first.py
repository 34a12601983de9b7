"""For a break: the signals that left their usual range before it or with it, in order."""

from collections.abc import Iterator

from collapsescope.app.judged import JudgedRun, once_each

from .finding import Check, Finding
from .trainer_log import MOVES, Move, as_sentence, from_trainer, move_by_fall

MOST_TOLD = 4


@once_each
def moves(run: JudgedRun) -> list[Move]:
    """The earliest first."""
    broke_at = run.judgement.broke_at
    if broke_at is None or not from_trainer(run):
        return []
    found = filter(None, (move_by_fall(run, signal, broke_at) for signal in MOVES))
    return sorted(found, key=lambda move: move.departure.step)


def find(run: JudgedRun) -> Iterator[Finding]:
    found, broke_at = moves(run)[:MOST_TOLD], run.judgement.broke_at
    if not found or broke_at is None:
        return
    events = [(move.departure.step, move.words(run)) for move in found]
    events.append((broke_at, f"the run broke at {run.at(broke_at)}"))
    timeline = as_sentence([words for _, words in sorted(events, key=lambda event: event[0])])
    yield Finding(
        "moved_first",
        "high",
        "What moved first",
        f"{timeline} That is a sequence, not a proven cause.",
        run.label(found[0].departure.step),
        {"moves": [move.record(run) for move in found]},
        signals=tuple(move.metric for move in found),
    )


CHECK = Check(kind="moved_first", find=find, applies=from_trainer, priority=1)
