import pytest

from collapsescope.app import lock as locks
from collapsescope.app import pipeline
from collapsescope.app.lock import Lock, Snapshot
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.validation import plain, validated

ROWS = "".join(f"{step},{h},secret\n" for step, h in enumerate([3] * 10 + [2.6] * 10))
INPUTS = pipeline.Inputs((Source("log.csv", f"step,entropy,site\n{ROWS}".encode()),))


def tracked(held, **options):
    return locks.track(
        held, INPUTS, pipeline.audit(INPUTS, Recipe.of(**options)), "then", Embedder()
    )


def locked(earlier=None, **options):
    now = Snapshot.of(INPUTS, pipeline.audit(INPUTS, Recipe.of(**options)))
    return locks.lock(now, "Risk team", "agreed", "now", earlier)


def test_only_another_answer_overturns_a_lock_and_locking_again_does_not_hide_it():
    assert tracked(locked(), h_min=1.0).overturned is None
    stricter = tracked(locked(), h_min=2.8)
    assert stricter.overturned is not None
    assert locked(stricter, h_min=2.8).overturned == stricter.overturned
    assert tracked(stricter).overturned is None


def test_a_lock_is_stored_whole():
    held = tracked(locked(), h_min=2.8)
    again = validated(Lock, plain(held))
    assert (again, again.overturned) == (held, held.overturned)


def test_a_filters_words_can_be_left_out_of_the_log():
    entry = tracked(locked(), where="site=secret").log[-1]
    assert ("secret" in entry.what, "secret" in entry.what_withheld) == (True, False)


@pytest.mark.parametrize(
    ("later", "overturned"),
    [
        ("Healthy: no sign of collapse", False),
        ("Contracted since step 10: recovery untested", True),
    ],
)
def test_a_format_2_lock_keeps_its_mark(later, overturned):
    first = "Healthy: no sign of collapse"
    snapshot = {"recipe": {"method": 2, "thresholds": {"h_min": 2.8}}, "outcome": later}
    log = [
        {"at": "1", "what": "Locked by Risk team: agreed", "effect": first},
        {
            "at": "2",
            "what": 'Changed where from none to [["a", "b"]]',
            "effect": f"{first} → {later}",
        },
    ]
    stored = {
        "by": "x",
        "reason": "y",
        "at": "1",
        "locked": snapshot,
        "latest": snapshot,
        "log": log,
    }
    held = validated(Lock, stored)
    assert held.overturned == ((first, later) if overturned else None)
    assert held.log[1].what_withheld == "Changed where from none to (withheld)"


def test_details_are_logged_and_only_the_agents_policy_breaks_the_lock():
    rule = f"{locks.AGENTS} policy's repetition_threshold"
    held = locks.track_details(locked(), {"the rationale": "old", rule: "0.3"}, "now")
    reworded = locks.track_details(held, {"the rationale": "new"}, "then")
    assert reworded.log[-1].what == 'Changed the rationale from "old" to "new"'
    loosened = locks.track_details(reworded, {rule: "0.9"}, "then")
    assert (len(held.log), reworded.intact, len(loosened.log), loosened.intact) == (
        1,
        True,
        3,
        False,
    )
    assert locks.track_details(loosened, {rule: "0.3"}, "then").intact
