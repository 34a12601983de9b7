"""A model's window and prices, from the table inside genai-prices. Nothing uses the network."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from collapsescope.core.agent.transcript import estimate_tokens
from collapsescope.core.agent.triggers import Readings

# The makers' input limits, where genai-prices has none, or gives a family's to a smaller member.
_CORRECTIONS = {
    r"gpt-5(\.\d)?-chat": 128_000,
    r"gemini-(2\.5|3|3\.1)-pro(-preview|-exp|$)(?!.*tts)": 1_048_576,
}
# OpenAI keeps 128,000 tokens of such a window for the reply, and refuses a longer prompt.
_GPT_5_WINDOW, _GPT_5_INPUT = 400_000, 272_000
_EXTENDED_CLAUDE = 1_000_000
_ROUTE = re.compile(r".*/|^[a-z-]+:(?=[a-z]+\d?-)|^([a-z-]+\.)?anthropic\.")


def usual_window(model: str | None, peak: float) -> int | None:
    """None for an unknown model, or one whose prompts have outgrown the usual window."""
    name = (model or "").strip().lower()
    if not name:
        return None
    tokens = _EXTENDED_CLAUDE if name.endswith("[1m]") else _listed(name)
    if tokens and peak > tokens and "claude" in name:
        tokens = _EXTENDED_CLAUDE
    return tokens if tokens and peak <= tokens else None


@cache
def _listed(name: str) -> int | None:
    bare = _bare(name)
    for pattern, tokens in _CORRECTIONS.items():
        if re.match(pattern, bare):
            return tokens
    for _, model in _entries(name):
        if listed := model.context_window:
            return _GPT_5_INPUT if listed == _GPT_5_WINDOW and "gpt-" in bare else int(listed)
    return None


def _bare(name: str) -> str:
    return _ROUTE.sub("", _ROUTE.sub("", name))


def _entries(name: str) -> Iterator[tuple[Any, Any]]:
    """The providers that list the model, its maker first, each with its entry."""
    from genai_prices.data_snapshot import get_snapshot

    routed = "/".join(name.split("/")[-2:])
    for ref, provider in (
        (_bare(name), None),
        (name.split("/")[-1], "aws"),
        (routed, "openrouter"),
    ):
        with suppress(LookupError):
            yield get_snapshot().find_provider_model(ref, None, provider, None)


@cache
def _priced(model: str) -> tuple[Any, Any] | None:
    name = model.strip().lower().removesuffix("[1m]")
    return next(_entries(name), None) if name else None


def cost(readings: Readings) -> float | None:
    """US dollars, as the log states or else at list prices. None where a price is not known."""
    transcript = readings.transcript
    if transcript.cost is not None:
        return transcript.cost
    total = 0.0
    for turn, size in zip(transcript.turns, np.nan_to_num(readings.context.tokens), strict=True):
        usage = turn.usage
        entry = _priced(usage.model or transcript.model or "")
        if entry is None:
            return None
        from genai_prices import Usage

        provider, model = entry
        billed = Usage(
            input_tokens=max(int(size), usage.cache_read + usage.cache_written),
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_written,
            output_tokens=usage.output or estimate_tokens(turn.output),
        )
        total += float(model.calc_price(billed, provider).total_price)
    return total or None
