import dataclasses
import html
import json
import re
import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import PAPER, entries_of

import collapsescope
from collapsescope.app import pipeline
from collapsescope.app.api.arguments import recipe_of
from collapsescope.app.commands import arguments
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Layer, OrganisationPolicy, Recipe
from collapsescope.app.result import Audit
from collapsescope.app.settings import OPTIONS, RunLimits
from collapsescope.app.validation import plain, validated
from collapsescope.app.wording.command import audit_command
from collapsescope.core.collapse import Thresholds

NAMES = st.text(st.sampled_from("ab -=$'\"\\;é{}"), min_size=1, max_size=6).filter(
    lambda name: name != "--"  # Before Python 3.12, argparse drops this value.
)
SHARES = st.floats(0.001, 0.999)


def any_value(option):
    """Drawn from the field's type, so that a new setting is covered without being listed."""
    if option.choices:
        return st.sampled_from(option.choices)
    if bool in option.kinds:
        return st.booleans()
    if option.repeats:
        return st.lists(st.tuples(NAMES, NAMES) if "=" in option.about.form else NAMES, max_size=2)
    return {str: NAMES, int: st.integers(1, 99), float: SHARES}[
        next(kind for kind in option.kinds if kind in (str, int, float))
    ]


def recipes(values, runs=NAMES):
    limits = st.builds(RunLimits, st.none() | SHARES, st.none() | SHARES)
    per_run = st.builds(Layer, runs=st.dictionaries(runs, limits, max_size=2))
    return st.builds(
        lambda layer, options: Recipe(options=layer).changed(**options),
        per_run,
        st.fixed_dictionaries({}, optional=values),
    )


ANY_RECIPE = recipes({name: any_value(option) for name, option in OPTIONS.items()})


@given(ANY_RECIPE)
def test_a_recipe_is_stored_whole(recipe):
    assert validated(Recipe, json.loads(json.dumps(plain(recipe)))) == recipe


@given(ANY_RECIPE)
def test_the_printed_command_gives_back_the_recipe(recipe):
    inputs = pipeline.Inputs((Source("-my file.csv", b""),))
    args = arguments.parse(shlex.split(audit_command(inputs, recipe))[1:])
    assert [file.name for file in args.inputs] == ["-my file.csv"]
    assert recipe_of(arguments.recipe_options(args), None, args.recipe)[0] == recipe


ON_THE_PAPER = {
    "h_min": st.floats(0, 4),
    "d_max": SHARES,
    "epsilon": SHARES,
    "window": st.integers(1, 12),
    "rule": st.sampled_from(["restoration", "displacement"]),
    "interventions": st.lists(st.sampled_from(["fresh prompts"]), unique=True),
    "baseline": st.integers(1, 9),
    "smoothing": st.sampled_from([1, 3]),
    "values": st.just("amounts"),
    "time": st.just("step"),
}


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(recipe=recipes(ON_THE_PAPER, st.just("main")))
def test_the_printed_command_gives_the_same_result(recipe, cli, monkeypatch):
    monkeypatch.chdir(PAPER.parent)
    inputs = pipeline.Inputs((Source.from_path(PAPER),))
    audit = pipeline.audit(inputs, recipe)
    _, out, err = cli(*shlex.split(audit_command(inputs, audit.recipe))[1:], "--json")
    assert (out.strip(), err) == (Audit.of(audit).to_json(), "")


def test_a_report_with_no_admissible_fix_repeats_with_none(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(PAPER.parent)
    audit = collapsescope.audit(PAPER, h_min=2, d_max=0.5, intervention=[])
    audit.save_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    command = html.unescape(re.search(r"collapsescope audit [^<]*", page)[0])
    assert audit.verdict == "untested"
    assert json.loads(cli(*shlex.split(command)[1:], "--json")[1]) == audit.to_dict()


def test_another_way_of_reading_is_not_overruled_by_stored_guesses(write):
    file = write("step,entropy,other\n0,2,1\n1,2,1\n2,0.1,1\n")
    inputs = pipeline.Inputs((Source.from_path(file),))
    stored = pipeline.audit(inputs, Recipe()).recipe
    assert stored.guesses
    [run] = pipeline.audit(inputs, stored.changed(entropy="other")).results
    assert run.measurement.trajectory.entropy.tolist() == [1, 1, 1]


@pytest.mark.parametrize("runs", ["a", "ab"])
def test_a_bundle_holds_the_limits_that_were_used(write, tmp_path, runs):
    rows = "".join(
        f"{run},{step},{2 * at},0.1\n" for at, run in enumerate(runs, 1) for step in (0, 1)
    )
    collapsescope.audit(write(f"run,step,entropy,dominance\n{rows}")).save_bundle(
        tmp_path / "b.zip"
    )
    stored = json.loads(entries_of(tmp_path / "b.zip")["thresholds.json"])
    limits = [(each["h_min"], each["d_max"]) for each in stored["runs"].values() or [stored]]
    # Half the baseline's entropy, and three times its dominance.
    assert limits == [(1, pytest.approx(0.3)), (2, pytest.approx(0.3))][: len(runs)]


def test_a_whole_number_and_a_lone_name_are_taken_as_meant():
    limits = Thresholds(window=3.0, interventions="fix")
    assert (limits.window, type(limits.window), limits.interventions) == (3, int, ("fix",))
    assert dataclasses.replace(limits, interventions=["a", "b"]).interventions == ("a", "b")


def test_a_choice_that_equals_the_policy_outlasts_that_policy():
    strict, lax = (
        OrganisationPolicy(Thresholds(epsilon=epsilon, window=4)) for epsilon in (0.1, 0.3)
    )
    later = Recipe(policy=strict).changed(epsilon=0.1).under(lax)
    assert (later.thresholds.epsilon, later.thresholds.window) == (0.1, 4)
    assert later.changed(epsilon=None).thresholds.epsilon == 0.3


def test_each_layer_wins_over_those_before_it():
    recipe = Recipe(policy=OrganisationPolicy(Thresholds(epsilon=0.1, delta=0.1, window=1)))
    recipe = (
        recipe.pinning(h_min=1.5).with_file(Layer({"delta": 0.2, "window": 2})).changed(window=3)
    )
    assert recipe.thresholds == Thresholds(epsilon=0.1, delta=0.2, window=3)


def test_a_limit_for_all_runs_overrules_a_files_limits_for_single_ones():
    recipe = Recipe(file=Layer(runs={"a": RunLimits(1.0, 0.5)})).changed(h_min=2)
    assert (recipe.for_run("a").h_min, recipe.for_run("a").d_max) == (2, 0.5)
    assert (recipe.for_run("b").h_min, recipe.for_run("b").d_max) == (2, None)


def test_the_recipe_in_a_released_reports_command_still_opens():
    stored = {
        "method": 2,
        "reading": {"time": "round"},
        "per_run": {"a": {"h_min": 1.0}},
        "policy": {"limits": {"max_loss": 0.8}},
    }
    recipe = Recipe.from_json(json.dumps(stored))
    assert recipe.reading.time == "round"
    assert recipe.for_run("a") == Thresholds(h_min=1.0, max_loss=0.8)
