import numpy as np
import pandas as pd
import pytest
from support import column

from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

STEADY = np.array([[50, 50], [48, 52], [51, 49], [50, 50]])
FALLING = np.array([[50, 50], [60, 40], [80, 20], [99, 1]])


def counts(label, groups):
    rows = (
        f"{name},{step},{state},{count}\n"
        for name, grid in groups.items()
        for step, row in enumerate(grid)
        for state, count in zip("ab", row, strict=True)
    )
    return f"{label},step,state,count\n" + "".join(rows)


@pytest.mark.parametrize("name", ["sum", "Total"])
@pytest.mark.parametrize("others", [[], ["max"], ["max", "mean"]])
@pytest.mark.parametrize("own", [FALLING, STEADY])
def test_a_run_named_like_a_total_is_a_run(audit, write, name, others, own):
    result = audit(write(counts("run", {name: own} | dict.fromkeys(others, STEADY))))
    runs = {run["name"]: run for run in result["runs"]}
    assert set(runs) == {name, *others}
    assert column(runs[name], "dominance") == pytest.approx(own.max(axis=1) / 100)


@pytest.mark.parametrize(
    "content",
    [
        "run,step,entropy\nmax,0,2\nmax,1,2\nsum,0,2\nsum,1,2\n",
        "run,step,state\n"
        + "".join(f"{r},{t},{s}\n" for r in ("max", "sum") for t in "01" for s in "abc"),
        "run,step,a,b\nmax,0,5,5\nmax,1,5,5\nsum,0,5,5\nsum,1,9,1\n",
    ],
)
def test_so_it_is_in_every_layout(audit, write, content):
    assert [run["name"] for run in audit(write(content))["runs"]] == ["max", "sum"]


def test_a_group_named_like_a_total_is_counted(audit, write):
    [run] = audit(write(counts("pooling", {"max": STEADY, "sum": FALLING})))["runs"]
    assert column(run, "samples") == [200] * 4


@pytest.mark.parametrize(("label", "samples"), [("run", 100), ("region", 200)])
def test_rows_that_sum_the_others_are_left_out(audit, write, label, samples):
    result = audit(write(counts(label, {"x": STEADY, "y": FALLING, "sum": STEADY + FALLING})))
    assert {each for run in result["runs"] for each in column(run, "samples")} == {samples}
    assert "Rows left out: 8 a totals row." in result["notes"]


def test_a_closing_total_goes_and_a_run_named_sum_stays(audit, write):
    content = counts("run", {"max": STEADY, "sum": FALLING})
    for closing in ("Total,,,800\n", "Total,24,all,800\n"):
        assert [run["name"] for run in audit(write(content + closing))["runs"]] == ["max", "sum"]


def test_a_state_named_sum_may_take_every_sample(audit, write):
    [run] = audit(write("step,state,count\n0,a,5\n0,b,5\n1,a,5\n1,b,5\n2,sum,10\n"))["runs"]
    assert column(run, "dominance") == [0.5, 0.5, 1]


def energy(step):
    coal, gas, wind, solar = 90 - 4 * step, 30 + step, 5 + 2 * step, 1 + step**2
    return {"fossil": coal + gas, "coal": coal, "gas": gas, "nuclear": 20 + step % 3} | {
        "wind": wind,
        "solar": solar,
        "green": wind + solar,
    }


@pytest.mark.parametrize("long", [False, True])
def test_a_subtotal_is_found_beside_its_parts(long):
    frame = pd.DataFrame([{"step": step, **energy(step)} for step in range(10)])
    frame = frame.melt("step", var_name="state", value_name="count") if long else frame
    source = Source("a.csv", frame.to_csv(index=False).encode())
    assert read([source]).states == ["coal", "gas", "nuclear", "solar", "wind"]
    assert "green" in read([source], ReadOptions(include=("green",))).states


def test_fixed_shares_that_add_up_are_no_subtotal():
    rows = "".join(f"{at},{9 * at},{2 * at},{at},{at}\n" for at in range(1, 12))
    assert read([Source("a.csv", f"step,a,b,c,d\n{rows}".encode())]).states == list("abcd")


def test_a_subtotal_is_found_apart_from_its_parts(shared):
    found = read([Source.from_path(shared / "trajectories/browser_share_w3schools.csv")])
    assert found.guesses[0].total_states == ("Moz-All",)
