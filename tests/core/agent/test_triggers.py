from dataclasses import replace

import numpy as np
import pytest

from collapsescope.core.agent import drift, protocol, repetition, triggers
from collapsescope.core.agent.policy import CALIBRATED, SPEC
from collapsescope.core.agent.transcript import Call, Transcript, Turn, context_use


def step(command, result, text="Next step."):
    return Turn(text, (Call("shell", command, result),))


def judged(turns, policy=CALIBRATED, window=None):
    return triggers.judge(triggers.Readings(Transcript(tuple(turns))), policy, window)


def test_repeated_ngrams_by_hand():
    turns = [Turn("a b c a b"), Turn("c d")]
    assert repetition.repeated_share(turns, 2, 99).tolist() == pytest.approx([1 / 4, 2 / 6])
    assert repetition.repeated_share(turns, 2, 4).tolist() == [0, 0]


ERROR = "FAILED test_x - KeyError: 'id' at line {} in 0.{}s"
LOOPS = {
    "exact": [step("ls", "a.py")] * 7,
    "cycle": [step(f"cat {n}.py", f"file {n}") for n in range(12)] * 2,
    "edits with one error": [
        each
        for n in range(6)
        for each in (
            step(f"edit app.py set limit to {n}", f"now {n}"),
            step("pytest", ERROR.format(n, n)),
        )
    ],
    "rephrased": [
        step(f"search for the singer {'who ' * n}x{n}", f"Could not find x{n}") for n in range(5)
    ],
    "prose": [
        Turn(f"I am sorry, I will now try that once more for you {'.' * n}") for n in range(8)
    ],
    "within a turn": [Turn("We must check the value again and again. " * 30)],
}
WORK = {
    "polling": [
        step("status job7", f"running: {n * 7}% done, 0 errors, failed: 0") for n in range(14)
    ],
    "ten files": [
        each
        for n in range(10)
        for each in (
            step(f"format src/f{n}.py", ""),
            step(f"edit src/f{n}.py", "ok"),
            step(f"pytest t{n}.py", "3 passed"),
        )
    ],
    "fewer failures": [
        each
        for n in range(8, 0, -1)
        for each in (step(f"edit part {n}", "ok"), step("pytest", f"{n} failed"))
    ],
}


@pytest.mark.parametrize("name", LOOPS)
def test_loops(name):
    assert judged(LOOPS[name])["repetition"].status == "triggered"


@pytest.mark.parametrize("name", WORK)
def test_repetitive_work_is_no_loop(name):
    assert judged(WORK[name])["repetition"].status == "ok"


def work(count):
    return [step(f"cat part{n}.py", f"def part{n}(): ...") for n in range(count)]


@pytest.mark.parametrize("between", range(10))
def test_each_loop_is_its_own_event(between):
    turns = [*LOOPS["exact"], *work(between), *[step("git status", "clean")] * 8]
    # Each fires at its sixth turn, which is its fifth repeat.
    assert judged(turns)["repetition"].events == (5, 7 + between + 5)
    for length in range(1, len(turns)):
        so_far = judged(turns[:length])["repetition"].events
        assert so_far == tuple(turn for turn in (5, 12 + between) if turn < length)


@pytest.mark.parametrize(("between", "events"), [(0, (5,)), (1, (5,)), (2, (5, 13)), (6, (5, 17))])
def test_the_same_calls_are_another_loop_after_two_good_turns(between, events):
    assert judged(LOOPS["exact"] + work(between) + LOOPS["exact"])["repetition"].events == events


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_that_goes_on_is_one_event(name):
    assert len(judged(LOOPS[name] * 4)["repetition"].events) == 1


def test_drift_is_a_cosine_distance_checked_every_fifth_turn():
    turns = np.array([[1.0, 0]] * 10 + [[0.6, 0.8]] * 10)
    found = drift.distances(turns, {}, SPEC)
    assert np.flatnonzero(~np.isnan(found)).tolist() == [14, 19]
    assert found[14] == pytest.approx(0.4)


def test_a_new_request_excuses_only_the_work_that_answers_it():
    first, second, other = np.eye(3)
    turns = np.array([first] * 12 + [second] * 15)
    assert np.nanmax(drift.distances(turns, {12: second}, CALIBRATED)) < 0.35
    for requests in ({}, {12: other}):
        assert np.nanmax(drift.distances(turns, requests, CALIBRATED)) == pytest.approx(1)


def test_context_triggers_on_its_peak_and_marks_compactions():
    turns = [Turn("x", context_tokens=tokens) for tokens in (20_000, 85_000, None, 15_000)]
    found = judged(turns, window=100_000)["context"]
    assert (found.status, found.peak, found.events) == ("triggered", 0.85, (1,))
    assert context_use(Transcript(tuple(turns))).compactions == (3,)


def test_a_check_that_cannot_run_never_passes():
    found = judged([Turn("hello")], replace(SPEC, repetition_threshold=0))
    assert [each.status for each in found.values()] == [
        "not_measured",
        "not_measured",
        "disabled",
        "not_measured",
    ]


def test_replay_by_hand():
    transcript = Transcript(tuple(Turn(context_tokens=100 + 10 * at) for at in range(7)))
    policy = replace(SPEC, checkpoint_tokens=30, preserved_turns=1, summary_tokens=5)
    replay = protocol.replay(transcript, context_use(transcript), policy)
    assert (replay.checkpoints, replay.tokens.tolist()) == (
        (3, 6),
        [100, 110, 120, 115, 125, 135, 115],
    )


def test_compaction_keeps_the_essentials_verbatim_and_quotes_the_rest():
    turns = [
        Turn(
            f"Finding number {at} concerns module {at % 3}.",
            request="Fix it. Never push to main." * (not at),
        )
        for at in range(30)
    ]
    kept = protocol.compact(
        Transcript(tuple(turns), system="Be brief."), replace(SPEC, summary_tokens=60)
    )
    assert (kept.system, kept.task, kept.constraints, kept.turns) == (
        "Be brief.",
        "Fix it. Never push to main.",
        ("Never push to main.",),
        tuple(turns[-5:]),
    )
    assert 0 < sum(map(len, kept.summary)) <= 240
    assert all(line.split(": ")[1] in [turn.text for turn in turns[:25]] for line in kept.summary)
