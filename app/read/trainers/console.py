"""A trainer's console output as a table: its reports, picked out of whatever else it printed."""

import ast
import csv
import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import NUMBER, loosely, without_wrappers
from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.log_rows import KIND
from collapsescope.app.read.tables.table import Table, note_incomplete_line
from collapsescope.app.read.tables.text import BLOCK_CHARACTERS, UTF_8, codec_named, guess_encoding

Values = dict[str, str]

HEAD_BYTES = 1 << 16
# How far to look for a first report in a file that starts like neither a table nor a log.
SEARCHED_CHARACTERS = 1 << 26

_LONGEST_REPORT = 100_000
_BARS_KEPT = 8
# A start that was given up within fewer training reports is no run.
_MIN_RUN_REPORTS = 5
_STEP_KEYS = ("step", "global_step", "step/max_steps", "global_step/max_steps")

_LINE_BREAKS = re.compile(r"[\r\n]+")
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_LOG_MARK = re.compile(r"\x1b\[[\d;]*m|\d%\||\b(?:INFO|WARNING|DEBUG)[]: ]|Warning: ")
_NUMBER = re.compile(NUMBER)
_NUMERAL = re.compile(r"-?[\d.]+")
# The trainer's own bar has no title, unlike those for loading weights or sampling.
_BAR = re.compile(r"(?:^|[\])]|Train\w*:) *\d+%\|[^|]*\| *(\d+)/(\d+) \[")
# Stable-Baselines3 prints a box, with its names indented under "train/" and the like.
_BOX_ROW = re.compile(r"\| ( *)(\S+) *\| (\S*) *\|\s*")
_BOX_START = re.compile(r"---\r?\n\| \w+/ +\| +\|")
_STEP = re.compile(r"(?i)(?<![\w/])(?:global[ _])?(?:step|iter(?:ation)?) ?[:= ] *(\d+)\b(?!\.\d)")
_VERL = re.compile(r"(?<![\w/])step: ?(\d+) - (?=[^:]{1,200}:\S)")
_VERL_PAIR = re.compile(rf"(?m)^([^:\n]+): ?({NUMBER})(?![\w.])")
_PAIR = re.compile(rf"(?<![\w/@.-])([A-Za-z][\w/@.-]*) ?[:=] *({NUMBER})(?![\w:]|\.\d)")
_DICT = re.compile(r"""\{ ?['"]""")
_OWN_STEP = re.compile(r"(?!time|max|.*per_)[a-z]+[_/]step|iter(ation)?")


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
    return _is_marked(head + rest) or any(map(_reported, _ESCAPE.sub("", rest).splitlines()))


def open_console(source: Source, progress: Progress, encoding: str | None) -> Table | None:
    """None if the file is no console log. The reports stay in the order printed."""
    start = source.head(HEAD_BYTES)
    codec = codec_named(encoding or guess_encoding(start[: start.rfind(b"\n") + 1]) or UTF_8)
    head = start.decode(codec, "replace")
    if _is_table(head):
        return None
    notes: list[str] = []
    marked = _is_marked(head)
    reports = list(_reports(_lines(source, progress, codec), notes, surely_a_log=marked))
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
        [report for report in reports if "step" in report.values],
        [report for report in reports if "step" not in report.values],
        key=lambda kind: (sum(_has_entropy(report.values) for report in kind), len(kind)),
    )
    notes.insert(
        0, Routine(f"A console log: read {counted(len(reports), 'report')} among its lines.")
    )
    if "step" not in reports[0].values:
        notes.append(f"The reports name no step, so {_add_steps(reports)}.")
    _number_runs(reports, source.stem, notes)
    _entropy_per_token(reports, head, notes)
    records = [(report.line, report.values) for report in reports]
    table = Table.from_records(lambda: records, notes)
    return replace(table, shape="console", encoding=lambda: codec)


def _entropy_per_token(reports: list[_Report], head: str, notes: list[str]) -> None:
    """verl aggregates its entropy as it does its loss, and prints that setting first."""
    mode = re.search(r"loss_agg_mode\W+(seq-mean-token-sum(-norm)?)", head)
    if mode is None:
        return
    scale = None if mode[2] else 1.0
    for values in (report.values for report in reports):
        entropy, length = (
            loosely(str(values.get(name, ""))) for name in ("actor/entropy", "response_length/mean")
        )
        if entropy is not None and length:
            # "norm" has divided the sum by a constant, so the first length restores its size.
            scale = scale or length
            values["actor/entropy"] = repr(entropy * scale / length)
    notes.append(
        f'Under loss_agg_mode {mode[1]}, "actor/entropy" is a sum over each reply, so the effect '
        'of "response_length/mean" was divided out.'
    )


