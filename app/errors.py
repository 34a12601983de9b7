"""The error that users see, and the way it quotes their text."""

from collections.abc import Callable, Iterable

# Unprintable to Python, but Persian and Indic words and many emoji are spelt with them.
JOINERS = frozenset("\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}")


class InputError(Exception):
    """Bad input. The message names the cause, the place and the way out.

    `message` names options by their flags; a front end that has none sets `spell`. It ends in any
    `example` of input that works, which a list of errors gives once; `cause` is all the rest.
    """

    def __init__(self, cause: str, example: str = "") -> None:
        self.cause, self.example = cause, example
        self.message = f"{cause} {example}" if example else cause
        super().__init__(self.message)
        self.spell: Callable[[str], str] = str

    def __str__(self) -> str:
        return self.spell(self.message)


class NotText(InputError):
    """The file holds binary data."""


class NotTranscript(InputError):
    """Nothing in the file says that it is an agent's log, so it may be something else."""


class NotYet(InputError):
    """Nothing is wrong with a growing file; it is too short so far."""


def check_format(found: float, newest: int, what: str) -> None:
    """Every stored file's version comes through here. `what` begins the sentence."""
    if found > newest:
        raise InputError(f"{what} was written by a newer collapsescope. Upgrade to open it.")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot rewrite a terminal or a line."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in JOINERS else ascii(character)[1:-1]
        for character in text
    )


def shortened(text: str, limit: int) -> str:
    """The ellipsis counts towards the limit."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quote(text: object, limit: int = 60) -> str:
    """Nothing in the text can end its quotation, so its words are never taken for ours."""
    shown = shortened(printable(str(text)), limit)
    return "“" + shown.replace("”", '"') + "”" if '"' in shown else f'"{shown}"'


def bare(text: str) -> str:
    """A file's name or a line of output, quoted only if it could pass for a flag or a quotation."""
    is_plain = "--" not in text and "“" not in text and text.count('"') % 2 == 0
    return printable(text) if is_plain else quote(text, 1000)


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote a few names, and count the rest."""
    every = list(names)
    shown = ", ".join(quote(name) for name in every[:limit])
    return shown if len(every) <= limit else f"{shown} and {len(every) - limit:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
