"""Finding the columns of the text and the vectors layouts."""

import re

from collapsescope.app.errors import InputError

from . import names
from .candidates import free_labels, is_weighted, quantities, rows_per_step
from .columns import Profile, titles
from .roles import Roles

_DIMENSION = r"(e|emb|embed|embedding|dim|d|v|vec|vector|x|z|f|feat|feature)?_?\d+"


def claim_outputs(roles: Roles, layout: str | None) -> bool:
    """Claim the columns of the text or the vectors layout, if the table has them."""
    columns = roles.columns
    vector = [] if layout == "text" else _vector_columns(roles, forced=layout == "vectors")
    if roles.text is None:
        roles.text = columns.claim_usual(
            names.TEXT, "text", lambda each: _is_text(each, bool(vector))
        )
    if roles.text is None and not vector:
        prose = [each for each in columns.free[:50] if each.content == "prose"]
        answers = [each for each in prose if names.rank(each.name, names.PROMPT) is None] or prose
        # Long names beside a count are states, not outputs.
        if not answers or (
            layout is None
            and (free_labels(roles) or rows_per_step(roles) < 1.5 or is_weighted(roles))
        ):
            return False
        if len(answers) > 1:
            raise InputError(f"The text could be {titles(answers)}. Choose one with --text.")
        roles.text = columns.claim(answers[0], "text")
    if roles.prompt is None:
        roles.prompt = columns.claim_usual(names.PROMPT, "prompt")
    if roles.count is None:
        roles.count = columns.claim_usual(("count",), "count")
    roles.vector = [columns.claim(each, "vector") for each in vector]
    roles.layout = "vectors" if vector else "text"
    return True


def _is_text(column: Profile, beside_vectors: bool) -> bool:
    """A column named "output" or "answer" that holds short labels is a state."""
    if column.content == "prose" or names.key(column.name) == "text":
        return True
    wordy = sum(" " in cell for cell in column.distinct) * 2 > len(column.distinct) > 50
    return column.content == "label" and (wordy or beside_vectors)


def _vector_columns(roles: Roles, *, forced: bool) -> list[Profile]:
    free = roles.columns.free
    if lists := [each for each in free[:50] if each.content == "vector"]:
        named = [each for each in lists if re.search("emb|vec", each.name.lower())]
        others = [each for each in free[:50] if each.content in ("prose", "label")]
        return (named or lists)[:1] if named or forced or not others else []
    several = roles.columns.unclaimed if rows_per_step(roles) >= 1.5 else []
    numbered = [each for each in several if re.fullmatch(_DIMENSION, names.key(each.name))]
    if len(numbered) < 2:
        return quantities(roles.columns.unclaimed) if forced else []
    # Numbered columns of counts are states.
    fractional = any(value % 1 or value < 0 for each in numbered[:8] for value in each.numbers)
    return numbered if forced or fractional else []
