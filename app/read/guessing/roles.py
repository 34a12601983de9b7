"""Which columns say where a row belongs: its run, trial and step."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.layout import UNSETTLED, Layout
from collapsescope.app.read.options import ReadOptions, RowKind
from collapsescope.app.read.tables.table import EXAMPLE, Table

from . import names
from .clock import clock_by_content, find_clock, is_rounded_epoch, no_clock
from .columns import Columns, Profile, titles
from .entropy import entropies
from .score_names import SCORE


@dataclass
class Roles:
    """Column numbers by role. `layouts.find_layout` fills in what a row measures.

    `time` is empty for logged values that are numbered by row. `beside` has the scores and what
    else says nothing of the diversity. `total_rows` are the labels whose rows are left out;
    `settled`, the guesses that were given. `run_parts` divide `run` further.
    """

    columns: Columns
    layout: RowKind | Literal["outcomes"] = "events"
    time: list[int] = field(default_factory=list)
    run: int | None = None
    run_parts: list[int] = field(default_factory=list)
    trial: int | None = None
    branch: int | None = None
    intervention: int | None = None
    state: int | None = None
    count: int | None = None
    text: int | None = None
    prompt: int | None = None
    vector: list[int] = field(default_factory=list)
    states: list[int] = field(default_factory=list)
    measures: dict[str, int] = field(default_factory=dict)
    beside: dict[str, int] = field(default_factory=dict)
    filters: dict[int, set[str]] = field(default_factory=dict)
    excluded_states: set[str] = field(default_factory=set)
    total_rows: set[str] = field(default_factory=set)
    negated: bool = False
    synthetic: bool = False
    settled: Layout = UNSETTLED
    notes: list[str] = field(default_factory=list)

    @property
    def is_long(self) -> bool:
        """Whether a step has many rows, which are counted."""
        return self.layout in ("events", "counts", "text", "vectors")

    def name(self, at: int) -> str:
        return self.columns.all[at].title


def matches(cell: str, wanted: set[str]) -> bool:
    """A spreadsheet may have written 1 as 1.0."""
    return cell in wanted or cell.removesuffix(".0") in wanted


def _given(columns: Columns, name: str | None, option: str, trials_file: bool) -> Profile | None:
    """In a trials file, options that name columns apply only where it has them."""
    if name is None:
        return None
    return columns.find(name) if trials_file else columns.named(name, option)


def narrowed(table: Table, options: ReadOptions, *, trials_file: bool) -> Roles:
    """No roles yet, but --where and --exclude are applied."""
    if not table.sample:
        raise InputError(f"The file has a header but no rows below it. {EXAMPLE}")
    columns = Columns(table, table.sample)
    filters: dict[int, set[str]] = {}
    for name, value in options.where:
        if column := _given(columns, name, "where", trials_file):
            filters.setdefault(column.at, set()).add(value.strip())
    kept = [row for row in table.sample if all(matches(row[at], filters[at]) for at in filters)]
    if 0 < len(kept) < len(table.sample):
        columns = Columns(table, kept)
    roles = Roles(columns, filters=filters)

    for name in options.exclude:
        if column := columns.find(name):
            columns.claim(column, "excluded")
        else:
            roles.excluded_states.add(name)
    return roles


def assign_roles(roles: Roles, options: ReadOptions, *, trials_file: bool) -> None:
    columns = roles.columns
    chosen = {
        role: columns.claim(column, role)
        for role in ("time", "state", "count", "text", "prompt", "entropy", "dominance")
        if (column := _given(columns, getattr(options, role), role, trials_file))
    }
    given = (_given(columns, name, "run", trials_file) for name in options.runs)
    runs = list(dict.fromkeys(columns.claim(each, "run") for each in given if each))
    named = None if (options.score or "").strip().lower() == "none" else options.score
    if score := _given(columns, named, "score", trials_file):
        if not score.may_be_score:
            raise InputError(
                f"--score needs numbers, but {quote(score.title)} holds "
                f"{listing(score.distinct, 3)}. Name another column."
            )
        roles.beside[SCORE] = columns.claim(score, SCORE)
    _claim_marks(roles)
    _claim_series(roles, runs)
    roles.time = [chosen["time"]] if "time" in chosen else _find_time(roles, chosen.get("entropy"))
    if roles.run is not None and not runs and _is_no_run(roles, columns.all[roles.run]):
        del columns.roles[roles.run]
        roles.run = None
    claim_filters(roles)
    roles.state, roles.count = chosen.get("state"), chosen.get("count")
    roles.text, roles.prompt = chosen.get("text"), chosen.get("prompt")
    roles.measures = {name: chosen[name] for name in ("entropy", "dominance") if name in chosen}
    if trials_file:
        _claim_outcomes(roles)


def claim_filters(roles: Roles) -> None:
    for at, wanted in roles.filters.items():
        if len(wanted) == 1:
            roles.columns.roles.setdefault(at, "filter")


def _is_no_run(roles: Roles, column: Profile) -> bool:
    """In "step,walk,run,jump", no step comes twice, and the run's number is seldom the same."""
    steps = set(zip(*(roles.columns.all[at].cells for at in roles.time), strict=True))
    once = len(steps) == len(column.cells) and roles.branch is None and not roles.notes
    changes = sum(earlier != later for earlier, later in pairwise(column.cells))
    others = [each for each in roles.columns.free[:50] if each.content == "number"]
    return once and column.content == "number" and changes > len(steps) / 3 + 1 and bool(others)


