import pytest
from log_tools import columns_of

from collapsescope.app.errors import InputError
from collapsescope.app.read.trainers.scalars import new_run, pivot


def run_of(*points):
    run = new_run()
    for tag, *point in points:
        run[tag].add(*point)
    return run


def rows_of(table):
    return [",".join(row) for _, row in table.rows()]


def test_points_become_a_row_a_step_and_the_later_value_wins():
    first = run_of(("h", 1, 9), ("h", 1, 0.5), ("r", 3, -1), ("h", 2, 0.1))
    table = pivot({"a": first, "empty": new_run(), "b": run_of(("r", 1, 7))})
    assert table.header == ["run", "step", "h", "r"]
    assert rows_of(table) == ["a,1,0.5,", "a,2,0.1,", "a,3,,-1", "b,1,,7"]


def test_steps_done_again_are_later_rows_with_only_their_own_values():
    logged = [
        *[("entropy", 1, 5), ("entropy", 2, 4), ("entropy", 3, 0), ("eval", 3, -1)],
        *[("reward", 2, 7), ("entropy", 2, 6), ("eval", 1, 8), ("entropy", 3, 6)],
    ]
    table = pivot({"": run_of(*((*point, time) for time, point in enumerate(logged)))})
    assert table.header == ["step", "entropy", "eval", "reward"]
    assert rows_of(table) == ["1,5,8,", "2,4,,", "3,0,-1,", "2,6,,7", "3,6,,"]


def test_a_tag_that_counts_steps_of_its_own_starts_no_pass():
    batches = [("batch_loss", step % 2, 1) for step in range(6)]
    table = pivot({"": run_of(*batches, *(("entropy", step, 2) for step in range(3)))})
    assert rows_of(table) == ["0,1,2", "1,1,2", "2,,2"]


def test_a_new_tag_at_each_step_gets_no_column():
    points = [(tag, step, 1) for step in range(2000) for tag in ("entropy", f"prompt/{step}")]
    assert pivot({"": run_of(*points)}).header == ["step", "entropy"]


def test_a_tag_that_starts_late_is_in_the_sample():
    run = run_of(*(("loss", step, 1) for step in range(30_000)), ("entropy", 29_000, 2))
    assert ["29000", "1", "2"] in map(list, pivot({"": run}).sample)


def test_a_tag_cannot_pass_for_the_step():
    assert pivot({"": run_of(("step", 1, 5))}).header == ["step", "step as logged"]


def test_values_without_steps_are_ordered_by_time_and_sparse_ones_keep_their_place():
    entropy = [("h", 0, value, time) for value, time in [(3, 20), (4, 10), (2, 30), (1, 40)]]
    table = pivot({"": run_of(*entropy, ("eval", 0, 7, 21), ("eval", 0, 8, 41))})
    assert columns_of(table)[""] == {"h": {0: 4, 1: 3, 2: 2, 3: 1}, "eval": {1: 7, 3: 8}}
    assert "step 0" in table.notes[0]


def test_values_without_steps_are_all_kept_when_their_times_tie():
    run = run_of(*(("h", 0, value, 5) for value in (3, 2)), *(("loss", 0, 1, 5) for _ in range(3)))
    assert columns_of(pivot({"": run}))[""]["h"] == {0: 3, 1: 2}


def test_a_log_without_numbers_is_refused():
    with pytest.raises(InputError, match="no numbers"):
        pivot({"": new_run()})
