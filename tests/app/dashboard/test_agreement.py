"""Whatever the user does, the page shows what `audit` gives on the page's recipe."""

import json
import random

import pytest
from page_tools import FALL, STEADY, Page

from collapsescope.app import pipeline
from collapsescope.app.dashboard import components
from collapsescope.app.dashboard.address import Link
from collapsescope.app.result import Audit, AuditOutcome, tone_and_headline

RUNS = "run," + FALL.splitlines()[0] + "\n"
RUNS += "".join(
    f"{run},{row}\n" for run, rows in (("p", FALL), ("q", STEADY)) for row in rows.splitlines()[1:]
)
PER_RUN = json.dumps(
    {"format": 2, "runs": {name: {"h_min": 0.05, "d_max": 0.99} for name in ("main", "p", "q")}}
)


def slide(page, rng):
    name, value = rng.choice(["h_min", "d_max"]), rng.choice([0.1, 0.3, 0.6, 0.9])
    page.change(**{name: value})
    assert {each["name"]: each["value"] for each in page.mounted["sliders"]["sliders"]}[
        name
    ] == value


def upload(page, rng):
    page.upload(
        *rng.choice([(FALL, "run.csv"), (STEADY, "run.csv"), (RUNS, "runs.csv"), ("?", "a")])
    )


def choose_a_run(page, rng):
    page.space.open_run = rng.choice([None, *(each.name for each in page.space.judged.results)])
    page.run()


def press_any(page, rng):
    wanted = ("Replace", "Keep", "Return to", "Back to", "Restore", "Remove the", "Use the", "Stop")
    if buttons := [b for b in page.app.button if b.label.startswith(wanted) and not b.disabled]:
        page.press(rng.choice(buttons).label)


def share(page, rng):
    for toggle in page.app.toggle:
        toggle.set_value(not toggle.value)
    page.run()


def lock(page, rng):
    page.space.lock_audit("Risk team", "agreed")
    page.run()


def reload(page, rng):
    again = page.reloaded()
    for name in ("shown", "documents"):
        assert getattr(again.space, name) == getattr(page.space, name)
    return again


ACTIONS = [
    *(slide, slide, upload, upload, choose_a_run, press_any, press_any, share, lock, reload),
    lambda page, rng: page.upload(PER_RUN, "limits.json"),
    lambda page, rng: page.upload("step,trials,recovered\n7,14,0\n", "trials.csv", into=1),
    lambda page, rng: page.change(window=rng.choice([2, 5]), epsilon=rng.choice([0.1, 0.3])),
]


def check(page):
    space, card = page.space, page.mounted["verdict"]
    fresh = pipeline.audit(space.inputs, space.recipe)
    if space.result is None:
        assert card["headline"] == AuditOutcome.of(fresh).headline
    else:
        [result] = (each for each in fresh.results if each.name == space.result.name)
        assert card["headline"] == tone_and_headline(result)[1]
        assert card["conditions"] == components.tiles(result)
    query = {k: [v] if isinstance(v, str) else v for k, v in page.app.query_params.items()}
    linked = pipeline.audit(space.inputs, Link(None, None, query).applied_to(space.default_recipe))
    expected = Audit.of(fresh).to_json()
    assert Audit.of(linked).to_json() == expected
    assert space.for_report().audit.to_json() == expected


@pytest.mark.parametrize("seed", range(2))
def test_after_any_actions_the_page_agrees_with_the_audit(seed):
    rng = random.Random(seed)
    page = Page().upload(rng.choice([FALL, RUNS]))
    for action in rng.sample(ACTIONS, len(ACTIONS)):
        page = action(page, rng) or page
        check(page)


@pytest.mark.parametrize(
    ("data", "run"), [(FALL, None), (RUNS, None), (RUNS, "p")], ids=["one", "all", "open"]
)
def test_a_slider_moves_after_limits_for_each_run_were_loaded(data, run):
    page = Page().upload(data).upload(PER_RUN, "limits.json")
    page.space.open_run = run
    assert page.run().verdict == "warning"
    assert page.change(h_min=0.5, d_max=0.6).verdict == "untested"
    assert page.space.recipe.for_run("q").h_min == (0.05 if run or data is FALL else 0.5)
