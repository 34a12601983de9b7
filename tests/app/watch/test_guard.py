import copy
from itertools import chain

import pytest
from support import NO_MODELS
from watch_tools import LOOPS_ONLY, step_of

from collapsescope import check_agent
from collapsescope.app.read.transcripts.read import from_messages
from collapsescope.app.watch import Guard
from collapsescope.app.watch.history import History


def test_a_guard_compacts_and_keeps_the_essentials(write):
    guard = Guard(
        write(
            NO_MODELS
            + "summarization_checkpoints:\n  interval_tokens: 900\n  summary_target_tokens: 50\n",
            "COLLAPSE.md",
        )
    )
    messages = [{"role": "system", "content": "Never push."}, {"role": "user", "content": "Count."}]
    actions = []
    for turn in range(30):
        reply = {"role": "assistant", "content": " ".join(f"w{turn}x{word}" for word in range(60))}
        decision = guard.check([*messages, reply, {"role": "user", "content": "More."}])
        messages = decision.messages
        actions.append(decision.action)
        assert (messages[0]["content"], messages[1]["content"][:6], messages[-2]) == (
            "Never push.",
            "Count.",
            reply,
        )
    assert set(actions) == {"go on", "compact"}
    assert len(messages) < 32


TASK = [{"role": "system", "content": "Never push."}, {"role": "user", "content": "Fix the build."}]


def without_old_results(steps):
    old = [[reply, result | {"content": "[cut]"}] for reply, result in steps[:-2]]
    return old + steps[-2:]


def without_old_prose(steps):
    return [[reply | {"content": ""}, result] for reply, result in steps[:-1]] + steps[-1:]


VIEWS = {
    "the last turn": lambda steps: steps[-1:],
    "the last three": lambda steps: steps[-3:],
    "the first and the last four": lambda steps: steps[:1] + steps[1:][-4:],
    "a window that jumps": lambda steps: steps[max(len(steps) // 6 * 6 - 2, 0) :],
    "old results cut": without_old_results,
    "old prose cut": without_old_prose,
    "copies": lambda steps: copy.deepcopy(steps[-5:]),
}


def pauses_at(guard, steps, view=list, checks=1):
    for end in range(1, len(steps) + 1):
        messages = [*TASK, *chain(*view(steps[:end]))]
        if "pause" in [guard.check(messages).action for _ in range(checks)]:
            return end
    return None


@pytest.mark.parametrize("checks", [1, 2])
@pytest.mark.parametrize("period", [1, 2])
@pytest.mark.parametrize("view", VIEWS)
def test_a_loop_is_caught_as_soon_whatever_part_of_the_run_is_shown(write, view, period, checks):
    policy = write(LOOPS_ONLY, "COLLAPSE.md")
    steps = [step_of(at if at < 12 else ("loop", at % period)) for at in range(24)]
    whole = [*TASK, *chain(*steps)]
    found = check_agent(whole, policy=policy).to_dict()["transcripts"][0]["checks"]["repetition"]
    assert 12 < pauses_at(Guard(policy), steps, VIEWS[view], checks) == found["first_turn"]


def test_a_declined_compaction_doubles_no_turn_and_hides_no_loop(write):
    due = "summarization_checkpoints:\n  interval_tokens: 200\n"
    guard, messages, actions = Guard(write(LOOPS_ONLY + due, "COLLAPSE.md")), list(TASK), []
    while "pause" not in actions and len(actions) < 60:
        messages += step_of(len(actions), stuck=len(actions) >= 40)
        actions.append((decision := guard.check(messages)).action)
        if len(actions) > 30:
            messages = decision.messages
    # The first stuck turn is new, and five more make half of the last ten.
    assert (actions[:30].count("compact") > 2, len(actions)) == (True, 46)


def test_asking_again_while_paused_adds_no_turn_and_approval_lets_it_go_on(write, cli):
    guard, steps = Guard(write(LOOPS_ONLY, "COLLAPSE.md")), [step_of(0) for _ in range(12)]
    end = pauses_at(guard, steps, VIEWS["the last three"])
    messages = [*TASK, *chain(*steps[:end][-3:])]
    assert {guard.check(copy.deepcopy(messages)).action for _ in range(9)} == {"pause"}
    cli("approve", "--by", "Ops")
    assert guard.check(messages + step_of(1)).action == "go on"


@pytest.mark.parametrize("view", VIEWS)
def test_polling_that_makes_progress_is_counted_turn_for_turn(view):
    history, steps = History(), []
    for number in range(12):
        steps.append([step_of(0)[0], step_of(number)[1]])
        messages = [*TASK, *chain(*VIEWS[view](steps))]
        replies = [each for each in messages if each["role"] == "assistant"]
        history.add(from_messages(messages).turns, replies, 1, paused=False)
    assert [each.results for each in history.turns] == [step[1]["content"] for step in steps]
