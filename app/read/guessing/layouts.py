"""What one row of a table is, and which columns hold its state, its count or its output."""

import re
from collections import defaultdict
from itertools import compress
from statistics import median

from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.tables.table import Table
from collapsescope.app.read.trainers.trainer_settings import trainer_of

from . import names
from .columns import NAMED_COLUMNS, Profile, titles
from .logged import claim_logged, claim_scores, entropies, is_log_of_scores, is_trainers_log
from .places import claim_places, no_clock
from .roles import (
    Roles,
    claim_as_settled,
    free_ids,
    free_labels,
    free_quantities,
    is_weighted,
    narrowed,
    one_row_each,
    quantities,
    rows_per_step,
    step_keys,
)
from .wide import (
    LAYOUTS_HINT,
    check_is_distribution,
    claim_score_among_states,
    claim_states,
    is_state_named_like_entropy,
    no_distribution,
    side_columns,
)

_DIMENSION = r"(e|emb|embed|embedding|dim|d|v|vec|vector|x|z|f|feat|feature)?_?\d+"


def assign_roles(
    table: Table, options: ReadOptions, settled: Layout, *, trials_file: bool
) -> Roles:
    """Settled roles stand. Where guessing comes to the same, its notes say how it got there."""
    roles = narrowed(table, options, settled, trials_file=trials_file)
    try:
        _guess(roles, options, table, trials_file)
        stands = not settled.layout or roles.recorded() == settled
    except InputError:
        if not settled.layout:
            raise
        stands = False
    if not stands:
        roles = narrowed(table, options, settled, trials_file=trials_file)
        claim_as_settled(roles)
    roles.total_rows = set(names.PLAIN_TOTAL if settled.total_rows is None else settled.total_rows)
    if settled.negated is not None:
        roles.negated = settled.negated
    return roles


def _guess(roles: Roles, options: ReadOptions, table: Table, trials_file: bool) -> None:
    claim_places(roles, options, trials_file=trials_file)
    _claim_impressions(roles, options)
    if roles.layout != "outcomes":
        _find_layout(roles, options, table)
        claim_scores(roles, options, logged=roles.layout in ("metrics", "text", "vectors"))


def _claim_impressions(roles: Roles, options: ReadOptions) -> None:
    """Beside clicks, what was shown is the count, and the clicks are the score."""
    free = roles.columns.leading
    clicks = next((column for column in free if names.is_clicks(column.name)), None)
    if clicks is None or not clicks.may_be_score or options.layout in ("wide", "metrics"):
        return
    if not roles.time or not (roles.has("state") or free_labels(roles) or free_ids(roles)):
        return
    shown = next((column for column in free if column.is_named(names.IMPRESSIONS)), None)
    if shown and not roles.has("count") and options.layout != "events":
        roles.columns.claim(shown, "count")
    # The last row may be the total.
    values = set(map(loosely, set(clicks.cells[:-1])))
    are_events = not roles.has("count") and values <= {0, 1, None}
    are_shown = roles.has("count") and roles.column("count").is_named(names.IMPRESSIONS)
    if (are_events or are_shown) and options.score is None:
        roles.columns.claim(clicks, "score")


def _find_layout(roles: Roles, options: ReadOptions, table: Table) -> None:
    asked = options.layout
    long = asked in ("events", "counts") or roles.has("state", "count", "user")
    if roles.has("entropy") and long:
        raise InputError("Pass either --entropy, or --state and --count, not both.")
    if not roles.time:
        _claim_numbered_rows(roles, options)
    elif asked in ("text", "vectors") or roles.has("text"):
        if roles.has("state") or not _claim_outputs(roles, asked or "text"):
            raise InputError(
                "Name one column of generated text with --text (and none with --state), or bring "
                "vectors as columns e0, e1, ... or as a column of lists."
            )
    elif asked == "wide":
        if roles.has("state"):
            raise InputError("Pass either --layout wide or --state, not both.")
        claim_score_among_states(roles, options)
        claim_states(roles, options)
    elif asked == "metrics" or roles.has("entropy") or (not long and _logs_entropy(roles)):
        claim_logged(roles, options)
    else:
        _find_states(roles, options, table, long)


def _logs_entropy(roles: Roles) -> bool:
    found = entropies(roles.columns)
    if found and roles.columns.usual(names.STATE) and rows_per_step(roles) >= 1.5:
        return False
    return not all(is_state_named_like_entropy(roles, column) for column in found)


