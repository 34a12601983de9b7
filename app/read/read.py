"""From files to runs: open, reshape, assign roles, tally, and account for every guess."""

import unicodedata
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from collapsescope.app.errors import InputError, counted, listing

from .cells.dates import PERIODS
from .cells.timeline import Timeline, natural_key
from .counting import outputs
from .counting.batches import Joiner, prepare_batch, refuse_unfilled, timelines_of
from .counting.rollbacks import ABANDONED_ROWS
from .counting.runs import RunFile, read_outcomes, shown_names
from .counting.series import split_series
from .counting.steps import coarser_steps, leave_out_thin_steps
from .counting.tally import Tally, tally_live_rows
from .counting.totals import drop_non_states, false_totals
from .dataset import Dataset, LabelledRun, Reading, Unread
from .guessing.columns import Profile, titles
from .guessing.layouts import assign_roles
from .guessing.names import is_segment
from .guessing.roles import Roles, pooled_columns
from .layout import UNSETTLED, UNUSED_ROLES, Layout
from .notes import Routine
from .options import ReadOptions
from .run_folders import run_settings
from .source import Progress, Source, naming, no_progress
from .tables.answers import VERSIONS, open_versions
from .tables.containers import open_table
from .tables.reshape import reshaped
from .tables.table import Table
from .tables.text import legacy_notes
from .trainers import signals, trackers

# Such rows held nothing, were left out on request, or have a note of their own.
_ROUTINE_DROPS = frozenset(
    [
        "no value",
        "a repeated header",
        "filtered out",
        "excluded",
        "logged again later",
        ABANDONED_ROWS,
    ]
)


def guess(
    source: Source, options: ReadOptions | None = None, *, trials_file: bool = False
) -> Layout:
    """What a file's first rows settle. What only the whole file can tell is left as None."""
    return _layout(*guess_roles(source, options or ReadOptions(), trials_file=trials_file))


def read(
    sources: Sequence[Source],
    options: ReadOptions | None = None,
    trials: Sequence[Source] = (),
    progress: Progress = no_progress,
    guesses: Sequence[Layout] = (),
) -> Dataset:
    """Several files become several runs, named after the files.

    With the `guesses` of an earlier reading, the files are read as they were then.
    """
    options = run_settings.without_settings(options or ReadOptions(), sources)
    files = len(sources) + len(trials)
    if guesses and len(guesses) != files:
        raise InputError(
            f"The guesses are for {counted(len(guesses), 'file')}, but there are {files}. Bring "
            "the same files, or read these afresh."
        )
    settled = guesses or [UNSETTLED] * files
    tallies: list[Tally] = []
    alone: list[Dataset] = []
    for source, layout in dict(zip(sources, settled, strict=False)).items():
        if source.tried and source.tried[0][0] == _terms(source, options, layout):
            _, tally, dataset = source.tried.pop()
            tallies.append(replace(tally, source=source))
            if not tally.roles.has("run"):
                alone.append(dataset)
        else:
            tallies.append(count(source, options, progress, layout))
    if len(alone) == len(tallies) and not trials:
        return _side_by_side(tallies, alone)
    batches = count_batches(trials, options, tallies[0], progress, settled[len(sources) :])
    return assemble(tallies, options, batches)


def try_reading(source: Source, options: ReadOptions) -> Dataset:
    """Read a file alone, to see what it holds. A log of metrics keeps the work for `read`."""
    options = run_settings.without_settings(options, [source])
    tally = count(source, options, no_progress)
    dataset = assemble([tally.copy()], options)
    if tally.roles.layout == "metrics" and not source.kind:
        source.tried[:] = [(_terms(source, options, UNSETTLED), tally, dataset)]
    return dataset


def _terms(source: Source, options: ReadOptions, settled: Layout) -> object:
    """All that a tally depends on."""
    return source.name, source.content, source.upto, options, settled


def _side_by_side(tallies: list[Tally], datasets: list[Dataset]) -> Dataset:
    """Logs of one run's metrics have no states or steps in common, so only their names change."""
    names = shown_names(tallies, [[""]] * len(tallies))
    return Dataset(
        runs=[
            replace(dataset.runs[0], name=name, file=file)
            for file, (dataset, name) in enumerate(zip(datasets, names, strict=True))
        ],
        states=[],
        readings=[dataset.readings[0] for dataset in datasets],
        synthetic=any(dataset.synthetic for dataset in datasets),
        unread=tuple(unread for dataset in datasets for unread in dataset.unread),
    )


