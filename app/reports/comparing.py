"""A comparison in words, in tables, and as JSON."""

import textwrap
from decimal import Decimal
from typing import Any

import numpy as np

from collapsescope.app.comparison.ranking import Comparison, Entrant, Setting
from collapsescope.app.errors import counted, listing, printable, quote
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.result import Audit, outcome_of
from collapsescope.app.wording import verdict
from collapsescope.app.wording.terms import WIDTH, rounded, states_worth
from collapsescope.core.collapse import Verdict
from collapsescope.core.studies.comparison import Measure

_LEFT_OUT = {
    "too short": "Not ranked, for ending before the steps that were compared",
    "other score": "Not ranked, for lacking the score that the others log",
}


def tone(found: Comparison) -> Verdict:
    """Green only if the best run needs nothing done: the better of two may still have collapsed."""
    best = found.best
    if best:
        return outcome_of(best.result).tone
    return Verdict.COLLAPSED if found.ranking.reason == "all failed" else Verdict.WARNING


def headline(found: Comparison) -> str:
    """One sentence: which is better and by how much, or why none is."""
    ranking, many = found.ranking, len(found.settings) > 2
    leader, rival = found.ranked[0], found.settings[ranking.rival]
    first, second = _name(leader), _name(rival)
    better = f"{first[0].upper()}{first[1:]} is {'best' if many else 'better'}"
    ends = f"{_what(found, ranking.gap.measure)} ends at {_levels(found, leader, rival)}"
    match ranking.reason:
        case "ahead":
            return f"{better}: {ends} for {second}, {_lead(found, leader, rival)}."
        case "more diverse":
            return f"{better}: it scores as well as {second}, and {ends}."
        case "sound":
            return f"{better}: {'all the others broke' if many else _failure(rival)}."
        case "all failed":
            return (
                f"No winner: {'most runs of each' if found.grouped else 'every ranked run'} broke."
            )
        case "leader failed":
            flaw = _failure(leader) if leader.failed else f"{first} has since contracted"
            return f"No clear winner: {ends} for {second}, but {flaw}."
        case "different scores":
            return f"No winner: the runs share no score, though {ends} for {first} and {second}."
        case "one setting":
            return "No winner: these are seeds of one setting, so their differences are noise."
    return (
        f"No clear winner: noise could explain the gap between {first} and {second} "
        f"({_what(found, ranking.gap.measure)} {_levels(found, leader, rival)})."
    )


def summary(found: Comparison) -> str:
    """How sure that is, and what else differs."""
    ranking = found.ranking
    leader, rival = found.ranked[0], found.settings[ranking.rival]
    lone = min(len(leader.entrants), len(rival.entrants)) == 1
    said = []
    if ranking.reason in ("ahead", "more diverse", "noise"):
        basis = (
            "assuming a usual spread between seeds"
            if lone
            else f"judged on {len(leader.entrants)} and {len(rival.entrants)} seeds"
        )
        [margin] = rounded(ranking.gap.margin)
        said.append(f"Noise alone seldom makes a gap of over {margin}, {basis}.")
    if ranking.reason == "noise" and len(found.settings) > 2:
        behind = len(found.settings) - 1 - len(ranking.tied)
        said.append(
            f"{len(ranking.tied) + 1} of the {len(found.settings)} "
            f"{'settings' if found.grouped else 'runs'} are within noise of the lead"
            + (f", and {behind} clearly behind." if behind else ".")
        )
    other: Measure = "entropy" if ranking.gap.measure == "score" else "score"
    if found.score and not rival.failed:
        levels = _levels(found, leader, rival, other)
        said.append(f"For the same two, {_what(found, other)} ends at {levels}.")
    if not found.score and ranking.reason not in ("different scores", "sound"):
        scored = any(entrant.result.measurement.trend for entrant in found.entrants)
        said.append(
            f"The runs {'share' if scored else 'log'} no score, so this is about diversity alone, "
            "not quality."
        )
    failed = _failed(found)
    if failed and ranking.reason not in ("sound", "all failed"):
        said.append(f"{counted(len(failed), 'run')} broke: {listing(failed, 3)}.")
    unranked = sum(entrant.left_out is not None for entrant in found.entrants)
    if unranked:
        said.append(f"{counted(unranked, 'run')} could not be ranked.")
    return " ".join([*said, _steps(found)])


