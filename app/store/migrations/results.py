"""The results.json of format 1 or 2, as today's record."""

from collections.abc import Mapping
from typing import Any

from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import action_for


def upgraded(results: Mapping[str, Any]) -> dict[str, Any]:
    return {**results, "runs": [_with_sentences(run) for run in results["runs"]]}


def _with_sentences(record: Mapping[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 stored no sentences, and format 1 no action: these follow from the fields."""
    verdict, course = Verdict[record["verdict"].upper()], record.get("course")
    action = record.get("action") or action_for(verdict, course)
    tone = wording.TONES[action]
    if course == "broken" and action == "roll_back":
        headline = f"Broke at {record['broke_at']}"
    elif course and action not in ("fix", "stop"):
        headline = {"learning": "Still learning", "spent": "Little left to gain"}.get(course, "")
        if course == "steady":
            tone = min(verdict, Verdict.WARNING)
            headline = "Steady, with a warning" if verdict else "Steady"
    else:
        headline = {
            Verdict.HEALTHY: "Healthy: no sign of collapse",
            Verdict.WARNING: "Warning",
            Verdict.UNTESTED: "Contracted: recovery untested",
            Verdict.RECOVERABLE: "Contracted, but recoverable",
            Verdict.COLLAPSED: f"Collapsed at {record['declared_at']}",
        }[verdict]
    if record["firm"] is not None:
        headline += f" ({wording.sureness(record['firm'])})"
    levels = [row["effective_states"] for row in record["steps"] if row["verdict"]]
    return {
        **record,
        "action": action,
        "tone": str(tone),
        "headline": headline,
        "next_step": f"{wording.ACTIONS[action].capitalize()}.",
        "level": next((level for level in reversed(levels) if level is not None), None),
    }
