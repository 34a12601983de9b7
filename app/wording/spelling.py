"""Messages name an option by its flag. Python spells it as an argument, the page as a control."""

import re
from collections.abc import Callable

from collapsescope.app.read.cells.dates import PERIODS
from collapsescope.app.settings import BY_WORD, OPTIONS

_TITLES = {word: option.about.title for word, option in BY_WORD.items()} | {
    "trials": "Recovery trials",
    "thresholds": "Load thresholds",
    "bundle": "Download evidence bundle",
    "group": "Groups of seeds",
    "policy": "Policy",
    "context_window": "Context window",
    "coherence": "Look for contradictions",
    "recipe": "the link's recipe",
    "date": "Date",
    "period": "Period",
    "by": "Your name",
    "reason": "Reason",
    "review_by": "Next review",
    "condition": "Conditions",
    "since": "Earlier audit's bundle",
    "afresh": "Start afresh, on the Audit page",
    "signed_by": "Signed by",
    "system": "System",
    "save": "Save to the register",
}
# Flags that have no control on the page.
_ARGUMENTS = {"command": "trial", "from": "from_step"} | {
    word: word
    for word in (
        *("out", "jobs", "max_trials", "min_trials", "timeout"),
        *("samples", "max_tokens", "endpoint", "prompts", "digest", "original"),
    )
}
_VALUES = "|".join(
    {"none", *PERIODS, *(choice for option in OPTIONS.values() for choice in option.choices)}
)
# Users' text stands in the quotation marks of `errors.quote`, and is passed over.
_QUOTED = '"[^"]*"|“[^”]*”'
_MENTION = re.compile(rf"{_QUOTED}|(?<![\w-])--([a-z][a-z-]*)(?: ({_QUOTED}|(?:\d+|{_VALUES})\b))?")


def _respelled(message: str, spell: Callable[[str, str], str]) -> str:
    def mention(found: re.Match[str]) -> str:
        word = (found[1] or "").replace("-", "_")
        return spell(word, found[2] or "") if word in _TITLES | _ARGUMENTS else found[0]

    return _MENTION.sub(mention, message)


def in_python(message: str) -> str:
    def argument(word: str, value: str) -> str:
        word = _ARGUMENTS.get(word, word)
        return f'{word}="{value}"' if value[:1].isalpha() else f"{word}={value}"

    return _respelled(message, argument)


def on_page(message: str) -> str:
    def control(word: str, value: str) -> str:
        if word not in _TITLES:
            return f"--{word.replace('_', '-')} {value}".rstrip()
        return f"“{_TITLES[word]}” set to {value}" if value else f"“{_TITLES[word]}”"

    return _respelled(message, control)
