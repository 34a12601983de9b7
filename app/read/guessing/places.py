"""Which columns say where a row belongs: its run, its trial and its step.

The clock is a training step before a date, and never a duration.
"""

import re
from itertools import compress, pairwise

from collapsescope.app.errors import InputError, check_format, listing, quote
from collapsescope.app.read.cells.dates import from_digits, from_unix
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.layout import Role
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.tables.table import EXAMPLE, is_value

from . import names
from .columns import NAMED_COLUMNS, Columns, Profile, titles
from .logged import entropies
from .roles import Roles, given_column

_NAMED_BY_OPTIONS: tuple[Role, ...] = (
    "time",
    "state",
    "count",
    "text",
    "prompt",
    "entropy",
    "dominance",
)
# Such as "grpo_step", "timesteps_total" or "training_iteration"; steps are the finer count.
_COUNTER = re.compile(r"(?:.+_)?(?:(?:time)?(step)|iter(?:ation)?|update)s?(?:_total)?")
# These can also say how long something took.
_SPAN = {"time", "steps", "timesteps", "iterations"}
_ROWS_EXAMINED = 2_000


def claim_places(roles: Roles, options: ReadOptions, *, trials_file: bool) -> None:
    """The columns that the options name come first."""
    columns = roles.columns
    claim_given(roles, options, trials_file=trials_file)
    run_is_given = roles.has("run")
    _claim_marks(roles)
    _claim_series(roles)
    if not roles.has("time"):
        _claim_time(roles)
    if roles.has("run") and not run_is_given and _is_no_run(roles, roles.column("run")):
        columns.release(roles.column("run"))
    roles.claim_filters()
    if trials_file and columns.claim_usual(names.RECOVERED, "recovered"):
        _claim_outcomes(roles)


def claim_given(roles: Roles, options: ReadOptions, *, trials_file: bool) -> None:
    columns = roles.columns
    given: list[tuple[Role, str | None]] = [
        (role, getattr(options, role)) for role in _NAMED_BY_OPTIONS
    ]
    given += [("run", name) for name in options.runs]
    optional: list[tuple[Role, str | None]] = [("score", options.score), ("user", options.user)]
    given += [(role, name) for role, name in optional if (name or "").strip().lower() != "none"]
    for role, name in given:
        column = given_column(columns, name, role, trials_file)
        if column is None:
            continue
        if role == "score" and not column.may_be_score:
            raise InputError(
                f"--score needs numbers, but {quote(column.title)} holds "
                f"{listing(column.distinct, 3)}. Name another column."
            )
        columns.claim(column, role)


def _claim_marks(roles: Roles) -> None:
    """The columns that this product adds to the files that it writes."""
    columns = roles.columns
    columns.claim_usual(names.PROVENANCE, "mark", lambda column: column.distinct == ["synthetic"])
    versioned = columns.claim_usual(names.FORMAT_VERSION, "format version")
    if versioned:
        check_format(max(roles.column("format version").numbers, default=1), 1, "This file")


def _claim_series(roles: Roles) -> None:
    columns = roles.columns
    # One setting may have been run with several seeds, which must not be pooled either.
    groups = [columns.all[at] for at in columns.claimed("run")]
    if run := columns.usual(names.RUN, lambda column: not groups or _divides(column, groups)):
        columns.claim_only(run, "run")
    has_trials = columns.find("trial") or columns.find("trial_id") or columns.find("intervention")
    if columns.claim_usual(names.BRANCH if has_trials else names.BRANCH[:1], "branch step"):
        columns.claim_usual(names.TRIAL, "trial")
        columns.claim_usual(names.INTERVENTION, "intervention")
        return
    trial = next((column for column in columns.leading if column.is_named(names.TRIAL)), None)
    if trial is None or not trial.distinct:
        return
    if roles.has("run") or "" in trial.cells or columns.find("intervention"):
        raise InputError(
            f"There is a {quote(trial.name)} column but no branch_step, so the trials cannot be "
            f"placed. Add branch_step, or pass --run or --exclude for {quote(trial.name)}."
        )
    columns.claim(trial, "run")
    roles.notes.append(f"With no branch_step, each {quote(trial.name)} is a run of its own.")


