"""A catalogue from its file to its result: the kind, the period, the users and the segments."""

import json

import numpy as np
import pandas as pd
import pytest
from support import DEMOS, entries_of

import collapsescope
from collapsescope.app.read.counting import users as counting
from collapsescope.app.read.frames import engines
from collapsescope.app.read.source import Source
from collapsescope.app.store.verify import reopen

DAYS = pd.date_range("2026-01-05", periods=60)


def shop(items, steps=DAYS, total=1200):
    """So many equally common items at each step."""
    rows = [
        (step, f"i{item}", total // number)
        for step, number in zip(steps, items, strict=False)
        for item in range(number)
    ]
    return pd.DataFrame(rows, columns=["date", "item", "count"])


def viewers(users=40):
    """Each sees five genres alike for eight days, then one of their own. The whole holds."""
    rows = [
        (DAYS[day], f"zebrafish{user}", f"g{(item if day < 8 else user) % 5}")
        for day in range(12)
        for user in range(users)
        for item in range(10)
    ]
    return pd.DataFrame(rows, columns=["date", "viewer", "genre"])


def run_of(data, **options):
    return collapsescope.audit(data, **options).to_dict()["runs"][0]


def finding(run, kind):
    [found] = [found for found in run["findings"] if found["kind"] == kind]
    return found


HOURS = pd.date_range("2026-01-06", periods=30, freq="h")


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({"date": DAYS[:30], "entropy": 2.0}, "catalogue"),
        ({"date": DAYS[:30], "entropy": 2.0, "ctr": 0.1}, "catalogue"),
        ({"time": HOURS, "entropy": 2.0, "reward": 0.5}, "training"),
        ({"time": HOURS, "entropy": 2.0, "grad_norm": 0.5}, "training"),
        ({"step": np.arange(30) // 10, "species": [*"abc"] * 10}, "catalogue"),
        ({"step": np.arange(30) // 10, "action": [*"abc"] * 10}, "training"),
    ],
)
def test_the_kind_is_guessed(columns, kind):
    assert collapsescope.audit(pd.DataFrame(columns)).to_dict()["kind"] == kind


def test_a_chosen_kind_survives_a_bundle(tmp_path):
    collapsescope.audit(shop([8] * 9), kind="training").save_bundle(tmp_path / "a.zip")
    assert reopen(Source.from_path(tmp_path / "a.zip")).audit.kind == "training"


def test_a_calm_last_day_and_a_rising_score_are_no_all_clear(cli, write):
    log = shop([20, 4, 4, 4, 20, 5, 20], total=120_000)
    log["ctr"] = 0.01 * log.date.dt.day
    run = run_of(log, h_min=2)
    assert run["headline"] == "Past the limit on 4 of 7 days, though not the last"
    assert (run["verdict"], run["course"], run["action"]) == ("healthy", None, "watch")
    figures = finding(run, "limit_passed")["figures"]
    assert (figures["share"], figures["lowest"]) == pytest.approx((4 / 7, 4))
    assert (figures["worst_from"], figures["worst_to"]) == ("2026-01-06", "2026-01-08")
    assert "rose from 6% in the first half to 10% in the second: a trade-off" in run["summary"]
    path = write(log.to_csv(index=False))
    assert cli("audit", path, "--h-min", 2, "--fail-on", "limit_passed")[0] == 1
    path = write(shop([20] * 7).to_csv(index=False))
    assert cli("audit", path, "--h-min", 2, "--fail-on", "limit_passed")[0] == 0


def test_a_quarter_that_passed_its_limit_is_not_still_healthy(tmp_path):
    collapsescope.audit(shop([20] * 7), h_min=2).save_bundle(tmp_path / "a.zip")
    run = run_of(shop([20, 4, 4, 4, 4, 20, 20], DAYS[7:]), since=tmp_path / "a.zip")
    assert "this time it was past a limit on 4 of 7 days" in finding(run, "since")["text"]


def test_a_limit_is_quoted_only_for_the_steps_that_were_held_to_it():
    early = finding(run_of(shop([8] * 10 + [1] * 5 + [100] * 15)), "limit_passed")
    late = finding(run_of(shop([100] * 15 + [4] * 5 + [100] * 10)), "limit_passed")
    assert early["text"].startswith("A limit was passed on 5 of 30 days. Before ")
    assert late["text"].startswith("Diversity was under 10 kinds of item")


@pytest.mark.parametrize("engine", [False, True])
def test_clicks_over_impressions_are_the_click_through(engine):
    once = shop([10] * 6).rename(columns={"count": "impressions"}).assign(clicks=3)
    log = pd.concat([once, once])
    run = run_of(pytest.importorskip("duckdb").from_df(log) if engine else log)
    score = finding(run, "coverage")["figures"]["score"]
    assert (score["mean"], score["successes"]) == (pytest.approx(3 / 120), 360)


def test_thin_steps_are_no_evidence():
    log = pd.concat([shop([20] * 10), shop([1, 1, 1], DAYS[10:], total=4)])
    run = run_of(log, h_min=2)
    assert (run["action"], run["level"]) == ("continue", pytest.approx(20))
    assert "as of 2026-01-14: the last 3 days had too few observations" in run["summary"]


def test_timestamps_are_grouped_by_the_finest_period_that_has_enough():
    times = pd.date_range("2026-01-05", periods=24 * 6, freq="h").repeat(5)
    audit = collapsescope.audit(pd.DataFrame({"time": times, "item": [*"abcde"] * 144}))
    assert len(audit.to_dict()["runs"][0]["steps"]) == 6
    assert any("grouped by day" in note for note in audit.to_dict()["notes"])


@pytest.mark.parametrize(("first_hour", "verdict"), [(12, "warning"), (0, "untested")])
def test_a_first_night_is_at_most_a_warning_but_an_afternoon_is_not(first_hour, verdict):
    hours = pd.date_range(f"2026-01-06 {first_hour}:00", periods=17, freq="h")
    assert run_of(shop([40] * 11 + [2] * 6, hours))["verdict"] == verdict


def test_users_who_narrow_are_found_while_the_whole_holds():
    run = run_of(viewers())
    found = finding(run, "per_user")
    assert (run["verdict"], run["action"], found["since"]) == ("healthy", "test", "2026-01-13")
    assert (found["figures"]["after"], found["figures"]["narrowed"]) == (1, 1)
    assert run["headline"].startswith("Filter bubbles: the typical user went from")
    assert "per_user" in run_of(viewers(), user="none", state="genre")["not_checked"]


def test_an_engine_gives_the_same_users_and_both_can_sample_them(monkeypatch):
    log = viewers(200)
    relation = pytest.importorskip("duckdb").from_df(log)
    expected = finding(run_of(log), "per_user")["figures"]
    assert finding(run_of(relation), "per_user")["figures"] == pytest.approx(expected)
    monkeypatch.setattr(engines, "_MOST_COUNTS", 4000)
    monkeypatch.setattr(counting, "MOST_ROWS", 8000)
    for data in (log, relation, pytest.importorskip("polars").from_pandas(log).lazy()):
        run = run_of(data)
        figures = finding(run, "per_user")["figures"]
        assert 10 < figures["users"] < 100 and figures["narrowed"] == 1
        assert run["steps"][0]["samples"] == 2000


@pytest.mark.parametrize(
    "options", [{}, {"user": "none", "state": "genre"}, {"confidential": True}]
)
def test_no_users_id_leaves_and_the_bundle_verifies(tmp_path, options):
    audit = collapsescope.audit(viewers(), **options)
    audit.save_bundle(tmp_path / "a.zip")
    assert collapsescope.verify(tmp_path / "a.zip").differences == []
    entries = entries_of(tmp_path / "a.zip")
    assert not any(b"zebrafish" in content for content in entries.values())
    assert "zebrafish" not in json.dumps(audit.to_dict())
    assert json.loads(entries["results.json"])["headline"] == audit.to_dict()["headline"]


def with_segment(items):
    parts = {"US": shop([40] * 60, total=48_000), "BR": shop(items)}
    return pd.concat(part.assign(country=name) for name, part in parts.items())


def test_a_segment_that_is_partly_fixed_is_dated_from_its_fall():
    [found] = collapsescope.audit(with_segment([40] * 20 + [3] * 20 + [10] * 20)).segments
    assert (found["since"], found["lowest"]) == ("2026-01-25", pytest.approx(3))


def test_a_healed_segment_stays_in_the_history_with_what_the_event_did(tmp_path):
    audit = collapsescope.audit(with_segment([40] * 20 + [3] * 20 + [30] * 20), event="14 Feb=fix")
    [run] = audit.to_dict()["runs"]
    figures = finding(run, "segment")["figures"]
    assert (figures["since"], figures["until"], audit.segments) == ("2026-01-25", "2026-02-13", [])
    [effect] = run["events"][0]["segments"]
    assert (effect["before"], effect["after"]) == pytest.approx((3, 30), rel=0.01)
    audit.save_bundle(tmp_path / "a.zip")
    assert collapsescope.verify(tmp_path / "a.zip").differences == []


def test_a_slide_is_found_and_dated_near_its_start():
    items = np.interp(np.arange(60), [19, 59], [40, 2]).round().astype(int).tolist()
    [found] = collapsescope.audit(with_segment(items)).segments
    assert "2026-01-25" <= found["since"] <= "2026-02-01"


def test_the_demo_shows_what_its_script_planted():
    audit = collapsescope.audit(DEMOS / "synthetic_recommender.csv.gz").to_dict()
    [run] = audit["runs"]
    assert audit["synthetic"] and finding(run, "per_user")["since"] == "2026-02-16"
    assert finding(run, "limit_passed")["figures"]["steps_past"] == 3


def check(expected, result, text):
    [run], segments = result["runs"], result["segments"]
    for name, value in expected.items():
        match name:
            case "worst_segment":
                assert [segments[0]["column"], segments[0]["value"]] == value
            case "segment_since":
                assert segments[0]["since"] == value
            case "segments":
                assert segments == value
            case "text_has" | "text_omits":
                assert (value in " ".join(text.split())) == (name == "text_has")
            case "finding":
                assert finding(run, value)["severity"] == "high"
            case "change_at":
                assert value in [change["step"] for change in run["changes"]]
            case "verdict":
                assert run["verdict"] in value
            case "regained":
                assert value[0] <= run["events"][0]["regained"] <= value[1]
            case _:
                assert run[name] == value


@pytest.mark.parametrize("folder", ["catalogues", "institutions"])
def test_the_shared_cases(shared, cli, folder):
    for case in json.loads((shared / "cases" / folder / "cases.json").read_text()):
        command, file, *options = case["command"]
        words = command, shared / "cases" / folder / file, *options
        check(case["expect"], json.loads(cli(*words, "--json")[1]), cli(*words)[1])


def test_the_unaltered_ratings_have_no_bubble(shared):
    ratings = run_of(shared / "cases/defaults/ratings_unix_time.csv")
    assert ratings["action"] == "continue" and "per_user" in ratings["not_checked"]
    genres = pd.read_csv(shared / "cases/catalogues/movielens_planted_bubble.csv")
    assert finding(run_of(genres[genres.year < 2011]), "per_user")["severity"] == "low"
