import difflib
import random
from dataclasses import replace

import pytest
import yaml

from collapsescope.app.read.policy_file import read_policy, write_policy
from collapsescope.app.read.source import Source
from collapsescope.core.agent.policy import CALIBRATED

OWN = """# Our agent's rules

<!-- model_drift:
  drift_threshold: 0.9 -->
Ask Zoë before changing this.

context_window_exhaustion:
    threshold_pct: 90%      # agreed in March
    escalate_to: pager

model_drift:
  enabled: false   # too noisy
  drift_threshold: <!-- was 0.2 --> '0.35'

## ON CALL
```sh
repetition_loops: not yaml
```
owner: platform
"""
LAYOUTS = {
    "own": OWN,
    "windows": OWN.replace("\n", "\r\n"),
    "braces": "model_drift: {drift_threshold: 0.4,\n  action: stop}\ncontext_window_exhaustion: {}",
    "fenced": "Prose.\n\n```yaml\nrepetition_loops:\n  window_tokens: 500\n```\n\nMore prose.",
    "twice": "model_drift:\n  drift_threshold: 0.4\n\nmodel_drift:\n  drift_threshold: 0.5",
    "anchored": "model_drift:\n  drift_threshold: &d 0.4\n  warn_at: *d\n",
    "folded": "model_drift:\n  action: >\n    stop\n  drift_threshold:\n    0.4\n",
}


def read(content):
    return read_policy(Source("COLLAPSE.md", content))


def changes(before, after):
    lines = difflib.ndiff(before.decode().splitlines(), after.decode().splitlines())
    return [each for each in lines if each[0] in "+-" and each[2:]]


def test_only_the_tuned_values_change():
    own = read(OWN.encode())
    tuned = replace(own.policy, context_threshold=0.7, context_window=8000, drift_threshold=0.5)
    assert sorted(changes(OWN.encode(), write_policy(tuned, own.text))) == [
        "+     context_window_tokens: 8000",
        "+     threshold_pct: 0.7      # agreed in March",
        "+   drift_threshold: <!-- was 0.2 --> 0.5",
        "+   enabled: true    # too noisy",
        "+ collapsescope_format: 1",
        "-     threshold_pct: 90%      # agreed in March",
        "-   drift_threshold: <!-- was 0.2 --> '0.35'",
        "-   enabled: false   # too noisy",
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_tuning_reads_back_and_none_changes_nothing(layout):
    content, chance = LAYOUTS[layout].encode(), random.Random(0)
    own = read(content)
    assert write_policy(own.policy, own.text) == content
    wanted = vars(CALIBRATED) | {"context_window": 8000, "context_threshold": 0.0}
    for _ in range(20):
        tuned = replace(own.policy, **dict(chance.sample(sorted(wanted.items()), 8)))
        written = write_policy(tuned, own.text)
        assert read(written).policy == tuned
        assert written.count(b"\r\n") == (written.count(b"\n") if layout == "windows" else 0)


def test_what_is_added_to_a_fenced_file_is_fenced():
    own = read(LAYOUTS["fenced"].encode())
    written = write_policy(replace(own.policy, drift_threshold=0.5), own.text).decode()
    added = written.removeprefix(LAYOUTS["fenced"]).strip().removeprefix("```yaml").strip("`")
    assert yaml.safe_load(added) == {
        "model_drift": {"drift_threshold": 0.5},
        "collapsescope_format": 1,
    }


def test_the_published_template_keeps_its_other_lines(shared):
    content = (shared / "agents/formats/collapse/COLLAPSE.md").read_bytes()
    own = read(content)
    assert changes(
        content, write_policy(replace(own.policy, coherence_threshold=0.5), own.text)
    ) == [
        "-   threshold: 0.60                 # Coherence score below 0.60",
        "+   threshold: 0.5                  # Coherence score below 0.60",
        "+ collapsescope_format: 1",
    ]
