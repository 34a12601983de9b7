"""What a reader of a verdict should know about the data and the assumptions behind it."""

from collections.abc import Iterator

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.explanations import Caveat, find_caveats

from .beside import since
from .numerals import percent, states_worth


def cautions(result: JudgedRun) -> list[str]:
    found = find_caveats(result.measurement, result.judgement)
    return [
        *_on_the_baseline(result, found),
        *_on_the_steps(result, found),
        *_on_the_outputs(result),
        *_on_the_trials(result),
    ]


def all_notes(audit: JudgedRuns) -> list[str]:
    """How the files were read, then each caution once, with the runs that it is about."""
    runs_of: dict[str, list[str]] = {}
    for result in audit.results:
        for caution in cautions(result):
            runs_of.setdefault(caution, []).append(result.name)
    notes = audit.dataset.notes + (audit.measured.text.notes if audit.measured.text else [])
    notes += [*since.notes(audit), *audit.measured.skipped_notes]
    for caution, runs in runs_of.items():
        whose = f"{'Runs' if len(runs) > 1 else 'Run'} {', '.join(map(quote, runs))}: "
        notes.append(caution if len(runs) == len(audit.results) else whose + caution)
    return notes


def _on_the_baseline(result: JudgedRun, found: set[Caveat]) -> Iterator[str]:
    baseline = result.measurement.baseline
    first, last = int(baseline.steps[0]), int(baseline.steps[-1])
    if baseline.moved:
        yield (
            f"The run starts on a single state, so its most diverse steps ({result.at(first)} to "
            f"{result.at(last)}) are the baseline. Earlier steps are not judged."
        )
    reference = result.measurement.reference
    if reference is not None and reference.peak is not reference.opening:
        yield (
            f"Diversity rose after the start, so the reference is the highest level that it "
            f"sustained ({result.at(first)} to {result.at(last)})."
        )
    if reference is not None and reference.glitch is not None:
        yield (
            f"The baseline leaves out {result.at(reference.glitch)}, which lies far from its other "
            "steps. If that value is real, choose the baseline by hand."
        )
    if "falling from the start" in found:
        yield (
            f"Diversity was already falling at the first row, so the reference is that row "
            f"({result.at(first)}). If the run began earlier, it may have lost more."
        )
    elif result.starts_late:
        yield f"The log starts at {result.at(0)}, too late to tell what was lost before it."
    if "concentrated baseline" in found and baseline.dominance is not None:
        yield (
            f"The baseline is itself concentrated: one state holds {percent(baseline.dominance)}. "
            "The default thresholds only see further loss; set them by hand if that is too lax."
        )
    if "falling baseline" in found:
        yield "Diversity was already falling during the baseline, so the defaults may be too lax."
    if "swamped" in found:
        yield (
            "With so few samples, chance alone can give a step with a single state, so an alarm "
            "may be noise. Collect more samples a step."
        )
    if "noise limited" in found:
        yield "The default thresholds were moved further from the baseline, out of reach of noise."


def _on_the_steps(result: JudgedRun, found: set[Caveat]) -> Iterator[str]:
    measurement = result.measurement
    trajectory, signal = measurement.trajectory, measurement.signal
    if trajectory.continuous:
        yield (
            "The entropy is negative at times, as a continuous policy's can be. Only its changes "
            "mean anything, so it is judged on the share of variety lost."
        )
    elif trajectory.dominance is None:
        yield "The file has no dominance (D), so contraction is judged on entropy alone."
    if signal.smoothing > 1:
        yield (
            f"Verdicts follow the median of the last {signal.smoothing} steps, so that noise does "
            f"not make them flicker; a change shows {counted(signal.smoothing // 2, 'step')} late."
        )
    if "hidden by smoothing" in found:
        yield "Unsmoothed, the last step's entropy is under H_min."
    if measurement.cut_short is not None:
        yield "The last step has under half the usual sample. It is shown, but decides nothing."
    if "one step" in found:
        yield "The verdict rests on the last step alone, as the run is too short to wait for more."
    if gaps := measurement.gaps:
        yield f"Gaps: {counted(gaps, 'step')} with no observations, and so no entropy or verdict."
    if "sparse" in found:
        yield (
            "The sample is too small for its number of states at some steps: there, entropy "
            "reads low and its interval may miss the true value."
        )
    if "small steps" in found:
        yield (
            "Steps with fewer samples than the baseline count only where they differ beyond noise."
        )
    if result.judgement.exploded:
        yield (
            "Entropy has exploded far above the baseline. That is no collapse, but it is not "
            "health either."
        )
    if "replaced" in found:
        yield "Diversity has held, but the common states are no longer the baseline's."


def _on_the_outputs(result: JudgedRun) -> Iterator[str]:
    if result.text is None:
        return
    steps, last = result.text.steps(result.name), result.last
    found = steps.caveats(result.measurement.baseline.steps, last)
    if "duplicates" in found:
        yield (
            f"{percent(steps.duplicates[last])} of the last step's outputs repeat another exactly."
        )
    if "off map" in found:
        yield (
            f"{percent(steps.off_map[last])} of the last step's outputs are unlike anything in the "
            "baseline, so read some."
        )
    if "within prompt" in found and result.measurement.within_prompt is None:
        yield (
            "Within a prompt, the effective number of states is down to "
            f"{states_worth(steps.within_prompt[last])}. The prompts supply the rest of H, so the "
            "outputs are less diverse than H suggests."
        )


def _on_the_trials(result: JudgedRun) -> Iterator[str]:
    judgement = result.judgement
    limits = judgement.thresholds
    if any(each.evidence is None for each in judgement.recoveries):
        yield (
            "Outcomes judged elsewhere are taken as given: the rule, δ and W do not apply to them."
        )
    if not judgement.arms:
        return
    best = judgement.arms[0]
    if best.intervention == CONTROL and len(judgement.arms) == 1:
        yield "Only controls count here: no actual intervention has been tested."
    if (evidence := best.evidence) is None:
        return
    name = quote(best.intervention, 40)
    other, count = ("displacement", evidence.displaced)
    if limits.rule == "displacement":
        other, count = "restoration", evidence.restored
    yield f"Under the {other} rule, {count} of the {best.trials} trials of {name} recover."
    for field, happened in (
        ("relapsed", "rose and then contracted again"),
        ("swapped", "only swapped one dominant state for another"),
        ("spoiled", "regained diversity but lost the score, which is no fix"),
    ):
        arms = [(arm, getattr(arm.evidence, field, 0)) for arm in judgement.arms]
        if told := [f"{n} of {quote(arm.intervention, 40)}" for arm, n in arms if n]:
            yield f"Some trials {happened}: {', '.join(told[:8])}."
    if evidence.short:
        yield (
            f"{evidence.short} of the trials of {name} have fewer than {limits.window} steps, and "
            "were judged on what they have."
        )
