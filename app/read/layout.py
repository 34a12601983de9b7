"""What the reader settled about a file, so that it can be read the same way for good."""

import hashlib
from dataclasses import InitVar, dataclass, field
from typing import Literal

from .options import RowKind

Separator = Literal["\t", ";", "|", ",", " "]
Shape = Literal[
    "plain",
    "tensorboard",
    "run columns",
    "metric rows",
    "time across",
    "turned",
    "console",
    "log rows",
    "negated tensorboard",
    "unnumbered metric rows",
]
Role = Literal[
    "time",
    "run",
    "trial",
    "branch step",
    "intervention",
    "state",
    "count",
    "user",
    "text",
    "prompt",
    "vector",
    "entropy",
    "dominance",
    "P_rec",
    "trials",
    "recovered",
    "score",
    "held-out score",
    "reply length",
    "share cut off",
    "mark",
    "format version",
    "filter",
    "excluded",
    "not a state",
    "not used",
]

UNUSED_ROLES = ("not a state", "not used")

_DIGEST = "sha256:"


def masked(title: str) -> str:
    """What tells a column again without giving its name away."""
    if title.startswith(_DIGEST):
        return title
    return _DIGEST + hashlib.sha256(title.encode(errors="backslashreplace")).hexdigest()[:12]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """None is what the file did not raise; given to `read`, it leaves that choice to the reader.

    Recipes store it field by field, so the fields' names are part of the file formats.

    Attributes:
        title_rows: how many filled rows stand above the header.
        shape: how the table was rearranged before its columns got their roles.
        layout: what one row is.
        columns: the columns of each role. A wide table's states and a vector's dimensions are
            not listed: they are all the rest, so those layouts list what is "not used". A layout
            goes into downloads, so it holds such a column's name only as a digest.
        dates: the order of day and month, where both fit.
        negated: whether the entropy column holds minus the entropy.
        percentages: the logged shares that run to 100.
        total_states: the states that were left out as the total of the others.
        total_rows: the labels of the rows that were left out as totals.
    """

    encoding: str | None = None
    separator: Separator | None = None
    title_rows: int | None = None
    shape: Shape | None = None
    layout: RowKind | Literal["outcomes"] | None = None
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    values: Literal["counts", "amounts"] | None = None
    entropy_unit: Literal["nats", "bits"] | None = None
    negated: bool | None = None
    percentages: tuple[str, ...] | None = None
    total_states: tuple[str, ...] | None = None
    total_rows: tuple[str, ...] | None = None
    # Files of format 2 hold this key. It is accepted, and dropped.
    edition: InitVar[int] = 2

    def __post_init__(self, edition: int) -> None:
        columns = {
            role: tuple(map(masked, titles)) if role in UNUSED_ROLES else titles
            for role, titles in self.columns.items()
        }
        object.__setattr__(self, "columns", columns)

    def seeks(self, role: Role, given: str | None = None) -> bool:
        """Whether to look for a column that a file may well lack, and the user has not `given`."""
        return given is None and (not self.layout or role in self.columns)


UNSETTLED = Layout()
