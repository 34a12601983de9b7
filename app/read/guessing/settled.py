"""Roles as they are recorded in `Guesses`, and roles from that record."""

from collections.abc import Collection

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.layout import Layout

from .roles import Roles
from .score_names import SIDE_ROLES

UNUSED = "not used"
# The role of every column that is not listed.
REST = {"wide": "state", "vectors": "vector"}
_MEASURES = {"entropy": "entropy", "dominance": "dominance", "P_rec": "p_rec"}


def is_among(name: str, recorded: Collection[str]) -> bool:
    """Format 1 bundles hold names as their notes quote them, which clips long ones."""
    return quote(name) in map(quote, recorded)


def recorded_columns(roles: Roles) -> dict[str, tuple[str, ...]]:
    rest = REST.get(roles.layout)
    first = [at for at in (roles.run, *roles.run_parts, *roles.time) if at is not None]
    listed: dict[str, tuple[str, ...]] = {}
    for at in dict.fromkeys([*first, *range(len(roles.columns.all))]):
        role = roles.columns.roles.get(at, UNUSED if rest else None)
        if role and role not in (rest, "excluded", "filter"):
            listed[role] = (*listed.get(role, ()), roles.name(at))
    return listed


def settle_roles(roles: Roles, settled: Layout) -> Roles:
    """Complete the `roles` that the options alone give, with no regard to names or content."""
    assert settled.layout
    columns = roles.columns
    free = columns.unclaimed
    held: dict[str, list[int]] = {}
    for role, titles in sorted(settled.columns.items(), key=lambda item: item[0] == UNUSED):
        for title in titles:
            column = next((each for each in free if each.title == title), None)
            if column is None and role == UNUSED:
                continue
            if column is None:
                raise InputError(
                    f"The {role} was read from the column {quote(title)}, but the columns are "
                    f"{listing((each.title for each in columns.free), 30)}. Read the file afresh."
                )
            free.remove(column)
            held.setdefault(role, []).append(column.at)
            if role != UNUSED:
                columns.claim(column, role)
    one = {role: ats[0] for role, ats in held.items()}
    if rest := REST.get(settled.layout):
        held[rest] = [columns.claim(each, rest) for each in free if each.at not in roles.filters]

    roles.layout, roles.synthetic = settled.layout, "mark" in held
    roles.time, roles.branch = held.get("time", []), one.get("branch step")
    roles.run, roles.run_parts = one.get("run"), held.get("run", [])[1:]
    roles.trial, roles.intervention = one.get("trial"), one.get("intervention")
    roles.state, roles.count = one.get("state"), one.get("count")
    roles.text, roles.prompt = one.get("text"), one.get("prompt")
    roles.states = held["state"] if roles.layout == "wide" else []
    roles.vector = held.get("vector", [])
    roles.measures = {name: one[role] for role, name in _MEASURES.items() if role in one}
    roles.beside = {role: one[role] for role in SIDE_ROLES if role in one}
    needed = {"events": ["state"], "counts": ["state", "count"], "metrics": ["entropy"]}
    if roles.layout == "outcomes":
        needed["outcomes"] = ["trials", "recovered"]
        roles.measures = {name: one[name] for name in needed["outcomes"] if name in one}
        if roles.branch is not None:
            roles.time, roles.branch = [roles.branch], None
    timed = roles.time or roles.layout == "metrics"
    if not timed or not all(map(held.get, needed.get(roles.layout, [rest or "text"]))):
        raise InputError(f"The guesses lack a column that {roles.layout} needs. Read it afresh.")
    return roles
