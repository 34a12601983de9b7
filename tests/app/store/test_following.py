import json
import math
import shlex

import numpy as np
import pandas as pd
import pytest
from support import RELEASED, entries_of, rezipped

import collapsescope
from collapsescope import InputError
from collapsescope.app.store import bundles, verify
from collapsescope.app.wording.command import audit_command

WIDE, NARROW = [40] * 8, [306] + [2] * 7


@pytest.fixture(autouse=True)
def short_reports(monkeypatch):
    """Laying out reports is most of a bundle's time, and has its own tests."""
    for module in (bundles, verify):
        monkeypatch.setattr(module, "render", lambda report, _: repr(report).encode())


def counts(*steps, start=0, run=None):
    rows = [
        {"step": start + at, "state": f"s{state}", "count": n} | ({"run": run} if run else {})
        for at, step in enumerate(steps)
        for state, n in enumerate(step)
    ]
    return pd.DataFrame(rows)


FALL, LOW, HIGH = counts(*[WIDE] * 6, *[NARROW] * 4), counts(*[NARROW] * 6), counts(*[WIDE] * 6)


def outputs(*topics, seed=0):
    """Synthetic vectors: at each step, 120 from so many topics, and varied within each."""
    centres, rng = np.random.default_rng(9).normal(size=(24, 12)), np.random.default_rng(seed)
    steps = [centres[np.arange(120) % number] + rng.normal(0, 0.05, (120, 12)) for number in topics]
    frame = pd.DataFrame(np.concatenate(steps), columns=[f"e{at}" for at in range(12)])
    return frame.assign(step=np.repeat(np.arange(len(topics)), 120))


@pytest.fixture
def bundle(tmp_path):
    def save(data, **options):
        path = tmp_path / f"{len(list(tmp_path.glob('*.zip')))}.zip"
        collapsescope.audit(data, **options).save_bundle(path)
        return path

    return save


def told(result):
    return result.worst.findings[0]


def test_last_quarters_contraction_is_not_healthy_this_quarter(shared, bundle, cli):
    q3, q4 = (shared / f"cases/questions/quarter_{each}.csv" for each in ("q3", "q4"))
    assert collapsescope.audit(q4).verdict == "healthy"
    status, out, _ = cli("audit", q4, "--since", bundle(q3), "--fail-on", "untested")
    assert (status, out[:14]) == (1, "Past the limit")
    assert "it was contracted, and it still is" in " ".join(out.split())


def test_a_chain_keeps_the_first_reference_and_each_bundle_verifies_alone(bundle):
    first = bundle(HIGH, date="2026-01-01", window=7)
    second = bundle(LOW, since=first, date="2026-04-01")
    first.unlink()
    assert collapsescope.verify(second)
    third = collapsescope.audit(counts(*[NARROW] * 7), since=second)
    [run] = third.since["runs"]
    assert (third.verdict, run["verdict_before"], run["direction"]) == ("untested",) * 2 + (
        "unclear",
    )
    assert (run["reference"], run["reference_set_on"]) == (pytest.approx(math.log(8)), "2026-01-01")
    assert third.to_dict()["runs"][0]["thresholds"]["window"] == 7
    assert third.to_dict()["since"] == third.since


def test_a_recovery_and_a_change_of_limits_are_told(bundle):
    found = collapsescope.audit(HIGH, since=bundle(FALL, h_min=1.5), h_min=0.5)
    [run] = found.since["runs"]
    assert (run["verdict_before"], found.verdict, run["direction"]) == (
        "untested",
        "healthy",
        "rose",
    )
    assert run["changed_limits"] == [{"name": "h_min", "before": 1.5, "now": 0.5}]


def test_a_grown_log_keeps_its_history(bundle):
    rising = [NARROW] * 5 + [WIDE] * 6
    grown = counts(*rising, *[NARROW] * 3)
    assert collapsescope.audit(grown, since=bundle(counts(*rising))).worst.warned_at == 11
    # Another run, numbered alike, is no continuation.
    other = counts(*[NARROW] * 14)
    assert collapsescope.audit(other, since=bundle(counts(*rising))).worst.warned_at == 0


