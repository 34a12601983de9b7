"""What a comparison says of a sweep: its settings, its copies, and the runs to keep or stop."""

from collections import Counter
from typing import Any

import numpy as np

from collapsescope.app.comparison.ranking import ComparedRun, Comparison
from collapsescope.app.comparison.settings import spelled
from collapsescope.app.errors import counted, listing, printable, quote
from collapsescope.app.read.run_folders.run_settings import Settings
from collapsescope.app.wording.terms import rounded
from collapsescope.app.wording.verdict import score_name
from collapsescope.core.studies.setting_effects import SettingEffect

DIFFERS = "Differs in"
MAX_LISTED, MAX_USUAL = 4, 24
_RELATIONS = {">=": "of {} or more", "<=": "of {} or less", "=": "= {}"}


def effects(found: Comparison) -> list[str]:
    return [_sentence(found, effect) for effect in found.effects]


def _sentence(found: Comparison, effect: SettingEffect) -> str:
    division = effect.division
    inside, outside = int(division.inside.sum()), int(division.outside.sum())
    condition = f"{division.name} {_RELATIONS[division.relation].format(spelled(division.value))}"
    if effect.outcome == "breaking":
        broke = np.array([run.failed_at is not None for run in found.distinct])
        said = (
            f"With {condition}, {broke[division.inside].sum()} of {counted(inside, 'run')} broke, "
            f"against {broke[division.outside].sum()} of {counted(outside, 'other')}."
        )
    else:
        assert found.score
        scores = np.array(found.sound_scores, float)
        own, others = rounded(
            *(np.median(scores[side]) for side in (division.inside, division.outside))
        )
        said = (
            f"With {condition}, {score_name(found.score)} ends at {own} in "
            f"{counted(inside, 'run')}, against {others} in {counted(outside, 'other sound run')}."
        )
    if not effect.firm:
        said += " That could be chance."
    if effect.confounded:
        said += f" These runs cannot tell it apart from {listing(effect.confounded, MAX_LISTED)}."
    return printable(said)


def effect_records(found: Comparison) -> list[dict[str, Any]]:
    return [
        {
            "name": effect.division.name,
            "text": _sentence(found, effect),
            "outcome": effect.outcome,
            "relation": effect.division.relation,
            "value": effect.division.value,
            "runs": int(effect.division.inside.sum()),
            "other_runs": int(effect.division.outside.sum()),
            "chance": effect.chance,
            "confounded": list(effect.confounded),
        }
        for effect in found.effects
    ]


def unusual_settings(found: Comparison, runs: list[ComparedRun]) -> list[str]:
    """For each run, the settings in which it is not like most. Those with an effect come first."""
    named = dict.fromkeys([*(effect.division.name for effect in found.effects), *found.settings])
    usual, shown = _usual(found), []
    for run in runs:
        own = {
            name: run.settings[name]
            for name in named
            if run.settings.get(name) not in (None, usual.get(name))
            and name not in found.audit.recipe.reading.runs
        }
        shown.append(_listed(own, MAX_LISTED))
    return shown


def usual_settings(found: Comparison) -> list[str]:
    usual = _listed(_usual(found), MAX_USUAL)
    return [f"Unless its row says otherwise, a run has {usual}."] if usual else []


def _usual(found: Comparison) -> Settings:
    """Of a few runs, every difference is worth showing."""
    usual = {}
    for name, values in found.settings.items():
        (value, count), (_, runner_up) = Counter(values).most_common(2)
        if value is not None and count > runner_up and len(values) > MAX_LISTED:
            usual[name] = value
    return usual


def _listed(settings: Settings, limit: int) -> str:
    parts = [f"{name}={spelled(value)}" for name, value in settings.items()]
    if len(parts) > limit:
        parts[limit:] = [f"{len(parts) - limit} more"]
    return ", ".join(parts)


def decision(found: Comparison, run: ComparedRun) -> str | None:
    if found.decisions and run.failed_at is not None:
        return "stop"
    own = found.decisions.get(run.copy_of or run.name)
    if own is None:
        return None
    return "stop" if own.stop else "keep"


def place(found: Comparison, run: ComparedRun) -> str | None:
    """Of a run that ended before the others were compared."""
    own = found.decisions.get(run.name)
    if run.left_out != "too short" or own is None:
        return None
    step = run.result.at(int(np.searchsorted(run.x, own.x, "right")) - 1)
    return f"{own.place} of {own.among} at {step}, with {rounded(own.score)[0]}"


def unfinished(found: Comparison) -> str:
    short = [run for run in found.runs if run.left_out == "too short"]
    decided = Counter(decision(found, run) for run in short if run.name in found.decisions)
    if not decided:
        unranked = sum(run.left_out is not None for run in found.distinct)
        return f"{counted(unranked, 'run')} could not be ranked." if unranked else ""
    counts = " and ".join(f"{word} {decided[word]:,}" for word in ("keep", "stop") if decided[word])
    return f"Of {counted(decided.total(), 'shorter run')}, judged at equal steps: {counts}."


def copies(found: Comparison) -> list[str]:
    by_original: dict[str, list[str]] = {}
    for run in found.runs:
        if run.copy_of:
            by_original.setdefault(run.copy_of, []).append(run.name)
    return [
        f"{quote(original)} is counted once, though {listing(names)} logged the very same values."
        for original, names in by_original.items()
    ]


def run_record(found: Comparison, run: ComparedRun) -> dict[str, Any]:
    own = found.decisions.get(run.copy_of or run.name)
    return {
        "settings": {name: run.settings[name] for name in found.settings if name in run.settings},
        "copy_of": run.copy_of,
        "decision": decision(found, run),
        "at_equal_steps": own and {"score": own.score, "place": own.place, "among": own.among},
    }
