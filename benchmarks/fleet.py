"""`agent` on 1,000 and 10,000 short synthetic runs, under a policy that needs no model."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .tools import COMMAND, Row, process_cost

POLICY = """
model_drift:
  drift_threshold: 0
coherence_degradation:
  consistency_threshold: 0
"""
_TOOLS = ("search", "read_order", "refund", "update_address", "send_mail")


def synthetic_run(number: int) -> dict:
    chance = random.Random(number)
    messages: list[dict] = [{"role": "user", "content": f"Look into order {number}."}]
    for step in range(6):
        arguments = json.dumps({"order": number, "line": step})
        call = {"id": "c", "function": {"name": chance.choice(_TOOLS), "arguments": arguments}}
        result = "Error: the store is busy" if chance.random() < 0.05 else f"Line {step} is done."
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    facts = {"id": number, "model": "gpt-4o", "success": chance.random() < 0.7}
    return {"provenance": "synthetic", **facts, "messages": messages}


def run() -> Iterator[Row]:
    for size in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            # Results are cached by name, so a new one makes the first pass a cold one.
            folder, policy = Path(scratch, Path(scratch).name), Path(scratch, "COLLAPSE.md")
            folder.mkdir()
            policy.write_text(POLICY)
            costs = []
            for numbers in (range(size), range(size, size + size // 100)):
                for number in numbers:
                    (folder / f"{number}.json").write_text(json.dumps(synthetic_run(number)))
                costs.append(process_cost([COMMAND, "agent", folder, "--policy", policy], 1))
        yield Row(f"{size:,} runs; again with 1% more", "; ".join(map(str, costs)))