def _find_states(roles: Roles, options: ReadOptions, table: Table, long: bool) -> None:
    """They are the values of one column, or outputs to be clustered, or the columns themselves."""
    columns = roles.columns
    if not columns.claim_usual(names.STATE, "state", lambda column: bool(column.distinct)):
        if not long and _claim_outputs(roles, None):
            return
        long = long or table.gaps_are_zero
        if not long and not _looks_long(roles):
            _claim_columns_of_numbers(roles, options)
            return
        if not long and not is_weighted(roles) and is_trainers_log(columns.free):
            claim_logged(roles, options)
            return
        _claim_user(roles, options)
        columns.claim(_choose_state(roles), "state")
    _claim_user(roles, options)
    if options.layout != "events" and not columns.claim_usual(names.COUNT, "count"):
        _claim_count(roles, required=options.layout == "counts")
    roles.layout = "counts" if roles.has("count") else "events"


def _claim_columns_of_numbers(roles: Roles, options: ReadOptions) -> None:
    """They are the states, unless they are a run's measurements."""
    columns = roles.columns
    trainer = trainer_of(column.title for column in columns.free[:NAMED_COLUMNS])
    if trainer and is_trainers_log(columns.free) and not options.include:
        # Some of a trainer's own metrics may well add up to a whole.
        claim_logged(roles, options)
        return
    claim_score_among_states(roles, options)
    beside, reason = ([], "") if options.include else side_columns(free_quantities(roles))
    for column in beside:
        columns.claim(column, "not a state")
    if not options.include and is_log_of_scores(roles):
        for column in beside:
            columns.release(column)
        claim_logged(roles, options)
        return
    if beside:
        roles.notes.append(f"Left out {counted(len(beside), 'column')}: {reason}.")
        roles.hints.append(f"To keep {titles(beside)} among the states, pass --include.")
    check_is_distribution(free_quantities(roles))
    claim_states(roles, options)


def _claim_user(roles: Roles, options: ReadOptions) -> None:
    """With nothing else to be the state, customers are: their shares of the sales, say."""
    if roles.has("user") or not roles.settled.seeks("user", options.user):
        return
    users = [column for column in roles.columns.leading if names.is_user(column.name)]
    others = [column for column in (*free_labels(roles), *free_ids(roles)) if column not in users]
    if users and (others or roles.has("state")):
        roles.columns.claim(users[0], "user")


def _claim_numbered_rows(roles: Roles, options: ReadOptions) -> None:
    """Only logged values can do without a clock, and only if the rows are one series a run."""
    columns = roles.columns
    if options.layout not in (None, "metrics") or roles.has(
        "state", "count", "text", "branch step"
    ):
        raise no_clock(columns)
    if not (roles.has("entropy") or is_trainers_log(columns.free)) and all(
        is_state_named_like_entropy(roles, column) for column in entropies(columns)
    ):
        raise no_clock(columns)
    claim_logged(roles, options)
    logged = columns.all[roles.main].cells
    for label in free_labels(roles):
        own = list(compress(label.cells, logged))
        if len(set(own)) > 1 and (label.at == 0 or len(set(own)) * 2 <= len(own)):
            raise InputError(
                "No column looks like a step or a date, and the rows differ in "
                f"{quote(label.title)}. Name the step with --time; or, to number the rows, pass "
                "--run or --exclude for that column."
            )
    roles.notes.append(
        "No column counts the steps, so the rows were numbered from 1 in the file's order. If "
        "one does, name it with --time."
    )


def _looks_long(roles: Roles) -> bool:
    """Several rows a step, told apart by a label or by the only column left."""
    ids = free_ids(roles)
    labels = free_labels(roles) + ids
    quantities = [column for column in free_quantities(roles) if column not in labels]
    if not quantities or sum(len(column.distinct) < len(column.cells) for column in ids) > 1:
        return bool(labels)
    if rows_per_step(roles) < 1.5:
        return False
    weighted = is_weighted(roles)
    likely = any(column.is_named(names.LIKELY_STATE) for column in labels)
    if len(quantities) == 1:
        return bool(labels) or not names.is_metric(quantities[0].name)
    return (weighted and (bool(labels) or len(quantities) == 2)) or (
        likely and not one_row_each(roles, labels)
    )


def _choose_state(roles: Roles) -> Profile:
    labels, ids = free_labels(roles), free_ids(roles)
    if any(column.is_named(names.LIKELY_STATE) for column in labels):
        ids = [column for column in ids if column.words & set(names.LIKELY_STATE)]
    labels += [column for column in ids if not column.words & names.ACTOR]
    if not labels:
        weights = names.COUNT + names.AMOUNT
        labels = [column for column in free_quantities(roles) if not column.is_named(weights)]
        labels = labels or ids
        if any(column.has_fractions for column in labels):
            raise no_distribution(labels)
    varied = [column for column in labels if len(column.distinct) > 1] or labels
    # A column that differs in every row is an id.
    repeating = [
        column for column in varied if len(column.distinct) < max(20, 0.95 * len(column.cells))
    ]
    candidates = repeating or varied
    # Beside an item, a country says who saw it.
    rest = [column for column in candidates if not names.is_segment(column.name)]
    if len(rest) == 1 and rest[0].words & names.GOODS:
        return rest[0]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"No column holds a state. Name it with --state. {LAYOUTS_HINT}")
    raise InputError(
        f"More than one column could be the state: {titles(candidates)}. Choose one with --state."
    )


