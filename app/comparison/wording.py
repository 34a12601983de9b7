"""A comparison in words: which is better, how sure that is, and what to do."""

import math
from decimal import Decimal

import numpy as np

from collapsescope.app.comparison.grouping import fingerprint
from collapsescope.app.comparison.ranking import ComparedRun, Comparison, Group
from collapsescope.app.errors import counted, listing, printable, quote
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.notes import Routine
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import verdict
from collapsescope.app.wording.terminal import wrapped
from collapsescope.app.wording.terms import percent, rounded, states_worth
from collapsescope.core.collapse import Verdict
from collapsescope.core.studies.comparison import Measure

from . import sweep


def tone(found: Comparison) -> Verdict:
    """Green only if the best run needs nothing done: the better of two may still have collapsed."""
    best = found.best
    if best:
        return outcome_of(best.result).tone
    return Verdict.COLLAPSED if found.ranking.reason == "all failed" else Verdict.WARNING


def headline(found: Comparison) -> str:
    """One sentence: which is better and by how much, or why none is."""
    ranking, many, leader, rival = found.ranking, len(found.groups) > 2, found.leader, found.rival
    first, second = _name(found, leader), _name(found, rival)
    better = f"{first} is {'best' if many else 'better'}"
    ends = f"{_what(found, ranking.gap.measure)} {_verb(found)} {_levels(found, leader, rival)}"
    sure = _sureness(found)
    if found.audit.kind == "catalogue" and not found.score:
        better = f"{first} is {'the most' if many else 'more'} diverse"
    match ranking.reason:
        case "ahead":
            return f"{better}: {ends} for {second}, {_lead(found, leader, rival)}{sure}."
        case "more diverse":
            return f"{better}: it scores as well as {second}, and {ends}{sure}."
        case "sound":
            others = "most runs of every other broke" if found.grouped else "all the others broke"
            return f"{better}: {others if many else _failure(found, rival)}{sure}."
        case "trade-off":
            scores = f"{_what(found, 'score')} {_levels(found, leader, rival)}"
            diversity = _levels(found, rival, leader, "entropy")
            return (
                f"A trade-off: {first} scores higher ({scores}), "
                f"and {second} is more diverse ({diversity})."
            )
        case "all failed":
            which = "most runs of each" if found.grouped else "every ranked run"
            return f"No winner: {which} broke."
        case "leader failed":
            flaw = _failure(found, leader) if leader.failed else f"{first} has since contracted"
            return f"No clear winner: {ends} for {second}, but {flaw}."
        case "different scores":
            return f"No winner: the runs share no score, though {ends} for {first} and {second}."
        case "one setting":
            return "No winner: these are seeds of one setting, so their differences are noise."
    if len(set(map(fingerprint, found.audit.results))) == 1:
        return "No winner: these are copies of one run, alike in every logged value."
    return (
        f"No clear winner: {first} and {second} are too close to call "
        f"({_what(found, ranking.gap.measure)} {_levels(found, leader, rival)})."
    )


def _sureness(found: Comparison) -> str:
    sizes = len(found.leader.runs), len(found.rival.runs)
    if min(sizes) > 1 or found.audit.kind == "catalogue":
        return ""
    return f" (provisional: one run {'each' if max(sizes) == 1 else 'on one side'})"


def summary(found: Comparison) -> str:
    """How sure that is, and what else the data shows."""
    reason, leader, rival = found.ranking.reason, found.leader, found.rival
    said = [_noise(found), _field(found)]
    other: Measure = "entropy" if found.ranking.gap.measure == "score" else "score"
    both = leader.mean(other) is not None and rival.mean(other) is not None
    if both and not rival.failed and len(found.groups) == 2 and reason != "trade-off":
        said.append(
            f"Their {_what(found, other)} {_verb(found)} {_levels(found, leader, rival, other)}."
        )
    if not found.score and reason not in ("different scores", "sound"):
        scored = any(run.result.measurement.trajectory.score for run in found.runs)
        said.append(
            f"The runs {'share' if scored else 'log'} no score, so this is about diversity alone, "
            "not quality."
        )
    failed = [run.name for run in found.distinct if run.failed_at is not None]
    if failed and reason not in ("sound", "all failed"):
        said.append(f"{counted(len(failed), 'run')} broke: {listing(failed, 3)}.")
    return " ".join(filter(None, [*said, sweep.unfinished(found), _steps(found)]))


