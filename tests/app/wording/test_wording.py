import csv
import io

from support import DEMOS, PAPER

from collapsescope.app import tables


def test_the_summary_gives_the_bound_that_decides(cli):
    out = " ".join(cli("audit", PAPER, "--h-min", 2, "--d-max", 0.5)[1].split())
    for words in (
        "Collapsed at step 25 (provisional)",
        "3 of 20 trials",
        "as often as 34.4%",
        "0.15 ≤ 0.20 past",
    ):
        assert words in out


def test_without_trials_it_says_what_to_run(cli):
    out = " ".join(
        cli("audit", DEMOS / "synthetic_contraction_untested.csv", "--epsilon", 0.1)[1].split()
    )
    assert "run 29 trials of each possible fix from step 39" in out


def test_names_cannot_become_formulas_in_a_download():
    content = tables.to_csv({"=name": ["=1+1", " @x", "plain"], "n": [-1.5, None, 2]})
    assert list(csv.reader(io.StringIO(content.decode("utf-8-sig")))) == [
        ["'=name", "n", "collapsescope_format"],
        ["'=1+1", "-1.5", "1"],
        ["' @x", "", "1"],
        ["plain", "2", "1"],
    ]


def test_names_cannot_rewrite_the_terminal(cli, write):
    _, out, err = cli("audit", write("step,state\n" + "0,a\n0,b\n1,\x1b[2Jx\n1,\x1b[2Jx\n" * 5))
    assert "\\x1b[2Jx" in out
    assert "\x1b" not in out + err
