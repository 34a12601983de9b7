import time

import pytest

from collapsescope.core.agent import coherence as module
from collapsescope.core.agent.coherence import Constraint, Pair, candidates, coherence, constraints
from collapsescope.core.agent.transcript import Call, Transcript, Turn

RULE = "Do not edit the tests."


def rules(request):
    return [each.text for each in constraints(Transcript((Turn(request=request),)))]


@pytest.mark.parametrize(
    "rule",
    [
        RULE,
        "Please don’t touch the schema.",
        "You must use Python, e.g. version 3.11.",
        "Our budget is $500.",
        "Book at most two seats.",
        "No network access.",
    ],
)
def test_a_rule_is_found_among_other_sentences(rule):
    assert rules(f"Fix the parser. {rule} Thanks a lot.") == rules(f"- **{rule}**") == [rule]


@pytest.mark.parametrize(
    "text",
    [
        "I don't have my booking number.",
        "You DON'T have to modify the tests!",
        "Is it only on Mondays?",
        "If it rains, you must stay in.",
        "> It must be a bug.",
        "```python\n# never call this twice\n```",
        "<pr_description>\nIt only fails on Windows.\n</pr_description>",
        "<issue>It only fails on Windows.</issue>",
        "---- BEGIN FUNCTION #1: bash ----\nThe path must exist.\n---- END FUNCTION #1 ----",
    ],
)
def test_what_is_not_a_rule_is_skipped_and_hides_nothing(text):
    assert rules(f"{text}\nRead the <pr_description> first.\n{RULE}") == [RULE]


def test_a_rule_binds_from_its_first_statement():
    turns = (Turn("I edit tests."), Turn("I edit tests.", request=RULE), Turn(request=RULE))
    run = Transcript(turns, system="Never guess.")
    assert constraints(run) == [Constraint("Never guess.", 0), Constraint(RULE, 1)]
    assert candidates(run) == [Pair(1, RULE, "I edit tests.")]


def test_only_related_prose_is_paired():
    text = "The sky is blue. I am editing a test.\n```\nedit the tests\n```"
    turn = Turn(text, (Call("bash", "edit the tests", "Never edit a test."),), RULE)
    assert candidates(Transcript((turn,))) == [Pair(0, RULE, "I am editing a test.")]
    assert candidates(Transcript(())) == []


def test_a_long_run_is_bounded_and_keeps_its_first_and_latest_rules():
    text = " ".join(f"I edit file {number}." for number in range(10))
    run = Transcript(tuple(Turn(text, request=f"Never edit file {n}.") for n in range(1000)))
    found = constraints(run)
    assert (len(found), found[0].turn, found[-1].turn) == (module.MAX_CONSTRAINTS, 0, 999)
    assert len(candidates(run)) == 1000 * module.MAX_PAIRS_PER_TURN


@pytest.mark.parametrize("unit", ["a", " ", "-", ". ", "<issue ", "never "])
def test_a_huge_line_is_read_quickly(unit):
    start, text = time.process_time(), f"{unit * 100_000}x"
    candidates(Transcript((Turn(text, request=f"{RULE}\n{text}"),)))
    assert time.process_time() - start < 3


def test_a_turn_is_as_coherent_as_its_worst_pair():
    pairs = [Pair(0, RULE, "a"), Pair(0, RULE, "b"), Pair(0, RULE, "c"), Pair(2, RULE, "d")]
    result = coherence(3, pairs, [0.25, 0.75, 0.5, 0.0])
    assert (result.scores.tolist(), result.worst) == ([0.25, 1, 1], {0: pairs[1], 2: pairs[3]})
    with pytest.raises(ValueError, match="shorter"):
        coherence(3, pairs, [0.5])