def _noise(found: Comparison) -> str:
    reason, gap, leader, rival = found.ranking.reason, found.ranking.gap, found.leader, found.rival
    sizes = len(leader.runs), len(rival.runs)
    if reason == "sound" and min(sizes) > 1:
        # Fisher's exact test, where the leader has no break.
        chance = math.comb(sizes[1], len(rival.failed)) / math.comb(sum(sizes), len(rival.failed))
        scores = f"Mean {_what(found, 'score')} is {_levels(found, leader, rival)}. "
        scores = scores if found.score else ""
        if leader.failed:
            return f"{scores}But {_failure(found, leader)} too."
        return f"{scores}Chance alone puts every break on that side {percent(chance)} of the time."
    if reason not in ("ahead", "more diverse", "noise", "trade-off"):
        return ""
    [margin] = rounded(gap.margin)
    if reason == "trade-off":
        how = "is more than" if gap.clear else "is not confirmed: it is within the"
        return f"The gap in {_what(found, 'score')} {how} {margin} that noise could make."
    if max(sizes) > 1:
        basis = f", judged on {sizes[0]} and {sizes[1]} runs"
    else:
        basis = "" if found.audit.kind == "catalogue" else ", assuming a usual spread between seeds"
    return f"It takes a gap of {margin} to rule out noise{basis}."


def _field(found: Comparison) -> str:
    """The table has where the rest of a sweep stands."""
    others = len(set(found.ranking.tied) - {found.ranking.order[0], found.ranking.rival})
    if found.ranking.reason != "noise" or not others:
        return ""
    more = counted(others, "more setting" if found.grouped else "more run")
    return f"{more} {'is' if others == 1 else 'are'} too close to call as well."


def next_step(found: Comparison) -> str:
    reason, leader, rival, best = found.ranking.reason, found.leader, found.rival, found.best
    first, second = _name(found, leader), _name(found, rival)
    lone = min(len(leader.runs), len(rival.runs)) == 1
    if found.audit.kind == "catalogue" and (best or reason in ("noise", "trade-off")):
        if reason == "trade-off":
            choice = f"Decide whether the wider choice of {second} is worth its lower score."
        elif not found.score:
            choice = "First add a score such as click-through, to see what diversity costs."
        elif best:
            choice = f"Prefer {first}."
        else:
            choice = "Choose on other grounds, or compare a longer period."
        return f"{choice} A gap shows a cause only if users were assigned to the sides at random."
    if best:
        said, own = [f"Prefer {first}."], outcome_of(best.result)
        if len(leader.runs) > 1:
            said.append(f"Its best run is {quote(best.name)}.")
        if own.action != "continue":
            said.append(f"Its own audit says: {own.headline}.")
        if lone:
            said.append("To credit the setting and not the seed, run three seeds of each.")
        return " ".join(said)
    return {
        "all failed": "Roll back to a step before the break; audit each run to see which.",
        "leader failed": f"Let {second} go as far, or audit {first} to see why.",
        "different scores": (
            "Log one score in every run, and name it with --score. To compare diversity alone, "
            "use --score none."
        ),
        "one setting": "Add the runs of another setting. If these are not seeds, set --group none.",
    }.get(
        reason,
        f"Choose on other grounds, or run {'three or more' if lone else 'more'} seeds of each.",
    )


def grouping(found: Comparison) -> str:
    by, groups = found.grouping.by, found.grouping.groups
    if by == "one setting":
        return f"All {len(found.runs):,} runs were taken for seeds of one setting."
    if not found.grouped:
        return Routine("Each run stands alone. If some are seeds of one setting, use --group.")
    sizes = [f"{quote(name)} ({counted(len(runs), 'run')})" for name, runs in groups.items()]
    told = ", ".join(sizes[:6])
    if len(sizes) > 6:
        told += f" and {len(sizes) - 6:,} more"
    if by in ("patterns", "settings"):
        return f"Runs were grouped as you asked: {told}."
    return f"Runs that differ only in their seed were grouped: {told}. Change that with --group."