def _claim_marks(roles: Roles) -> None:
    """The columns that this product adds to the files that it writes."""
    columns = roles.columns
    marked = columns.claim_usual(names.PROVENANCE, "mark", lambda c: c.distinct == ["synthetic"])
    roles.synthetic = marked is not None
    version = columns.claim_usual(names.FORMAT_VERSION, "format version")
    if version is not None and max(columns.all[version].numbers, default=1) > 1:
        raise InputError("This file was written by a newer collapsescope. Upgrade to read it.")


def _claim_series(roles: Roles, runs: list[int]) -> None:
    columns = roles.columns
    if runs:
        # One setting may have been run with several seeds, which must not be pooled either.
        groups = [columns.all[at] for at in runs]
        seed = columns.claim_usual(names.RUN, "run", lambda each: _divides(each, groups))
        roles.run, *roles.run_parts = runs if seed is None else [*runs, seed]
    else:
        roles.run = columns.claim_usual(names.RUN, "run")
    if columns.find("trial") or columns.find("trial_id") or columns.find("intervention"):
        roles.branch = columns.claim_usual(names.BRANCH, "branch step")
    else:
        roles.branch = columns.claim_usual(names.BRANCH[:1], "branch step")
    if roles.branch is not None:
        roles.trial = columns.claim_usual(names.TRIAL, "trial")
        roles.intervention = columns.claim_usual(names.INTERVENTION, "intervention")
        return
    trial = next(
        (c for c in columns.free[:50] if names.rank(c.name, names.TRIAL) is not None), None
    )
    if trial is None or not trial.distinct:
        return
    if roles.run is not None or "" in trial.cells or columns.find("intervention"):
        raise InputError(
            f"There is a {quote(trial.name)} column but no branch_step, so the trials cannot be "
            f"placed. Add branch_step, or pass --run or --exclude for {quote(trial.name)}."
        )
    roles.run = columns.claim(trial, "run")
    roles.notes.append(f"With no branch_step, each {quote(trial.name)} is a run of its own.")


def _divides(column: Profile, groups: list[Profile]) -> bool:
    keys = list(zip(*(each.cells for each in groups), strict=True))
    return len(set(zip(column.cells, keys, strict=True))) > len(set(keys))


def _find_time(roles: Roles, given_entropy: int | None) -> list[int]:
    columns = roles.columns
    logged = [each for each in entropies(columns) if not names.is_letter(each.name)]
    entropy = next(iter(logged), None) if given_entropy is None else columns.all[given_entropy]
    clock = find_clock(columns, entropy, roles.run)
    if clock is None:
        # A trials file of outcomes may give the branch step and no other.
        if roles.branch is not None and columns.find("recovered"):
            at, roles.branch = roles.branch, None
            return [at]
        clock = clock_by_content(columns, logged=entropy is not None)
        return [columns.claim(clock, "time")] if clock else []
    if entropy and is_rounded_epoch(clock, entropy):
        return []
    at = columns.claim_only(clock, "time")
    if names.key(roles.name(at)) in ("year", "yr"):
        for part in (("month", "mo"), ("quarter", "qtr")):
            finer = columns.claim_usual(part, "time", lambda each: len(each.distinct) > 1)
            if finer is not None:
                roles.notes.append(
                    f"Time is {titles([columns.all[at], columns.all[finer]])}, joined."
                )
                return [at, finer]
    return [at]


def _claim_outcomes(roles: Roles) -> None:
    columns = roles.columns
    recovered = columns.claim_usual(names.RECOVERED, "recovered")
    if recovered is None:
        return
    trials = columns.claim_usual(names.TRIALS + names.COUNT, "trials")
    if trials is None:
        raise InputError('Outcomes need the columns "step,trials,recovered"; "trials" is missing.')
    roles.layout, roles.measures = "outcomes", {"trials": trials, "recovered": recovered}
    if roles.branch is not None:
        roles.time, roles.branch = [roles.branch], None
    if not roles.time:
        raise no_clock(columns)
    if roles.intervention is None:
        roles.intervention = columns.claim_usual(names.INTERVENTION, "intervention")
