import random
from hashlib import md5

import numpy as np
import pytest

from collapsescope.core.agent.policy import CALIBRATED
from collapsescope.core.agent.repetition import find_stalls
from collapsescope.core.agent.transcript import Call, Transcript, Turn
from collapsescope.core.agent.triggers import Readings, grounds, judge


def step(command, result, text=""):
    return Turn(text, (Call("shell", command, result),))


def loops(turns, alike=False):
    """With `alike`, every turn has the same embedding."""
    return find_stalls(turns, np.ones((len(turns), 1)) if alike else None).shares.max() > 0.45


def serial(n):
    return md5(bytes([n])).hexdigest()


STAMPS = {
    "chunk": lambda n: f"Chunk ID: {serial(n)[:6]}\nWall time: 0.{311 + 7 * n:04} seconds",
    "group": lambda n: f"Process Group PGID: {4100 + 13 * n}",
    "unlabelled": lambda n: f"[{serial(n)[:8]}-{serial(n)[8:12]}]",
    "clock": lambda n: f"2026-05-01T10:{n:02}:09Z",
    "epoch": lambda n: f"at {1767000000 + 7 * n}",
    "wandering": lambda n: f"ref {random.Random(n).randrange(10**4, 10**5)}",
}


@pytest.mark.parametrize("outcome", ["3 files are up to date", "Error: no rule to make target"])
@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_what_changes_on_every_call_hides_no_loop_and_makes_none(stamp, outcome):
    assert loops([step("make", f"{stamp(n)}\n{outcome}") for n in range(9)])
    assert not loops([step("status", f"{stamp(n)}\n{100 + 7 * n} rows done") for n in range(20)])


def test_a_counter_is_a_stamp_only_where_other_calls_carry_it_too():
    others = [step(word, f"{word} says hello\nticket {500 + n}") for n, word in enumerate("abc")]
    same = [step("make", f"up to date\nticket {503 + n}") for n in range(9)]
    assert (loops(others + same), loops(same)) == (True, False)


def name(n):
    return "".join(random.Random(n).choices("abcdefghijklmnopqrstuvwxyz", k=7))


@pytest.mark.parametrize("stamp", [name, lambda n: 500 + n], ids=["words", "counter"])
def test_a_stamp_is_learned_from_the_run_and_outlasts_the_memory_of_turns(stamp):
    def run(steps):
        steps = [(word, f"{word} says hello") for word in "abc"] + steps
        return [step(call, f"{said}\nbox {stamp(n)}") for n, (call, said) in enumerate(steps)]

    assert list(find_stalls(run([("make", "up to date")] * 60)).echoes) == list(range(4, 63))
    assert not loops(run([("status", f"building {name(100 + n)}") for n in range(12)]))


def edit(n):
    return Turn(calls=(Call("edit_file", " ".join(name(9 * n + k) for k in range(3)), "ok"),))


PROGRESS = {
    "a listing of ids": lambda n: [step("next", " ".join(serial(8 * n + k) for k in range(8)))],
    "a countdown": lambda n: [step("status", f"{99.5 - 7 * n}s left, ETA 00:{50 - n}:00")],
    "a checklist": lambda n: [step(f"find eval in {name(n)}.py", "No matches found")],
    "a file named error": lambda n: [step(f"put {name(n)}", "Updated src/error.py")],
    "the next test": lambda n: [step("test", f"FAILED case_{100 + n * 37 % 90}"), edit(n)],
    "the next line": lambda n: [step("lint", f"a.py:{9 + 7 * n}: error: too long"), edit(n)],
    "short edits": lambda n: [edit(n)],
}


@pytest.mark.parametrize("steps", PROGRESS.values(), ids=PROGRESS)
def test_work_that_only_looks_repetitive(steps):
    assert not loops([turn for n in range(12) for turn in steps(n)], alike=True)


def test_the_same_fruitless_search_is_a_loop():
    assert loops([step("find eval", "No matches found")] * 4)


