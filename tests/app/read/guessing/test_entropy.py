"""Synthetic trainers' logs."""

import pytest
from support import column

FALL = [2.0, 1.9, 1.5, 0.5]


def log(columns):
    rows = [
        ["step", *columns],
        *([at, *row] for at, row in enumerate(zip(*columns.values(), strict=True))),
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("other", "chosen"),
    [
        ("eval/entropy", "train/entropy"),
        ("actor/entropy_correct", "actor/entropy"),
        ("ref_entropy", "policy_token_entropy_mean"),
        ("objective/entropy", "policy/entropy_avg"),
        ("actor/entropy_loss", "actor/entropy"),
        ("val/entropy", "actor/entropy_loss"),
    ],
)
def test_the_likeliest_entropy_is_chosen_and_named(audit, write, other, chosen):
    noise = {f"part{at}/loss": [1, 2, 3, at] for at in range(300)}
    result = audit(write(log({other: [7, 8, 9, 9.5], **noise, chosen: FALL})))
    assert column(result["runs"][0], "entropy") == FALL
    assert any(f'entropy: "{chosen}"' in note for note in result["notes"])


def test_equal_entropies_outside_a_trainers_log_may_be_runs(refused, write):
    assert "--entropy" in refused(write(log({"entropy_a": FALL, "entropy_b": FALL[::-1]})))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["actor/entropy_loss", "train/entropy_loss", "Loss/entropy"])
def test_an_entropy_loss_has_either_sign(audit, write, name, sign):
    [run] = audit(write(log({name: [sign * each for each in FALL]})))["runs"]
    assert column(run, "entropy") == FALL


def test_the_negative_entropy_of_continuous_actions_keeps_its_sign(audit, write):
    negative = [value - 5 for value in FALL]
    [run] = audit(write(log({"Loss/entropy": negative, "Loss/surrogate": FALL})))["runs"]
    assert column(run, "entropy") == negative


def test_an_entropy_too_large_for_one_token_is_divided_by_the_length(audit, write):
    lengths = [1000, 800, 600, 400]
    summed = {"actor/entropy": [length / 2 for length in lengths], "response_length/mean": lengths}
    assert column(audit(write(log(summed)))["runs"][0], "entropy") == [0.5] * 4


@pytest.mark.parametrize(
    "text",
    [
        log({"actor/pg_loss": FALL, "actor/entropy_loss": [0] * 4, "lr": FALL}),
        "step,type,actor/pg_loss,lr\n" + "1,train,1,1\n1,eval,2,1\n1,train,1,1\n2,train,1,1\n" * 3,
        "actor/pg_loss,lr\n3,1\n1,1\n2,1\n",
    ],
)
def test_a_trainers_log_with_nothing_to_judge_says_so(refused, write, text):
    message = refused(write(text))
    assert "neither an entropy nor a score" in message
    assert '"actor/pg_loss"' in message


@pytest.mark.parametrize(
    ("logged", "clipped", "read"),
    [
        ([0.8, 0, 0.8, 0], [0.1, 1, 0.1, 1], [0.8, None, 0.8, None]),
        ([0.8, 0.8, 0, 0], [0.1, 0.1, 0.2, 0.2], [0.8, 0.8, 0, 0]),
        ([0.8, 0.3, 0.01, 0], [0.1, 0.5, 1, 1], [0.8, 0.3, 0.01, 0]),
    ],
)
def test_a_zero_is_a_gap_only_for_a_masked_batch(audit, write, logged, clipped, read):
    file = write(log({"entropy": logged, "completions/clipped_ratio": clipped}))
    assert column(audit(file)["runs"][0], "entropy") == read
    [run] = audit(file, "--exclude", "completions/clipped_ratio")["runs"]
    assert column(run, "entropy") == logged
