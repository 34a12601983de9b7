"""Numbers that are no amounts. All tables are synthetic."""

import math

import numpy as np
import pytest
from scipy import stats
from support import column


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def test_ids_are_labels(audit, refused, write):
    rows = [(f"2025-01-0{1 + at // 8} 0{at % 8}:00", 9000 + at % 3, at % 4) for at in range(24)]
    [run] = audit(write(table("timestamp,user_id,item_id", rows)), "--every", "day")["runs"]
    assert column(run, "entropy") == pytest.approx([math.log(4)] * 3)
    message = refused(write(table("timestamp,shop_id,item_id", rows)), "--every", "day")
    assert '"shop_id", "item_id"' in message


def test_an_id_is_no_count(audit, write):
    rows = [(step, state, at) for step in (0, 1) for state, at in (("a", 1), ("b", 900)) * 2]
    [run] = audit(write(table("step,state,source_id", rows)))["runs"]
    assert column(run, "dominance") == [0.5, 0.5]


@pytest.mark.parametrize("name", ["y_pred_proba", "prob", "age"])
def test_a_number_beside_an_event_is_no_weight(audit, write, name):
    rows = [(f"2025-0{1 + at // 4}-1{at % 4}", 0.1 + at % 2 * 0.8, at % 2) for at in range(8)]
    file = write(table(f"date,{name},y_pred", rows))
    [run] = audit(file, "--state", "y_pred", "--every", "month")["runs"]
    assert column(run, "dominance") == [0.5, 0.5]


def test_probabilities_weigh_only_as_parts_of_a_whole(audit, write):
    parts = [(step, *each) for step in (0, 1) for each in (("a", 0.75), ("b", 0.25))]
    assert (
        column(audit(write(table("step,state,prob", parts)))["runs"][0], "dominance") == [0.75] * 2
    )
    sure = [(s, f"c{at}", "ab"[at % 2], 0.5 + at / 10) for s in (0, 1) for at in range(4)]
    [run] = audit(write(table("step,case,state,prob", sure)))["runs"]
    assert column(run, "dominance") == [0.5, 0.5]


def test_a_rate_among_counts_is_left_out(audit, write):
    grid = np.random.default_rng(0).integers(10, 900, (8, 4))
    rows = [(at, *row, sum(row) / 7.3) for at, row in enumerate(grid.tolist())]
    [run] = audit(write(table("step,w,x,y,z,pro Kopf", rows)))["runs"]
    assert column(run, "entropy") == pytest.approx(stats.entropy(grid, axis=1))


def test_measurements_on_their_own_scales_are_no_states(refused, write):
    grid = np.random.default_rng(0).normal([15, 60, 1013], [3, 9, 5], (9, 3)).round(1)
    rows = [(at, *row) for at, row in enumerate(grid.tolist())]
    assert "separate measurements" in refused(write(table("day,warmth,damp,air", rows)))