def next_step(found: Comparison) -> str:
    leader, rival = found.ranked[0], found.settings[found.ranking.rival]
    lone = min(len(leader.entrants), len(rival.entrants)) == 1
    live = lone and not found.score and leader.entrants[0].result.kind == "catalogue"
    if live and found.ranking.reason == "noise":
        return "Choose on other grounds, or split each side's users into three or more groups."
    best = found.best
    if best:
        own = f"Its best run is {quote(best.name)}." if len(leader.entrants) > 1 else "On its own:"
        confirm = (
            " To credit the setting and not the seed, run three seeds of each." if lone else ""
        )
        if live:
            confirm = " That shows a cause only if users were assigned to the sides at random."
        return f"Prefer {_name(leader)}. {own} {outcome_of(best.result).headline}.{confirm}"
    return {
        "all failed": "Roll back to a step before the break; audit each run to see which.",
        "leader failed": f"Let {_name(rival)} go as far, or audit {_name(leader)} to see why.",
        "different scores": (
            "Log one score in every run, and name it with --score. To compare diversity alone, "
            "use --score none."
        ),
        "one setting": "Add the runs of another setting. If these are not seeds, set --group none.",
    }.get(
        found.ranking.reason,
        f"Choose on other grounds, or run {'three or more' if lone else 'more'} seeds of each.",
    )


def grouping(found: Comparison) -> str:
    by, groups = found.grouping.by, found.grouping.groups
    if by == "one setting":
        return f"All {len(found.entrants):,} runs were taken for seeds of one setting."
    if not found.grouped:
        return "Each run stands alone. If some are seeds of one setting, say so with --group."
    sizes = [f"{quote(name)} ({counted(len(runs), 'run')})" for name, runs in groups.items()]
    told = ", ".join(sizes[:6])
    if len(sizes) > 6:
        told += f" and {len(sizes) - 6:,} more"
    if by == "patterns":
        return f"Runs were grouped as you asked: {told}."
    return f"Runs that differ only in their seed were grouped: {told}. Change that with --group."


def footing(found: Comparison) -> list[str]:
    """How the runs were made comparable."""
    said = [grouping(found)]
    for why, lead in _LEFT_OUT.items():
        runs = [entrant.name for entrant in found.entrants if entrant.left_out == why]
        if runs:
            said.append(f"{lead}: {listing(runs)}.")
    trends = (entrant.result.measurement.trend for entrant in found.entrants)
    scores = {trend.score.name for trend in trends if trend}
    if scores and not found.score:
        said.append(
            f"No score is common to most of the runs; they log {listing(sorted(scores))}. If these "
            "measure one thing, give them one name."
        )
    if found.samples:
        said.append(
            "Small samples read as less diverse, so each entropy is what "
            f"{found.samples:,} samples a step would show."
        )
    if found.h_min is not None:
        said.append(
            f"Every run is judged on the same limits: H_min is {rounded(found.h_min)[0]} nats. "
            "Unless you set them, they are the laxest of the runs' own."
        )
    return said


def notes(found: Comparison) -> list[str]:
    return [*footing(found), *all_notes(found.audit)]


def setting_columns(found: Comparison) -> dict[str, list[Any]]:
    ranked = found.ranked
    columns: dict[str, list[Any]] = {
        "Setting": [setting.name for setting in ranked],
        "Standing": [standing(found, setting) for setting in ranked],
        "Runs": [len(setting.entrants) for setting in ranked],
        "Broke": [len(setting.failed) for setting in ranked],
    }
    return columns | {
        f"Mean {title.lower()}": [setting.mean(measure) for setting in ranked]
        for title, measure in _measures(found)
    }


def run_columns(found: Comparison) -> dict[str, list[Any]]:
    """The best first."""
    runs = found.in_order
    standings = {setting.name: standing(found, setting) for setting in found.settings}
    columns: dict[str, list[Any]] = {"Run": [entrant.name for entrant in runs]}
    if found.grouped:
        columns["Setting"] = [entrant.group for entrant in runs]
    if not found.grouped or any(entrant.left_out for entrant in runs):
        columns["Standing"] = [entrant.left_out or standings[entrant.group] for entrant in runs]
    for title, measure in _measures(found):
        columns[title] = [entrant.value(measure) for entrant in runs]
    return columns | {
        "State": [_state(entrant) for entrant in runs],
        "Last step": [entrant.result.label(entrant.result.last) for entrant in runs],
    }


def standing(found: Comparison, setting: Setting) -> str:
    at, ranking = found.settings.index(setting), found.ranking
    if setting is found.winner:
        return "best"
    if len(setting.failed) == len(setting.entrants):
        return "broke"
    if ranking.reason == "different scores":
        return "undecided"
    return "within noise" if at in (ranking.order[0], *ranking.tied) else "behind"


def in_brief(found: Comparison) -> list[str]:
    mark = " (synthetic data)" if found.audit.dataset.synthetic else ""
    parts = headline(found) + mark, summary(found), f"Next: {next_step(found)}"
    wrap = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False).wrap
    return [line for part in parts for line in wrap(printable(part))]


