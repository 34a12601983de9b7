from dataclasses import replace

import pytest

from collapsescope.app.errors import InputError
from collapsescope.app.read.policy_file import read_policy, write_policy
from collapsescope.app.read.source import Source
from collapsescope.core.agent.policy import CALIBRATED, SPEC


def parsed(text):
    return read_policy(Source("COLLAPSE.md", text.encode()))


def test_both_published_dialects(shared):
    template = read_policy(Source.from_path(shared / "agents/formats/collapse/COLLAPSE.md"))
    expected = replace(
        SPEC,
        repetition_window=500,
        coherence_threshold=0.6,
        coherence_action="checkpoint_and_notify",
    )
    assert (template.policy, template.notes) == (expected, ())
    paper = read_policy(Source.from_path(shared.parent / "papers/collapse-md.txt"))
    assert (paper.policy, paper.notes) == (SPEC, ())


@pytest.mark.parametrize(
    "policy",
    [
        SPEC,
        replace(CALIBRATED, context_threshold=0.0, coherence_threshold=1e-5, drift_action="a: #b"),
    ],
)
def test_what_is_written_reads_back(policy):
    found = read_policy(Source("COLLAPSE.md", write_policy(policy)))
    assert (found.policy, found.notes) == (policy, ())


def test_switches_and_unknown_keys():
    found = parsed(
        "Some prose: here.\r\n```yaml\r\nmodel_drift:\r\n  enabled: false\r\n  "
        "drift_treshold: 0.4\r\n```\r\ncontext_window_exhaustion:\r\n  threshold_pct: 90%"
    )
    assert (found.policy.drift_threshold, found.policy.context_threshold) == (0, 0.9)
    assert found.notes[0].startswith('Line 5: "model_drift.drift_treshold" is unknown')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# A\n\ncontext_window_exhaustion:\n  threshold_pct: 85\n", "Line 4"),
        ("drift_detection:\n  baseline_turns: ten\n", "Line 2"),
        ("model_drift:\n  enabled: maybe\n", "true or false"),
        ("model_drift:\n  a: 1\n b: [\n", "not valid YAML"),
        ("# Notes\nNothing here.\n", "sets no trigger"),
    ],
)
def test_bad_policies(text, cause):
    with pytest.raises(InputError, match=cause):
        parsed(text)