def _claim_count(roles: Roles, *, required: bool) -> None:
    """For a table in which no column has a count's name."""
    state, numbers = roles.column("state"), free_quantities(roles)
    weights = [column for column in numbers if column.is_named(names.AMOUNT)]
    if not required and _rows_are_events(roles):
        # Most numbers beside an event describe it, as a rating or a duration does.
        numbers = [
            column
            for column in numbers
            if (names.is_amount(column.name) or column in weights)
            and not names.is_probability(column.name)
        ]
    labels = [state, *free_labels(roles)]
    if roles.has("user"):
        labels.append(roles.column("user"))
    if not required and not (numbers and one_row_each(roles, labels)):
        if weights:
            roles.notes.append("Each row counts once.")
            roles.hints.append(f"To weigh the rows by {titles(weights)}, pass --count.")
        return
    candidates = [column for column in numbers if _may_be_count(roles, column)]
    if len(candidates) == 1:
        roles.columns.claim(candidates[0], "count")
    elif candidates or required:
        among = f" ({titles(candidates)})" if candidates else ""
        raise InputError(
            f"Which column says how much each {quote(state.title)} had{among}? Name it with "
            "--count, or pass --layout events to count the rows."
        )
    elif one_row_each(roles, [state]):
        raise no_distribution(numbers)


def _rows_are_events(roles: Roles) -> bool:
    """Whether each has a time of its own, or is somebody's rating of something."""
    if len(roles.column("state").distinct) < 2:
        return False
    free = roles.columns.leading
    rated = any(names.is_rating(column.name) for column in free)
    by_someone = roles.has("user") or any(column.words & names.ACTOR for column in free)
    timed = roles.columns.all[roles.time[0]].is_unix_time
    return rows_per_step(roles) < 1.1 or (rated and (by_someone or timed))


def _may_be_count(roles: Roles, column: Profile) -> bool:
    """A probability weighs a state only as its part of the step's whole, not as a confidence."""
    if names.is_metric(column.name) or names.is_rating(column.name):
        return False
    if not names.is_probability(column.name):
        return True
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    for key, cell in zip(step_keys(roles), column.cells, strict=True):
        sums[key] += loosely(cell) or 0
    whole = 100 if max(column.numbers) > 1 else 1
    return median(sums.values()) <= 1.05 * whole


def _claim_outputs(roles: Roles, asked: str | None) -> bool:
    """Claim the columns of the text or the vectors layout, if the table has them."""
    columns = roles.columns
    vector = [] if asked == "text" else _vector_columns(roles, forced=asked == "vectors")
    has_text = columns.claim_usual(
        names.TEXT, "text", lambda column: _is_text(column, bool(vector))
    )
    if not has_text and not vector:
        prose = [column for column in columns.leading if column.content == "prose"]
        answers = [column for column in prose if not column.is_named(names.PROMPT)] or prose
        if not answers:
            return False
        # Long names beside a count are states, not outputs.
        if not asked and (free_labels(roles) or rows_per_step(roles) < 1.5 or is_weighted(roles)):
            return False
        if len(answers) > 1:
            raise InputError(f"The text could be {titles(answers)}. Choose one with --text.")
        columns.claim(answers[0], "text")
    columns.claim_usual(names.PROMPT, "prompt")
    columns.claim_usual(("count",), "count")
    for column in vector:
        columns.claim(column, "vector")
    roles.layout = "vectors" if vector else "text"
    return True


def _is_text(column: Profile, beside_vectors: bool) -> bool:
    """A column named "output" or "answer" that holds short labels is a state."""
    if column.content == "prose" or names.key(column.name) == "text":
        return True
    wordy = sum(" " in cell for cell in column.distinct) * 2 > len(column.distinct) > 50
    return column.content == "label" and (wordy or beside_vectors)


def _vector_columns(roles: Roles, *, forced: bool) -> list[Profile]:
    free = roles.columns.leading
    if lists := [column for column in free if column.content == "vector"]:
        named = [column for column in lists if re.search("emb|vec", column.name.lower())]
        others = [column for column in free if column.content in ("prose", "label")]
        return (named or lists)[:1] if named or forced or not others else []
    several = roles.columns.unclaimed if rows_per_step(roles) >= 1.5 else []
    numbered = [column for column in several if re.fullmatch(_DIMENSION, names.key(column.name))]
    if len(numbered) < 2:
        return quantities(roles.columns.unclaimed) if forced else []
    # Numbered columns of counts are states.
    fractional = any(value % 1 or value < 0 for column in numbered[:8] for value in column.numbers)
    return numbered if forced or fractional else []
