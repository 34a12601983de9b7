"""Tables that are not yet one of the layouts: trainers' exports, and time across the columns."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import MONTHS, is_date
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names, score_names
from collapsescope.app.read.guessing.score_names import LENGTH, SCORE
from collapsescope.app.read.layout import UNSETTLED, Layout, Shape
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.trainers import signals
from collapsescope.core.collapse.trajectory import MOST_NATS

from .log_rows import has_log_rows, log_rows
from .table import Chunk, Column, Row, Table

ASSUMED_ENTROPY = (
    "A TensorBoard export does not name its metric: the values were assumed to be entropy."
)
# Over its start, an entropy's noise stays within this factor.
_MOST_RISE = 1.25
_QUARTER = re.compile(r"[Qq][1-4]")


def reshaped(table: Table, file_name: str, options: ReadOptions, settled: Layout) -> Table:
    if table.shape == "console":
        return log_rows(table, options) if has_log_rows(table, options) else table
    shape = settled.shape or _shape(table, file_name, options)
    keys = [names.key(name) for name in table.header]
    steps = _steps(table) if shape in ("time across", "turned") else []
    if shape in ("tensorboard", "negated tensorboard") and len(keys) == 3:
        result = _tensorboard(table, file_name, options, settled)
        result = result if shape == "tensorboard" else _negated(result)
    elif shape == "run columns":
        result = _weights_and_biases(table)
    elif shape == "log rows":
        result = log_rows(table, options)
    elif (
        shape in ("metric rows", "unnumbered metric rows")
        and "value" in keys
        and (at := _metric_key(table, settled)) is not None
    ):
        table = table if shape == "metric rows" else _numbered(table, at)
        result = _metric_rows(table, at, keys.index("value"), options, settled)
    elif steps:
        result = _time_across(table, steps, turned=shape == "turned")
        # States may be numbers, under a name that would make them a row's id.
        is_one_label = result.gaps_are_zero and len(result.header) == 3 and not options.state
        if is_one_label and all(loosely(row[0]) is not None for row in result.sample):
            result = replace(result, header=["state", *result.header[1:]])
    else:
        return table
    return replace(result, shape=shape)


def _shape(table: Table, file_name: str, options: ReadOptions) -> Shape:
    keys = [names.key(name) for name in table.header]
    if keys == ["wall_time", "step", "value"]:
        negative = any(row[2].startswith("-") for row in table.sample)
        if negative and names.is_entropy_loss(_metric_named(file_name)):
            return "negated tensorboard"
        named = options.entropy is not None or options.score == table.header[2]
        return "plain" if named else "tensorboard"
    if any(name.endswith("__MIN") for name in table.header) or _is_run_grid(table):
        return "run columns"
    if "value" in keys and options.state is None and (at := _metric_key(table)) is not None:
        unnumbered = options.time is None and _is_unnumbered(table, at)
        return "unnumbered metric rows" if unnumbered else "metric rows"
    if has_log_rows(table, options):
        return "log rows"
    if options.time is None and (steps := _step_columns(table)):
        labels = _label_columns(table, steps)
        side = [row[labels[0]] for row in table.sample] if len(labels) == 1 else []
        logged = any(map(names.is_entropy, side)) or options.score in side
        return "turned" if logged else "time across"
    return "plain"


def _derived(table: Table, header: Row, rows: Sequence[tuple[int, Row]], note: str) -> Table:
    limits.check(len(rows) * len(header), limits.CELLS, "cells", "Export fewer metrics or runs.")
    return replace(table.with_rows(header, lambda: rows), notes=[*table.notes, note])


def _metric_named(file_name: str) -> str:
    """A download is named after its run, and by older TensorBoards after its tag too."""
    stem = re.sub(r"( \(\d+\))?(\.(csv|json|gz|zst))+$", "", file_name.rpartition("/")[2])
    *run, tag = re.split(r"(?:^|[-_,])tag[-_]", stem)
    words = names.words(tag) - {"train", "eval", "val", "policy", "value", "mean"}
    renamed = score_names.is_plain(tag) or (words and all(map(names.is_metric, words)))
    return tag if run or renamed or names.is_entropy(tag) or names.is_entropy_loss(tag) else ""


def _tensorboard(table: Table, file_name: str, options: ReadOptions, settled: Layout) -> Table:
    tag = _metric_named(file_name)
    if names.is_entropy(tag) or names.is_entropy_loss(tag):
        note: str = Routine(
            "A TensorBoard export; the file's name says that its values are entropy."
        )
    elif tag and not settled.shape:
        raise InputError(
            f"This TensorBoard export seems to hold {quote(tag)}, not entropy. If it is a score, "
            "pass --score Value; if it is the entropy after all, --entropy Value."
        )
    elif not settled.shape and (doubt := _unlike_entropy(table)):
        raise InputError(
            f"A TensorBoard export does not name its metric, and these values {doubt}, as a "
            "reward may. If they are a score, pass --score Value; if they are the entropy, "
            "--entropy Value."
        )
    else:
        note = ASSUMED_ENTROPY
    table.notes.append(note)
    usual = options.entropy or ("entropy (bits)" if names.in_bits(tag) else "entropy")
    title = settled.columns.get("entropy") or (usual,)
    return replace(table, header=[*table.header[:2], title[0]])


def _unlike_entropy(table: Table) -> str:
    """A policy's entropy starts near its highest, between 0 and a few nats."""
    values = [value for row in table.sample if (value := loosely(row[2])) is not None]
    if not values:
        return ""
    if min(values) < 0:
        return "go below 0"
    if np.median(values) > MOST_NATS:
        return f"lie above {MOST_NATS}"
    start = np.median(values[: len(values) // 20 + 1])
    rises = np.quantile(values, 0.9, method="lower") > _MOST_RISE * start
    return "rise from their start" if rises else ""


def _negated(table: Table) -> Table:
    def minus(cell: str) -> str:
        return f"-{cell}" if cell[:1].isdigit() else cell.removeprefix("-")

    rows = [(line, [*row[:2], minus(row[2])]) for line, row in table.rows()]
    note = "They are a negative entropy loss, and so were taken to be minus the entropy."
    return _derived(table, table.header, rows, note)


def _is_run_grid(table: Table) -> bool:
    rest = table.header[1:]
    return all(" - " in name for name in rest) and any(
        names.is_entropy(name.rsplit(" - ", 1)[1]) for name in rest
    )


def _weights_and_biases(table: Table) -> Table:
    """Columns are "run - metric", each with a __MIN and a __MAX copy."""
    runs: dict[str, dict[str, int]] = {}
    for at, name in enumerate(table.header[1:], 1):
        run, _, metric = name.rpartition(" - ")
        if not name.endswith(("__MIN", "__MAX")) and not names.is_time(metric):
            title, nth = run or "main", 1
            while metric in runs.get(title, ()):
                nth += 1
                title = f"{run or 'main'} ({nth})"
            runs.setdefault(title, {})[metric] = at
    metrics = list(dict.fromkeys(metric for columns in runs.values() for metric in columns))
    rows = [
        (line, [run, row[0], *cells])
        for line, row in table.rows()
        for run, columns in runs.items()
        if any(cells := [row[columns[metric]] if metric in columns else "" for metric in metrics])
    ]
    note = Routine(
        "A Weights & Biases export: each run has its own column; __MIN and __MAX were left out."
    )
    return _derived(table, ["run", table.header[0], *metrics], rows, note)


def _metric_key(table: Table, settled: Layout = UNSETTLED) -> int | None:
    """The column of a long table that says which metric each value is."""
    for at, name in enumerate(table.header):
        held = {row[at] for row in table.sample}
        if any(title in held for title in settled.columns.get("entropy", ())):
            return at
        if names.is_one_of(name, (*names.METRIC_KEY, "name")) and any(
            names.is_metric(metric) or "entropy" in names.words(metric) for metric in held
        ):
            return at
    return None


def _is_unnumbered(table: Table, key: int) -> bool:
    """MLflow puts a value at step 0 unless it is given a step."""
    step, run = names.likeliest(table.header, ("step",)), names.likeliest(table.header, names.RUN)
    rows = [row for row in table.sample if "entropy" in names.words(row[key])]
    series = {(row[key], run is not None and row[run]) for row in rows}
    return step is not None and len(rows) > len(series) and all(row[step] == "0" for row in rows)


def _as_logged(table: Table) -> list[tuple[int, Row]]:
    """An export may be sorted by metric or by step, which would hide a rollback."""
    rows = list(table.rows())
    clock = names.likeliest(table.header, ("timestamp", "time"))
    if clock is None or names.likeliest(table.header, ("step",)) is None:
        return rows
    cells = [row[clock] for _, row in rows]
    times: Sequence[object] = [loosely(cell) for cell in cells]
    if None in times:
        # Only dates that start with the year sort as text.
        times = [cell if re.match(r"\d{4}-", cell) else None for cell in cells]
    if None in times:
        return rows
    return [rows[at] for at in np.argsort(np.array(times), kind="stable").tolist()]


def _numbered(table: Table, key: int) -> Table:
    """Each run's entropies are counted in time order, and its other values go with them."""
    step, run = names.likeliest(table.header, ("step",)), names.likeliest(table.header, names.RUN)
    rows = [(line, list(row)) for line, row in _as_logged(table)]
    runs: dict[str, dict[str, list[int]]] = {}
    for at, (_, row) in enumerate(rows):
        runs.setdefault("" if run is None else row[run], {}).setdefault(row[key], []).append(at)
    for metrics in runs.values():
        logged = (own for name, own in metrics.items() if "entropy" in names.words(name))
        beat = max(logged, key=len, default=[])
        for own in metrics.values():
            for nth, at in enumerate(own, 1):
                rows[at][1][step or 0] = str(nth if len(own) == len(beat) else bisect(beat, at))
    note = "Every entropy is logged at step 0, so they were counted from 1 in time order."
    return _derived(table, table.header, rows, note)


def _metric_rows(
    table: Table, key: int, value: int, options: ReadOptions, settled: Layout
) -> Table:
    """One row per metric and step, as MLflow writes: give each metric that matters a column."""
    filtered = [text for name, text in options.where if name == table.header[key]]
    rows = [(line, row) for line, row in _as_logged(table) if not filtered or row[key] in filtered]
    found = list(dict.fromkeys(row[key] for _, row in rows if row[key]))
    if options.entropy and names.key(options.entropy) == "value":
        if len(found) > 1:
            raise InputError(
                f"The values mix several metrics: {listing(found)}. Name one with --entropy."
            )
        return table
    wanted = [
        metric
        for metric in found
        if names.is_entropy(metric)
        or metric in (options.entropy, options.dominance)
        or any(metric in titles for titles in settled.columns.values())
        or names.is_one_of(metric, names.DOMINANCE + names.P_REC)
    ]
    if not wanted:
        wanted = [metric for metric in found if score_names.is_loss(metric)]
    beside = score_names.choose(found if settled.seeks(SCORE, options.score) else [])
    also = [*beside.values(), options.score]
    if settled.seeks(LENGTH) and any(map(score_names.is_summed_entropy, wanted)):
        also += score_names.reply_lengths(found)[:1]
    measured = [metric for metric in found if metric in wanted or metric in also]
    wanted = [metric for metric in found if metric in measured or signals.is_signal(metric)]
    if not measured:
        raise InputError(
            f"The file logs {listing(found)}, and none of them is an entropy or a score. Name the "
            "metric that is with --entropy or --score."
        )
    kept = [at for at in range(len(table.header)) if at != value and (filtered or at != key)]

    def spread(row: Row) -> Row:
        return [
            *(row[at] for at in kept),
            *(row[value] if row[key] == name else "" for name in wanted),
        ]

    rows = [(line, spread(row)) for line, row in rows if row[key] in wanted]
    note = Routine(f"One row per metric and step: read {listing(measured)}.")
    return _derived(table, [*(table.header[at] for at in kept), *wanted], rows, note)


def _step_columns(table: Table) -> list[int]:
    """The columns that are steps, where time runs across; none where it runs down."""
    header = table.header
    if any(names.is_time(name) for name in header[:20]):
        # A corner cell may name the axis that runs across: "step,0,1,2" above rows of states.
        first = [row[0] for row in table.sample[:: len(table.sample) // 500 + 1]]
        if not names.is_time(header[0]) or sum(map(_is_step, first)) * 2 >= len(first):
            return []
    steps = _steps(table)
    if len(steps) < 2 or steps[0] == 0 or len(steps) * 2 < len(header) - steps[0]:
        return []
    if steps[0] == 1 and header[0] and _runs_down(table, steps):
        return []
    labels = [[row[at] for row in table.sample if row[at]] for at in range(steps[0])]
    if any(cells and sum(map(is_date, cells[:50])) * 2 > len(cells[:50]) for cells in labels):
        return []
    return steps


def _runs_down(table: Table, steps: list[int]) -> bool:
    """With numbers down the side, either they or the names across the top are the states."""
    corner = table.header[0]
    side = [value for row in table.sample if (value := loosely(row[0])) is not None]
    words = names.words(corner)
    if len(side) < len(table.sample) or words & {*names.STATE, *names.LIKELY_STATE, "id"}:
        return False
    if words & set(names.TIME) or all(1900 <= year <= 2100 for year in side):
        return True
    top = [loosely(table.header[at]) for at in steps]
    quarters = all(_QUARTER.fullmatch(table.header[at]) for at in steps)
    dated = not quarters and all(year is None or 1900 <= year <= 2100 for year in top)
    if dated or side != sorted(side) or names.is_one_of(corner, names.IDENTIFIER):
        return False
    if not quarters and (side[0] <= 1 or side[1:2] == [2 * side[0]]):
        return True
    raise InputError(
        f"Time may run down {quote(corner)} or across {listing(table.header[1:], 3)}. If down, "
        f'pass --time {quote(corner)}; if across, rename that column "state".'
    )


def _steps(table: Table) -> list[int]:
    """Q1 to Q4 are quarters; with a Q5 they are questions."""
    quarters = not {"Q5", "q5"} & set(table.header)
    return [
        at
        for at, name in enumerate(table.header)
        if _is_step(name) or (quarters and _QUARTER.fullmatch(name))
    ]


def _label_columns(table: Table, steps: list[int]) -> list[int]:
    return [at for at in range(steps[0]) if any(row[at] for row in table.sample)]


def _is_step(name: str) -> bool:
    if loosely(name) is not None or is_date(name) or name.lower() in MONTHS:
        return True
    found = re.fullmatch(r"([^\W\d_]+)[\W_]*\d+", name)
    return bool(found and names.is_one_of(found[1], (*names.TIME, "ckpt", "fy")))


def _time_across(table: Table, steps: list[int], *, turned: bool) -> Table:
    labels = _label_columns(table, steps)
    if not labels:
        raise InputError("Time runs across the columns, but no column before it names the states.")
    note = Routine("Time runs across the columns.")
    if turned:
        rows = [row for _, row in table.rows() if row[labels[0]]]
        down = [(at + 1, [table.header[at], *(row[at] for row in rows)]) for at in steps]
        return _derived(table, ["step", *(row[labels[0]] for row in rows)], down, note)

    header = [table.header[at] for at in labels]
    if len(labels) == 1 and (not header[0] or names.is_time(header[0])):
        header = ["state"]
    times = [table.header[at] for at in steps]

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        for chunk in table.chunks(labels + steps):
            own = [chunk.columns[at] for at in labels]
            columns = [Column(label.values, np.tile(label.codes, len(steps))) for label in own]
            columns.append(Column(times, np.repeat(np.arange(len(steps)), len(chunk.lines))))
            columns.append(chunk.joined(steps))
            yield Chunk({at: columns[at] for at in wanted}, np.tile(chunk.lines, len(steps)))

    sample: list[Row] = [
        [*(row[at] for at in labels), table.header[step], row[step]]
        for step in steps[:50]
        for row in table.sample[:400]
    ]
    table.notes.append(note)
    return replace(
        table, header=[*header, "step", "value"], sample=sample, chunks=chunks, gaps_are_zero=True
    )
