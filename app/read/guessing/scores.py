"""Finding the columns that stand beside the diversity: the scores, and the replies' length."""

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.read.options import ReadOptions

from . import names, score_names
from .candidates import free_quantities
from .columns import Profile
from .namesakes import sampled_values
from .roles import Roles
from .score_names import LENGTH, MASKED, SCORE


def claim_scores(roles: Roles, options: ReadOptions) -> None:
    """Once the layout is found, so that no column is taken from it."""
    columns = roles.columns
    if roles.layout == "metrics":
        _claim_length(roles)
        _claim_share_cut_off(roles)
    if not roles.settled.seeks(SCORE, options.score) or roles.beside.keys() - {LENGTH, MASKED}:
        return
    logged = roles.layout in ("metrics", "text", "vectors")
    spare = [c for c in columns.all if columns.roles.get(c.at, "not a state") == "not a state"]
    fits = score_names.rank if logged else score_names.is_plain
    found = [c for c in spare if c.at not in roles.filters and fits(c.name) and c.may_be_score]
    # A column that is empty so far may fill later, but must not displace one that has values.
    filled = [each for each in found if each.distinct]
    sure, hoped = (
        set(score_names.choose(each.title for each in some)[0].values()) for some in (filled, found)
    )
    _claim(roles, found if sure <= hoped else filled)


def claim_score_among_states(roles: Roles, options: ReadOptions) -> None:
    """Beside a column for each state, a score shows by values that no count could have."""
    if not roles.settled.seeks(SCORE, options.score) or options.include:
        return
    named = [each for each in roles.columns.free if score_names.is_plain(each.name)]
    if not (named := [each for each in named if each.content == "number"]):
        return
    states = [each for each in free_quantities(roles) if not names.is_metric(each.name)]
    if len(states := [each for each in states if each not in named]) < 2:
        return
    own, counts = sampled_values(named), sampled_values(states)
    unlike = (own < 0).any(axis=1) | ((own % 1).any(axis=1) & ~(counts % 1).any())
    # A trainer's counters are whole numbers too, but one does not rise as another falls.
    trade_off = np.ptp(counts.sum(axis=0)) < 0.8 * np.ptp(counts, axis=1).max()
    if trade_off or len(states) >= 9 or options.layout == "wide":
        _claim(roles, [named[at] for at in np.flatnonzero(unlike)])


def _claim(roles: Roles, found: list[Profile]) -> None:
    by_title = {each.title: each.at for each in found}
    chosen, notes = score_names.choose(by_title)
    roles.notes += notes
    for role, title in chosen.items():
        roles.beside[role], roles.columns.roles[by_title[title]] = by_title[title], role


def _claim_share_cut_off(roles: Roles) -> None:
    held_out = score_names.is_held_out(roles.name(roles.measures["entropy"]))
    for each in roles.columns.free if roles.settled.seeks(MASKED) else ():
        if (
            score_names.is_share_cut_off(each.name)
            and score_names.is_held_out(each.name) == held_out
        ):
            roles.beside[MASKED] = roles.columns.claim(each, MASKED)
            return


def _claim_length(roles: Roles) -> None:
    entropy = roles.name(roles.measures["entropy"])
    if not score_names.is_summed_entropy(entropy):
        return
    free = {each.title: each for each in roles.columns.free if each.content == "number"}
    lengths = score_names.reply_lengths(free) if roles.settled.seeks(LENGTH) else []
    said = f"By its name {quote(entropy)} is a sum over each reply"
    if lengths:
        roles.beside[LENGTH] = roles.columns.claim(free[lengths[0]], LENGTH)
        roles.notes.append(
            f"{said}, so it was divided by {quote(lengths[0])}. If it is not, leave that column "
            "out with --exclude."
        )
    else:
        roles.notes.append(
            f"{said}, so it also falls when replies get shorter. Log their mean length, such as "
            '"response_length", to have it divided by that.'
        )
