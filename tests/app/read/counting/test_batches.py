import zipfile

import pandas as pd
import pytest

import collapsescope

MAIN = "step,entropy\n" + "".join(f"{at},{h}\n" for at, h in enumerate([3] * 5 + [2, 1, 0.5, 0.5]))
HEADER = "step,trial,branch_step,intervention,entropy\n"


def batch(back, trials=14, steps=3):
    return HEADER + "".join(
        f"{9 + step},{trial},8,fix,{2.9 if trial <= back else 0.5}\n"
        for trial in range(1, trials + 1)
        for step in range(steps)
    )


def outcomes(*back):
    return "step,trials,recovered,intervention\n" + "".join(f"8,14,{k},fix\n" for k in back)


def counts(found):
    return [[(arm["recovered"], arm["trials"]) for arm in run["recovery"]] for run in found["runs"]]


@pytest.fixture
def given(write):
    return lambda *batches: [
        word for at, each in enumerate(batches) for word in ("--trials", write(each, f"t{at}.csv"))
    ]


@pytest.mark.parametrize(
    ("batches", "expected", "repeated"),
    [
        ((batch(5), batch(0)), (5, 28), False),
        ((batch(0), batch(5), batch(2)), (7, 42), False),
        ((outcomes(5), outcomes(0)), (5, 28), False),
        ((outcomes(0), outcomes(0).replace("\n", ",note\n")), (0, 28), False),
        ((batch(5), batch(5)), (5, 14), True),
        ((batch(5), batch(0), batch(5), batch(0)), (5, 28), True),
        ((outcomes(5), outcomes(5)), (5, 14), True),
        ((batch(5, 10), batch(5, 30)), (5, 30), True),
        ((batch(5, 30), batch(5, 10)), (5, 30), True),
        ((batch(5), batch(5, steps=6)), (5, 14), True),
        ((outcomes(5), outcomes(5, 0)), (5, 28), True),
    ],
)
def test_batches_join_and_no_trial_counts_twice(audit, write, given, batches, expected, repeated):
    found = audit(write(MAIN), *given(*batches))
    assert counts(found) == [[expected]]
    assert any("Counted once" in note for note in found["notes"]) == repeated


def test_a_batch_joins_the_trials_in_the_main_file(audit, write, given):
    rows = "".join(line.replace(",", ",,,,") for line in MAIN.splitlines(keepends=True)[1:])
    main = write(batch(5) + rows)
    assert counts(audit(main, *given(batch(0)))) == [[(5, 28)]]
    assert counts(audit(main, *given(batch(5)))) == [[(5, 14)]]


def test_with_several_files_trials_go_to_the_run_that_they_name(audit, refused, write, given):
    mains = [write(MAIN, "seed_1.csv"), write(MAIN.replace("0.5", "0.4"), "seed_10.csv")]
    named = "run,step,trials,recovered\nseed_10,8,14,0\nseed_1.csv,8,9,9\n"
    assert counts(audit(*mains, *given(named))) == [[(9, 9)], [(0, 14)]]

    found = audit(*mains, "--trials", write(batch(5), "seed_10_trials.csv"))
    assert counts(found) == [[], [(5, 14)]]
    assert "By the file's name" in " ".join(found["notes"])

    message = refused(*mains, *given(batch(5)))
    assert 't0.csv: Line 2: the trials name no run, but the runs are "seed_1", "seed_10"' in message


def test_steps_of_another_kind_are_blamed_on_their_batch(refused, write, given):
    message = refused(write(MAIN), *given(outcomes(5), "step,trials,recovered\n2024-03-01,5,1\n"))
    assert "t1.csv: Its steps are dates" in message


def test_a_spreadsheet_may_have_respelled_a_batchs_dates(audit, write, given):
    main = write(MAIN.replace("\n", "\n2024-03-2").removesuffix("2024-03-2"))
    batches = (f"step,trials,recovered\n{day},14,1\n" for day in ("3/28/2024", "28.03.2024"))
    assert counts(audit(main, *given(*batches))) == [[(2, 28)]]


def test_a_bundle_and_its_repeat_command_keep_every_batch(write, tmp_path):
    batches = [write(batch(5), "first.csv"), write(batch(0), "second.csv")]
    collapsescope.audit(write(MAIN), trials=batches).save_bundle(bundle := tmp_path / "a.zip")
    assert collapsescope.verify(bundle)
    with zipfile.ZipFile(bundle) as archive:
        report = archive.read("report.html").decode()
    assert "5 of 28" in report
    assert "--trials first.csv --trials second.csv" in report


@pytest.mark.parametrize("plays", [True, False])
def test_trials_that_stay_on_one_state_are_read_with_the_runs_columns(plays):
    def table(rows, *more):
        found = pd.DataFrame(rows, columns=["step", "item", "plays", *more])
        return found if plays else found.loc[found.index.repeat(found.pop("plays"))]

    run = [(at, f"sku {k}", 20 + k) for at in range(12) for k in range(8 if at < 6 else 1)]
    trials = [(12 + at, "sku 0", 50 + at, n, 11, "fix") for n in range(3) for at in range(10)]
    found = collapsescope.audit(
        table(run), trials=table(trials, "trial", "branch_step", "intervention")
    )
    [arm] = found.to_dict()["runs"][0]["recovery"]
    assert (arm["trials"], arm["recovered"]) == (3, 0)
