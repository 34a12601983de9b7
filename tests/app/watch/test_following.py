import json
import os
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from support import DEMOS
from watch_tools import FILES, Watcher, happenings, replay

from collapsescope.app.result import Audit
from collapsescope.app.watch import paused
from collapsescope.core.agent.policy import CALIBRATED, SPEC


def go_quiet(watcher):
    os.utime(watcher.file, (time.time() - 100,) * 2)
    return watcher.append("")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(FILES)), st.lists(st.floats(0, 1), max_size=12))
def test_any_cutting_gives_audits_verdicts_and_the_same_events(tmp_path_factory, audit, name, cuts):
    content, (cut, whole) = FILES[name], (tmp_path_factory.mktemp("watch") for _ in range(2))
    watcher = replay(content, sorted(int(each * len(content)) for each in cuts), cut)
    replay(content, [], whole)
    go_quiet(watcher)
    expected = audit(cut / "run", "--thresholds", watcher.thresholds)["runs"]
    assert json.loads(Audit.of(watcher.follower.watch.judged).to_json())["runs"] == expected
    assert happenings(cut) == happenings(whole)
    assert paused(cut)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(0, 1), max_size=8))
def test_any_cutting_of_a_transcript_gives_its_one_event(tmp_path_factory, cuts):
    messages = json.loads((DEMOS / "synthetic_agent_loop.json").read_bytes())["messages"]
    content = "".join(json.dumps(each) + "\n" for each in messages).encode()
    folder = tmp_path_factory.mktemp("agent")
    replay(content, sorted(int(each * len(content)) for each in cuts), folder)
    assert happenings(folder) == [("repetition", 20)]
    [checkpoint] = (folder / "checkpoints").iterdir()
    assert json.loads(checkpoint.read_bytes())["compacted_context"]["constraints"] == [
        "Never delete the invoices table."
    ]


def wandering(seed):
    """Counts of four states whose leader's share jumps about, and hovers at the limits."""
    rng = np.random.default_rng(seed)
    levels = [0.25] * 110 + list(np.repeat(rng.choice([0.25, 0.66, 0.81, 0.95], 5), 12))
    return [rng.multinomial(200, [top, *[(1 - top) / 3] * 3]) for top in levels]


def as_counts(step, counts, prefix=""):
    return "".join(f"{prefix}{step},{state},{n}\n" for state, n in zip("abcd", counts, strict=True))


def with_trials(step, counts):
    rows = "".join(f",,,{row}\n" for row in as_counts(step, counts).split())
    if step in (120, 140):
        after = [50] * 4 if step % 40 else [197, 1, 1, 1]
        for later, amounts in enumerate([counts, after], step + 1):
            rows += as_counts(later, amounts, f"1,{step},reset,")
    return rows


LONG_LOGS = {
    "counts": ("step,state,count\n", as_counts),
    "trials": ("trial,branch_step,intervention,step,state,count\n", with_trials),
    "two runs": (
        "run,step,state,count\n",
        lambda step, counts: as_counts(step, counts, "x,") + as_counts(step, [50] * 4, "y,"),
    ),
    "wide": ("step,a,b,c,d\n", lambda step, counts: ",".join(map(str, [step, *counts])) + "\n"),
    "decimal commas": (
        "step;entropy\n",
        lambda step, counts: f"{step};{entropy(counts):.4f}\n".replace(".", ","),
    ),
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(LONG_LOGS)))
def test_a_log_read_as_it_grows_is_judged_as_audit_judges_it(folder, audit, seed, name):
    header, rows = LONG_LOGS[name]
    watcher, steps = Watcher(folder), [rows(*step) for step in enumerate(wandering(seed))]
    watcher.append(header + "".join(steps[:100]))
    for start in range(100, len(steps), 7):
        watcher.append("".join(steps[start : start + 7]))
    go_quiet(watcher)
    assert happenings()
    verdicts = [str(run.judgement.verdict) for run in watcher.follower.watch.judged.results]
    assert verdicts == [run["verdict"] for run in audit("run")["runs"]]


@pytest.mark.parametrize("dated", [False, True])
def test_a_cycle_is_no_news_and_a_fall_in_it_is(folder, dated):
    """Weekends pass the limits and tell nothing; a fall from day 200 does. Day 160 is missing."""
    rng, rows = np.random.default_rng(0), []
    for day in sorted(set(range(230)) - {160}):
        top = 0.95 if day >= 200 else 0.85 if day % 7 >= 5 else 0.25
        label = np.datetime64("2024-01-01") + day if dated else day
        rows.append(as_counts(label, rng.multinomial(2000, [top, *[(1 - top) / 3] * 3])))
    watcher = Watcher(folder)
    told = [
        watcher.append(part)
        for part in ["step,state,count\n" + "".join(rows[:185]), *rows[185:205]]
    ]
    assert not any(told[:15])
    assert any(told[15:])


def turn(number, stuck):
    file = "a.py" if stuck else f"part_{number}.py"
    call = {"id": "c", "function": {"name": "test", "arguments": file}}
    words = " ".join(f"w{0 if stuck else number}x{word}" for word in range(60))
    reply = {"role": "assistant", "content": words, "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "c", "content": f"checked {file}"}
    return f"{json.dumps(reply)}\n{json.dumps(result)}\n"


@pytest.mark.parametrize("policy", [CALIBRATED, replace(SPEC, repetition_window=1000)])
def test_a_transcripts_events_are_told_at_their_turns(tmp_path_factory, policy):
    policy = replace(policy, drift_threshold=0, coherence_threshold=0)
    prompt, late = (
        Watcher(tmp_path_factory.mktemp("w"), policy=policy, context_window=25_500)
        for _ in range(2)
    )
    turns = [turn(number, 155 <= number < 168) for number in range(195)]
    prompt.append("".join(turns[:150]))
    told = [(kind, at + 1) for at in range(150, 195) for kind, _ in prompt.append(turns[at])]
    assert told == late.append("".join(turns))
    assert [kind for kind, _ in told] == ["repetition", "context"]


def test_a_half_written_line_waits_however_long(folder):
    watcher = Watcher(folder)
    watcher.append("step,entropy\n" + "".join(f"{step},12.5\n" for step in range(9)) + "9,1")
    assert go_quiet(watcher) == []
    assert watcher.append("2.5\n10,1\n11,1\n12,1\n") == [("untested", 10)]


def test_a_half_written_step_waits_while_the_samples_grow(folder):
    watcher = Watcher(folder)
    growing = "".join(as_counts(step, [100 * 2**step] * 4) for step in range(9))
    assert watcher.append(f"step,state,count\n{growing}9,a,51200\n") == []
    assert watcher.append("9,b,51200\n9,c,51200\n9,d,51200\n") == []


def test_a_run_that_goes_back_to_a_checkpoint_is_followed_from_there(folder):
    watcher = Watcher(folder)
    log = "".join(f"{step},{2 * (step < 20)}\n" for step in range(24))
    assert watcher.append(f"step,entropy\n{log}") == [("untested", 20)]
    assert watcher.append("12,2.01\n") == [("healthy", 12)]
    assert watcher.append("13,2\n14,0\n15,0\n16,0\n") == [("untested", 14)]
    assert watcher.append("17,0\n") == []


def test_a_noisy_run_at_its_threshold_floods_nobody(folder):
    noise = np.random.default_rng(0).normal(1, 0.05, 2000)
    log = "".join(f"{step},{h:.3f}\n" for step, h in enumerate([2] * 5 + list(noise)))
    assert 1 <= len(Watcher(folder).append(f"step,entropy\n{log}")) <= 7
