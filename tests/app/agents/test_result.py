import json

import collapsescope
from collapsescope.app.agents.fleet import AgentAudit
from collapsescope.app.agents.result import TranscriptAudit


def test_the_result_is_read_back_from_its_json():
    again = {"role": "assistant", "content": "I am sorry, let me try that again."}
    checks = collapsescope.check_agent([{"role": "user", "content": "Fix it."}, *[again] * 8])
    stored = json.loads(json.dumps(checks.to_dict(), allow_nan=False))
    assert stored["fleet"].pop("over_time") is None
    [run] = map(TranscriptAudit.from_dict, stored["transcripts"])
    audit = AgentAudit("calibrated", [run])
    assert (audit.to_dict(), audit.triggered, audit.unchecked) == (stored, True, [])
    assert (run.turns, run.stuck_turns, run.checks["repetition"].first_turn) == (8, 7, 6)


def test_a_second_loop_has_its_own_evidence_and_the_headline(shared):
    path = shared / "cases/agents-at-work/second_loop_after_six_turns.jsonl"
    [run] = map(TranscriptAudit.from_dict, collapsescope.check_agent(path).to_dict()["transcripts"])
    # One file is read at turns 12 to 17, and one install fails from turn 24 on.
    assert [(event.turn, event.evidence_turns) for event in run.events] == [
        (17, [12, 13, 14, 15, 16, 17]),
        (27, [24, 25, 26, 27]),
    ]
    assert run.headline == "The agent went round in a loop at turn 27, the latest of 2 loops"
