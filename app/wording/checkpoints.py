"""The step to keep or go back to, its checkpoint on disk, and what trials from there showed."""

from collections.abc import Iterable

import numpy as np

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.run_folders.checkpoints import NAMINGS, Checkpoint, nearest
from collapsescope.core.collapse.recovery import Recovery
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import Fix, rank_fixes

from .terms import TERMS


def step_to_go_back_to(run: JudgedRun) -> int | None:
    judgement = run.judgement
    return judgement.best_step if run.measurement.trend else judgement.last_safe_step


def checkpoint_to_go_back_to(run: JudgedRun) -> Checkpoint | None:
    """Of those on disk, and from before any break."""
    step, broke_at, axis = step_to_go_back_to(run), run.judgement.broke_at, run.source.axis
    if broke_at is not None:
        return nearest(
            run.source.checkpoints, axis[broke_at if step is None else step], before=axis[broke_at]
        )
    return None if step is None else nearest(run.source.checkpoints, axis[step])


def go_back(run: JudgedRun) -> str:
    step, saved = step_to_go_back_to(run), TERMS[run.kind].saved
    if on_disk := checkpoint_to_go_back_to(run):
        return f"Go back to the checkpoint of {run.step_word} {on_disk.step}"
    if run.source.checkpoints and run.judgement.broke_at is not None:
        return "No earlier checkpoint is left"
    if step is None:
        return f"Go back to an earlier {saved}"
    if run.kind == "catalogue":
        return f"Go back to the {saved} of {run.at(step)}"
    return f"Go back to {run.at(step)}"


def way_back(run: JudgedRun) -> str:
    """What a broken run is to do, once it has been stopped."""
    saved, tested = checkpoint_to_go_back_to(run), _after_trials(run)
    if saved is None and run.source.checkpoints:
        return (
            "No checkpoint from before the break is left: find the cause, then start again, and "
            "keep more of them."
        )
    if saved is None and tested:
        return f"{go_back(run)}. {tested}"
    if saved is None:
        return f"{go_back(run)}, and find the cause before going on from there."
    path, resume = quote(saved.path, 500), NAMINGS[saved.naming].resume
    how = f"with {resume.format(path=path)}" if resume else f"from {path}"
    if tested:
        return f"Resume {how}. {tested}"
    return f"Find the cause, then resume {how}."


def on_disk(run: JudgedRun) -> str:
    """Follows a sentence that names the step to keep or to go back to."""
    saved = checkpoint_to_go_back_to(run)
    return f" The nearest on disk is {quote(saved.path, 500)}." if saved else ""


def branch_step(run: JudgedRun) -> int:
    """A broken run is tested from where it is to go back to."""
    judgement = run.judgement
    if judgement.course != "broken":
        return run.last
    if saved := checkpoint_to_go_back_to(run):
        return _position(run, saved)
    return run.last if judgement.best_step is None else judgement.best_step


def checkpoint_at(run: JudgedRun, step: int) -> Checkpoint | None:
    """The one that trials from this step would load."""
    saved = nearest(run.source.checkpoints, run.source.axis[step])
    return saved if saved and _position(run, saved) == step else None


def _position(run: JudgedRun, saved: Checkpoint) -> int:
    """A trainer need not log at the steps at which it saves."""
    measured = run.measurement.trajectory.measured
    return int(measured[np.abs(run.source.axis[measured] - saved.step).argmin()])


def succeeded(arms: Iterable[Recovery | Fix]) -> str:
    """What the trials that count as recovered have done."""
    return "kept the score" if any(arm.on_score for arm in arms) else "came back"


def _after_trials(run: JudgedRun) -> str:
    ranking = rank_fixes(run.measurement, run.judgement)
    arms = [arm for arm in run.judgement.recoveries if arm.on_score]
    arms = [arm for arm in arms if ranking and arm.branch_step == ranking.step]
    if not (ranking and arms):
        return ""
    # Of those that are not told apart, the one with the most evidence.
    start = run.at(ranking.step)
    fix = ranking.best or max(ranking.leaders, key=lambda fix: fix.recovered, default=None)
    if fix is None:
        return f"No fix kept the score in the trials from {start}: test a stronger one first."
    kept = f"the score survived in {fix.recovered} of {counted(fix.trials, 'trial')} from {start}"
    doubts = [] if fix.works else ["they are too few"]
    if all(arm.evidence and arm.evidence.short == arm.trials for arm in arms):
        doubts.append("none ran as far as the break")
    unsure = f" That is not sure: {', and '.join(doubts)}." if doubts else ""
    if fix.intervention == CONTROL:
        return f"Take a new seed: with nothing else changed, {kept}.{unsure}"
    return f"Apply {quote(fix.intervention, 40)}: {kept}.{unsure}"