def test_runs_are_matched_by_name_and_an_absent_one_is_remembered(bundle):
    first = bundle({"a": HIGH, "b": LOW, "c": FALL})
    second = collapsescope.audit({"b": LOW, "a": LOW, "new": LOW}, since=first)
    assert {each.name: each.verdict for each in second.runs} == {
        "a": "untested",
        "b": "healthy",
        "new": "healthy",
    }
    assert second.since["missing_runs"] == ["c"]
    assert 'own start: "new"' in told(second)
    later = bundle({"a": LOW, "b": LOW}, since=first)
    assert collapsescope.audit({"c": LOW, "b": LOW}, since=later).runs[0].verdict == "untested"
    with pytest.raises(InputError, match=r'matched by name.*"x", "y".*afresh='):
        collapsescope.audit({"x": LOW, "y": LOW}, since=first)


def test_one_file_of_several_follows_its_own_run_confidentially_too(bundle, write):
    first = bundle(
        [write(HIGH.to_csv(index=False), "a.csv"), write(LOW.to_csv(index=False), "b.csv")]
    )
    second = bundle(write(LOW.to_csv(index=False), "a.csv"), since=first, confidential=True)
    assert json.loads(entries_of(second)["results.json"])["runs"][0]["verdict"] == "untested"
    assert collapsescope.audit({"a": LOW, "b": LOW}, since=second).runs[0].verdict == "untested"


def test_starting_afresh_takes_a_reason_which_later_audits_still_show(bundle):
    first, logged = bundle(FALL, h_min=1.9), pd.DataFrame({"step": range(6), "entropy": 0.4})
    with pytest.raises(InputError, match=r"counted states.*logged entropy.*afresh="):
        collapsescope.audit(logged, since=first)
    with pytest.raises(InputError, match="takes a reason"):
        collapsescope.audit(logged, since=first, afresh=" ")
    with pytest.raises(InputError, match="no earlier audit"):
        collapsescope.audit(logged, afresh="new model")
    second = bundle(logged, since=first, afresh="new model")
    assert b"new model" in entries_of(second)["report.html"]
    third = collapsescope.audit(logged, since=second)
    assert third.verdict == "healthy"
    assert 'set afresh, for this reason: "new model"' in told(third)


def test_a_bundle_that_fails_hands_nothing_on(bundle, write):
    path = bundle(FALL)
    entries = entries_of(path)
    entries["results.json"] = entries["results.json"].replace(b'"untested"', b'"healthy"')
    with pytest.raises(InputError, match="does not verify"):
        collapsescope.audit(LOW, since=rezipped(path, entries))
    with pytest.raises(InputError, match="not an evidence bundle"):
        collapsescope.audit(LOW, since=write("step,entropy\n"))


@pytest.mark.parametrize("name", ["counts_with_trials", "metrics", "locked", "several_files"])
def test_a_released_bundle_hands_on_what_it_recorded(name, write):
    entries = entries_of(RELEASED / f"{name}.zip")
    settings, recorded = (json.loads(entries[f"{each}.json"]) for each in ("settings", "results"))
    files = [write(entries[each["entry"]], each["name"]) for each in settings["files"]]
    found = collapsescope.audit(files, since=RELEASED / f"{name}.zip").to_dict()
    for then, now, since in zip(
        recorded["runs"], found["runs"], found["since"]["runs"], strict=True
    ):
        assert (since["inherited"], since["verdict_before"]) == (True, then["verdict"])
        assert now["thresholds"]["h_min"] == pytest.approx(then["thresholds"]["h_min"])
        assert not since["changed_limits"]


