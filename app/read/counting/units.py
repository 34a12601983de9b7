"""What the numbers stand for: observations or amounts, nats or bits, shares or percentages."""

import math
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.settled import is_among
from collapsescope.app.read.options import ReadOptions

from .tally import Tally

_NO_INTERVALS = "no sampling intervals; their noise is taken from the step-to-step scatter"


def is_sampled(tally: Tally, options: ReadOptions) -> bool:
    """Whether the weights count observations, and so have a sample size."""
    roles = tally.roles
    whole = bool(np.all(tally.weight % 1 == 0))
    if roles.layout not in ("wide", "counts"):
        return whole and options.values != "amounts"
    if options.values == "counts" and not whole:
        raise InputError("--values counts needs whole numbers, but there are fractions. Drop it.")
    if options.values == "counts":
        return True
    titles = [roles.name(at) for at in (*roles.states, roles.count) if at is not None]
    totals = np.bincount(tally.record, tally.weight)
    totals = totals[totals > 0]
    rounded_percentages = np.all(np.abs(totals - 100) <= 3) and np.any(totals != 100)
    amounts = tally.percent or all(map(names.is_amount, titles)) or bool(rounded_percentages)
    if values := options.values or roles.settled.values:
        amounts = values == "amounts"
    tally.guesses = replace(tally.guesses, values="amounts" if amounts or not whole else "counts")
    if amounts or not whole:
        tally.notes.append(f"The values are shares or amounts, so there are {_NO_INTERVALS}.")
        return False
    if roles.states or names.rank(titles[0], names.COUNT) is None:
        tally.notes.append(
            "The whole numbers were taken as counts of observations. If they are amounts or "
            "percentages, pass --values amounts."
        )
    return True


def convert_measures(tally: Tally, options: ReadOptions) -> None:
    """Bring logged entropy to nats, and logged shares to the range 0 to 1."""
    titles = {name: tally.roles.name(at) for name, at in tally.roles.measures.items()}
    settled, percentages = tally.roles.settled, []
    unit = options.entropy_unit or settled.entropy_unit
    unit = unit or ("bits" if names.in_bits(titles["entropy"]) else "nats")
    if unit == "bits":
        tally.measures["entropy"] *= math.log(2)
        tally.notes.append("Entropy was converted from bits to nats.")
    elif not options.entropy_unit and "nats" not in names.words(titles["entropy"]):
        tally.notes.append("Entropy was taken to be in nats; if not, pass --entropy-unit bits.")
    tally.notes.append(f"Logged entropies have {_NO_INTERVALS}.")

    for name in sorted(set(titles) - {"entropy"}):
        values = tally.measures[name]
        said = "%" in titles[name] or bool(names.words(titles[name]) & {"pct", "percent"})
        over = values > 1 + 1e-6
        percent = over.any() and (said or over.sum() > 0.8 * np.sum(values > 0))
        if percent if settled.percentages is None else is_among(titles[name], settled.percentages):
            percentages.append(titles[name])
            values /= 100
            tally.notes.append(f"{quote(titles[name])} was read as a percentage.")
        if (over := values > 1 + 1e-6).any():
            raise InputError(
                f"Line {tally.line[over.argmax()]}, column {quote(titles[name])}: the value is "
                "above 1, but it must be a share from 0 to 1. Correct it."
            )
        np.minimum(values, 1, out=values)
    tally.guesses = replace(tally.guesses, entropy_unit=unit, percentages=tuple(percentages))
