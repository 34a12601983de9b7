import pytest
from support import trainer_log

UNSCORED = "step,entropy\n" + "".join(f"{step},2\n" for step in range(30))
TOO_SHORT = "step,entropy,reward\n0,2,0.5\n"


@pytest.mark.parametrize("command", ["audit", "compare"])
@pytest.mark.parametrize(
    ("third", "level", "status"),
    [
        (trainer_log("learning"), "broken", 0),
        (trainer_log("broken"), "broken", 1),
        (TOO_SHORT, "broken", 2),
        (TOO_SHORT, "untested", 1),
        (UNSCORED, "broken", 2),
        (UNSCORED, "collapsed", 0),
        (trainer_log("learning"), "segment", 2),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_gate_passes_only_what_it_could_judge(cli, write, command, third, level, status):
    files = [write(trainer_log("steady"), "a.csv"), write(trainer_log("spent"), "b.csv")]
    assert cli(command, *files, write(third, "c.csv"), "--fail-on", level)[0] == status


def test_a_gate_that_cannot_pass_names_the_run_and_what_it_lacks(cli, write):
    status, out, err = cli("audit", write(UNSCORED), "--fail-on", "broken")
    assert (status, "Healthy" in out) == (2, True)
    assert 'To check run "main" for broken takes a score' in err
    assert cli("audit", write(UNSCORED))[0] == 0


def test_a_gate_takes_a_kind_of_finding(cli, write):
    rows = "".join(f"{step},{3 if step < 20 else 2.6}\n" for step in range(40))
    assert cli("audit", write(f"step,entropy\n{rows}"), "--fail-on", "change")[0] == 1
    assert cli("audit", write(UNSCORED), "--fail-on", "change")[0] == 0


@pytest.mark.parametrize("name", ["sweep", "x_tensor.csv", "x_paren_neg.csv"])
def test_a_broken_run_that_is_hard_to_read_never_passes(cli, shared, name):
    assert cli("audit", shared / "cases/defaults" / name, "--fail-on", "broken")[0] in (1, 2)
