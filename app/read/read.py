"""From files to runs: open, reshape, assign roles, tally, and account for every guess."""

import unicodedata
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote

from .cells.numbers import Numbers, is_missing, until_settled
from .cells.timeline import natural_key
from .counting import outputs
from .counting.batches import Counted, Entry, Home, Joiner, refuse_unfilled, timelines_of, unguard
from .counting.pooling import poolings
from .counting.run_names import shown_names
from .counting.runs import Outcomes, build_runs, read_outcomes
from .counting.series import Series, SeriesKey, split_series
from .counting.tally import Tally, tally_rows
from .counting.total_rows import false_totals
from .counting.totals import drop_non_states
from .dataset import Dataset, LabelledRun, Pooling, Reading
from .guessing import names as usual
from .guessing.columns import titles
from .guessing.layouts import find_layout
from .guessing.roles import Roles, assign_roles, claim_filters, narrowed
from .guessing.scores import claim_scores
from .guessing.settled import recorded_columns, settle_roles
from .layout import UNSETTLED, Layout
from .options import ReadOptions
from .source import Progress, Source, naming, no_progress
from .tables.containers import open_table
from .tables.reshape import reshaped
from .tables.table import Table
from .tables.text import legacy_notes
from .trainers import trackers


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
    options = options or ReadOptions()
    files = len(sources) + len(trials)
    if guesses and len(guesses) != files:
        raise InputError(
            f"The guesses are for {counted(len(guesses), 'file')}, but there are {files}. Bring "
            "the same files, or read these afresh."
        )
    settled = guesses or [UNSETTLED] * files
    tallies = {
        source: count(source, options, progress, settled[at], segmented=True)
        for at, source in enumerate(sources)
    }
    batches = count_batches(trials, options, progress, settled[len(sources) :], [*tallies.values()])
    return assemble(tallies, options, batches)


def count_batches(
    trials: Sequence[Source],
    options: ReadOptions,
    progress: Progress = no_progress,
    guesses: Sequence[Layout] = (),
    mains: Sequence[Tally] = (),
) -> list[Counted]:
    def like_main(source: Source, settled: Layout) -> ReadOptions:
        """Trials that stay on one state are too little to tell the state's column from."""
        roles = mains[0].roles if mains else None
        if roles is None or roles.state is None or options.state:
            return options
        name = roles.name(roles.state)
        shared = name in peek(source, replace(options, sheet=None), settled).header
        return replace(options, state=name) if shared else options

    return [
        (source, count(source, like_main(source, settled), progress, settled, trials_file=True))
        for source, settled in zip(trials, guesses or [UNSETTLED] * len(trials), strict=True)
    ]


def assemble(
    tallies: Mapping[Source, Tally], options: ReadOptions, batches: Sequence[Counted] = ()
) -> Dataset:
    """From tallies to runs. The tallies are used up."""
    files = [*tallies.items(), *batches]
    for source, tally in files:
        with naming(source):
            drop_non_states(tally, options)
            _check_states(tally, options)
    every = [tally for _, tally in files]
    names = {
        tally.states[at]
        for tally in every
        for at in np.flatnonzero(np.bincount(tally.state)).tolist()
    }
    layouts = {tally.roles.layout for tally in every} - {"outcomes"}
    raw = bool(layouts & {"text", "vectors"})
    if raw and len(layouts) > 1:
        raise InputError(
            f"The files mix layouts ({', '.join(sorted(layouts))}), but outputs can be compared "
            "only with outputs of the same kind. Audit them one by one."
        )
    ordered = sorted(names) if raw else sorted(sorted(names), key=natural_key)
    states = {name: at for at, name in enumerate(ordered)}

    runs = _runs(list(tallies.items()), batches, states, options)
    readings = [_reading(source, tally, options) for source, tally in files]
    synthetic = any(tally.roles.synthetic for tally in every)
    vectors = ChainMap(*(tally.vectors for tally in every))
    found_outputs = outputs.from_names(ordered, vectors) if raw else None
    return Dataset(runs, ordered, readings, synthetic, found_outputs)


