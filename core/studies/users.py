"""Filter bubbles: whether each user sees less variety than before, while the whole may hold.

A user who saw 3 items cannot have seen 10 kinds. So every user is compared on the same number of
items, by the kinds that such a draw would hold (rarefaction). docs/method.md, Users, has the rules,
and benchmarks/users.py measures the errors that they lead to.
"""

from dataclasses import dataclass

import numpy as np

from collapsescope.core.series import Floats, Ints

# All are our choices. The log is cut into about so many windows, with this many items a user each.
MIN_WINDOWS, MAX_WINDOWS, ITEMS_PER_WINDOW = 4, 12, 5
MAX_DRAWN = 20
# It takes this many users to say anything of them.
MIN_USERS = 10
# The share of steady logs in which chance may pass the test, whichever window it is dated to.
FALSE_FINDING_RATE = 0.01
# Among a million users any change is beyond chance. It matters where the average user has lost a
# little, and either the typical one much, or a share of them half.
MIN_MEAN_LOSS, MIN_TYPICAL_LOSS, MIN_NARROWED = 0.03, 0.3, 0.05


@dataclass(frozen=True)
class UserVariety:
    """Figures over all users, and nothing of any one. Levels are in effective kinds of item.

    fell: whether the users lost variety, beyond chance and by enough to matter.
    since, until: the first and the last step of the later stretch.
    lasts: whether that stretch reaches the log's end.
    window: the steps that were taken together, and so how exact those dates are.
    users: how many saw enough items in a window, which is `drawn`.
    before, after: the typical user's level.
    followed: how many were measured both before and after.
    narrowed, widened: the shares of those whose variety halved, and doubled. Chance does both.
    """

    fell: bool
    since: int
    until: int
    lasts: bool
    window: int
    users: int
    drawn: int
    before: float
    after: float
    followed: int
    narrowed: float | None
    widened: float | None


