"""What a reader of a verdict should know about the data and the assumptions behind it."""

from collections.abc import Iterator

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.trainers.trainer_settings import trainer_of
from collapsescope.app.wording.terms import percent, states_worth
from collapsescope.core.collapse.arms import side_of_run
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.explanations import Caveat, find_caveats

from . import since
from .finding import Check, Finding

# A topic, which tests and programs go by, and its sentence.
Caution = tuple[str, str]

_CAVEATS: dict[Caveat, str] = {
    "falling baseline": (
        "Diversity was already falling during the baseline, so the defaults may be too lax."
    ),
    "swamped": (
        "With so few samples a step, chance alone can raise an alarm. Collect more samples a step."
    ),
    "noise limited": (
        "The default thresholds were moved further from the baseline, out of reach of noise."
    ),
    "hidden by smoothing": "Unsmoothed, the last step's entropy is under H_min.",
    "one step": (
        "The verdict rests on the last step alone, as the run is too short to wait for more."
    ),
    "sparse": (
        "The sample is too small at some steps to show all their diversity, which reads low there."
    ),
    "small steps": (
        "Steps with fewer samples than the baseline count only where they differ beyond noise."
    ),
    "replaced": "Diversity has held, but the common kinds are no longer those of the start.",
}
# These could change a reader's decision, so a report's first page has them.
_DOUBTS = frozenset(
    (
        "swamped",
        "sparse",
        "one step",
        "falling from the start",
        "concentrated baseline",
        "replaced",
        "high start",
    )
)
# These say how the method met the data, or repeat the answer, and change no decision.
_ROUTINE = frozenset(
    (
        "no dominance",
        "continuous",
        "smoothed",
        "risen reference",
        "first row",
        "noise limited",
        "glitch",
        "small steps",
        "thin",
        "gaps",
        "exploded",
        "other rule",
        "judged elsewhere",
    )
)


def find(run: JudgedRun) -> Iterator[Finding]:
    for topic, text in _cautions(run):
        yield Finding("caution", "note", "Caution", text, figures={"topic": topic})


def cautions(run: JudgedRun) -> list[str]:
    return [text for _, text in _cautions(run)]


def doubts_about_data(run: JudgedRun) -> list[str]:
    return [text for topic, text in _cautions(run) if topic in _DOUBTS]


def all_notes(audit: JudgedRuns) -> list[str]:
    """How the files were read, then each caution once, with the runs that it is about."""
    runs_of: dict[Caution, list[str]] = {}
    for run in audit.results:
        for caution in _cautions(run):
            runs_of.setdefault(caution, []).append(run.name)
    notes = audit.dataset.notes + (audit.measured.text.notes if audit.measured.text else [])
    notes += [*since.notes(audit), *audit.measured.skipped_notes]
    for (topic, text), names in runs_of.items():
        whose = f"{'Runs' if len(names) > 1 else 'Run'} {', '.join(map(quote, names))}: "
        note = text if len(names) == len(audit.results) else whose + text
        notes.append(Routine(note) if topic in _ROUTINE else note)
    return notes


@once_each
def _cautions(run: JudgedRun) -> list[Caution]:
    if not run.has_entropy:
        return [("no entropy", _how_to_log_entropy(run))]
    caveats = find_caveats(run.measurement, run.judgement)
    return [
        *_on_the_baseline(run, caveats),
        *_on_the_steps(run),
        *((caveat, text) for caveat, text in _CAVEATS.items() if caveat in caveats),
        *_on_the_outputs(run),
        *_on_the_trials(run),
    ]


def _how_to_log_entropy(run: JudgedRun) -> str:
    score = run.measurement.trajectory.score
    trainer = trainer_of([*run.source.metrics, score.name if score else ""])
    how = 'log the policy\'s mean entropy at each step as "entropy"'
    if trainer is not None and "log_entropy" in trainer.settings:
        how = f"run {trainer.name} with {trainer.settings['log_entropy']}"
    elif trainer is not None and trainer.name == "TRL":
        how = "upgrade TRL, whose GRPOTrainer logs it with no setting"
    return f"With an entropy in the log, diversity would be checked too: {how}."


def _on_the_baseline(run: JudgedRun, caveats: set[Caveat]) -> Iterator[Caution]:
    baseline, reference = run.measurement.baseline, run.measurement.reference
    first, last = run.at(int(baseline.steps[0])), run.at(int(baseline.steps[-1]))
    if baseline.moved:
        text = (
            f"The run starts on a single state, so its most diverse steps ({first} to {last}) are "
            "the baseline. Earlier steps are not judged."
        )
        yield "moved baseline", text
    if reference is not None and reference.peak is not reference.opening:
        text = (
            "Diversity rose after the start, so the reference is the highest level that it "
            f"sustained ({first} to {last})."
        )
        yield "risen reference", text
    if reference is not None and reference.glitch is not None:
        text = (
            f"The baseline leaves out {run.at(reference.glitch)}, which lies far from its other "
            "steps. If that value is real, choose the baseline by hand."
        )
        yield "glitch", text
    if "falling from the start" in caveats:
        text = f"Diversity fell from the start, so the reference is the first row ({first})."
        if run.kind == "training" and not run.starts_late:
            yield "first row", text
        else:
            yield (
                "falling from the start",
                f"{text} If the run began earlier, it may have lost more.",
            )
    elif run.starts_late:
        text = f"The log starts at {run.at(0)}, too late to tell what was lost before it."
        yield "late start", text
    if "concentrated baseline" in caveats and baseline.dominance is not None:
        text = (
            f"One kind held {percent(baseline.dominance)} from the start. The default limits only "
            "see further loss; set them by hand if that is too lax."
        )
        yield "concentrated baseline", text


