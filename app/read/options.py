"""What the user says about a file, in place of the reader's guesses."""

from dataclasses import dataclass
from typing import Literal

from collapsescope.core.setting import setting

RowKind = Literal["events", "counts", "wide", "metrics", "text", "vectors"]
SystemKind = Literal["training", "outputs", "catalogue"]

# The form of the options that name one column.
COLUMN = "C"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a choice to the reader."""

    kind: SystemKind | None = setting(
        None,
        "Kind of system",
        "A trainer's log, what versions of a model wrote, or what a recommender or market showed.",
    )
    layout: RowKind | None = setting(
        None, "Layout", "What one row is: an observation, a count, or a step."
    )
    time: str | None = setting(
        None, "Step or date", "The column that orders the rows in time.", COLUMN
    )
    state: str | None = setting(
        None, "State", "What was observed: a category, a cluster, a name.", COLUMN
    )
    count: str | None = setting(
        None, "Count or amount", "How much of the state there was; else a row counts once.", COLUMN
    )
    user: str | None = setting(
        None, "User", "Who saw the item; finds filter bubbles. 'none' for none.", COLUMN
    )
    text: str | None = setting(
        None, "Generated text", "Outputs that are to be sorted into states.", COLUMN
    )
    prompt: str | None = setting(
        None, "Prompt", "What each text answers; gives the diversity within prompts.", COLUMN
    )
    entropy: str | None = setting(
        None, "Logged entropy", "For a file that holds entropies rather than states.", COLUMN
    )
    dominance: str | None = setting(
        None, "Logged dominance", "The share of the commonest state, if it was logged.", COLUMN
    )
    score: str | None = setting(
        None, "Score", "How well the system does: a reward, an accuracy. 'none' for none.", COLUMN
    )
    lower_is_better: bool = setting(False, "Lower is better", "For a score such as a loss.")
    run: str | tuple[str, ...] | None = setting(
        None, "Run", "Separates systems that must be judged apart.", COLUMN
    )
    where: tuple[tuple[str, str], ...] = setting(
        (), "Keep rows", "Only the rows that match, as column=value.", "C=VALUE"
    )
    exclude: tuple[str, ...] = setting(
        (), "Leave out", "Columns or states that are not part of the whole.", "NAME"
    )
    include: tuple[str, ...] = setting(
        (), "Keep as a state", "For a state that was taken for a total.", "NAME"
    )
    every: str | None = setting(
        None, "Group steps by", "hour, day, week, month, quarter, year, or N steps.", "PERIOD"
    )
    values: Literal["counts", "amounts"] | None = setting(
        None, "Numbers are", "Only counts have a sample size and intervals."
    )
    entropy_unit: Literal["nats", "bits"] | None = setting(
        None, "Entropy is in", "Bits are converted to nats."
    )
    decimal: Literal["point", "comma"] | None = setting(
        None, "Decimal mark", "Decides what 1,234 and 1.234 mean."
    )
    dates: Literal["dmy", "mdy"] | None = setting(
        None, "Date order", "Decides what 01/02/2024 means."
    )
    sheet: str | None = setting(None, "Sheet", "The name of the workbook's sheet.", "NAME")
    encoding: str | None = setting(
        None, "Text encoding", "Such as utf-8, cp1252, cp1251, gbk or shift_jis.", "NAME"
    )

    def __post_init__(self) -> None:
        # One spelling for one choice, and the one that stored recipes have.
        runs = self.runs
        object.__setattr__(self, "run", runs if len(runs) > 1 else next(iter(runs), None))

    @property
    def runs(self) -> tuple[str, ...]:
        """The columns whose values, joined, name a run."""
        named = [self.run] if isinstance(self.run, str) else self.run or ()
        return tuple(dict.fromkeys(filter(None, named)))
