"""Synthetic events whose steps are too thin to judge one by one."""

import pytest

from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

NEW_YEAR_2024 = 1_704_067_200


def dataset(header, rows, **options):
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    return read([Source("a.csv", text.encode())], ReadOptions(**options))


@pytest.mark.parametrize("clock", ["timestamp", "time", "ts", "created_at", "unixReviewTime"])
@pytest.mark.parametrize("unit", [1, 1000])
def test_unix_time_is_a_clock_and_a_rating_is_no_count(clock, unit):
    # Two ratings at each half hour for five days: 4 an hour, and 96 a day.
    rows = [
        (at % 7, at % 13, 1 + at % 5, (NEW_YEAR_2024 + at // 2 * 1800) * unit) for at in range(480)
    ]
    found = dataset(f"userId,movieId,rating,{clock}", rows)
    [run] = found.runs
    assert (run.steps[0], run.run.trajectory.samples.tolist()) == ("2024-01-01", [96] * 5)
    assert (found.guesses[0].layout, len(found.states)) == ("events", 13)
    assert any("grouped by day" in note for note in found.notes)


def test_a_rating_on_a_date_is_no_count_either():
    rows = [(f"2024-01-0{day}", user, user + day, 4.5) for day in (1, 2) for user in range(9)]
    [run] = dataset("date,user_id,item_id,rating", rows).runs
    assert run.run.trajectory.samples.tolist() == [9, 9]


def test_a_count_of_timesteps_is_no_date():
    [run] = dataset("time/total_timesteps,entropy", [(NEW_YEAR_2024 + at, 1) for at in (0, 1)]).runs
    assert run.time_kind == "number"


@pytest.mark.parametrize(("every", "width"), [(None, 50), ("2", 40), ("3", 3)])
def test_numbered_steps_get_the_finest_block_with_enough(every, width):
    [run] = dataset("step,state", [(at, "abc"[at % 3]) for at in range(600)], every=every).runs
    assert run.steps == list(range(0, 600, width))


def test_a_group_that_is_thin_even_so_is_a_gap():
    [run] = dataset("step,state", [(at, "abc"[at % 3]) for at in range(201)]).runs
    assert (run.steps[-1], run.run.trajectory.measured.tolist()) == (200, [0, 1, 2, 3])


def test_shares_are_not_observations():
    rows = [(step, state, 0.5) for step in range(40) for state in "ab"]
    assert len(dataset("step,state,share", rows).runs[0].steps) == 40


def test_too_little_to_group_gets_no_verdict(refused, write):
    assert "one or two observations" in refused(write("step,state\n0,a\n0,b\n1,a\n1,a\n"))


def test_real_ratings_and_feedback(audit, shared):
    cases = shared / "cases/defaults"
    assert audit(cases / "ratings_unix_time.csv")["runs"][0]["verdict"] in ("healthy", "warning")
    feedback = audit(cases / "r_gorse_feedback.csv", "--state", "item_id", "--every", "day")
    assert feedback["runs"][0]["verdict"] == "untested"


def test_ratings_without_a_time_are_not_ordered_by_user(refused, write):
    rows = "".join(f"{at // 9},{at % 13},4.5\n" for at in range(90))
    assert "--time" in refused(write("userId,movieId,rating\n" + rows))
