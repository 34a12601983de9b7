"""A trainer's console output as a table: its reports, picked out of whatever else it printed."""

import csv
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.encoding import UTF_8, codec_named
from collapsescope.app.read.tables.table import Table

from .console_lines import BAR, ESCAPE, Values, has_entropy, reported

HEAD_BYTES = 1 << 16
# How far to look for a first report in a file that starts like neither a table nor a log.
SEARCHED_CHARACTERS = 1 << 26

_MARK = re.compile(r"\x1b\[[\d;]*m|\d%\||\b(?:INFO|WARNING|DEBUG)[]: ]|Warning: ")
_NUMERAL = re.compile(r"-?[\d.]+")
_BOX_ROW = re.compile(r"\| ( *)(\S+) *\| (\S*) *\|\s*")


@dataclass
class _Report:
    """`bars` has each progress bar's place by its total, the one drawn last at the end."""

    line: int
    values: Values
    bars: dict[str, str]
    bar_moved: bool

    @property
    def is_training(self) -> bool:
        return not any(name.startswith(("eval_", "test_")) for name in self.values)


def is_console(start: bytes, end: bytes) -> bool:
    """Judged from a file's two ends alone."""
    head, rest = start.decode(UTF_8, "replace"), end.decode(UTF_8, "replace")
    if _is_table(head):
        return False
    return _is_marked(head + rest) or any(map(reported, ESCAPE.sub("", rest).splitlines()))


def open_console(source: Source, progress: Progress, encoding: str | None) -> Table | None:
    """None if the file is no console log."""
    start = source.head(HEAD_BYTES)
    wide = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    codec = codec_named(encoding or ("utf-16" if wide else UTF_8))
    if _is_table(head := start.decode(codec, "replace")):
        return None
    notes: list[str] = []
    marked = _is_marked(head)
    reports = list(_reports(_lines(source, progress, codec), notes, marked))
    if not reports and marked:
        raise InputError(
            "This looks like a console log, but no line of it reports a training step. Lines "
            "such as \"step:4 - entropy:0.3\" or \"{'entropy': 0.3, 'epoch': 0.1}\" would work. "
            "If the trainer prints none, bring its TensorBoard, W&B or MLflow files."
        )
    if not reports:
        return None
    # Other programs print into the same log, so only the trainer's kind of report is kept.
    reports = max(
        ([each for each in reports if ("step" in each.values) == own] for own in (True, False)),
        key=lambda some: (sum(has_entropy(each.values) for each in some), len(some)),
    )
    notes.insert(0, f"A console log: read {counted(len(reports), 'report')} among its lines.")
    if "step" not in reports[0].values:
        notes.append(f"The reports name no step, so {_add_steps(reports)}.")
    header = list(dict.fromkeys(chain.from_iterable(each.values for each in reports)))
    limits.check(len(reports) * len(header), limits.CELLS, "cells", "Bring a part of the log.")
    rows = [(each.line, [each.values.get(name, "") for name in header]) for each in reports]
    table = Table.from_rows(header, rows)
    return replace(table, shape="console", keyed=True, notes=notes, encoding=lambda: codec)


def _is_marked(text: str) -> bool:
    return len(list(islice(_MARK.finditer(text), 3))) == 3