def _divides(column: Profile, groups: list[Profile]) -> bool:
    keys = list(zip(*(group.cells for group in groups), strict=True))
    return len(set(zip(column.cells, keys, strict=True))) > len(set(keys))


def _is_no_run(roles: Roles, run: Profile) -> bool:
    """In "step,walk,run,jump", no step comes twice, and the run's number is seldom the same."""
    if run.content != "number" or run.is_named(names.TRIAL) or roles.has("branch step"):
        return False
    steps = set(zip(*(roles.columns.all[at].cells for at in roles.time), strict=True))
    changes = sum(earlier != later for earlier, later in pairwise(run.cells))
    beside_numbers = any(column.content == "number" for column in roles.columns.leading)
    return len(steps) == len(run.cells) and changes > len(steps) / 3 + 1 and beside_numbers


def _claim_outcomes(roles: Roles) -> None:
    columns = roles.columns
    if not columns.claim_usual(names.TRIALS + names.COUNT, "trials"):
        raise InputError('Outcomes need the columns "step,trials,recovered"; "trials" is missing.')
    roles.layout = "outcomes"
    if not roles.time:
        raise no_clock(columns)
    columns.claim_usual(names.INTERVENTION, "intervention")


def _claim_time(roles: Roles) -> None:
    columns = roles.columns
    worded = (found for found in entropies(columns) if not names.is_letter(found.name))
    entropy = roles.column("entropy") if roles.has("entropy") else next(worded, None)
    ranked = [
        (rank, column.at)
        for column in columns.free[:NAMED_COLUMNS]
        if (rank := _rank(column, columns, entropy, roles.at("run")))
    ]
    if not ranked:
        # A trials file of outcomes may give the branch step and no other.
        outcomes = roles.has("branch step") and columns.find("recovered")
        if not outcomes and (clock := _clock_by_content(columns, logged=entropy is not None)):
            columns.claim(clock, "time")
        return
    clock = columns.all[min(ranked)[1]]
    if entropy and _is_rounded_epoch(clock, entropy):
        return
    columns.claim_only(clock, "time")
    if names.key(clock.name) in ("year", "yr"):
        finer = columns.usual(
            ("month", "mo", "quarter", "qtr"), lambda part: len(part.distinct) > 1
        )
        if finer:
            columns.claim_only(finer, "time")
            roles.notes.append(Routine(f"Time is {titles([clock, finer])}, joined."))


def _rank(
    column: Profile, columns: Columns, entropy: Profile | None, run: int | None
) -> tuple[bool, float] | None:
    """The likelier clock has the lower rank: (a doubt, its name's place)."""
    usual = names.rank(column.name, names.TIME)
    counter = _COUNTER.fullmatch(names.key(column.name))
    if (usual is None and not counter) or column.content in ("empty", "prose"):
        return None
    if names.is_duration(column.name):
        return None
    # Whatever counts the training comes just before the epoch, and W&B's count of calls last.
    epoch, words = names.rank("epoch", names.TIME) or 0, column.words
    may_count = counter and (usual is None or usual > epoch)
    rises, falls = _moves(column, run) if may_count or words & _SPAN else (0, 0)
    spans = bool(words & _SPAN) and min(rises, falls) > (rises + falls) / 4
    metric = "/" in column.name and "epoch" not in words
    if (metric or (entropy and falls and words & _SPAN)) and _is_measured(column):
        return None
    if may_count:
        if rises > 3 * falls and column.content == "number" and not column.has_fractions:
            usual = None
        elif usual is None:
            return None
    place = epoch - (0.3 if counter and counter[1] else 0.2) if usual is None else usual
    if column.name == "_step":
        place = epoch - 0.1
    before = (other.name for other in columns.all[: column.at])
    lettered = names.is_letter(column.name) and names.are_lettered(before)
    doubt = lettered or column.is_amount_named_like_time
    if entropy:
        own = list(compress(column.cells, entropy.cells))
        doubt |= spans or len(set(own)) == 1 < len(own) or own.count("") > len(own) / 2
    return doubt, place


