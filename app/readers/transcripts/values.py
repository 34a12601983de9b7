"""Values of the expected type out of JSON, which may hold anything anywhere."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Record = Mapping[str, Any]

_GROUPED = re.compile(r"\d{1,3}(?:[,.\s']\d{3})+")
_TEXT_KEYS = ("text", "thinking", "refusal", "content", "summary")
_MEDIA = ("image", "image_url", "input_image", "document", "input_audio", "file", "blob")


def record(value: object) -> Record:
    return value if isinstance(value, Mapping) else {}


def records(value: object) -> list[Record]:
    if not isinstance(value, list | tuple):
        return []
    return [each for each in value if isinstance(each, Mapping)]


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = record(value).get(key)
    return value


def first(value: Record, *keys: str) -> Any:
    return next((value[key] for key in keys if value.get(key) not in (None, "", [])), None)


def word(value: object) -> str:
    """A name or an id; anything else is empty."""
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else ""


def decoded(value: object) -> Any:
    """The list or object that a string holds as JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            pass
    return value


def serialised(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    except (TypeError, ValueError):
        return str(value)


def text_of(content: object) -> str:
    """The words in a string, a content block or a list of blocks."""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, Mapping):
        if content.get("type") in (*_MEDIA, "redacted_thinking"):
            return ""
        key = next((key for key in _TEXT_KEYS if key in content), None)
        if key and ("type" in content or len(content) == 1):
            return text_of(content[key])
    return serialised(content)


def count(value: object) -> int | None:
    """A positive whole number. Logs write 0 where they do not know."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        value = re.sub(r"\D", "", value)
    try:
        number = int(float(value))
    except (ValueError, OverflowError):
        return None
    return number if 0 < number < 10**12 else None


def prompt_tokens(usage: object) -> int | None:
    """Anthropic counts cached tokens apart from `input_tokens`; the others include them."""
    fields = record(usage)
    if whole := count(first(fields, "prompt_tokens", "promptTokenCount", "prompt_token_count")):
        return whole
    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return sum(count(fields.get(part)) or 0 for part in parts) or None


def timestamp(value: object) -> str | None:
    """ISO 8601, from that or from Unix time in seconds or any finer unit."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            datetime.fromisoformat(value)
            return value
        if not isinstance(value, str | int | float) or not 1e8 < (seconds := float(value)) < 1e20:
            return None
    except (ValueError, OverflowError):
        return None
    while seconds > 1e11:
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC).isoformat()