def _on_the_steps(run: JudgedRun) -> Iterator[Caution]:
    measurement = run.measurement
    trajectory, smoothing = measurement.trajectory, measurement.signal.smoothing
    if trajectory.continuous:
        text = (
            "The entropy is negative at times, as a continuous policy's can be. Only its changes "
            "mean anything, so it is judged on the share of diversity lost."
        )
        yield "continuous", text
    elif trajectory.dominance is None:
        text = "The file has no dominance (D), so contraction is judged on entropy alone."
        yield "no dominance", text
    if smoothing > 1:
        text = (
            f"Verdicts follow the median of the last {smoothing} steps, so that noise does not "
            f"make them flicker; a change shows {counted(smoothing // 2, 'step')} late."
        )
        yield "smoothed", text
    if measurement.cut_short is not None:
        text = "The last step has under half the usual sample. It is shown, but decides nothing."
        yield "cut short", text
    if len(measurement.thin):
        steps = counted(len(measurement.thin), "step")
        yield "thin", f"Shown, but not judged: {steps} with too few observations."
    if measurement.gaps:
        steps = counted(measurement.gaps, "step")
        yield (
            "gaps",
            f"Gaps: {steps} with no observations, and so no entropy or verdict.",
        )
    if run.judgement.exploded:
        text = (
            "Entropy has exploded far above the baseline. That is no collapse, but it is not "
            "health either."
        )
        yield "exploded", text


def _on_the_outputs(run: JudgedRun) -> Iterator[Caution]:
    if run.text is None:
        return
    steps, last = run.text.steps(run.name), run.last
    caveats = steps.caveats(run.measurement.baseline.steps, last)
    if "duplicates" in caveats:
        share = percent(steps.duplicates[last])
        yield "duplicates", f"{share} of the last step's outputs repeat another exactly."
    if "off map" in caveats:
        text = (
            f"{percent(steps.off_map[last])} of the last step's outputs are unlike anything in the "
            "baseline, so read some."
        )
        yield "off map", text
    if "within prompt" in caveats and run.measurement.within_prompt is None:
        text = (
            "Within a prompt, the effective number of states is down to "
            f"{states_worth(steps.within_prompt[last])}. The prompts supply the rest of H, so the "
            "outputs are less diverse than H suggests."
        )
        yield "within prompt", text


def _on_the_trials(run: JudgedRun) -> Iterator[Caution]:
    judgement, limits = run.judgement, run.judgement.thresholds
    if any(recovery.evidence is None for recovery in judgement.recoveries):
        text = (
            "Outcomes judged elsewhere are taken as given: the rule, δ and W do not apply to them."
        )
        yield "judged elsewhere", text
    if not judgement.arms:
        return
    best = judgement.arms[0]
    if best.intervention == CONTROL and len(judgement.arms) == 1:
        yield "controls only", "Only controls count here: no actual intervention has been tested."
    if best.evidence is None:
        return
    measurement = run.measurement
    branch = [arm for arm in measurement.arms if arm.branch_step == best.branch_step]
    if all(
        side_of_run(arm, measurement.trajectory, measurement.entropy_noise) > 0 for arm in branch
    ):
        text = (
            "Every trial starts far above where the run stood. Either the fix acts at once, or "
            "these are another run's trials: add control trials to tell."
        )
        yield "high start", text
    name, rule, count = quote(best.intervention, 40), "displacement", best.evidence.displaced
    if limits.rule == "displacement":
        rule, count = "restoration", best.evidence.restored
    text = f"Under the {rule} rule, {count} of the {best.trials} trials of {name} recover."
    yield "other rule", text
    for topic, happened in (
        ("relapsed", "rose and then contracted again"),
        ("swapped", "only swapped one dominant state for another"),
        ("spoiled", "regained diversity but lost the score, which is no fix"),
    ):
        counts = {arm.intervention: getattr(arm.evidence, topic, 0) for arm in judgement.arms}
        parts = [f"{count} of {quote(fix, 40)}" for fix, count in counts.items() if count]
        if parts:
            yield topic, f"Some trials {happened}: {', '.join(parts[:8])}."
    if best.evidence.short:
        text = (
            f"{best.evidence.short} of the trials of {name} have fewer than {limits.window} steps, "
            "and were judged on what they have."
        )
        yield "short trials", text


CHECK = Check(kind="caution", find=find)