def test_a_named_system_follows_its_last_audit_but_never_itself():
    collapsescope.audit(FALL, system="Shop", date="2026-01-01", save=True)
    second = collapsescope.audit(LOW, system="shop", date="2026-04-01", save=True)
    again = collapsescope.audit(LOW, system="Shop", date="2026-04-02")
    assert (second.verdict, again.since["date"]) == ("untested", "2026-01-01")
    assert collapsescope.audit(LOW[:-1], system="Shop", date="2025-01-01").since is None
    assert collapsescope.audit(LOW, system="Other").verdict == "healthy"


def repeated(result, cli):
    case = result._document
    status, out, err = cli(
        *shlex.split(audit_command(case.inputs, case.judged.recipe))[1:], "--json"
    )
    assert status == 0, err
    return json.loads(out)


def test_the_repeat_command_needs_no_earlier_bundle(bundle, write, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = collapsescope.audit(write(LOW.to_csv(index=False)), since=(first := bundle(FALL)))
    first.unlink()
    assert repeated(found, cli) == found.to_dict()


def test_outputs_are_sorted_into_the_first_audits_states(bundle, write, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow = write(outputs(1, 1, 1, 1, seed=1).to_csv(index=False))
    assert collapsescope.audit(narrow).verdict == "healthy"
    first = bundle(outputs(24, 24, 24, 24), states=12)
    found = collapsescope.audit(narrow, since=first)
    assert found.verdict == "untested"
    assert repeated(found, cli) == found.to_dict()
    second = bundle(narrow, since=first)
    first.unlink()
    assert collapsescope.verify(second)
    third = collapsescope.audit(outputs(24, 24, 24, seed=2), since=second)
    labels = [each.to_dict()["state_rule"]["labels"] for each in (found, third)]
    assert (third.verdict, len(labels[0]), labels[0]) == ("healthy", 13, labels[1])
    with pytest.raises(InputError, match=r"vectors of 12 numbers.*vectors of 11"):
        collapsescope.audit(outputs(9, 9).drop(columns="e11"), since=second)


def test_a_grown_log_of_outputs_reads_as_it_did(bundle):
    short, grown = outputs(24, 24, 24, 24), outputs(24, 24, 24, 24, 1, 1, 1, 1, 1)
    then = collapsescope.audit(short).to_frame().entropy
    now = collapsescope.audit(grown, since=bundle(short)).to_frame().entropy
    assert now[:4].tolist() == pytest.approx(then.tolist())


def test_a_confidential_audit_has_no_states_to_hand_on(bundle):
    well, narrow = outputs(24, 24, 24, 24), outputs(1, 1, 1, 1, seed=1)
    secret = bundle(well, confidential=True)
    found = collapsescope.audit(outputs(24, 24, 24, 24, seed=3), since=secret)
    assert (found.verdict, found.since["runs"][0]["inherited"]) == ("healthy", False)
    assert "cannot be compared" in told(found)
    copies = pd.concat([narrow.groupby("step").head(30)] * 4)
    assert collapsescope.audit(copies, since=secret).verdict == "warning"
    assert collapsescope.audit(well, since=secret).since["runs"][0]["inherited"]

    unwell = bundle(narrow, since=bundle(well), confidential=True)
    assert collapsescope.verify(unwell)
    assert b"landmark" not in entries_of(unwell)["states.npz"]
    with pytest.raises(InputError, match="was not healthy, and its bundle is confidential"):
        collapsescope.audit(narrow, since=unwell)


def test_dated_data_cannot_follow_an_audit_of_a_later_period(write, tmp_path):
    def month(number, levels):
        rows = (f"2025-{number:02}-{day + 1:02},{each}\n" for day, each in enumerate(levels))
        return write("date,entropy\n" + "".join(rows), f"{number}.csv")

    february = collapsescope.audit(month(2, [1] * 20), system="Shop", save=True)
    february.save_bundle(later := tmp_path / "february.zip")
    january = month(1, [4] * 10 + [1] * 10)
    with pytest.raises(collapsescope.InputError, match="ends on 2025-01-20, before"):
        collapsescope.audit(january, since=later)
    assert collapsescope.audit(january, system="Shop").since is None
