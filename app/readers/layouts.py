"""Which layout a table is in, and which columns hold its states, counts or entropy."""

import re
from collections import Counter

from collapsescope.app.errors import InputError, quote

from . import names
from .columns import Profile, titles
from .distribution import (
    LAYOUTS_HINT,
    check_is_distribution,
    no_distribution,
    set_aside_side_columns,
)
from .options import ReadOptions
from .roles import Roles
from .table import Table

_DIMENSION = r"(e|emb|embed|embedding|dim|d|v|vec|vector|x|z|f|feat|feature)?_?\d+"


def find_layout(roles: Roles, options: ReadOptions, table: Table) -> None:
    columns, layout = roles.columns, options.layout
    long = layout in ("events", "counts") or roles.state is not None or roles.count is not None
    if "entropy" in roles.measures and long:
        raise InputError("Pass either --entropy, or --state and --count, not both.")
    if layout in ("text", "vectors") or roles.text is not None:
        if roles.state is not None or not _outputs(roles, layout or "text"):
            raise InputError(
                "Name one column of generated text with --text (and none with --state), or bring "
                "vectors as columns e0, e1, ... or as a column of lists."
            )
        return None
    if layout == "wide":
        return _wide(roles, options)
    if layout == "metrics" or "entropy" in roles.measures:
        return _metrics(roles)

    if not long and any(names.is_entropy(each.name) for each in columns.free):
        per_step = _rows_per_step(roles)
        if per_step < 1.5 or not any(
            names.rank(c.name, names.STATE) is not None for c in columns.free
        ):
            return _metrics(roles)
    if roles.state is None:
        roles.state = columns.claim_usual(names.STATE, "state", lambda each: bool(each.distinct))
    if roles.state is None and not long and _outputs(roles, None):
        return None
    if roles.state is None and table.gaps_are_zero:
        long = True
    if roles.state is None and (long or _looks_long(roles)):
        roles.state = columns.claim(_choose_state(roles), "state")
    if roles.state is None:
        set_aside_side_columns(roles, _quantities(roles), options)
        check_is_distribution(_quantities(roles))
        return _wide(roles, options)
    if roles.count is None and layout != "events":
        roles.count = _find_count(roles, required=layout == "counts")
    roles.layout = "events" if roles.count is None else "counts"
    return None


def _outputs(roles: Roles, layout: str | None) -> bool:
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
            and (_labels(roles) or _rows_per_step(roles) < 1.5 or _is_weighted(roles))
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


def _is_weighted(roles: Roles) -> bool:
    weights = names.COUNT + names.AMOUNT
    return any(names.rank(each.name, weights) is not None for each in _quantities(roles))


def _vector_columns(roles: Roles, *, forced: bool) -> list[Profile]:
    free = roles.columns.free
    if lists := [each for each in free[:50] if each.content == "vector"]:
        named = [each for each in lists if re.search("emb|vec", each.name.lower())]
        others = [each for each in free[:50] if each.content in ("prose", "label")]
        return (named or lists * (forced or not others))[:1]
    numbered = [each for each in free if re.fullmatch(_DIMENSION, names.key(each.name))]
    if len(numbered) < 2 or _rows_per_step(roles) < 1.5:
        return _quantities(roles) if forced else []
    # Numbered columns of counts are states.
    fractional = any(value % 1 or value < 0 for each in numbered[:8] for value in each.numbers)
    return numbered if forced or fractional else []


def _step_keys(roles: Roles) -> list[tuple[str, ...]]:
    keys = [*roles.time, roles.run, roles.repeat, roles.trial, roles.branch, roles.intervention]
    return list(zip(*(roles.columns.all[at].cells for at in keys if at is not None), strict=True))


def _rows_per_step(roles: Roles) -> float:
    keys = _step_keys(roles)
    return len(keys) / len(set(keys))


def _is_time_like(column: Profile) -> bool:
    if column.is_amount_named_like_time:
        return False
    return (
        column.content == "date" or names.rank(column.name, (*names.TIME, "wall_time")) is not None
    )


def _quantities(roles: Roles) -> list[Profile]:
    return [
        each
        for each in roles.columns.free
        if each.content == "number" and not each.is_identifier and not _is_time_like(each)
    ]


def _labels(roles: Roles) -> list[Profile]:
    """The columns that could be the state."""
    return [
        each
        for each in roles.columns.free[:200]
        if not each.is_identifier
        and not _is_time_like(each)
        and (
            each.content == "label"
            or (each.content == "empty" and any(len(cell) > 1 for cell in each.distinct))
            or (each.content == "number" and names.rank(each.name, names.LIKELY_STATE) is not None)
        )
    ]