def count_batches(
    trials: Sequence[Source],
    options: ReadOptions,
    main: Tally,
    progress: Progress = no_progress,
    guesses: Sequence[Layout] = (),
) -> list[Tally]:
    def like_main(source: Source, settled: Layout) -> ReadOptions:
        """Trials that stay on one state are too little to tell the state's column from."""
        if options.state or main.roles.layout not in ("events", "counts"):
            return options
        name = main.roles.column("state").title
        shared = name in peek(source, options, settled).header
        return replace(options, state=name) if shared else options

    options = replace(options, sheet=None)
    return [
        count(source, like_main(source, settled), progress, settled, trials_file=True)
        for source, settled in zip(trials, guesses or [UNSETTLED] * len(trials), strict=True)
    ]


def peek(source: Source, options: ReadOptions, settled: Layout = UNSETTLED) -> Table:
    """A file's columns and first rows, for choosing roles where guessing has failed."""
    with naming(source):
        return _open(source, options, no_progress, settled)


def guess_roles(source: Source, options: ReadOptions, *, trials_file: bool) -> tuple[Table, Roles]:
    table = peek(source, options)
    with naming(source):
        return table, assign_roles(table, options, UNSETTLED, trials_file=trials_file)


def _open(source: Source, options: ReadOptions, progress: Progress, settled: Layout) -> Table:
    if source.kind == VERSIONS:
        return open_versions(source, options, progress)
    if options.encoding is not None:
        settled = replace(settled, encoding=options.encoding)
    table = open_table(source, options.sheet, progress, settled)
    return reshaped(table, source.name, options, settled)


def _layout(table: Table, roles: Roles) -> Layout:
    return replace(
        roles.recorded(),
        separator=table.separator if table.header_lines else None,
        title_rows=table.title_rows,
        shape=table.shape,
        negated=roles.negated if roles.layout == "metrics" else None,
    )


def count(
    source: Source,
    options: ReadOptions,
    progress: Progress,
    settled: Layout = UNSETTLED,
    *,
    trials_file: bool = False,
) -> Tally:
    with naming(source):
        table = _open(source, options, progress, settled)
        refuse_unfilled(table)
        asked = options.layout or options.include or options.state or settled.layout
        # A tracker's numbers are separate measurements, however much they look like shares.
        logged = (source.kind in trackers.KINDS or table.shape == "console") and not asked
        guided = replace(options, layout="metrics") if logged else options
        roles = assign_roles(table, guided, settled, trials_file=trials_file)
        tally = tally_live_rows(source, table, roles, options, segmented=not trials_file)
        if settled.total_rows is None and (kept := false_totals(tally, options)):
            roles.total_rows -= kept
            tally = tally_live_rows(source, table, roles, options, segmented=not trials_file)
        tally.guesses = replace(
            _layout(table, roles),
            encoding=table.encoding(),
            decimal=tally.guesses.decimal,
            total_rows=tuple(sorted(tally.set_aside)),
        )
        tally.set_aside = {}
        if trials_file:
            prepare_batch(tally)
        if not tally.has_data.any():
            raise InputError("No row holds a value to measure. Check the columns and any filters.")
        return tally


def assemble(mains: list[Tally], options: ReadOptions, batches: Sequence[Tally] = ()) -> Dataset:
    """From tallies to runs. The tallies are used up."""
    tallies = [*mains, *batches]
    seen = set[str]()
    for tally in tallies:
        with naming(tally.source):
            drop_non_states(tally, options)
            _check_states(tally)
        seen.update(compress(tally.states, np.bincount(tally.state).tolist()))
    layouts = {tally.roles.layout for tally in tallies} - {"outcomes"}
    raw = bool(layouts & {"text", "vectors"})
    if raw and len(layouts) > 1:
        raise InputError(
            f"The files mix layouts ({', '.join(sorted(layouts))}), but outputs can be compared "
            "only with outputs of the same kind. Audit them one by one."
        )
    states = sorted(seen) if raw else sorted(sorted(seen), key=natural_key)
    runs = _runs(mains, batches, {name: at for at, name in enumerate(states)}, options)
    vectors = ChainMap(*(tally.vectors for tally in tallies))
    return Dataset(
        runs=runs,
        states=states,
        readings=[reading_of(tally, options) for tally in tallies],
        synthetic=any(tally.roles.has("mark") for tally in tallies),
        outputs=outputs.from_names(states, vectors) if raw else None,
        unread=tuple(
            Unread(tally.source.name, reason) for tally in tallies for reason in tally.unread
        ),
    )


