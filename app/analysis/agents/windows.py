"""The size of a model's context window, where the log does not give it."""

import re

# Input limits as the makers publish them. The first pattern that matches counts.
_WINDOWS = {
    r"claude|sonnet|opus|haiku": 200_000,
    r"gpt-4\.1": 1_047_576,
    r"gpt-4o|gpt-4-turbo": 128_000,
    r"gpt-5": 272_000,
    r"gpt-3\.5": 16_385,
    r"\bo[134]\b": 200_000,
    r"gemini": 1_048_576,
}
_EXTENDED_CLAUDE = 1_000_000


def usual_window(model: str | None, peak: float) -> int | None:
    """None for an unknown model, or one whose prompts have outgrown the usual window."""
    for pattern, tokens in _WINDOWS.items():
        if re.search(pattern, (model or "").lower()):
            if "claude" in pattern and (peak > tokens or "[1m]" in (model or "")):
                tokens = _EXTENDED_CLAUDE
            return tokens if peak <= tokens else None
    return None