def _runs(
    mains: list[Counted], batches: Sequence[Counted], states: dict[str, int], options: ReadOptions
) -> list[LabelledRun]:
    timelines = timelines_of(mains, batches, options)

    def built(file: int, series: dict[SeriesKey, Series], outcomes: Outcomes) -> list[LabelledRun]:
        roles = mains[file][1].roles
        time_name = roles.name(roles.time[0]) if len(roles.time) == 1 else ""
        found = build_runs(series, outcomes, timelines[file], time_name)
        return [replace(run, file=file, pooling=pooled[file][run.name]) for run in found]

    series, runs = [], []
    pooled: list[dict[str, Pooling]] = []
    for file, (source, tally) in enumerate(mains):
        with naming(source):
            tally.notes += timelines[file].notes
            series.append(split_series(tally, timelines[file], states, options))
            pooled.append(poolings(tally, timelines[file], series[file], states))
            runs.append(built(file, series[file], {}))
    sources = [source for source, _ in mains]
    homes = [Home(run.file, run.name) for found in runs for run in found]
    shown = dict(zip(shown_names(mains, runs), homes, strict=True))

    joiner = Joiner(sources, series, shown)
    for (source, tally), timeline in zip(batches, timelines[len(mains) :], strict=True):
        with naming(source):
            tally.notes += [note for note in timeline.notes if note not in timelines[0].notes]
            entries: Mapping[SeriesKey, Entry] = (
                read_outcomes(tally, timeline)
                if tally.roles.layout == "outcomes"
                else split_series(tally, timeline, states, options)
            )
            for file in joiner.add((source, tally), entries):
                runs[file] = built(file, joiner.series[file], joiner.outcomes[file])
    every = (run for found in runs for run in found)
    return [replace(run, name=name) for run, name in zip(every, shown, strict=True)]


def peek(source: Source, options: ReadOptions, settled: Layout = UNSETTLED) -> Table:
    """A file's columns and first rows, for choosing roles where guessing has failed."""
    with naming(source):
        return _open(source, options, options.sheet, no_progress, settled)


def guess_roles(source: Source, options: ReadOptions, *, trials_file: bool) -> tuple[Table, Roles]:
    table = peek(source, options)
    with naming(source):
        return table, _roles(table, options, UNSETTLED, trials_file)


def _open(
    source: Source, options: ReadOptions, sheet: str | None, progress: Progress, settled: Layout
) -> Table:
    settled = replace(
        settled, encoding=settled.encoding if options.encoding is None else options.encoding
    )
    return reshaped(open_table(source, sheet, progress, settled), source.name, options, settled)


def count(
    source: Source,
    options: ReadOptions,
    progress: Progress,
    settled: Layout = UNSETTLED,
    *,
    trials_file: bool = False,
    segmented: bool = False,
) -> Tally:
    with naming(source):
        table = _open(source, options, None if trials_file else options.sheet, progress, settled)
        refuse_unfilled(table)
        roles = _roles(table, options, settled, trials_file)
        asked = options.layout or options.include or options.state or settled.layout
        if source.kind in trackers.KINDS and roles.layout != "metrics" and not asked:
            raise trackers.no_entropy(table)
        tally = _tally(table, roles, options, segmented)
        if settled.total_rows is None and (kept := false_totals(tally, options)):
            roles.total_rows -= kept
            tally = _tally(table, roles, options, segmented)
        tally.guesses = Layout(
            encoding=table.encoding(),
            separator=table.separator if table.header_lines else None,
            title_rows=table.title_rows,
            shape=table.shape,
            layout=roles.layout,
            columns=recorded_columns(roles),
            decimal=tally.decimal,
            negated=roles.negated if roles.layout == "metrics" else None,
            total_rows=tuple(sorted(tally.set_aside)),
        )
        tally.set_aside = {}
        if trials_file:
            unguard(tally)
            roles.excluded_states &= set(tally.states)
            if roles.layout != "outcomes" and any(is_missing(each.branch) for each in tally.places):
                raise InputError(
                    "Every row of a trials file needs trial, branch_step and intervention; or "
                    'bring outcomes, as "step,trials,recovered".'
                )
        if not tally.has_data.any():
            raise InputError("No row holds a value to measure. Check the columns and any filters.")
        return tally


