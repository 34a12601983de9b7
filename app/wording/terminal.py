"""Paragraphs and tables, laid out for a terminal."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

# In characters. A longer cell pushes its own row aside, and no other.
WIDTH, WIDEST_COLUMN = 100, 60


def wrapped(paragraphs: Iterable[object]) -> list[str]:
    # A checkpoint's path must stay in one piece, to be copied.
    wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(str(paragraph))]


def aligned(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """The titles, then a line a row."""
    cells = [[title, *column] for title, column in columns.items()]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in cells]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True)]
