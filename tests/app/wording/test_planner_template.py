import csv
import io
import itertools
import random
from datetime import datetime, timedelta

import pytest

from collapsescope.app import pipeline, tables
from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.wording import planner

STEPS, TRIALS, WINDOW = 8, 2, 4


def monthly(form):
    return [form.format(t=datetime(2024, month, 1)) for month in range(3, 3 + STEPS)]


def spaced(form, **gap):
    start = datetime(2024, 2, 25)
    return [form.format(t=start + at * timedelta(**gap)) for at in range(STEPS)]


CLOCKS = {
    "steps": (range(STEPS), {}),
    "negative": (range(-STEPS, 0), {}),
    "uneven": ([1, 2, 4, 8, 16, 32, 64, 128], {}),
    "fractions": ([at / 4 for at in range(STEPS)], {}),
    "thousands": ([f"{at}k" for at in range(1, STEPS + 1)], {}),
    "blocks": (range(5, 10 * STEPS, 10), {"every": "10"}),
    "years": (range(2000, 2000 + STEPS), {}),
    "3/1/2024": ([f"{(at + 7) % 12 + 1}/1/{2023 + (at > 4)}" for at in range(STEPS)], {}),
    "1/3/2024": (monthly("1/{t.month}/2024"), {"dates": "dmy"}),
    "01.03.2024": (monthly("{t:%d.%m.%Y}"), {}),
    "3/1/24": (spaced("{t.month}/{t.day}/{t:%y}", days=1), {}),
    "25-Feb-2024": (spaced("{t:%d-%b-%Y}", weeks=1), {}),
    "Feb 25, 2024": (spaced("{t:%b %d, %Y}", days=1), {}),
    "20240225": (spaced("{t:%Y%m%d}", days=1), {}),
    "2024-02-25": (spaced("{t:%Y-%m-%d}", days=3), {}),
    "hours": (spaced("{t:%d/%m/%Y %H:%M}", hours=7), {}),
    "zoned": (spaced("{t:%Y-%m-%dT%H:%M:%S}+02:00", minutes=90), {}),
    "Mar-24": (monthly("{t:%b-%y}"), {}),
    "2024-03": (monthly("{t:%Y-%m}"), {}),
    "quarters": ([f"Q{at % 4 + 1} {2020 + at // 4}" for at in range(STEPS)], {}),
    "serials": (range(45000, 45000 + STEPS), {}),
    "unix": (range(1_700_000_000, 1_700_000_000 + 86_400 * STEPS, 86_400), {"every": "day"}),
    "by week": (spaced("{t:%d.%m.%Y}", weeks=1), {"every": "week"}),
    "by month": (monthly("{t:%Y-%m}-17"), {"every": "month"}),
    "by year": ([f"{2010 + at}-06-30" for at in range(STEPS)], {"every": "year"}),
    "gen_1": ([f"gen_{at}" for at in range(STEPS)], {}),
    "epoch_0.9": ([f"epoch_0.{at + 2}" for at in range(STEPS)], {}),
    "v1.9": ([f"v1.{at + 2}" for at in range(STEPS)], {}),
    "March": (monthly("{t:%B}"), {}),
    "names": (["alpha", "beta", "gamma", "delta", "zeta", "eta", "theta", "iota"], {}),
}
STATES = [
    ["coal", "gas", "wind"],
    ["1", "2", "3"],
    ["count", "text", "entropy"],
    ["-1", "+1", "=x"],
    ["2019", "2020", "2021"],
    ["walk", "run", "score"],
    ["é", "a,b", 'say "hi"'],
]


def counts(states, rng):
    return [[state, rng.randint(20, 90)] for state in states]


def wide(states, rng):
    return [[rng.randint(20, 90) for _ in range(3)]]


def events(states, rng):
    return [[state] for state in states for _ in range(rng.randint(3, 6))]


def logged(columns):
    return lambda states, rng: [[round(rng.uniform(0.3, 0.9), 3) for _ in range(columns)]]


def vectors(states, rng):
    return [[round(rng.gauss(0, 1), 3) for _ in range(3)] for _ in range(12)]


