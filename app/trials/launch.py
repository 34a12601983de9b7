"""One trial, by a command or by a function."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.timeline import Label

FIELDS = ("step", "intervention", "seed", "steps", "out")
# Any other braces, as of JSON or a shell's ${HOME}, are left as they are.
_FIELD = re.compile(rf"\{{({'|'.join(FIELDS)})\}}")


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


class Command:
    def __init__(self, template: str, timeout: float | None, tell: Callable[[str], None]) -> None:
        self._timeout = timeout
        try:
            # On Windows a backslash is part of a path, and escapes nothing.
            self._words = shlex.split(
                template.replace("\\", "\\\\") if os.name == "nt" else template
            )
        except ValueError as error:
            raise InputError(f"--command cannot be split into words: {error}.") from None
        needs = {
            "out": "to write the trial's steps to",
            "intervention": "to tell a fix from the control",
        }
        for name, why in needs.items():
            if f"{{{name}}}" not in template:
                raise InputError(f"--command needs {{{name}}} {why}. Add it.")
        if operators := {"|", "||", "&&", ">", ">>", "2>&1"}.intersection(self._words):
            raise InputError(
                f"No shell runs --command, so {listing(sorted(operators))} would be passed on as "
                "a word. Put those steps in a script, and name the script."
            )
        if not _FIELD.search(self._words[0]) and not shutil.which(self._words[0]):
            raise InputError(
                f"--command starts with {quote(self._words[0])}, which is no program that can be "
                'run from here. Start it with one, as in "python train.py".'
            )

        if "{seed}" not in template:
            tell(
                "note: --command has no {seed}. Trials count only if each draws a seed of its own."
            )
        if unknown := sorted({*re.findall(r"(?<!\$)\{\w+\}", _FIELD.sub("", template))}):
            known = ", ".join(f"{{{name}}}" for name in FIELDS)
            tell(f"note: {listing(unknown)} is passed on as it is. Only {known} are filled in.")

    def __call__(self, order: Order, stop: threading.Event) -> object:
        words = [_FIELD.sub(lambda m: str(getattr(order, m[1])), word) for word in self._words]
        keeper = [sys.executable, "-P", str(Path(__file__).with_name("keeper.py")), *words]
        started = time.monotonic()
        with (
            order.log.open("ab") as log,
            subprocess.Popen(
                keeper, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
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
