"""What is settled before any trial runs: the run, the fixes, the branch step and the file."""

import json
from collections.abc import Iterable
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.errors import InputError, check_format, listing, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.counting.series import intervention_name
from collapsescope.app.result import worst_run
from collapsescope.app.wording.checkpoints import branch_step, checkpoint_at
from collapsescope.core.collapse.trajectory import CONTROL

from .trials_file import TrialsFile

FORMAT = 1


def only_run(inputs: Inputs, audit: JudgedRuns) -> JudgedRun:
    if len(inputs.files) > 1:
        logs = listing(log.name for log in inputs.files)
        raise InputError(f"Trials branch off one run, but there are the logs {logs}. Name one.")
    runs = audit.dataset.runs
    if len(runs) > 1:
        columns = audit.dataset.guesses[0].columns["run"]
        values = worst_run(audit).name.split("/", len(columns) - 1)
        way = " ".join(
            f"--where {quote('='.join(pair))}" for pair in zip(columns, values, strict=False)
        )
        raise InputError(
            f"Trials branch off one run, but there are {listing(run.name for run in runs)}. "
            f"Choose one: {way} is the one that most needs attention."
        )
    return audit.results[0]


def arm_names(interventions: Iterable[str], result: JudgedRun) -> tuple[str, ...]:
    """The fixes, then the control."""
    locked = result.judgement.thresholds.interventions
    named = [intervention_name(name.strip()) for name in interventions if name.strip()]
    fixes = dict.fromkeys(name for name in named or locked or () if name != CONTROL)
    if not fixes:
        raise InputError("Name a fix to try with --intervention. Controls are run beside it.")
    if locked is not None and fixes.keys() != set(locked) - {CONTROL}:
        raise InputError(
            f"The thresholds admit {listing(locked) or 'no intervention'}, and a verdict needs "
            "trials of just those. Name them with --intervention, or change the thresholds."
        )
    return (*fixes, CONTROL)


def find_branch(result: JudgedRun, given: object, file: TrialsFile) -> int:
    """The step that was given; else that of the trials to carry on; else the one advised."""
    labels: dict[str, int] = {
        str(result.label(at)): at for at in result.source.run.trajectory.measured.tolist()
    }
    if given is None:
        saved: list[str] = [row["branch_step"] for row in file.rows()]
        return labels.get(saved[-1], branch_step(result)) if saved else branch_step(result)
    label = str(given).removesuffix(" 00:00:00").removesuffix(".0")
    if label not in labels:
        first, *_, last = labels
        raise InputError(
            f"--from {quote(given)} is not a measured step. They run from {first} to {last}."
        )
    return labels[label]


def check_checkpoint(result: JudgedRun, branch: int) -> None:
    if checkpoint_at(result, branch) is None:
        steps = listing(dict.fromkeys(saved.step for saved in result.source.checkpoints))
        way_out = (
            f"Pass --from one of {steps}." if steps else "Name the run's folder, or use {step}."
        )
        raise InputError(
            f"--command has {{checkpoint}}, but none was found for {result.at(branch)}. {way_out}"
        )


def check_same_run(file: TrialsFile, audit: JudgedRuns, branch: int) -> None:
    """Trials of another run, or of one that was trained again, must not be carried on."""
    path, [run] = file.folder / "run.json", audit.dataset.runs
    step, mark = str(run.steps[branch]), round(float(run.run.trajectory.judged_values[branch]), 6)
    try:
        record = json.loads(path.read_bytes())
        check_format(record["format"], FORMAT, quote(path, 200))
        known = dict(record["entropy"]) if file.sources else {}
    except (OSError, ValueError, KeyError, TypeError):
        known = {}
    if known.setdefault(step, mark) != mark:
        raise InputError(
            f"The trials in {quote(file.path, 200)} branched off another run, or one that was "
            "read with other options. Choose another --out."
        )
    files.write(path, json.dumps({"format": FORMAT, "entropy": known}).encode())


def check_out(out: Path, read: Iterable[Path]) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out must name a .csv file, not {quote(out, 200)}.")
    for path in read:
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"{quote(out, 200)} would be read as part of {quote(path, 200)}. Choose an --out "
                "outside it."
            )


def out_suffix(inputs: Inputs, folder: bool) -> str:
    """`{out}` ends like the main file, since many writers choose their format by that."""
    [log] = inputs.files
    if folder or log.parts:
        return ""
    suffixes = Path(log.name).suffixes
    return "".join(suffixes[-2:] if log.name.endswith((".gz", ".zst")) else suffixes[-1:])