LAYOUTS = {
    "counts": (["state", "count"], counts, {}),
    "named counts": (["kind", "n"], counts, {"state": "kind", "count": "n", "layout": "counts"}),
    "events": (["state"], events, {}),
    "told events": (["state"], events, {"layout": "events"}),
    "wide": (["coal", "gas", "wind"], wide, {}),
    "told wide": (["coal", "gas", "wind"], wide, {"layout": "wide"}),
    "metrics": (["entropy", "dominance"], logged(2), {}),
    "bits": (["entropy_bits"], logged(1), {}),
    "trainer": (["actor/entropy", "critic/rewards/mean"], logged(2), {}),
    "named score": (["h", "points"], logged(2), {"entropy": "h", "score": "points"}),
    "vectors": (["e0", "e1", "e2"], vectors, {"states": 2}),
}


def as_csv(name, rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return Source(name, text.getvalue().encode())


def made(clock, layout, rng):
    """One run, two in one file, or two files."""
    (labels, timing), (header, cells, options) = CLOCKS[clock], LAYOUTS[layout]
    time = "date" if clock in ("20240225", "serials") else "step"
    states = rng.choice(STATES)

    def rows(*run):
        return [[*run, label, *row] for label in labels for row in cells(states, rng)]

    files = rng.choice(
        [
            [as_csv("a.csv", [[time, *header], *rows()])],
            [as_csv("a.csv", [["run", time, *header], *rows("x"), *rows("-y")])],
            [as_csv(name, [[time, *header], *rows()]) for name in ("a.csv", "b.csv")],
        ]
    )
    return tuple(files), Recipe.of(**{"window": WINDOW, **timing, **options}), states


def filled(blank, states, rng):
    header, *rows = csv.reader(io.StringIO(tables.to_csv(blank).decode("utf-8-sig")))
    draws = {
        "embedding": lambda: str([round(rng.gauss(0, 1), 3) for _ in range(3)]),
        "state": lambda: rng.choice(states),
    }
    is_log = any(title.startswith("entropy") for title in header) and "text" not in header
    number = rng.random if is_log else lambda: rng.randint(20, 90)
    copies = 6 if {"state", "embedding"} & set(header) else 1
    rows = [
        [cell or draws.get(title, number)() for title, cell in zip(header, row, strict=True)]
        for row in rows * copies
    ]
    return as_csv("trials.csv", [header, *rows])


def cases():
    """Each clock with three layouts, so that each layout has eight clocks or so."""
    layouts = itertools.cycle(LAYOUTS)
    return [(clock, next(layouts)) for clock in CLOCKS for _ in range(3)]


@pytest.mark.parametrize(("clock", "layout"), cases())
def test_every_template_filled_in_is_accepted_beside_its_run(clock, layout):
    rng = random.Random(f"{clock} {layout}")
    files, recipe, states = made(clock, layout, rng)
    before = pipeline.audit(pipeline.Inputs(files), recipe)
    at, step = len(before.results) - 1, rng.choice([2, STEPS - 3, STEPS - 1])
    blank = planner.template(before, before.results[at], step, TRIALS, ["+10% fresh data"])

    after = pipeline.audit(pipeline.Inputs(files, (filled(blank, states, rng),)), recipe)

    result = after.results[at]
    assert result.source.steps == before.results[at].source.steps
    assert after.dataset.states == before.dataset.states or layout == "vectors"
    arms = result.judgement.recoveries
    assert {(arm.branch_step, arm.intervention, arm.trials) for arm in arms} == {
        (step, "control", TRIALS),
        (step, "+10% fresh data", TRIALS),
    }
    assert {len(labels) for labels in result.source.trial_steps} == {WINDOW}
    scored = layout in ("trainer", "named score")
    assert all((arm.evidence.lost_score is not None) == scored for arm in arms)
    assert not any(each.judgement.recoveries for each in after.results[:at])


@pytest.mark.parametrize("layout", ["counts", "told events", "trainer", "vectors"])
def test_an_unfilled_template_says_to_fill_it_in(layout):
    files, recipe, _ = made("3/1/2024", layout, random.Random(0))
    found = pipeline.audit(pipeline.Inputs(files), recipe)
    blank = Source("t.csv", tables.to_csv(planner.template(found, found.results[0], 7, 2, ["fix"])))
    for inputs in (pipeline.Inputs(files, (blank,)), pipeline.Inputs((blank,))):
        with pytest.raises(InputError, match=r"^t\.csv: .* Fill it in"):
            pipeline.audit(inputs, recipe)
