"""Growing files, a watcher to feed them to, and what it logs."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from support import DEMOS, NO_MODELS

from collapsescope.app.watch.folder import Folder, identity
from collapsescope.app.watch.follower import Follower, WatchSettings, settings_path, thresholds_path
from collapsescope.app.watch.notify import Notifier, respond
from collapsescope.core.agent.policy import BUILT_IN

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
    def __init__(self, folder, *, policy=None, **settings):
        self.file, self.folder = folder / "run", Folder(folder)
        named = BUILT_IN["calibrated"]
        settings = WatchSettings(policy=replace(named, policy=policy or named.policy), **settings)
        saved = settings_path(self.file, self.folder.state.parent)
        settings.save(saved)
        self.thresholds = thresholds_path(saved)
        self.follower = Follower(self.file, self.folder, settings)

    def append(self, content):
        """Returns the events that it sets off."""
        with self.file.open("ab") as out:
            out.write(content.encode() if isinstance(content, str) else content)
        notifier = Notifier(self.folder.path, "")
        return [
            (entry["collapse_type"], entry.get("step", entry.get("turn")))
            for events in self.follower.poll()
            for entry in respond(events, self.folder, notifier)
        ]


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