def _runs(
    mains: list[Tally], batches: Sequence[Tally], states: dict[str, int], options: ReadOptions
) -> list[LabelledRun]:
    timelines, options = _timelines(mains, batches, options)
    files: list[RunFile] = []
    for tally, timeline in zip(mains, timelines, strict=False):
        with naming(tally.source):
            series = split_series(tally, timeline, states, options)
            files.append(RunFile(len(files), tally, timeline, series, states))
    shown = shown_names(mains, [list(file.runs) for file in files])
    joiner = Joiner(files, shown)
    for tally, timeline in zip(batches, timelines[len(mains) :], strict=True):
        with naming(tally.source):
            tally.notes += [note for note in timeline.notes if note not in timelines[0].notes]
            if tally.roles.layout == "outcomes":
                joiner.add(tally, read_outcomes(tally, timeline))
            else:
                joiner.add(tally, split_series(tally, timeline, states, options))
    runs = (run for file in files for run in file.runs.values())
    return [
        run if run.name == name else replace(run, name=name)
        for run, name in zip(runs, shown, strict=True)
    ]


def _timelines(
    mains: list[Tally], batches: Sequence[Tally], options: ReadOptions
) -> tuple[list[Timeline], ReadOptions]:
    """With the options under which they were made: thin steps are grouped as by --every."""
    timelines = timelines_of(mains, batches, options)
    needed = [
        every
        for tally, timeline in zip(mains, timelines, strict=False)
        if (every := coarser_steps(tally, timeline, options, has_trials=bool(batches)))
    ]
    if needed and len({timeline.kind for timeline in timelines}) == 1:
        # All files get the same steps, so that their runs can be compared.
        every = max(needed, key=PERIODS.index if timelines[0].kind == "date" else int)
        options = replace(options, every=every)
        timelines = timelines_of(mains, batches, options)
        for tally, timeline in zip(mains, timelines, strict=False):
            leave_out_thin_steps(tally, timeline, every)
    for tally, timeline in zip(mains, timelines, strict=False):
        tally.notes += timeline.notes
    return timelines, options


def _check_states(tally: Tally) -> None:
    if tally.roles.layout not in ("events", "counts"):
        return
    if broken := [state for state in tally.states if state.count("\n") > 1]:
        raise InputError(f"The state {listing(broken, 1)} spans lines. Check the quotation marks.")
    spellings: dict[str, list[str]] = {}
    for state in tally.states:
        if word := "".join(filter(str.isalpha, unicodedata.normalize("NFKC", state).casefold())):
            spellings.setdefault(word + "".join(filter(str.isdigit, state)), []).append(state)
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        tally.notes.append(
            f"States that differ only in case or punctuation, such as {listing(alike, 3)}, were "
            "kept apart. If they are one state, spell them alike."
        )


def reading_of(tally: Tally, options: ReadOptions) -> Reading:
    roles, columns = tally.roles, tally.roles.columns
    role_of: dict[int, str] = {
        at: "signal" for at in tally.logged if signals.is_signal(roles.name(at))
    }
    role_of |= columns.roles | tally.left_out
    for at, values in tally.logged.items():
        # Such as the entropy of an algorithm that has none. In a growing log it may yet fill.
        if at in role_of and np.isnan(values).all():
            role_of[at] = "empty"
    used = tally.rows - tally.dropped.total()
    by_role: dict[str, list[str]] = {}
    for at, role in sorted(role_of.items()):
        if role not in ("mark", "empty", *UNUSED_ROLES):
            by_role.setdefault(role, []).append(roles.name(at))
    told = "; ".join(f"{role}: {listing(held, 4)}" for role, held in by_role.items())
    notes: list[str] = [Routine(f"Read {counted(used, 'row')} as {roles.layout} ({told}).")]
    if roles.has("mark"):
        notes.append("This is synthetic data, made by a simulator.")
    if tally.dropped:
        reasons = "; ".join(f"{number:,} {reason}" for reason, number in tally.dropped.items())
        note = f"Rows left out: {reasons}."
        notes.append(Routine(note) if _ROUTINE_DROPS.issuperset(tally.dropped) else note)
    unused = [column for column in columns.all if column.at not in role_of and column.distinct]
    if not options.encoding:
        notes += legacy_notes(tally.guesses.encoding, "name the encoding with --encoding")
    return Reading(
        file=tally.source.name,
        layout=roles.layout,
        columns=[(column.title, role_of.get(column.at, "not used")) for column in columns.all],
        rows_used=used,
        dropped=dict(tally.dropped),
        sample=tally.table.sample,
        notes=[*notes, *tally.unread, *tally.table.notes, *roles.notes, *tally.notes],
        guesses=tally.guesses,
        hints=[*_hints_on_unused(unused, roles), *roles.hints, *tally.hints],
    )


def _hints_on_unused(unused: list[Profile], roles: Roles) -> list[str]:
    """Groups are refused in a table with a row a step, and segments are checked one by one."""
    if not unused:
        return []
    hint = f"Columns not used: {titles(unused)}."
    if roles.is_long and not all(is_segment(column.name) for column in pooled_columns(roles)):
        return [f"{hint} If one separates runs, pass it as --run: pooled runs hide a collapse."]
    return [Routine(hint)]
