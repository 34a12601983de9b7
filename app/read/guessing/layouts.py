"""Which layout a table is in, and which columns hold its states, counts or entropy."""

from collections import Counter

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.tables.table import Table

from . import names
from .candidates import (
    free_ids,
    free_labels,
    free_quantities,
    is_weighted,
    may_be_count,
    one_row_each,
    rows_per_step,
)
from .clock import no_clock
from .columns import Profile, titles
from .distribution import (
    LAYOUTS_HINT,
    check_is_distribution,
    no_distribution,
    set_aside_side_columns,
)
from .entropy import choose_entropy, entropies, is_negated, is_trainers_log, no_entropy
from .namesakes import is_state_named_like_entropy, states_among
from .output_columns import claim_outputs
from .roles import Roles
from .scores import claim_score_among_states


def find_layout(roles: Roles, options: ReadOptions, table: Table) -> None:
    columns, layout = roles.columns, options.layout
    long = layout in ("events", "counts") or roles.state is not None or roles.count is not None
    if "entropy" in roles.measures and long:
        raise InputError("Pass either --entropy, or --state and --count, not both.")
    if not roles.time:
        return _numbered_by_row(roles, options)
    if layout in ("text", "vectors") or roles.text is not None:
        if roles.state is not None or not claim_outputs(roles, layout or "text"):
            raise InputError(
                "Name one column of generated text with --text (and none with --state), or bring "
                "vectors as columns e0, e1, ... or as a column of lists."
            )
        return None
    if layout == "wide":
        claim_score_among_states(roles, options)
        return _wide(roles, options)
    if layout == "metrics" or "entropy" in roles.measures:
        return _metrics(roles)

    if not long and (found := entropies(columns)):
        has_states = rows_per_step(roles) >= 1.5 and any(
            names.rank(each.name, names.STATE) is not None for each in columns.free
        )
        if not has_states and not all(is_state_named_like_entropy(roles, c) for c in found):
            return _metrics(roles)
    if roles.state is None:
        roles.state = columns.claim_usual(names.STATE, "state", lambda each: bool(each.distinct))
    if roles.state is None and not long and claim_outputs(roles, None):
        return None
    if roles.state is None and table.gaps_are_zero:
        long = True
    if roles.state is None and (long or _looks_long(roles)):
        if not long and not is_weighted(roles) and is_trainers_log(columns.free):
            raise no_entropy(columns.free)
        roles.state = columns.claim(_choose_state(roles), "state")
    if roles.state is None:
        claim_score_among_states(roles, options)
        set_aside_side_columns(roles, free_quantities(roles), options)
        if is_trainers_log(columns.free):
            raise no_entropy(columns.free)
        check_is_distribution(free_quantities(roles))
        return _wide(roles, options)
    if roles.count is None and layout != "events":
        roles.count = _find_count(roles, required=layout == "counts")
    roles.layout = "events" if roles.count is None else "counts"
    return None


def _numbered_by_row(roles: Roles, options: ReadOptions) -> None:
    """Only logged values can do without a clock, and only if the rows are one series a run."""
    columns = roles.columns
    named = [roles.state, roles.count, roles.text, roles.branch]
    if options.layout not in (None, "metrics") or any(at is not None for at in named):
        raise no_clock(columns)
    if "entropy" not in roles.measures and all(
        is_state_named_like_entropy(roles, each) for each in entropies(columns)
    ):
        raise no_entropy(columns.free) if is_trainers_log(columns.free) else no_clock(columns)
    _metrics(roles)
    logged = columns.all[roles.measures["entropy"]].cells
    for each in free_labels(roles):
        own = [cell for cell, value in zip(each.cells, logged, strict=True) if value]
        if len(set(own)) > 1 and (each.at == 0 or len(set(own)) * 2 <= len(own)):
            raise InputError(
                f"No column looks like a step or a date, and the rows differ in {quote(each.title)}"
                ". Name the step with --time; or, to number the rows, pass --run or --exclude for "
                "that column."
            )
    roles.notes.append(
        "No column counts the steps, so the rows were numbered from 1 in the file's order. If "
        "one does, name it with --time."
    )


def _looks_long(roles: Roles) -> bool:
    """Several rows a step, told apart by a label or by the only column left."""
    ids = free_ids(roles)
    labels = free_labels(roles) + ids
    quantities = [each for each in free_quantities(roles) if each not in labels]
    if not quantities or sum(len(each.distinct) < len(each.cells) for each in ids) > 1:
        return bool(labels)
    if rows_per_step(roles) < 1.5:
        return False
    weighted = is_weighted(roles)
    likely = any(names.rank(each.name, names.LIKELY_STATE) is not None for each in labels)
    if len(quantities) == 1:
        return bool(labels) or not names.is_metric(quantities[0].name)
    return (weighted and (bool(labels) or len(quantities) == 2)) or (
        likely and not one_row_each(roles, labels)
    )


def _choose_state(roles: Roles) -> Profile:
    labels, ids = free_labels(roles), free_ids(roles)
    if any(names.rank(each.name, names.LIKELY_STATE) is not None for each in labels):
        ids = [each for each in ids if names.words(each.name) & set(names.LIKELY_STATE)]
    labels += [each for each in ids if not names.words(each.name) & names.ACTOR]
    if not labels:
        weights = names.COUNT + names.AMOUNT
        labels = [each for each in free_quantities(roles) if names.rank(each.name, weights) is None]
        labels = labels or ids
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
    quantities = free_quantities(roles)
    assert roles.state is not None
    state = columns.all[roles.state]
    weights = [each for each in quantities if names.rank(each.name, names.AMOUNT) is not None]
    if not required and rows_per_step(roles) < 1.1 and len(state.distinct) > 1:
        # Each row is an event with a time of its own, and most numbers beside it describe it.
        quantities = [each for each in quantities if names.is_amount(each.name) or each in weights]
        quantities = [each for each in quantities if not names.is_probability(each.name)]
    if not required and not (quantities and one_row_each(roles, [state, *free_labels(roles)])):
        if weights:
            roles.notes.append(
                f"Each row counts once; to weigh by {titles(weights)}, pass --count."
            )
        return None
    candidates = [each for each in quantities if may_be_count(roles, each)]
    if len(candidates) == 1:
        return columns.claim(candidates[0], "count")
    if not candidates and not required:
        if one_row_each(roles, [state]):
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
    states, suspects = [], []
    for each in columns.unclaimed:
        content = "number" if each.is_whole else each.content
        holds_numbers = content == "number" or (content == "empty" and each.name)
        named = holds_numbers and (
            names.is_derived(each.name)
            or names.is_id(each.name)
            or each.is_identifier
            or each.is_time_like
        )
        if each.at in included or (holds_numbers and not named):
            states.append(each)
        elif named and each.name and each.content == "number":
            suspects.append(each)
    found = states_among(suspects, states)
    states = sorted(states + found, key=lambda each: each.at)
    roles.notes += [
        f"{quote(each.title)} is not a state; --include makes it one."
        for each in suspects
        if each not in found and names.is_derived(each.name)
    ]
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
        best, notes = choose_entropy(columns)
        entropy = columns.claim(best, "entropy")
        roles.notes += notes
    roles.negated = is_negated(columns, columns.all[entropy])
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
