"""How soon the watcher reports, and what an update costs as the file grows."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from collapsescope.app.watch.folder import Folder
from collapsescope.app.watch.follower import Follower

from .tools import COMMAND, Row

UPDATES = 5


def _events(step: int, rows: int) -> str:
    return "".join(f"{step},state_{at}\n" for at in range(50)) * (rows // 50)


def _cyclic(step: int) -> str:
    return f"{step},2.{step % 7}\n"


def _scored(step: int) -> str:
    noise = random.Random(step)
    return f"{step},{noise.gauss(2, 0.05):.3f},{noise.gauss(0.6, 0.03):.3f}\n"


def _turn(number: int) -> str:
    call = {"id": "c", "function": {"name": "test", "arguments": f"tests/test_{number}.py"}}
    reply = {"role": "assistant", "content": "Next, the parser's tests.", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "c", "content": f"{number} passed. " * 50}
    return f"{json.dumps(reply)}\n{json.dumps(result)}\n"


def _updates_ms(header: str, step: Callable[[int], str], steps: int) -> Iterator[float]:
    """The cost of each further step, in a file that has `steps` already."""
    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "run"
        follower = Follower(file, Folder(Path(name)))
        with file.open("w") as log:
            log.writelines([header, *map(step, range(steps))])
            for number in range(steps, steps + UPDATES):
                log.write(step(number))
                log.flush()
                start = time.process_time()
                list(follower.poll())
                yield (time.process_time() - start) * 1000
                assert follower.problem is None


def run() -> Iterator[Row]:
    logs = {
        "steps of 500 rows": ("step,state\n", lambda step: _events(step, 500), 200, 20_000),
        "entropies with a cycle": ("step,entropy\n", _cyclic, 200, 200_000),
        "entropies with a reward": ("step,entropy,reward\n", _scored, 200, 200_000),
        "agent turns": ("", _turn, 300, 3_000),
    }
    for what, (header, step, few, many) in logs.items():
        # In turns, so that a busy moment on the machine slows both alike.
        pairs = zip(*(_updates_ms(header, step, steps) for steps in (few, many)), strict=True)
        short, long = map(statistics.median, zip(*pairs, strict=True))
        yield Row(
            f"Watch: an update after {few} / {many:,} {what}", f"{short:.0f} / {long:.0f} ms of CPU"
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = folder / "run.csv"
        file.write_text("step,entropy\n" + "".join(f"{step},2\n" for step in range(20_000)))
        with subprocess.Popen(
            [COMMAND, "watch", file], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as watcher:
            watcher.stderr.readline()
            with file.open("a") as more:
                more.writelines(f"{step},0\n" for step in range(20_000, 20_010))
            start = time.perf_counter()
            watcher.stdout.readline()
            seconds = time.perf_counter() - start
            watcher.kill()
        yield Row("Watch: from a write to its event, after 20,000 steps", f"{seconds:.2f} s")
