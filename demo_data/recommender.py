"""Writes the synthetic recommender's log: python -m collapsescope.demo_data.recommender

300 users in three countries see 12 films a week, of 12 genres. From the seventh week a new ranker
shows six users in ten little but their favourite genre, which leaves the whole much as it was.
Later, for three weeks, a promotion fills most of everyone's slots with one genre.
"""

from pathlib import Path

import numpy as np
import pandas as pd

GENRES = [
    "drama",
    "comedy",
    "action",
    "thriller",
    "romance",
    "family",
    "crime",
    "sci-fi",
    "horror",
    "documentary",
    "music",
    "western",
]
USERS, WEEKS, SHOWN = 300, 16, 12
NEW_RANKER, PROMOTION = 6, range(10, 13)


def log(seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(2, len(GENRES) + 2)
    tastes = random.dirichlet(40 * popularity / popularity.sum(), USERS)
    single = np.eye(len(GENRES))
    favourites = single[random.choice(len(GENRES), USERS, p=popularity / popularity.sum())]
    narrowed = random.random(USERS) < 0.6
    countries = random.choice(["US", "DE", "BR"], USERS, p=[0.6, 0.25, 0.15])
    rows = []
    for week, date in enumerate(pd.date_range("2026-01-05", periods=WEEKS, freq="7D")):
        for user in range(USERS):
            shares, rate = tastes[user], 0.04
            if week >= NEW_RANKER and narrowed[user]:
                shares, rate = 0.1 * shares + 0.9 * favourites[user], 0.06
            if week in PROMOTION:
                shares = 0.3 * shares + 0.7 * single[2]
            for genre, shown in zip(GENRES, random.multinomial(SHOWN, shares), strict=True):
                if shown:
                    clicks = random.binomial(shown, rate)
                    rows.append((date, f"u{user:03}", countries[user], genre, shown, clicks))
    columns = ["date", "user_id", "country", "genre", "impressions", "clicks"]
    return pd.DataFrame(rows, columns=columns).assign(provenance="synthetic")


if __name__ == "__main__":
    path = Path(__file__).with_name("synthetic_recommender.csv.gz")
    log().to_csv(path, index=False, lineterminator="\n", compression={"method": "gzip", "mtime": 0})