def user_variety(step: Ints, user: Ints, state: Ints, count: Floats) -> UserVariety | None:
    """From one entry for each step, user and state. Users may have any numbers.

    None where too few users see enough items, or none sees a kind twice.

    Twenty users each see five kinds, and from step 4 only one:

    >>> step, user, kind = np.indices((8, 20, 5)).reshape(3, -1)
    >>> kept = (step < 4) | (kind == user % 5)
    >>> count = np.where(step < 4, 4.0, 20.0)
    >>> found = user_variety(step[kept], user[kept], kind[kept], count[kept])
    >>> bool(found.fell), found.since, round(found.after)
    (True, 4, 1)
    """
    steps = np.flatnonzero(np.bincount(step))
    if len(steps) < 2:
        return None
    user = np.unique(user, return_inverse=True)[1]
    wanted = np.clip(count.sum() / (user.max() + 1) // ITEMS_PER_WINDOW, MIN_WINDOWS, MAX_WINDOWS)
    # Windows are equally long, so the first few steps may be left out.
    length = max(len(steps) // int(wanted), 1)
    windows = steps[len(steps) % length :].reshape(-1, length)
    window = np.searchsorted(windows[:, 0], step, "right") - 1
    kept = window >= 0
    seen, drawn = _kinds_seen(user[kept], window[kept], state[kept], count[kept], len(windows))
    if len(seen) < MIN_USERS or np.nanmin(seen) > drawn - 1e-6:
        return None

    errors = {
        split: _standard_errors_lost(seen[:, :split], seen[:, split:])
        for split in range(1, len(windows))
    }
    errors = {split: found for split, found in errors.items() if not np.isnan(found)}
    if not errors:
        return None
    split, end = max(errors, key=lambda at: _explained(seen, at)), len(windows)
    significant = errors[split] > _needed_errors(seen, split, len(errors))
    if significant:
        end = _end_of_fall(seen, split)
    else:
        split = min(errors, key=lambda at: abs(at - end / 2))

    most = int(np.count_nonzero(np.bincount(state)))
    earlier, later = seen[:, :split], seen[:, split:end]
    sides = _user_means(earlier), _user_means(later)
    before, after = (_typical(side[~np.isnan(side)], drawn, most) for side in sides)
    mean_before, mean_after = effective_kinds(np.nanmean(sides, axis=1), drawn, most)
    # One window from each side, or chance would move users further one way than the other.
    first, last = _first_known(earlier), _first_known(later[:, ::-1])
    followed = ~np.isnan(first + last)
    ratio = effective_kinds(last[followed], drawn, most) / effective_kinds(
        first[followed], drawn, most
    )
    narrowed, widened, excess = None, None, 0.0
    if len(ratio) >= MIN_USERS:
        narrowed, widened = float(np.mean(ratio <= 0.5)), float(np.mean(ratio >= 2))
        excess = narrowed - widened
    matters = 1 - after / before >= MIN_TYPICAL_LOSS or excess >= MIN_NARROWED
    return UserVariety(
        fell=bool(significant and matters and 1 - mean_after / mean_before >= MIN_MEAN_LOSS),
        since=int(windows[split, 0]),
        until=int(windows[end - 1, -1]),
        lasts=end == len(windows),
        window=length,
        users=len(seen),
        drawn=drawn,
        before=before,
        after=after,
        followed=len(ratio),
        narrowed=narrowed,
        widened=widened,
    )


def chance_of_drawing(count: Floats, total: Floats, drawn: int) -> Floats:
    """That a kind with `count` of `total` items is among so many, drawn without replacement.

    >>> chance_of_drawing(np.array([1.0, 2, 4]), np.array([4.0, 4, 4]), 2).round(4)  # 3, 5, 6 of 6
    array([0.5   , 0.8333, 1.    ])
    """
    missed = np.ones(len(count))
    for taken in range(drawn):
        missed *= np.maximum(1 - count / (total - taken), 0)
    return 1 - missed


def effective_kinds(seen: Floats, drawn: int, most: int) -> Floats:
    """The number K of equally common kinds of which a draw holds `seen`: K (1 - (1 - 1/K)^drawn).

    >>> effective_kinds(np.array([1, 1.5, 1.75]), 2, 100).round(2)
    array([1., 2., 4.])
    """
    kinds = np.geomspace(1, most, 2000)
    return np.asarray(np.interp(seen, kinds * (1 - (1 - 1 / kinds) ** drawn), kinds))


def _kinds_seen(
    user: Ints, window: Ints, state: Ints, count: Floats, windows: int
) -> tuple[Floats, int]:
    """The kinds in a draw, by user and window (NaN with too few items); and the draw's size."""
    states = int(state.max()) + 1
    cells, cell_of = np.unique((user * windows + window) * states + state, return_inverse=True)
    count, visit = np.bincount(cell_of, count).astype(float), cells // states
    totals = np.bincount(visit, count, (int(user.max()) + 1) * windows).astype(float)
    # Three quarters of the visits with more than one item take part.
    several = totals[totals >= 2]
    drawn = int(min(np.quantile(several, 0.25), MAX_DRAWN)) if len(several) else 2
    enough = totals[visit] >= drawn
    chances = chance_of_drawing(count[enough], totals[visit[enough]], drawn)
    seen = np.where(totals >= drawn, np.bincount(visit[enough], chances, len(totals)), np.nan)
    seen = seen.reshape(-1, windows)
    return seen[~np.isnan(seen).all(axis=1)], drawn


def _user_means(seen: Floats) -> Floats:
    windows = np.count_nonzero(~np.isnan(seen), axis=1)
    return np.asarray(np.nansum(seen, axis=1) / np.where(windows, windows, np.nan))


def _first_known(seen: Floats) -> Floats:
    return np.asarray(seen[np.arange(len(seen)), np.isnan(seen).argmin(axis=1)])


def _standard_errors_lost(earlier: Floats, later: Floats) -> float:
    """The fall of the mean over users. Its error allows for those who are on both sides."""
    means, influences = [], []
    for side in (_user_means(earlier), _user_means(later)):
        users = np.count_nonzero(~np.isnan(side))
        if users < MIN_USERS:
            return np.nan
        means.append(float(np.nanmean(side)))
        influences.append(np.nan_to_num(side - means[-1]) / (users - 1))
    error = float(np.linalg.norm(influences[0] - influences[1]))
    return (means[0] - means[1]) / max(error, 1e-6)


def _explained(seen: Floats, split: int) -> float:
    """The root of the sum of squares that a fall at this window explains; negative for a rise."""
    earlier, later = (side[~np.isnan(side)] for side in np.hsplit(seen, [split]))
    return float((earlier.mean() - later.mean()) / np.sqrt(1 / len(earlier) + 1 / len(later)))


def _needed_errors(seen: Floats, split: int, splits: int) -> float:
    from scipy.special import stdtrit

    users = min(np.count_nonzero(~np.isnan(side).all(axis=1)) for side in np.hsplit(seen, [split]))
    return float(stdtrit(users - 1, 1 - FALSE_FINDING_RATE / splits))


def _end_of_fall(seen: Floats, split: int) -> int:
    """The window from which the users are clearly over halfway back; else the number of windows."""
    before = np.nanmean(seen[:, :split])
    for end in range(split + 1, seen.shape[1]):
        during, since = seen[:, split:end], seen[:, end:]
        is_back = -_standard_errors_lost(during, since) > 3
        if is_back and np.nanmin(_user_means(since.T)) > (before + np.nanmean(during)) / 2:
            return end
    return int(seen.shape[1])


def _typical(seen: Floats, drawn: int, most: int) -> float:
    """The mean of the middle half of the users; of all, where few items make the ranks chance."""
    ordered = np.sort(seen)
    if drawn >= ITEMS_PER_WINDOW and ordered[3 * len(ordered) // 4] < drawn - 1e-6:
        ordered = ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4]
    return float(effective_kinds(ordered.mean(keepdims=True), drawn, most)[0])