def _looks_long(roles: Roles) -> bool:
    """Several rows a step, told apart by a label or by the only column left."""
    labels = _labels(roles)
    quantities = [each for each in _quantities(roles) if each not in labels]
    if not quantities:
        return bool(labels)
    if _rows_per_step(roles) < 1.5:
        return False
    weighted = _is_weighted(roles)
    likely = any(names.rank(each.name, names.LIKELY_STATE) is not None for each in labels)
    if len(quantities) == 1:
        return bool(labels) or not names.is_metric(quantities[0].name)
    return (weighted and (bool(labels) or len(quantities) == 2)) or (
        likely and not _one_row_each(roles, labels)
    )


def _one_row_each(roles: Roles, labels: list[Profile]) -> bool:
    """Whether these columns tell every row of a step apart, as in a table of counts."""
    keys = list(zip(_step_keys(roles), *(each.cells for each in labels), strict=True))
    return len(set(keys)) > 0.9 * len(keys)


def _choose_state(roles: Roles) -> Profile:
    labels = _labels(roles)
    if not labels:
        weights = names.COUNT + names.AMOUNT
        labels = [each for each in _quantities(roles) if names.rank(each.name, weights) is None]
        if any(value % 1 for each in labels for value in each.numbers):
            raise no_distribution(labels)
    varied = [each for each in labels if len(each.distinct) > 1] or labels
    # A column that differs in every row is an id.
    repeating = [each for each in varied if len(each.distinct) < max(20, 0.95 * len(each.cells))]
    candidates = repeating or varied
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"No column holds a state. Name it with --state. {LAYOUTS_HINT}")
    raise InputError(
        f"More than one column could be the state: {titles(candidates)}. Choose one with --state."
    )


def _find_count(roles: Roles, *, required: bool) -> int | None:
    columns = roles.columns
    at = columns.claim_usual(names.COUNT, "count")
    if at is not None:
        return at
    quantities = _quantities(roles)
    assert roles.state is not None
    if not required and not (
        quantities and _one_row_each(roles, [columns.all[roles.state], *_labels(roles)])
    ):
        weights = [each for each in quantities if names.rank(each.name, names.AMOUNT) is not None]
        if weights:
            roles.notes.append(
                f"Each row counts once; to weigh by {titles(weights)}, pass --count."
            )
        return None
    candidates = [each for each in quantities if not names.is_metric(each.name)]
    if len(candidates) == 1:
        return columns.claim(candidates[0], "count")
    if not candidates and not required:
        if _one_row_each(roles, [columns.all[roles.state]]):
            raise no_distribution(quantities)
        return None
    raise InputError(
        f"Which column says how much each {quote(roles.name(roles.state))} had"
        f"{f' ({titles(candidates)})' if candidates else ''}? Name it with --count, or pass "
        "--layout events to count the rows."
    )


def _wide(roles: Roles, options: ReadOptions) -> None:
    columns = roles.columns
    included = {column.at for name in options.include if (column := columns.find(name))}
    states = []
    for each in columns.free:
        holds_numbers = each.content == "number" or (each.content == "empty" and each.name)
        if each.at in included:
            states.append(each)
        elif holds_numbers and names.is_derived(each.name):
            roles.notes.append(f"{quote(each.title)} is not a state; --include makes it one.")
        elif holds_numbers and not each.is_identifier and not _is_time_like(each):
            states.append(each)
    if len(states) < 2:
        raise InputError(
            f"A column per state needs at least two columns of numbers. {LAYOUTS_HINT}"
        )
    [(name, times)] = Counter(each.title for each in states).most_common(1)
    if times > 1:
        raise InputError(f"Two columns are named {quote(name)}. Rename or remove one.")
    roles.layout, roles.states = "wide", [columns.claim(each, "state") for each in states]


def _metrics(roles: Roles) -> None:
    columns = roles.columns
    entropy = roles.measures.get("entropy")
    if entropy is None:
        found = [each for each in columns.free if names.is_entropy(each.name)]
        plain = [each for each in found if names.key(each.name) in ("entropy", "h")]
        training = [each for each in found if not names.words(each.name) & {"eval", "val", "test"}]
        candidates = plain or training or found
        if len(candidates) != 1:
            among = f"It could be {titles(candidates)}. " if candidates else ""
            raise InputError(f"Which column is the entropy? {among}Name it with --entropy.")
        entropy = columns.claim(candidates[0], "entropy")
    dominance = roles.measures.get("dominance")
    if dominance is None:
        dominance = columns.claim_usual((*names.DOMINANCE, "dominance_pct"), "dominance")
    found_measures = {
        "entropy": entropy,
        "dominance": dominance,
        "p_rec": columns.claim_usual(names.P_REC, "P_rec"),
    }
    roles.layout = "metrics"
    roles.measures = {name: at for name, at in found_measures.items() if at is not None}