def _roles(table: Table, options: ReadOptions, settled: Layout, trials_file: bool) -> Roles:
    """Settled roles stand. Where guessing comes to the same, its notes say how it got there."""
    roles, guessed = narrowed(table, options, trials_file=trials_file), False
    roles.settled = settled
    with suppress(InputError) if settled.layout else nullcontext():
        assign_roles(roles, options, trials_file=trials_file)
        if roles.layout != "outcomes":
            find_layout(roles, options, table)
            claim_scores(roles, options)
        guessed = True
    same = guessed and (roles.layout, recorded_columns(roles)) == (settled.layout, settled.columns)
    if settled.layout and not same:
        roles = settle_roles(narrowed(table, options, trials_file=trials_file), settled)
        claim_filters(roles)
    roles.settled = settled
    roles.total_rows = set(usual.PLAIN_TOTAL if settled.total_rows is None else settled.total_rows)
    if settled.negated is not None:
        roles.negated = settled.negated
    if roles.negated and (entropy := roles.measures.get("entropy")) is not None:
        roles.notes.append(f"{quote(roles.name(entropy))} was taken to be minus the entropy.")
    return roles


def _tally(table: Table, roles: Roles, options: ReadOptions, segmented: bool) -> Tally:
    numbers = Numbers(options.decimal, table.separator)
    return until_settled(lambda: tally_rows(table, roles, options, numbers, segmented=segmented))


def _check_states(tally: Tally, options: ReadOptions) -> None:
    """Refuse what can be counted but is no distribution."""
    single = tally.roles.layout in ("events", "text", "vectors") and not options.every
    if single and len(tally.record) and np.bincount(tally.record, tally.weight).max() == 1:
        raise InputError(
            "Every step has a single observation, and diversity needs several. Group the steps "
            "with --every (such as --every day, or --every 100), or name another column with "
            "--time."
        )
    if tally.roles.state is None:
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


def _reading(source: Source, tally: Tally, options: ReadOptions) -> Reading:
    roles, columns = tally.roles, tally.roles.columns
    used = tally.rows - tally.dropped.total()
    by_role: dict[str, list[str]] = {}
    for at, role in sorted(columns.roles.items()):
        by_role.setdefault(role, []).append(roles.name(at))
    told = "; ".join(
        f"{role}: {listing(held, 4)}" for role, held in by_role.items() if role != "mark"
    )
    notes = [f"Read {counted(used, 'row')} as {roles.layout} ({told})."]
    if roles.synthetic:
        notes.append("This is synthetic data, made by a simulator.")
    if tally.dropped:
        reasons = "; ".join(f"{number:,} {reason}" for reason, number in tally.dropped.items())
        notes.append(f"Rows left out: {reasons}.")
    if unused := [each for each in columns.unclaimed if each.distinct]:
        notes.append(f"Columns not used: {titles(unused)}.")
        if any(each.content == "label" and len(each.distinct) > 1 for each in unused):
            notes[-1] += (
                " If one of them separates runs, pass it as --run: pooled runs hide a collapse."
            )
    if not options.encoding:
        notes += legacy_notes(tally.guesses.encoding, "name the encoding with --encoding")
    return Reading(
        file=source.name,
        layout=roles.layout,
        columns=[(each.title, columns.roles.get(each.at, "not used")) for each in columns.all],
        rows_used=used,
        dropped=dict(tally.dropped),
        sample=tally.table.sample,
        notes=[*notes, *tally.table.notes, *roles.notes, *tally.notes],
        guesses=tally.guesses,
    )
