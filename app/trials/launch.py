"""A command's template; and one trial, by a command or by a function."""

import os
import re
import shlex
import shutil
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.timeline import Label

from . import keeper

FIELDS = ("step", "checkpoint", "intervention", "seed", "steps", "out")
SHOWN_LINES, SHOWN_BYTES = 15, 4000


class TrialFailed(Exception):
    """The trial gave nothing to judge. The message follows its name."""


@dataclass(frozen=True)
class Order:
    """A trial to run. A command writes its steps to `out`, and what it prints goes to `log`."""

    step: Label
    intervention: str
    seed: int
    steps: int
    out: Path
    log: Path
    checkpoint: str = ""


class Template:
    """A command whose `fields` are filled in. `needs` says why it must have some of them."""

    def __init__(
        self,
        text: str,
        fields: Sequence[str],
        needs: Mapping[str, str],
        tell: Callable[[str], None],
    ) -> None:
        # Any other braces, as of JSON or a shell's ${HOME}, are left as they are.
        self._field = re.compile(rf"\{{({'|'.join(fields)})\}}")
        try:
            # On Windows a backslash is part of a path, and escapes nothing.
            self._words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise InputError(f"--command cannot be split into words: {error}.") from None
        for name, why in needs.items():
            if f"{{{name}}}" not in text:
                raise InputError(f"--command needs {{{name}}} {why}. Add it.")
        if operators := {"|", "||", "&&", ">", ">>", "2>&1"}.intersection(self._words):
            raise InputError(
                f"No shell runs --command, so {listing(sorted(operators))} would be passed on as "
                "a word. Put those steps in a script, and name the script."
            )
        program = self._words[0] if self._words else ""
        if not self._field.search(program) and not shutil.which(program):
            raise InputError(
                f"--command starts with {quote(program)}, which is no program that can be "
                'run from here. Start it with one, as in "python train.py".'
            )

        if "{seed}" not in text:
            tell("note: --command has no {seed}. Each start must draw a seed of its own.")
        if unknown := sorted({*re.findall(r"(?<!\$)\{\w+\}", self._field.sub("", text))}):
            known = ", ".join(f"{{{name}}}" for name in fields)
            tell(f"note: {listing(unknown)} is passed on as it is. Only {known} are filled in.")

    def filled(self, values: Mapping[str, object]) -> list[str]:
        return [self._field.sub(lambda field: str(values[field[1]]), word) for word in self._words]


def output_end(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - SHOWN_BYTES, 0))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-SHOWN_LINES:])


class Command:
    def __init__(self, template: str, timeout: float | None, tell: Callable[[str], None]) -> None:
        needs = {
            "out": "to write the trial's steps to",
            "intervention": "to tell a fix from the control",
        }
        self._template, self._timeout = Template(template, FIELDS, needs, tell), timeout
        self.needs_checkpoint = "{checkpoint}" in template

    def __call__(self, order: Order, stop: threading.Event) -> object:
        words = keeper.command(self._template.filled(vars(order)))
        started = time.monotonic()
        with (
            order.log.open("ab") as log,
            subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            ) as process,
        ):
            while (status := process.poll()) is None:
                if stop.wait(0.02):
                    raise TrialFailed("was stopped")
                if self._timeout and time.monotonic() - started > self._timeout:
                    raise TrialFailed(f"timed out after {self._timeout:g} s")
        if status:
            raise TrialFailed(f"crashed with exit status {status}")
        if not order.out.exists():
            raise TrialFailed(f"wrote nothing to {{out}}, which was {quote(order.out, 200)}")
        return order.out


@dataclass(frozen=True)
class Function:
    trial: Callable[..., object]

    def __call__(self, order: Order, stop: threading.Event) -> object:
        try:
            return self.trial(
                step=order.step, intervention=order.intervention, seed=order.seed, steps=order.steps
            )
        except (Exception, SystemExit) as error:
            order.log.write_text(traceback.format_exc(), "utf-8", "backslashreplace")
            raise TrialFailed(f"crashed with {type(error).__name__}") from error
