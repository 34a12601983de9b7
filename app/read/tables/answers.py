"""A file of one version's answers, in any usual shape, and several such files as one table."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from collapsescope.app.errors import InputError, NotText, quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.columns import Columns, Profile, titles
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Progress, Source, naming, no_progress
from collapsescope.app.read.tables.containers import open_table
from collapsescope.app.read.tables.table import Row, Table, chunked, sample_of
from collapsescope.app.read.tables.text import TextStream

# The `kind` of a source whose parts are versions.
VERSIONS = "versions"
# Saying nothing is an answer too: leaving it out would hide a model that has fallen silent.
SILENCE = "(no answer)"

_CHATS = ("messages", "conversations", "conversation", "chat")
_ANSWERS = (*names.TEXT, "reply", "outputs", "completions", "responses", "prediction")
# The words come before an id, which two files need not share.
PROMPT_NAMES = ("prompt", "instruction", "question", *names.PROMPT, "prompts")
_BY_MODEL = {"assistant", "gpt", "model", "bot", "ai", "chatbot"}
_BY_USER = {"user", "human"}
_ROWS_SAMPLED = 200


@dataclass(frozen=True)
class Answers:
    """A table, and which of its columns hold the answers and, together, their prompts."""

    table: Table
    columns: Columns
    text: Profile
    prompt: list[Profile]

    @property
    def is_chat(self) -> bool:
        return any(_messages(cell) for cell in self.text.cells[:20])

    def rows(self, others: Sequence[int]) -> Iterator[tuple[int, Row]]:
        """Each row's line, and its prompt, its answer and the `others`."""
        for line, row in self.table.rows():
            asked, answer = _exchange(row[self.text.at])
            given = " ".join(part for column in self.prompt for part in _exchange(row[column.at]))
            # Two files may space one prompt differently.
            prompt = " ".join(given.split() or asked.split())
            said = answer.strip() or (SILENCE if prompt else "")
            yield line, [prompt, said, *(row[at] for at in others)]


def answers_in(source: Source, options: ReadOptions, progress: Progress = no_progress) -> Answers:
    table = _bare_column(source, options) or open_table(
        source, options.sheet, progress, Layout(encoding=options.encoding)
    )
    columns = Columns(table.header, table.sample)
    if options.prompt:
        prompt = [columns.named(options.prompt, "prompt")]
    else:
        usual = columns.usual(PROMPT_NAMES)
        # Alpaca's format keeps what an instruction is about in a second field.
        about = columns.find("input") if usual and usual.is_named(("instruction",)) else None
        prompt = [column for column in (usual, about) if column]
    text = columns.named(options.text, "text") if options.text else _text(columns, prompt)
    return Answers(table, columns, text, prompt)


def _text(columns: Columns, prompt: list[Profile]) -> Profile:
    named = columns.usual((*_ANSWERS, *_CHATS), lambda column: column.content in ("prose", "label"))
    prose = [column for column in columns.all if column.content == "prose" and column not in prompt]
    if named or len(prose) == 1:
        return named or prose[0]
    raise InputError(
        f"The answers could be in any of {titles(prose or columns.all)}. Choose with --text."
    )


def _bare_column(source: Source, options: ReadOptions) -> Table | None:
    """A CSV file with one column, or a .txt file with a text on each line."""
    try:
        stream = TextStream(source, no_progress, options.encoding)
    except NotText:
        return None
    first, _, rest = stream.head.lstrip().partition("\n")
    title = first.strip('" ,;')
    titled = bool(re.fullmatch(r"[^\W\d]\w{0,30}", title)) and (
        ".csv" in source.name.lower() or names.is_one_of(title, _ANSWERS)
    )
    if titled and _is_header(rest.partition("\n")[0]) and not names.is_one_of(title, _ANSWERS):
        return None  # The first line is a title above a table.
    if not titled and not (".txt" in source.name.lower() and _is_prose(first, rest)):
        return None

    def rows() -> Iterator[tuple[int, Row]]:
        lines = chain.from_iterable(map(io.StringIO, stream.blocks(quoted=titled)))
        try:
            # A comma that was not quoted is still part of the one column.
            texts = (",".join(filter(None, row)) for row in csv.reader(lines)) if titled else lines
            filled = ((line, [text]) for line, text in enumerate(texts, 1) if text.strip())
            yield from islice(filled, int(titled), None)
        except csv.Error as error:
            raise InputError(f"A row cannot be read ({error}). Check its quotes.") from None

    return Table.from_rows([title if titled else "text"], rows)


def _is_prose(first: str, rest: str) -> bool:
    """Rather than JSON, a table with its header, or a console's log with its numbers."""
    start = rest[:10_000]
    has_figures = 5 * sum(map(str.isdigit, start)) > sum(map(str.isalpha, start))
    return not (first.startswith(("{", "[")) or _is_header(first) or has_figures)


def _is_header(line: str) -> bool:
    cells = re.split(r"[,;\t|]", line)
    return len(cells) > 1 and any(map(names.is_known, cells))


def _messages(cell: str) -> list[tuple[str, str]]:
    """Each speaker and what was said, if the cell holds a chat."""
    if not cell.startswith("[{"):
        return []
    try:
        turns = [
            (turn.get("role") or turn["from"], turn.get("content") or turn.get("value") or "")
            for turn in json.loads(cell)
        ]
        return [(role.lower(), _words_of(content)) for role, content in turns]
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return []


def _words_of(content: str | list[dict[str, str]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("text"))


def _exchange(cell: str) -> tuple[str, str]:
    """What the user said in a chat, and its last answer. Any other text is all answer."""
    messages = _messages(cell)
    if not messages:
        return "", cell
    answers = [said for role, said in messages if role in _BY_MODEL]
    asked = "\n".join(said for role, said in messages if role in _BY_USER)
    return asked, answers[-1] if answers else ""


def open_versions(source: Source, options: ReadOptions, progress: Progress) -> Table:
    """The step is a file's place among the parts. Columns keep the names that options give."""
    filters = list(dict.fromkeys(name for name, _ in options.where))
    files = []
    for part in source.parts:
        with naming(part):
            answers = answers_in(part, options, progress)
            others = [answers.columns.named(name, "where").at for name in filters]
            if not answers.text.distinct:
                raise InputError("It holds no answers. Check the file, or leave it out.")
            if not answers.is_chat and all(
                cell[0] + cell[-1] == "[]" for cell in answers.text.distinct
            ):
                raise InputError("Each row holds a list of answers. Give each its own row.")
            files.append((answers, others))

    def rows(most: int | None = None) -> Iterator[tuple[int, Row]]:
        for step, (answers, others) in enumerate(files):
            with naming(source.parts[step]):
                for line, row in islice(answers.rows(others), most):
                    yield line, [str(step), *row]

    header = ["step", options.prompt or "prompt", options.text or "text", *filters]
    sample = sample_of((row for _, row in rows(_ROWS_SAMPLED)), len(header))
    table = Table(header, sample, lambda wanted: chunked(rows(), wanted, len(header)))
    read = {quote(answers.text.title): None for answers, _ in files}
    table.notes.append(
        Routine(
            f"Each file is one version, in the order given. The answers are in {' or '.join(read)}."
        )
    )
    if len(files) == 1:
        table.notes.append(
            "The file was read as one version. If it holds several, name their column with --time."
        )
    if any(answers.prompt and "" in answers.text.cells for answers, _ in files):
        table.notes.append(f"An empty answer to a prompt counts as {quote(SILENCE)}.")
    table.notes += [note for answers, _ in files for note in answers.table.notes]
    return table
