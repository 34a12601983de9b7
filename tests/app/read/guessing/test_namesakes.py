from string import ascii_lowercase

import numpy as np
import pytest
from scipy import stats
from support import column


def wide(header, grid, clock="step"):
    rows = (",".join(map(str, [2000 + at, *row])) for at, row in enumerate(grid.tolist()))
    return "\n".join([",".join([clock, *header]), *rows, ""])


def takeover(states, winner, *, equal_samples=True):
    """Synthetic counts, in which one state goes from its even share to 95%."""
    random = np.random.default_rng(0)
    even, alone = np.full(states, 1 / states), np.eye(states)[winner]
    sizes = [1000] * 12 if equal_samples else random.integers(500, 1500, 12)
    mixes = np.linspace(0, 0.95, 12)
    return np.array(
        [
            random.multinomial(n, (1 - x) * even + x * alone)
            for n, x in zip(sizes, mixes, strict=True)
        ]
    )


@pytest.mark.parametrize("clock", ["step", "year"])
@pytest.mark.parametrize("form", ["counts", "uneven counts", "shares"])
@pytest.mark.parametrize(
    ("letters", "winner"), [(8, "h"), (8, "a"), (26, "t"), (26, "n"), (26, "d")]
)
def test_letters_are_states(audit, write, letters, winner, form, clock):
    header = ascii_lowercase[:letters]
    grid = takeover(letters, header.index(winner), equal_samples=form != "uneven counts")
    [run] = audit(write(wide(header, grid / 1000 if form == "shares" else grid, clock)))["runs"]
    assert column(run, "entropy") == pytest.approx(stats.entropy(grid, axis=1), abs=0.03)
    assert column(run, "dominance")[-1] > 0.9


@pytest.mark.parametrize("winner", [0, 2])
@pytest.mark.parametrize(
    "name", ["H", "entropy", "id", "rank", "mean", "turn", "time", "run", "seed", "sum", "p"]
)
def test_a_column_that_completes_the_whole_is_a_state(audit, write, name, winner):
    grid = takeover(3, winner)
    [run] = audit(write(wide(["walk", "jump", name], grid)))["runs"]
    assert column(run, "dominance") == pytest.approx(grid.max(axis=1) / 1000)


@pytest.mark.parametrize("name", ["id", "epoch", "t", "mean", "time"])
def test_a_counter_a_duration_or_an_average_is_no_state(audit, write, name):
    grid = takeover(3, 0, equal_samples=False)
    side = {"mean": grid.mean(axis=1), "time": 5 + np.sin(np.arange(12) * 2)}.get(name, range(12))
    [run] = audit(write(wide([*"abc", name], np.column_stack([grid, side]))))["runs"]
    assert column(run, "dominance") == pytest.approx(grid.max(axis=1) / grid.sum(axis=1))


@pytest.mark.parametrize(
    ("header", "rest"),
    [("H", []), ("H,D", [0.5]), ("h,d", [50]), ("H,reward", [3]), ("H,D,S,n", [0.5, 0.1, 100])],
)
def test_a_logged_h_is_the_entropy(audit, write, header, rest):
    logged = [3.0, 2.5, 1.25, 0.5]
    [run] = audit(write(wide([header], np.array([[h, *rest] for h in logged]))))["runs"]
    assert column(run, "entropy") == logged


def test_where_the_values_do_not_tell_it_asks(refused, audit, write):
    amounts = np.random.default_rng(0).uniform(1, 5, (12, 8)).round(2)
    assert '--entropy "h" or --layout wide' in refused(write(wide("abcdefgh", amounts)))
    grid = takeover(3, 0, equal_samples=False)
    file = write(wide(["walk", "jump", "rank"], grid))
    assert '--include "rank" or --exclude "rank"' in refused(file)
    [run] = audit(file, "--include", "rank")["runs"]
    assert column(run, "samples") == grid.sum(axis=1).tolist()
