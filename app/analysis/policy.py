"""An organisation's limits, as a recipe keeps them."""

from dataclasses import dataclass, fields, replace
from typing import Any

from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS

# These carry from one system to the next. Nats and one state's share do not.
RELATIVE = ("warn_loss", "max_loss", "epsilon", "delta", "window", "rule")
ABSOLUTE = ("h_min", "d_max", "critical_stress")


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    at: str


@dataclass(frozen=True)
class Policy:
    """`edited` says that the limits are not those that were `locked`.

    `departure` is this audit's reason for other limits.
    """

    limits: Thresholds
    locked: Signature | None = None
    edited: bool = False
    departure: str = ""

    def __str__(self) -> str:
        limits = ", ".join(f"{k} {v}" for k, v in differences(self.limits, Thresholds()).items())
        why = f" and a reason to depart from it ({self.departure})" if self.departure else ""
        return f"the organisation's ({limits or 'the defaults'}){why}"


def differences(limits: Thresholds, other: Thresholds) -> dict[str, Any]:
    """Those of `limits` that the `other` does not have."""
    names = (each.name for each in fields(limits))
    return {name: own for name in names if (own := getattr(limits, name)) != getattr(other, name)}


def laid_over(limits: Thresholds, usual: Thresholds, under: Thresholds) -> Thresholds:
    """What was chosen stays. What was only `usual`, spelled out or not, gives way to `under`."""
    chosen = differences(limits, usual)
    if usual.max_loss is None and under.max_loss and limits.max_loss == DEFAULT_MAX_LOSS:
        del chosen["max_loss"]
    return replace(under, **chosen)
