"""The command lines that give the same result as a page or a report, and that run trials."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import count

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.recipe import Recipe
from collapsescope.app.settings import BY_WORD

TEMPLATE = "python trial.py {step} {intervention} {seed} {steps} {out}"
ABOUT_TEMPLATE = (
    "trial.py stands for your own script. It goes on from checkpoint {step} under {intervention} "
    "with {seed}, and logs {steps} steps to {out} as the run did; under control it changes nothing."
)


def audit_command(inputs: Inputs, recipe: Recipe) -> str:
    """Quoted for this system's shell. Only what differs from the defaults is spelled out."""
    options = [*(("trials", source.name) for source in inputs.trials), *recipe.as_typed()]
    return _command("audit", inputs.names, options)


def trials_command(
    audit: JudgedRuns,
    result: JudgedRun,
    step: int,
    names: Sequence[str],
    inputs: Inputs | None = None,
) -> str:
    """For this run alone, as the runner takes one. Without `inputs`, its file is called FILE."""
    runs, file = audit.dataset.runs, result.source.file
    reading, batches = audit.dataset.readings[file], inputs.trials if inputs else ()
    recipe = audit.recipe.shared_from(result.name).changed(intervention=None).unguessed()
    options = [option for option in recipe.as_typed() if option[0] != "recipe" or recipe.since]
    if len(runs) == 1:
        options += [("trials", source.name) for source in batches]
    elif sum(run.file == file for run in runs) > 1:
        columns = reading.guesses.columns.get("run", ())
        values = result.name.rsplit("/", len(columns) - 1)
        options += [("where", f"{a}={b}") for a, b in zip(columns, values, strict=False)]
    # Beside several runs, a file that is named after one is taken to hold that one's trials.
    stem = "trials" if len(runs) == 1 else re.sub(r"[^\w.-]", "_", f"{result.name}_trials")
    outs = (f"{stem}.csv" if at == 1 else f"{stem}_{at}.csv" for at in count(1))
    taken = {reading.file for reading in audit.dataset.readings}
    own = [
        ("command", TEMPLATE),
        *(("intervention", name) for name in names),
        ("from", str(result.label(step))),
        ("out", next(name for name in outs if name not in taken)),
    ]
    given = "FILE"
    if inputs is not None:
        given = inputs.names[0] if len(inputs.files) == 1 else reading.file
    return _command("trials", [given], [*own, *options])


def agent_command(files: Iterable[str], window: int | None) -> str:
    given = [("context_window", str(window))] if window else []
    return _command("agent", files, [("policy", "COLLAPSE.md"), *given])


def _command(name: str, files: Iterable[str], options: Iterable[tuple[str, str]]) -> str:
    words = ["collapsescope", name, *(f"./{file}" if file[:1] == "-" else file for file in files)]
    for word, value in options:
        flag = f"--{word.replace('_', '-')}"
        if word in BY_WORD and bool in BY_WORD[word].kinds:
            words.append(flag)
        else:
            words += [f"{flag}={value}"] if value[:1] == "-" else [flag, value]
    return (_for_windows if os.name == "nt" else shlex.join)(words)


def _for_windows(words: list[str]) -> str:
    """For PowerShell, where all stays text between single quotes, and a quote is doubled."""
    return " ".join(
        word
        if re.fullmatch(r"[\w./\\=-]+", word)
        else "'" + re.sub("['‘-‛]", r"\g<0>\g<0>", word) + "'"
        for word in words
    )