def footing(found: Comparison) -> list[str]:
    """How the runs were made comparable."""
    said = [grouping(found)]
    unscored = [run.name for run in found.runs if run.left_out == "other score"]
    if unscored:
        said.append(f"Not ranked, for lacking the score that the others log: {listing(unscored)}.")
    said += [*sweep.copies(found), *sweep.usual_settings(found)]
    trends = (run.result.measurement.trend for run in found.runs)
    scores = {trend.score.name for trend in trends if trend}
    if scores and not found.score:
        said.append(
            f"No score is common to most of the runs; they log {listing(sorted(scores))}. If these "
            "measure one thing, give them one name."
        )
    if found.samples:
        sized = f"each entropy is what {found.samples:,} samples a step would show"
        said.append(Routine(f"Small samples read as less diverse, so {sized}."))
    if found.h_min is not None:
        same = f"Every run is judged on the same limits: H_min is {rounded(found.h_min)[0]} nats."
        said.append(Routine(f"{same} Unless you set them, they are the laxest of the runs' own."))
    return said


def notes(found: Comparison) -> list[str]:
    return [*footing(found), *all_notes(found.audit)]


def in_brief(found: Comparison) -> list[str]:
    mark = " (synthetic data)" if found.audit.dataset.synthetic else ""
    parts = (
        headline(found) + mark,
        summary(found),
        *sweep.effects(found),
        f"Next: {next_step(found)}",
    )
    return wrapped(map(printable, parts))


def _name(found: Comparison, group: Group) -> str:
    """A bare number says little without its column."""
    if loosely(group.name) is None:
        return quote(group.name)
    column = next(iter(found.audit.recipe.reading.runs), "run")
    return f"{printable(column)} {group.name}"


def _verb(found: Comparison) -> str:
    return "is" if found.audit.kind == "catalogue" else "ends at"


def _what(found: Comparison, measure: Measure) -> str:
    if measure == "score" and found.score:
        name = verdict.score_name(found.score)
        return f"{name} (lower is better)" if found.score.lower_is_better else name
    return "diversity"


def _levels(found: Comparison, first: Group, second: Group, by: Measure | None = None) -> str:
    measure = by or found.ranking.gap.measure
    ends = [group.mean(measure) or 0.0 for group in (first, second)]
    return ("{} against {}" if measure == "score" else "{} nats against {}").format(*_shown(ends))


def _shown(ends: list[float]) -> list[str]:
    """A level far under the other keeps its own digits, and does not read as none at all."""
    both = rounded(*ends)
    return [rounded(end)[0] if "0" in both else text for end, text in zip(ends, both, strict=True)]


def _lead(found: Comparison, leader: Group, rival: Group) -> str:
    gap = found.ranking.gap
    if gap.measure == "entropy" and not leader.runs[0].result.in_nats:
        return f"which is {states_worth(gap.difference)} times the effective states"
    # With the digits of the two levels, so that the three add up.
    ends = _shown([group.mean(gap.measure) or 0.0 for group in (leader, rival)])
    first, second = (Decimal(end.replace(",", "")) for end in ends)
    return f"a lead of {abs(first - second):,}"


def _failure(found: Comparison, group: Group) -> str:
    first, count = group.failed[0], len(group.runs)
    if count > 1:
        return f"{len(group.failed)} of the {count} runs of {_name(found, group)} broke"
    return f"{_name(found, group)} {state(first)}"


def state(run: ComparedRun) -> str:
    result, judgement = run.result, run.result.judgement
    if run.failed_at is None:
        return outcome_of(result).standing
    verb = "exploded" if judgement.broke_at is None else "broke"
    return f"{verb} at {result.at(run.failed_at)}"


def _steps(found: Comparison) -> str:
    if found.clock == "share":
        return "The runs count their steps in different units, so each one's last fifth was used."
    if found.clock == "since start":
        return "The runs cover different steps, so equal lengths were compared, from their starts."
    start, end = found.window
    dense = max(found.runs, key=lambda run: np.count_nonzero((run.x >= start) & (run.x <= end)))
    first = int(np.searchsorted(dense.x, start).clip(max=len(dense.x) - 1))
    last = max(int(np.searchsorted(dense.x, end, "right")) - 1, first)
    cut = any(run.x[-1] > end + (end - start) / 4 for run in found.runs)
    stretch = f"from {dense.result.at(first)} to {dense.result.at(last)}"
    if found.audit.kind == "catalogue" and found.score:
        return f"The score is the mean of the whole period, and diversity that {stretch}."
    return f"Levels are means {stretch}{', which all ranked runs reached' if cut else ''}."