def _is_marked(text: str) -> bool:
    return len(list(islice(_LOG_MARK.finditer(text), 3))) == 3


def _is_table(head: str) -> bool:
    """Whether it is plainly JSON or CSV, whose cells may quote a log."""
    if re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', head):
        lines = [line for line in _LINE_BREAKS.split(head.strip())[:200] if line.strip()]
        others = [line for line in lines if not line.lstrip().startswith(tuple('{}[]"'))]
        return not _is_marked("\n".join(others))
    for separator in ",\t; " if _BOX_START.search(head) else ",\t;| ":
        rows = _even_rows(head, separator)
        if not rows:
            continue
        if _reported(_LINE_BREAKS.split(head.strip(), 1)[0]) or _reported(separator.join(rows[0])):
            return False
        first, last = rows[0][:50], rows[-1][:50]
        named = any(map(names.is_known, first))
        ends_in_numbers = any(map(_NUMERAL.fullmatch, last))
        if separator == " ":  # Prose has spaces too.
            return named and ends_in_numbers and not any(map(_NUMERAL.fullmatch, first))
        if named or ends_in_numbers or all(re.fullmatch(r"[A-Za-z_]+", cell) for cell in first):
            return True
    return False


def _even_rows(head: str, separator: str) -> list[list[str]]:
    """The first rows of the usual width, if the separator gives most of them one."""
    reader = csv.reader(io.StringIO(head, newline=None), delimiter=separator)
    try:
        rows = list(filter(any, islice(reader, 200)))
    except csv.Error:
        return []
    widths = Counter(map(len, rows))
    width = max(widths, key=widths.__getitem__, default=0)
    even = [row for row in rows if len(row) == width]
    if width < 2 or len(even) < 0.8 * (len(rows) - rows.index(even[0]) - 1):
        return []
    return even


def _lines(source: Source, progress: Progress, codec: str) -> Iterator[tuple[int, str]]:
    """Numbered as an editor does, and divided again wherever a progress bar was redrawn."""
    number, seen = 1, 0
    with source.unpacked() as (stream, fraction):
        # Many programs write into one log, so a stray byte must not stop the reading.
        text = io.TextIOWrapper(stream, codec, "replace", newline="\n")
        while block := text.read(BLOCK_CHARACTERS) + text.readline(limits.LINE_BYTES):
            seen += len(block)
            limits.check(seen, limits.STREAMED_BYTES, "bytes once unpacked")
            progress(fraction(), f"Reading {source.name}")
            for line in io.StringIO(_ESCAPE.sub("", block), newline=""):
                yield number, line
                number += line.endswith("\n")


def _reports(
    lines: Iterator[tuple[int, str]], notes: list[str], *, surely_a_log: bool
) -> Iterator[_Report]:
    bars: dict[str, str] = {}
    box: Values = {}
    final_names: set[str] = set()
    bar_moved, section, seen = False, "", 0
    for number, line in lines:
        seen += len(line)
        if seen > SEARCHED_CHARACTERS and not (surely_a_log or final_names):
            return
        for place, total in _BAR.findall(line) if "%|" in line else ():
            bar_moved |= bars.pop(total, None) != place
            bars = dict([*bars.items(), (total, place)][-_BARS_KEPT:])
        if row := _BOX_ROW.fullmatch(line):
            indent, name, value = row.groups()
            if not indent:
                section = name if name.endswith("/") else ""
            if value and section:
                box[section + name] = value
            continue
        ends_box = line.startswith("---") and "time/total_timesteps" in box
        if ends_box:
            values, box = {"step": box.pop("time/total_timesteps"), **box}, {}
        else:
            values = _reported(line)
        if not values:
            continue
        final_name = next(reversed(values))
        unended = not ends_box and line[-1] not in "\r\n}"
        if unended and final_names and final_name not in final_names:
            note_incomplete_line(notes, number)
            continue
        final_names.add(final_name)
        if "train_runtime" not in values:
            yield _Report(number, values, dict(bars), bar_moved)
            bar_moved = False