def _is_table(head: str) -> bool:
    """Whether it is plainly JSON or CSV, whose cells may quote a log."""
    lines = [line for line in re.split(r"[\r\n]+", head.strip())[:200] if line.strip()]
    if re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', head):
        others = [each for each in lines if not each.lstrip().startswith(tuple('{}[]"'))]
        return not _is_marked("\n".join(others))
    for separator in ",\t;| ":
        try:
            reader = csv.reader(io.StringIO(head, newline=None), delimiter=separator)
            rows = [row for row in islice(reader, 200) if any(row)]
        except csv.Error:
            continue
        width = max(widths := Counter(map(len, rows)), key=widths.__getitem__, default=0)
        even = [row for row in rows if len(row) == width]
        if width < 2 or len(even) < 0.8 * (len(rows) - rows.index(even[0]) - 1):
            continue
        if any(map(reported, [lines[0], separator.join(even[0])])):
            return False
        named = any(map(names.is_known, even[0][:50]))
        first, last = (any(map(_NUMERAL.fullmatch, row[:50])) for row in (even[0], even[-1]))
        worded = all(re.fullmatch(r"[A-Za-z_]+", cell) for cell in even[0][:50])
        # Prose has spaces too.
        if (named and last and not first) if separator == " " else (named or last or worded):
            return True
    return False


def _lines(source: Source, progress: Progress, codec: str) -> Iterator[tuple[int, str]]:
    """Numbered as an editor does, and divided again wherever a progress bar was redrawn."""
    with source.unpacked() as (stream, fraction):
        text, number, seen = io.TextIOWrapper(stream, codec, "replace", newline="\n"), 1, 0
        while block := text.read(1 << 21) + text.readline(limits.LINE_BYTES):
            seen += len(block)
            limits.check(seen, limits.STREAMED_BYTES, "bytes once unpacked")
            progress(fraction(), f"Reading {source.name}")
            for line in io.StringIO(ESCAPE.sub("", block), newline=""):
                yield number, line
                number += line.endswith("\n")


def _reports(lines: Iterator[tuple[int, str]], notes: list[str], sure: bool) -> Iterator[_Report]:
    bars: dict[str, str] = {}
    box: Values = {}
    last_names: set[str] = set()
    moved, section, seen = False, "", 0
    for number, line in lines:
        if (seen := seen + len(line)) > SEARCHED_CHARACTERS and not (sure or last_names):
            return
        for place, total in BAR.findall(line) if "%|" in line else ():
            moved |= bars.pop(total, None) != place
            bars = dict([*list(bars.items())[-7:], (total, place)])
        # Stable-Baselines3 prints a box, with its names indented under "train/" and the like.
        if row := _BOX_ROW.fullmatch(line):
            if not row[1]:
                section = row[2] if row[2].endswith("/") else ""
            if row[3] and section:
                box[section + row[2]] = row[3]
            continue
        if box and line.startswith("---") and "time/total_timesteps" in box:
            values, box = {"step": box.pop("time/total_timesteps"), **box}, {}
        elif not (values := reported(line)):
            continue
        elif line[-1] not in "\r\n}" and last_names and next(reversed(values)) not in last_names:
            notes.append(f"The last line ({number:,}) is incomplete, and was left out.")
            continue
        last_names.add(next(reversed(values)))
        if "train_runtime" not in values:
            yield _Report(number, values, dict(bars), moved)
            moved = False


def _add_steps(reports: list[_Report]) -> str:
    """Give each report a step, and say how."""
    training = [each for each in reports if each.is_training]
    pairs = list(pairwise(training))
    # Output that is not flushed arrives many reports at a time, long after their bars.
    if training and training[0].bars and all(b.bar_moved or a.values == b.values for a, b in pairs):
        total = next(reversed(training[0].bars))
        for each in reports:
            total = next(reversed(each.bars)) if each.is_training else total
            each.values["step"] = each.bars.get(total, "0")
        return "it was taken from the progress bar"
    dated = all("epoch" in each.values for each in reports)
    if dated and all(a.values["epoch"] != b.values["epoch"] for a, b in pairs):
        return "their epoch stands for it"
    epochs: list[float] = []
    for each in reports:
        if each.is_training:
            epoch = float(each.values["epoch"]) if dated else 0
            if epochs and epoch < epochs[-1]:
                del epochs[bisect_left(epochs, epoch) :]  # A restart.
            epochs.append(epoch)
        each.values["step"] = str(len(epochs))
    return "they were counted from 1: neither a progress bar nor the epoch tells them apart"