def to_text(found: Comparison) -> str:
    tables = [run_columns(found)]
    if found.grouped:
        tables.insert(0, setting_columns(found))
    return "\n\n".join("\n".join(lines) for lines in (in_brief(found), *map(_aligned, tables)))


def as_text(columns: dict[str, list[Any]]) -> dict[str, list[str]]:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
        return "–" if value is None else printable(str(value))

    return {title: list(map(cell, values)) for title, values in columns.items()}


def _aligned(columns: dict[str, list[Any]]) -> list[str]:
    cells = [[title, *values] for title, values in as_text(columns).items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _measures(found: Comparison) -> list[tuple[str, Measure]]:
    return [("Score", "score"), ("Entropy", "entropy")] if found.score else [("Entropy", "entropy")]


def _name(setting: Setting) -> str:
    return f"run {setting.name}" if setting.name.isdigit() else quote(setting.name)


def _what(found: Comparison, measure: Measure) -> str:
    if measure == "score" and found.score:
        name = verdict.score_name(found.score)
        return f"{name} (lower is better)" if found.score.lower_is_better else name
    return "diversity"


def _levels(found: Comparison, first: Setting, second: Setting, by: Measure | None = None) -> str:
    measure = by or found.ranking.gap.measure
    ends = [setting.mean(measure) or 0.0 for setting in (first, second)]
    return ("{} against {}" if measure == "score" else "{} nats against {}").format(*_shown(ends))


def _shown(ends: list[float]) -> list[str]:
    """A level far under the other keeps its own digits, and does not read as none at all."""
    both = rounded(*ends)
    return [rounded(end)[0] if "0" in both else text for end, text in zip(ends, both, strict=True)]


def _lead(found: Comparison, leader: Setting, rival: Setting) -> str:
    gap = found.ranking.gap
    if gap.measure == "entropy" and not leader.entrants[0].result.in_nats:
        return f"which is {states_worth(gap.difference)} times the effective states"
    # With the digits of the two levels, so that the three add up.
    ends = _shown([setting.mean(gap.measure) or 0.0 for setting in (leader, rival)])
    first, second = (Decimal(end.replace(",", "")) for end in ends)
    return f"a lead of {abs(first - second):,}"


def _failed(found: Comparison) -> list[str]:
    return [entrant.name for entrant in found.entrants if entrant.failed_at is not None]


def _failure(setting: Setting) -> str:
    first, count = setting.failed[0], len(setting.entrants)
    if count > 1:
        return f"{len(setting.failed)} of the {count} runs of {_name(setting)} broke"
    return f"{_name(setting)} {_state(first)}"


def _state(entrant: Entrant) -> str:
    result, judgement = entrant.result, entrant.result.judgement
    if entrant.failed_at is None:
        return outcome_of(result).standing
    verb = "exploded" if judgement.broke_at is None else "broke"
    return f"{verb} at {result.at(entrant.failed_at)}"


def _steps(found: Comparison) -> str:
    if found.clock == "share":
        return "The runs count their steps in different units, so each one's last fifth was used."
    if found.clock == "since start":
        return "The runs cover different steps, so equal lengths were compared, from their starts."
    start, end = found.window
    dense = max(found.entrants, key=lambda e: np.count_nonzero((e.x >= start) & (e.x <= end)))
    first = int(np.searchsorted(dense.x, start).clip(max=len(dense.x) - 1))
    last = max(int(np.searchsorted(dense.x, end, "right")) - 1, first)
    cut = any(entrant.x[-1] > end + (end - start) / 4 for entrant in found.entrants)
    return f"Levels are means from {dense.result.at(first)} to {dense.result.at(last)}" + (
        ", where the shortest run ends." if cut else "."
    )


def to_json(found: Comparison) -> dict[str, Any]:
    audited, ranking = Audit.of(found.audit).to_dict(), found.ranking
    for run, entrant in zip(audited["runs"], found.entrants, strict=True):
        run["group"], run["left_out"] = entrant.group, entrant.left_out
        run["final_score"], run["final_entropy"] = entrant.value("score"), entrant.value("entropy")
    return audited | {
        "notes": notes(found),
        "best": found.best and found.best.name,
        "best_group": found.winner and found.winner.name,
        "headline": headline(found),
        "reason": ranking.reason,
        "score_name": found.score and found.score.name,
        "gap": {
            "leader": found.ranked[0].name,
            "rival": found.settings[ranking.rival].name,
            "measure": ranking.gap.measure,
            "difference": ranking.gap.difference,
            "margin": ranking.gap.margin,
        },
        "groups": [
            {
                "name": setting.name,
                "runs": [run.name for run in setting.entrants],
                "standing": standing(found, setting),
                "final_score": setting.mean("score"),
                "final_entropy": setting.mean("entropy"),
            }
            for setting in found.ranked
        ],
    }