def _add_steps(reports: list[_Report]) -> str:
    """Give each report a step, which goes back where the trainer did, and say how."""
    training = [report for report in reports if report.is_training]
    pairs = list(pairwise(training))
    # Output that is not flushed arrives many reports at a time, long after their bars.
    is_flushed = all(later.bar_moved or later.values == earlier.values for earlier, later in pairs)
    if training and training[0].bars and is_flushed:
        total = next(reversed(training[0].bars))
        for report in reports:
            if report.is_training:
                total = next(reversed(report.bars))
            report.values["step"] = report.bars.get(total, "0")
        return "it was taken from the progress bar"
    has_epochs = all("epoch" in report.values for report in reports)
    if has_epochs and all(one.values["epoch"] != other.values["epoch"] for one, other in pairs):
        return "their epoch stands for it"
    epochs: list[float] = []
    for report in reports:
        if report.is_training:
            epoch = float(report.values["epoch"]) if has_epochs else 0
            if epochs and epoch < epochs[-1]:
                del epochs[bisect_left(epochs, epoch) :]
            epochs.append(epoch)
        report.values["step"] = str(len(epochs))
    return "they were counted from 1: neither a progress bar nor the epoch tells them apart"


def _number_runs(reports: list[_Report], name: str, notes: list[str]) -> None:
    """Going back to the first step starts another run. Going back part of the way is a rollback."""
    uses = Counter(key for report in reports for key in report.values)
    clock = "step" if "step" in uses else "epoch"
    if uses.keys() & set(names.RUN) or uses[clock] < len(reports):
        return
    steps = [loosely(report.values[clock]) or 0 for report in reports]
    lead = max(
        uses.keys() - {clock}, key=lambda key: (names.is_entropy_key(key), uses[key]), default=""
    )
    training = [at for at, report in enumerate(reports) if lead in report.values]
    starts, length = [0], 1
    for before, at in pairwise(training):
        if steps[at] < steps[before] and steps[at] <= steps[training[0]]:
            if length >= _MIN_RUN_REPORTS:
                # An evaluation may come before the new run's first step.
                starts.append(next(n for n in range(before, at + 1) if steps[n] <= steps[at]))
            length = 0
        length += 1
    if len(starts) > 1:
        notes.append(
            f"The log begins at its first step {len(starts)} times: each is a run of its own."
        )
        for at, report in enumerate(reports):
            report.values["run"] = f"{name} ({bisect_right(starts, at)})"


def _reported(line: str) -> Values:
    """The numbers on a line, if it is a trainer's report; under "step" its step, if it says."""
    if len(line) > _LONGEST_REPORT or not ("step:" in line or "}" in line or "ntropy" in line):
        return {}
    line = without_wrappers(line)
    if "step:" in line and (found := _VERL.search(line)):
        pairs = dict(_VERL_PAIR.findall(line[found.end() :].replace(" - ", "\n")))
        return {"step": found[1], **pairs} if pairs else {}
    if "}" in line and (opening := _DICT.search(line)):
        values = _numbers_in(line[opening.start() : line.rfind("}") + 1])
        found = _STEP.search(line, 0, opening.start())
        if values and found:
            return {**values, "step": found[1]}
        # Settings are printed as dicts too.
        telling = values.keys() & {"step", "epoch", "loss", "eval_loss"} or _has_entropy(values)
        return values if telling else {}
    # A model's own output may well say "Step 2: x = 5".
    if "ntropy" in line and (found := _STEP.search(line)):
        pairs = dict(_PAIR.findall(line[found.end() :]))
        return {**pairs, "step": found[1]} if _has_entropy(pairs) else {}
    return {}


def _has_entropy(values: Values) -> bool:
    return any(map(names.is_entropy_key, values))


def _numbers_in(text: str) -> Values:
    """The text is only parsed, never run. `literal_eval` would refuse a bare nan."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    if not isinstance(tree, ast.Dict):
        return {}
    values, others = {}, 0
    for key, node in zip(tree.keys, tree.values, strict=True):
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            return {}
        name, cell = key.value.encode("utf-8", "backslashreplace").decode(), _spelled(node)
        if name in _STEP_KEYS:
            name, cell = "step", cell.partition("/")[0]
        # Without these labels, runs would be pooled, and evaluations with training.
        if _NUMBER.fullmatch(cell) or (name in names.RUN + KIND and cell.isprintable()):
            values[name] = cell
        elif cell not in ("None", "null"):  # TRL logs None for a metric that is NaN.
            others += 1
    own = [name for name in values if _OWN_STEP.fullmatch(name) and values[name].isdigit()]
    if own and "step" not in values:
        values["step"] = values.pop(own[0])
    return values if len(values) >= others else {}


def _spelled(node: ast.expr) -> str:
    match node:
        case ast.Constant(value=int() as value) if value.bit_length() > 64:
            return ""
        case ast.Constant(value=value):
            return str(value)
        case ast.Name(id=name):
            return name
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() | ast.Name() as operand):
            return f"-{_spelled(operand)}"
    return ""