def test_measurements_and_ids_that_the_agent_uses_are_news():
    chance = random.Random(0)
    tuning, queue = [], []
    for n in range(10):
        took = f"took {chance.random():.3f}s, accuracy {chance.random():.3f}"
        tuning += [step(f"edit variant {n}", "ok"), step("python bench.py", took)]
        queue += [step("next", f"job id: {serial(n)}"), step(f"do {serial(n)}", "ok")]
    assert not loops(tuning)
    assert not loops(queue)


def test_different_failures_under_one_header_are_not_one_failure():
    failures = ["vi: command not found", "Permission denied", "No such file", "invalid option"] * 2
    header = STAMPS["chunk"]
    turns = [step(f"run in the repo {n}", f"{header(n)}\n{failures[n]}") for n in range(5)]
    assert not loops(turns)


QUERIES = [
    "how much is postage to france",
    "price of a letter to france",
    "what does mailing to france cost",
    "france stamp price for letters",
    "cost of sending post to france",
    "rates for french mail",
    "how expensive is an envelope to france",
]


def test_asking_in_other_words_is_a_loop_unless_the_results_are_new():
    stale = [step(each, "Try our shipping calculator.") for each in QUERIES]
    assert (loops(stale, alike=True), loops(stale)) == (True, False)
    fresh = [
        step(each, f"Try {'abcdefg'[n] * 3} {'hijklmn'[n] * 3}") for n, each in enumerate(QUERIES)
    ]
    assert not loops(fresh, alike=True)
    pictures = [
        step(each, f"Here is the screen as it is now: [attachment {'ghijklm'[n] * 12}]")
        for n, each in enumerate(QUERIES)
    ]
    assert not loops(pictures, alike=True)


@pytest.mark.parametrize(
    "template", ["format src/{}.py", "mkdir {}", "invite {0}son Mc{0}", "status"]
)
def test_the_same_work_on_other_things_is_no_rewording(template):
    names = [letter.upper() + "ab" for letter in "abcdefghijkl"]
    turns = [step(template.format(each), f"All is well with this one: {each}") for each in names]
    assert not loops(turns, alike=True)


def test_one_aim_stated_for_ever_is_a_loop_but_a_long_wait_is_not():
    aim = "Let me find the parser."
    paging = [step(f"view {n}", f"page {n}", aim) for n in range(40)]
    assert (loops(paging), loops(paging[:30])) == (True, False)
    assert not loops([step("status", f"{n}% done", aim) for n in range(60)])


def test_requests_in_prose_that_differ_are_alike_and_not_identical():
    turns = tuple(Turn(each, (Call("", "", "Try our shipping calculator."),)) for each in QUERIES)
    readings = Readings(Transcript(turns), np.ones((len(turns), 1)))
    finding = judge(readings, CALIBRATED, None)["repetition"]
    found = grounds(readings, finding.events[0], finding, CALIBRATED)
    assert (found.turns, found.identical) == ((0, 1, 2, 3, 4, 5), False)


def edit_of(path):
    return Turn(calls=(Call("edit", f'{{"path": "{path}", "new": "x"}}', "Done."),))


@pytest.mark.parametrize("said", ["All checks passed!", "", "3 files left unchanged"])
def test_a_check_after_each_new_file_is_no_loop(said):
    assert not loops(
        [turn for n in range(9) for turn in (edit_of(f"{name(n)}.py"), step("lint", said))]
    )
    assert loops([turn for _ in range(9) for turn in (edit_of("a.py"), step("lint", said))])


@pytest.mark.parametrize("content", [None, "success", "[content omitted]"])
def test_reading_again_what_the_log_leaves_out_is_no_loop_between_new_steps(content):
    read = Turn(calls=(Call("read_file", "a.py", content),))
    assert not loops([turn for n in range(9) for turn in (step(f"patch {name(n)}", "ok"), read)])
    assert loops([read] * 9)


def test_refusing_whoever_keeps_asking_is_no_loop_but_two_who_repeat_themselves_are():
    refusal = "I am sorry, but I cannot refund this ticket."
    assert not loops([Turn(refusal, request=f"Please, {name(n)}") for n in range(9)], alike=True)
    assert loops([Turn(refusal, request="Refund it.")] * 9)
