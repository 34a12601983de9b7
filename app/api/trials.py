"""`collapsescope.run_trials`."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError, counted, listing, printable, quote
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.source import no_progress
from collapsescope.app.reports import trials as wording
from collapsescope.app.trials import planning
from collapsescope.app.trials.launch import Command, Function
from collapsescope.app.trials.runner import Failure, Runner
from collapsescope.app.trials.trials_file import TrialsFile
from collapsescope.app.wording.spelling import in_python
from collapsescope.core.studies.trials import LEAST_TRIALS, StoppingRule

from .arguments import PathLike, as_list, naming_arguments, path_of, paths_among
from .auditing import audit
from .results import AuditResult


@dataclass(frozen=True, eq=False, repr=False)
class TrialsResult:
    """What the trials came to.

    audit: the audit of the data with its trials. `verdict` and `firm` are its run's.
    step: the branch step.
    recovered: for each intervention, best first, how many trials came back, and of how many.
    failures: the trials of this call that crashed, timed out or could not be read. Each has an
        `intervention`, a `seed`, a `reason` and the end of its `output`.
    out: the trials file, or None.
    """

    audit: AuditResult
    verdict: str | None
    firm: bool | None
    step: Label
    recovered: dict[str, tuple[int, int]]
    failures: tuple[Failure, ...]
    out: Path | None
    _account: list[str]

    def to_text(self) -> str:
        """What `collapsescope trials` prints."""
        return "\n".join([*map(printable, self._account), "", self.audit.to_text()])

    def __repr__(self) -> str:
        account = (printable(in_python(line)) for line in self._account)
        return "\n".join([*account, "", repr(self.audit)])


def _to_stderr(line: str) -> None:
    print(printable(in_python(line)), file=sys.stderr, flush=True)


@naming_arguments()
def run_trials(
    data: object,
    trial: Callable[..., object] | str,
    interventions: str | Iterable[str] | None = None,
    out: PathLike | None = None,
    *,
    from_step: object = None,
    jobs: int = 1,
    max_trials: int | None = None,
    min_trials: int | None = None,
    timeout: float | None = None,
    tell: Callable[[str], None] = _to_stderr,
    **options: Any,
) -> TrialsResult:
    """Run recovery trials, and controls, until the verdict is firm.

    data: one run, as for `audit`.
    trial: called as `trial(step=, intervention=, seed=, steps=)`. It goes on from the checkpoint at
        `step` for `steps` logged steps, and returns them in the data's layout: a DataFrame, a list
        of dicts, or a path. The intervention "control" changes nothing. A string is a command's
        template, as for `collapsescope trials --command`.
    interventions: the names of the fixes to try.
    out: the CSV file in which each trial is saved as it ends. A later call carries on from it.
    from_step: the branch step. By default the last, or for a broken run that of the
        checkpoint to go back to.
    jobs: how many trials run at once. With more than one, a function runs in threads.
    max_trials: the most trials in all. By default, three times what it takes if none recovers.
    min_trials: the fewest of each intervention, by default 2. Raise it to tell fixes apart.
    timeout: the seconds after which a command is ended. A function cannot be.
    tell: called with each line of progress.
    options: those of `audit`.

    Raises InputError for bad input, and where trials keep failing.
    """
    limits = {"--jobs": jobs, "--max-trials": max_trials, "--min-trials": min_trials}
    for flag, value in limits.items():
        if value is not None and not (hasattr(value, "__index__") and value >= 1):
            raise InputError(f"{flag} must be a whole number, 1 or more, not {quote(value)}.")
    launch = _launcher(trial, timeout, tell)
    given = options.pop("intervention", interventions) or ()
    named = [given] if isinstance(given, str) else list(map(str, given))
    paths = paths_among(as_list(data))
    path = None if out is None else path_of(out, "--out")
    if path:
        planning.check_out(path, [*paths, *paths_among(as_list(options.get("trials")))])
    document, stages = audit(data, **options)._document, pipeline.Stages()
    embedder = replace(document.embedder, progress=no_progress)
    result = planning.only_run(document.inputs, document.judged)
    thresholds = result.judgement.thresholds
    names = planning.arm_names(named, result)
    rule = StoppingRule(names, thresholds.epsilon, min_trials or LEAST_TRIALS)
    recipe = document.judged.recipe.unguessed()
    # Until every admissible fix has had a trial, an audit that names them would be refused.
    unnamed = recipe.changed(intervention=None)

    with ExitStack() as stack:
        target = path or Path(stack.enter_context(TemporaryDirectory()), "trials.csv")
        file = TrialsFile(target, recipe.reading.encoding)
        stack.enter_context(file.opened())
        branch = planning.find_branch(result, from_step, file)
        planning.check_same_run(file, document.judged, branch)
        if isinstance(launch, Command) and launch.needs_checkpoint:
            planning.check_checkpoint(result, branch)

        def inputs() -> pipeline.Inputs:
            return replace(document.inputs, trials=(*document.inputs.trials, *file.sources))

        runner = Runner(
            main=document.judged,
            judge=lambda: pipeline.audit(inputs(), unnamed, embedder, stages),
            launch=launch,
            file=file,
            rule=rule,
            branch=branch,
            suffix=planning.out_suffix(document.inputs, any(map(Path.is_dir, paths))),
            jobs=jobs,
            budget=max_trials or rule.budget,
            tell=tell,
        )
        for line in wording.opening(result, branch, rule, runner.budget, runner.saved):
            tell(line)
        runner.run(inline=jobs == 1 and isinstance(launch, Function))
        arms = runner.arms()
        spent = runner.saved + len(runner.failures) >= runner.budget

    path = path if file.sources else None
    works = bool(arms) and rule.works(arms)
    if not arms or (runner.given_up and not works):
        raise InputError(_keeps_failing(runner, kept=out is not None))
    tried = {arm.intervention for arm in arms}.issuperset(thresholds.interventions or ())
    with_trials = replace(document, inputs=inputs(), recipe=recipe if tried else unnamed)
    final = AuditResult(with_trials)
    failed = [failure.intervention for failure in runner.failures]
    [judged] = with_trials.judged.results
    return TrialsResult(
        audit=final,
        verdict=final.verdict,
        firm=final.worst.firm,
        step=result.source.steps[branch],
        recovered={arm.intervention: (arm.recovered, arm.trials) for arm in arms},
        failures=tuple(runner.failures),
        out=path,
        _account=wording.account(judged, arms, rule, failed, path, spent=spent),
    )


def _launcher(
    trial: object, timeout: float | None, tell: Callable[[str], None]
) -> Command | Function:
    if timeout is not None and not timeout > 0:
        raise InputError(f"--timeout must be a number of seconds above 0, not {quote(timeout)}.")
    if isinstance(trial, str):
        return Command(trial, timeout, tell)
    if not callable(trial):
        raise InputError(
            f"The trial must be a function or a command, not a {type(trial).__name__}."
        )
    if timeout is not None:
        raise InputError(
            "A function cannot be ended from outside. Drop --timeout, or use a command."
        )
    return Function(trial)


def _keeps_failing(runner: Runner, *, kept: bool) -> str:
    last = next(
        failure
        for failure in reversed(runner.failures)
        if failure.intervention in runner.given_up or not runner.given_up
    )
    ending = last.output.strip().rpartition("\n")[2]
    saved = runner.saved if kept else 0
    failing = listing(runner.given_up or [last.intervention])
    told = f"Trials of {failing} keep failing, so nothing is settled. {last}"
    if ending:
        told += f" Its output ends: {quote(ending, 300)}."
    if kept:
        told += f" All output is in {quote(runner.file.folder, 200)}."
    carries_on = f": it carries on from the {counted(saved, 'trial')} saved" if saved else ""
    return f"{told} Correct that, and run this again{carries_on}."
