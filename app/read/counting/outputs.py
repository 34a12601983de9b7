"""Raw outputs: texts, or vectors made elsewhere. Each distinct one is counted like a state."""

import hashlib
import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import Numbers
from collapsescope.app.read.guessing.roles import Roles
from collapsescope.app.read.tables.table import Chunk, Column
from collapsescope.core.collapse.states import Vectors
from collapsescope.core.series import Ints

_SEPARATOR = "\x1f"
# The apostrophe with which our own CSV files keep a spreadsheet from running a cell.
GUARD = re.compile(r"^'(?=\s*[=+@-])")


@dataclass(frozen=True, eq=False)
class Outputs:
    """`content` and `prompt` have an entry per state of the dataset, a pair of prompt and output.

    `texts` and `vectors` have one per distinct content; either may be missing. `prompt_digests`
    has one per distinct prompt, by which a later audit knows it again.
    """

    content: Ints
    prompt: Ints | None
    texts: list[str]
    vectors: Vectors | None
    prompt_digests: Ints | None = None


def identify(chunk: Chunk, roles: Roles, numbers: Numbers, vectors: dict[str, Vectors]) -> Column:
    """Name each row by its prompt, its text and a digest of its vector, kept in `vectors`."""

    def cells(at: int | None) -> list[str]:
        if at is None:
            return [""] * len(chunk.lines)
        values = [value.replace(_SEPARATOR, " ") for value in chunk.columns[at].values]
        if roles.has("format version"):
            values = [GUARD.sub("", value) for value in values]
        return Column(values, chunk.columns[at].codes).cells()

    digests = cells(None)
    if roles.has("vector"):
        matrix = _matrix(chunk, roles, numbers)
        digests = [hashlib.blake2b(row.tobytes(), digest_size=12).hexdigest() for row in matrix]
        vectors.update(zip(digests, matrix, strict=True))
        limits.check(
            len(vectors), limits.OUTPUTS, "distinct vectors", "Bring a sample of each step."
        )
    names = zip(cells(roles.at("prompt")), cells(roles.at("text")), digests, strict=True)
    # The brackets keep Column from stripping the separators, which count as white space.
    return Column.of(f"[{_SEPARATOR.join(parts)}]" for parts in names)


def prompt_name(name: str) -> str:
    return name[1:].partition(_SEPARATOR)[0]


def _matrix(chunk: Chunk, roles: Roles, numbers: Numbers) -> Vectors:
    columns = [chunk.columns[at] for at in roles.columns.claimed("vector")]
    if len(columns) > 1:
        parsed = [
            numbers.parse(column.values, below_thousand=True)[column.codes] for column in columns
        ]
        rows = list(np.column_stack(parsed))
    else:
        lists = [_listed(value) for value in columns[0].values]
        rows = [lists[code] for code in columns[0].codes.tolist()]
    for row, line in zip(rows, chunk.lines.tolist(), strict=True):
        if len(row) != len(rows[0]) or not len(row) or not np.all(np.abs(row) < 1e15):
            raise InputError(
                f"Line {line}: the vector in {quote(roles.column('vector').title)} has a missing "
                f"or bad number, or not the {len(rows[0])} of the others. Correct or remove it."
            )
    return np.array(rows, dtype=np.float32)


def _listed(text: str) -> Vectors:
    try:
        return np.array([float(number) for number in text.strip("[]").replace(",", " ").split()])
    except ValueError:
        return np.array([math.nan])


def from_names(names: list[str], vectors: Mapping[str, Vectors]) -> Outputs:
    limits.check(len(names), limits.OUTPUTS, "distinct outputs", "Bring a sample of each step.")
    parts = [name[1:-1].split(_SEPARATOR) for name in names]
    prompts = {prompt: at for at, prompt in enumerate(sorted({prompt for prompt, _, _ in parts}))}
    distinct = sorted({(text, digest) for _, text, digest in parts})
    contents = {content: at for at, content in enumerate(distinct)}
    if len({len(vector) for vector in vectors.values()}) > 1:
        raise InputError("The vectors differ in length. Embed all outputs with the same model.")
    return Outputs(
        content=np.array([contents[text, digest] for _, text, digest in parts]),
        prompt=np.array([prompts[prompt] for prompt, _, _ in parts]) if len(prompts) > 1 else None,
        texts=[text for text, _ in distinct] if any(text for text, _ in distinct) else [],
        vectors=np.array([vectors[digest] for _, digest in distinct]) if vectors else None,
        # Two files may space one prompt differently.
        prompt_digests=np.array(
            [zlib.crc32(" ".join(prompt.split()).encode(errors="replace")) for prompt in prompts]
        ),
    )
