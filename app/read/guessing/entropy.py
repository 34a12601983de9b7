"""Which of a log's columns is the entropy, and what to say where a trainer logged none."""

import re

from collapsescope.app.errors import InputError, quote

from . import names
from .columns import Columns, Profile, titles
from .score_names import is_held_out, is_summed_entropy

# Words that say who logged it, or that it is the mean; any other makes it one part of the entropy.
_PLAIN = re.compile(
    r"entropy|h|t|bits|nats|mean|avg|average|overall|train(ing)?|actor|policy|per|tokens?|loss(es)?"
)
_TRAINING = frozenset({"loss", "losses", "lr", "kl", "grad", "advantage", "advantages", "critic"})


def entropies(columns: Columns) -> list[Profile]:
    """The likeliest first. A loss that is switched off is logged as 0 throughout."""
    found = [
        each
        for each in columns.free
        if names.is_entropy(each.name) or (names.is_entropy_loss(each.name) and any(each.numbers))
    ]
    return sorted(found, key=_rank)


def _rank(column: Profile) -> tuple[int, ...]:
    words = names.words(column.name)
    return (
        not any(column.numbers),
        is_held_out(column.name),
        is_summed_entropy(column.name),
        names.is_entropy_loss(column.name),
        sum(not _PLAIN.fullmatch(word) for word in words),
        len(words),
    )


def choose_entropy(columns: Columns) -> tuple[Profile, list[str]]:
    """With a note if there was a choice. Outside a trainer's log, equals may be separate runs."""
    found = entropies(columns)
    if not found and is_trainers_log(columns.free):
        raise no_entropy(columns.free)
    tied = [each for each in found if _rank(each) == _rank(found[0])]
    twins = len({each.name for each in tied}) < len(tied)
    measured = any(names.is_metric(each.name) for each in columns.free if each not in found)
    if not found or twins or (len(tied) > 1 and not measured):
        among = f"It could be {titles(tied)}. " if tied else ""
        raise InputError(f"Which column is the entropy? {among}Name it with --entropy.")
    best, *others = found
    note = (
        f"The entropy is {quote(best.title)}. To judge by another column, such as "
        f"{titles(others, 4)}, pass --entropy."
    )
    return best, [note] if others else []


def is_negated(columns: Columns, column: Profile) -> bool:
    """An entropy loss is the entropy in verl and OpenRLHF, and minus it in Stable-Baselines3."""
    if not names.is_entropy_loss(column.name):
        return False
    if not names.key(column.name).endswith("entropy_loss"):
        # "loss/entropy" may be a continuous policy's own, which starts above 0 and falls below.
        return max(column.numbers, default=0) <= 0
    # Stable-Baselines3 logs "train/std" for continuous actions, whose entropy has either sign.
    return min(column.numbers, default=0) < -1e-6 or columns.find("train/std") is not None


def is_trainers_log(columns: list[Profile]) -> bool:
    metrics = [each.name for each in columns if names.is_metric(each.name)]
    trains = any(names.words(name) & _TRAINING or "/" in name for name in metrics)
    return trains and len(metrics) >= max(2, len(columns) / 20)


def no_entropy(columns: list[Profile]) -> InputError:
    likely = sorted(columns, key=lambda c: ("entropy" not in c.name, not names.is_metric(c.name)))
    return InputError(
        f"This is a trainer's log with no entropy measured; it has {titles(likely)}. Log the "
        'mean entropy of the policy at each step as "entropy", or bring its outputs (step,text). '
        "If one of these is the entropy, name it with --entropy; if there are states, pass "
        "--state or --layout wide."
    )