def _moves(column: Profile, run: int | None) -> tuple[int, int]:
    """How often it rises, and how often it falls, from one row of a run to the next."""
    by_run: dict[str, list[float]] = {}
    for row in column.sample[:_ROWS_EXAMINED]:
        if (value := loosely(row[column.at])) is not None:
            by_run.setdefault("" if run is None else row[run], []).append(value)
    pairs = [pair for values in by_run.values() for pair in pairwise(values)]
    return sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)


def _is_measured(column: Profile) -> bool:
    """Whether it holds fractions that are neither evenly spaced nor dates."""
    if column.content != "number" or not column.has_fractions:
        return False
    if from_unix(column.numbers[0]) or from_digits(column.distinct[0]):
        return False
    values = sorted({value for value in map(loosely, column.distinct) if value is not None})
    gaps = [later - earlier for earlier, later in pairwise(values)]
    return len(gaps) > 1 and max(gaps) > 2.1 * min(gaps)


def _is_rounded_epoch(clock: Profile, entropy: Profile) -> bool:
    """Trainers print the epoch to a few decimals, so that several steps share one."""
    own = list(compress(clock.cells, entropy.cells))
    rounded = "epoch" in clock.words and all("." in cell for cell in own)
    return rounded and len(set(own)) < len(own) and not _moves(clock, None)[1]


def _clock_by_content(columns: Columns, *, logged: bool) -> Profile | None:
    """For a table in which no column has a clock's name. `logged` says that it holds entropy."""
    free = [column for column in columns.leading if column.content != "empty"]
    if not free or is_value(free[0].name):
        if logged and not free:
            return None
        raise InputError(f"The first row holds values, not column names. Add a header. {EXAMPLE}")
    by_someone = any(column.words & names.PERSON for column in free)
    has_texts = any(column.content == "prose" for column in free)
    plain = {word for word in names.TIME if len(word) > 1} - {"time", "steps"}

    def fits(column: Profile) -> bool:
        if column.content == "prose" or (has_texts and column.is_named(names.PROMPT)):
            return False
        if by_someone and names.is_id(column.name):
            return False  # Ratings are often sorted by user and by item.
        timed = names.is_duration(column.name) or "time" in column.words
        shares = column.is_named(names.DOMINANCE + names.P_REC)
        if logged and column.content == "number" and (timed or shares or _is_measured(column)):
            return from_unix(column.numbers[0]) is not None
        return not names.is_metric(column.name) and not names.is_entropy(column.name)

    def is_named(column: Profile) -> bool:
        wobbles = _is_measured(column) and min(_moves(column, None)) > 0
        named = column.words & plain and not names.is_duration(column.name)
        return bool(named) and not wobbles

    for candidates in (
        [column for column in free if is_named(column) and fits(column)],
        [column for column in free if column.content == "date" or column.is_unix_time],
        [column for column in free[:2] if _rises(column) and fits(column) and column.name],
        [column for column in free[:1] if _rises(column) and fits(column)],
    ):
        if candidates:
            return candidates[0]
    return None


def _rises(column: Profile) -> bool:
    found = [re.search(r"\d+(\.\d+)?", cell) for cell in column.distinct]
    values = [float(digits[0]) for digits in found if digits]
    return len(values) > max(1, len(found) - 2) and values[:-1] == sorted(values[:-1])


def no_clock(columns: Columns) -> InputError:
    if any(column.content == "prose" for column in columns.all):
        return InputError(
            "It holds texts with no step or date. If they are one version's answers, bring each "
            "version's file together, the oldest first, or an audit of the earlier ones as "
            "--since. Or name the step's column with --time; the columns are "
            f"{titles(columns.all)}."
        )
    return InputError(
        f"None of the columns ({titles(columns.all)}) looks like a step or a date. Name it with "
        f"--time. {EXAMPLE}"
    )
