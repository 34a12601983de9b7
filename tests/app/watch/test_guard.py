import copy
import json
from itertools import chain
from pathlib import Path

import pytest
from support import NO_MODELS
from watch_tools import LOOPS_ONLY, Watcher, logged, step_of

from collapsescope import check_agent
from collapsescope.app.read.transcripts.read import from_messages
from collapsescope.app.watch import Guard
from collapsescope.app.watch.guard import History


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


@pytest.mark.parametrize("name", ["magentic-3", "magentic-44"])
def test_watch_and_a_guard_pause_where_agent_finds_a_reworded_loop(shared, folder, name):
    messages = json.loads((shared / f"agents/reworded/{name}.json").read_bytes())["messages"]
    [found] = check_agent(messages).to_dict()["transcripts"]
    turn = found["checks"]["repetition"]["first_turn"]
    replies = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
    ends = [*replies[1:], len(messages)][:turn]
    (folder / "watched").mkdir()
    guard, watcher, guarded, watched = Guard(), Watcher(folder / "watched"), [], []
    for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False), 1):
        window = messages[: replies[0]] + messages[replies[max(number - 3, 0)] : end]
        guarded.append(guard.check(window).action == "pause")
        told = watcher.append("".join(json.dumps(each) + "\n" for each in messages[start:end]))
        watched.append(("repetition", turn) in told)
    assert guarded == watched == [False] * (turn - 1) + [True]


LOOPING = [step_of(at, stuck=at >= 3) for at in range(20)]


def messages_of(steps):
    return [*TASK, *chain(*steps)]


@pytest.fixture
def policy(write):
    return write(LOOPS_ONLY, "COLLAPSE.md")


def test_a_pause_stops_no_other_conversation_and_is_quoted_to_none(policy):
    stuck, other = Guard(policy), Guard(policy)
    end = pauses_at(stuck, LOOPING)
    # The other one opens with the very same turns.
    assert pauses_at(other, LOOPING[:4] + [step_of(at) for at in range(50, 60)]) is None
    for messages in ([], TASK, messages_of(LOOPING[:4])):
        decision = Guard(policy).check(messages)
        assert (decision.action, decision.reason) == ("go on", "")
    assert stuck.check(messages_of(LOOPING[:end])).action == "pause"


@pytest.mark.parametrize("view", VIEWS)
def test_a_pause_and_its_approval_outlive_a_restart(policy, cli, view):
    end = pauses_at(Guard(policy), LOOPING, VIEWS[view])
    messages = messages_of(VIEWS[view](LOOPING[:end]))
    assert Guard(policy).check(messages).action == "pause"
    cli("approve", "--by", "Ops")
    assert Guard(policy).check(messages).action == "go on"
    assert Guard(policy).check(messages + step_of(99)).action == "go on"
    assert [entry["collapse_type"] for entry in logged()] == ["repetition", "approval"]


def test_a_conversation_with_an_id_is_known_whatever_it_shows(policy):
    pauses_at(Guard(policy, conversation="ticket 7"), LOOPING)
    actions = [Guard(policy, conversation=id).check(TASK).action for id in ("ticket 7", "ticket 8")]
    assert (actions, logged()[0]["session_id"]) == (["pause", "go on"], "ticket 7")


def test_a_rerun_of_an_approved_conversation_pauses_again(policy, cli):
    end = pauses_at(Guard(policy), LOOPING)
    cli("approve", "--by", "Ops")
    assert pauses_at(Guard(policy), LOOPING) == end


@pytest.mark.parametrize("same_loop", [True, False])
@pytest.mark.parametrize("good_turns", [1, 2, 3, 6])
def test_the_next_loop_pauses_however_few_good_turns_came_between(
    policy, cli, good_turns, same_loop
):
    guard = Guard(policy)
    steps = LOOPING[: pauses_at(guard, LOOPING)]
    cli("approve", "--by", "Ops")
    later = [step_of(("good", at)) for at in range(good_turns)]
    later += [step_of("another", stuck=same_loop) for _ in range(10)]
    actions = []
    for step in later:
        steps.append(step)
        actions.append(guard.check(messages_of(steps)).action)
    assert "pause" in actions
    assert actions.index("pause") > good_turns
    assert [entry["collapse_type"] for entry in logged()] == [
        "repetition",
        "approval",
        "repetition",
    ]


def test_a_marker_made_by_hand_stops_every_guard(policy):
    Path(".collapse.pause").touch()
    assert Guard(policy).check(messages_of(LOOPING[:1])).action == "pause"
