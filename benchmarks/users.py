"""Filter bubbles on synthetic logs and on real ratings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import collapsescope
from collapsescope.core.studies.users import UserVariety, user_variety

from .tools import Row

CASES = Path(__file__).parents[2] / "shared/data/cases"
GENRES, STEPS = 18, 24


def events(seed, users, items, narrowed=0.0, traffic=1.0, stay=STEPS, drift=0.0):
    """Step, user and genre of each item. Users differ in taste, breadth and how much they see.

    In the last third, a share of them is `narrowed` to one genre, and `traffic` of the items are
    left. Each user is there for `stay` steps, and sees `items` a step on average. With `drift`, so
    large a share of each step's items goes to a genre that the user likes for that step alone.
    """
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, GENRES + 1)
    breadth = random.lognormal(1.5, 0.7, (users, 1))
    tastes = random.gamma(breadth * popularity / popularity.sum()) + 1e-12
    tastes = np.cumsum(tastes / tastes.sum(axis=1, keepdims=True), axis=1)
    steps = np.arange(STEPS)
    joined = random.integers(1 - stay, STEPS, (users, 1)) if stay < STEPS else 0
    late, present = steps >= 2 * STEPS // 3, (steps >= joined) & (steps < joined + stay)
    activity = items * random.lognormal(-0.32, 0.8, (users, 1))
    shown = random.poisson(activity * present * np.where(late, traffic, 1))
    visit = np.repeat(np.arange(users * STEPS), shown.ravel())
    user, step = np.divmod(visit, STEPS)
    draw = random.random(len(visit))
    if drift:
        draw = np.where(random.random(len(visit)) < drift, random.random(shown.size)[visit], draw)
    draw = np.where(late[step] & (user < narrowed * users), random.random(users)[user], draw)
    genre = np.searchsorted((tastes + np.arange(users)[:, None]).ravel(), user + draw) % GENRES
    return step, user, genre


def measured(*given, **shape) -> UserVariety | None:
    step, user, genre = events(*given, **shape)
    return user_variety(step, user, genre, np.ones(len(step)))


def found(logs: int, seed: int, *given, **shape) -> float:
    results = (measured(seed + at, *given, **shape) for at in range(logs))
    return float(np.mean([bool(result and result.fell) for result in results]))


def simulated(logs: int = 100, seed: int = 10_000) -> Iterator[Row]:
    steady = {
        "30 users, 5 items a step": (30, 5, {}),
        "300 users, 5 items a step": (300, 5, {}),
        "2,000 users, an item every third step": (2000, 0.3, {}),
        "500 users, who lose 80% of their traffic": (500, 3, {"traffic": 0.2}),
        "500 users, whose traffic grows fivefold": (500, 1, {"traffic": 5}),
        "500 users, who each stay 4 steps": (500, 8, {"stay": 4}),
        "300 users, with a passing fancy at each step": (300, 5, {"drift": 0.5}),
        "300 such users, who lose 80% of their traffic": (300, 5, {"drift": 0.5, "traffic": 0.2}),
    }
    for what, (users, items, shape) in steady.items():
        share = found(logs, seed, users, items, **shape)
        yield Row(f"Steady logs with a filter bubble found: {what}", f"{share:.0%}")
    for users, items, narrowed in [(30, 5, 1), (300, 5, 0.2), (300, 5, 0.1), (2000, 0.3, 0.3)]:
        share = found(logs // 4, seed, users, items, narrowed=narrowed)
        what = f"{narrowed:.0%} of {users:,} users, {items} items a step"
        yield Row(f"Bubbles found: {what}", f"{share:.0%}")


def real() -> Iterator[Row]:
    planted = pd.read_csv(CASES / "catalogues/movielens_planted_bubble.csv")
    ratings = CASES / "defaults/ratings_unix_time.csv"
    logs = {
        "by film": (ratings, {}),
        "by the stars given": (ratings, {"state": "rating"}),
        "by genre, before the planted bubble": (planted[planted.year < 2011], {"state": "genre"}),
        "by genre, with it": (planted, {"state": "genre"}),
    }
    for what, (log, options) in logs.items():
        [run] = collapsescope.audit(log, **options).to_dict()["runs"]
        texts = [finding["text"] for finding in run["findings"] if finding["kind"] == "per_user"]
        yield Row(f"MovieLens ratings, {what}", texts[0] if texts else "not checked")


def run() -> Iterator[Row]:
    yield from simulated()
    if CASES.exists():
        yield from real()
