import csv
import io

from support import DEMOS, PAPER, result_of

from collapsescope.app import tables
from collapsescope.app.wording.conditions import conditions


def test_the_summary_gives_the_bound_that_decides(cli):
    out = " ".join(cli("audit", PAPER, "--h-min", 2, "--d-max", 0.5, "--verbose")[1].split())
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


def test_the_answer_comes_with_one_line_on_reading_and_verbose_has_the_rest(cli, audit):
    path = DEMOS / "ppo_cartpole.csv"
    record = audit(path)
    _, out, err = cli("audit", path)
    assert out.startswith(record["headline"])
    read = 'Read 99 rows (time: "step"; entropy: "entropy"; score: "reward"). --verbose says more.'
    assert err.strip() == read
    _, longer, notes = cli("audit", path, "--verbose")
    assert longer.startswith(out)
    assert "History:" in longer.removeprefix(out)
    assert all(note in notes for note in record["notes"])


def test_a_note_that_could_change_the_answer_is_printed_unasked(cli, write):
    rows = "".join(f"{step},2.0\n" for step in range(5000, 5030))
    assert "too late to tell" in cli("audit", write("step,entropy\n" + rows))[2]


def test_the_finding_that_gives_the_headline_is_not_said_again(cli, write):
    rows = "".join(f"{step},0,0\n" for step in range(60))
    out = " ".join(cli("audit", write("step,reward,grad_norm\n" + rows))[1].split())
    assert out.count("the gradient is zero") == 1
    assert "100% of the rollouts taught nothing" in out


def test_no_limit_is_past_beside_an_answer_to_carry_on(write):
    rows = "".join(f"{step},2.0,{min(step, 20) / 40}\n" for step in range(100))
    result = result_of(write("step,entropy,reward\n" + rows))
    assert result.judgement.action == "continue"
    assert [card.status for card in conditions(result)] == ["within"] * 3
