"""Growing files, a watcher to feed them to, and what it logs."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
from support import DEMOS, NO_MODELS

from collapsescope.app.read.growing.tail import Tail
from collapsescope.app.watch import notify, orders
from collapsescope.app.watch.agents import AgentWatch
from collapsescope.app.watch.events import respond
from collapsescope.app.watch.folder import Folder, identity
from collapsescope.app.watch.follower import Follower
from collapsescope.app.watch.orders import Orders
from collapsescope.app.watch.trajectories import TrajectoryWatch
from collapsescope.core.agent.policy import CALIBRATED

LETTERS = str.maketrans("0123456789", "ghiklmnors")
WIDE = (DEMOS / "synthetic_contraction_untested.csv").read_bytes()
ROWS = [
    (step, state)
    for step in range(16)
    for state in np.random.default_rng(step).permutation(["a"] * (8 + 2 * step) + list("bcde") * 8)[
        :40
    ]
    if step < 13
] + [(step, "a") for step in (13, 14, 15) for _ in range(40)]
FILES = {
    "wide": WIDE,
    "events": (
        "step,state\r\n" + "".join(f'{step},"{state}"\r\n' for step, state in ROWS)
    ).encode(),
    "jsonl": "".join(
        json.dumps({"step": step, "state": state}) + "\n" for step, state in ROWS
    ).encode(),
    "metrics": (
        "step,entropy\n" + "".join(f"{step},{2 - step / 10:.1f}\n" for step in range(18))
    ).encode(),
}


def logged(folder=Path()):
    log = folder / ".collapse.log"
    return (
        [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
        if log.exists()
        else []
    )


def happenings(folder=Path()):
    return [(each["collapse_type"], each.get("step", each.get("turn"))) for each in logged(folder)]


class Watcher:
    """`whole_passes` counts the updates at which the whole file was judged."""

    def __init__(self, folder, *, thorough=False, policy=CALIBRATED, window=None, fail_on=()):
        self.file, self.folder, self.whole_passes = folder / "run", Folder(folder), 0
        told, saved = Orders(fail_on=fail_on), self.folder.state / "orders.json"
        orders.save(saved, told)
        self.thresholds = orders.thresholds_path(saved)
        trajectory = TrajectoryWatch("run", self.folder, told, thorough=thorough)
        agent = AgentWatch("run", policy, window, thorough=thorough)
        self.follower = Follower(Tail(self.file), trajectory, agent)

    def append(self, content):
        """Returns the events that it sets off."""
        with self.file.open("ab") as out:
            out.write(content.encode() if isinstance(content, str) else content)
        stages, notifier = list(self.follower.poll()), notify.Notifier(self.folder.path, "")
        self.whole_passes += bool(stages)
        done = [entry for events in stages for entry in respond(events, self.folder, notifier)]
        return [(each["collapse_type"], each.get("step", each.get("turn"))) for each in done]


def replay(content, cuts, folder):
    watcher = Watcher(folder)
    for start, end in pairwise([0, *cuts, len(content)]):
        watcher.append(content[start:end])
    return watcher


# The calibrated rule for loops, with no model.
LOOPS_ONLY = (
    NO_MODELS + "repetition_loops:\n  method: stalled_turns\n  max_repeated_tokens_pct: 0.45\n"
)


def step_of(number, *, stuck=False):
    """An agent's call and its result, as OpenAI messages. A stuck one is the same every time."""
    number = "stuck" if stuck else number
    words = " ".join(identity(number, word) for word in range(8)).translate(LETTERS)
    call = {"id": "c", "type": "function", "function": {"name": "run", "arguments": words[:30]}}
    return [
        {"role": "assistant", "content": words[30:70], "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": words[70:]},
    ]


def session(name, stuck=(), turns=20):
    """A run as JSON Lines, which loops at the turns `stuck`."""
    steps = [each for at in range(turns) for each in step_of((name, at), stuck=at in stuck)]
    messages = [{"role": "user", "content": "Fix the build."}, *steps]
    return "".join(json.dumps(each | {"run_id": name}) + "\n" for each in messages)
