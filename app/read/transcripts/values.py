"""Values of the expected type out of JSON, which may hold anything anywhere.

An image or other attachment becomes a short digest of its content.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from collapsescope.core.agent.transcript import Usage

Record = Mapping[str, Any]

_GROUPED = re.compile(r"\d{1,3}(?:[,.\s']\d{3})+")
_TEXT_KEYS = ("text", "thinking", "refusal", "reasoning", "content", "summary")
_MEDIA_TYPES = (
    "image", "image_url", "input_image", "computer_screenshot", "document", "input_audio", "audio",
    "video", "file", "input_file", "blob", "uri", "media", "image-data", "binary", "image-url",
    "audio-url", "video-url", "document-url",
)  # fmt: skip
# Gemini and Bedrock give a block no type, and name it by its key.
_MEDIA_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_BEDROCK_MEDIA = ("image", "video", "audio", "document")
_WRAPPER_KEYS = ("json", "reasoningContent", "reasoningText", "citationsContent", "guardContent")
_BESIDE_TEXT = {"thought", "thoughtSignature", "thought_signature", "signature", "citations"}
_WORDLESS = {"cachePoint", "redactedContent", "thoughtSignature", "thought_signature"}
_PAYLOADS = {
    "data", "source", "url", "uri", "image_url", "image_urls", "file_data", "file_id", "file_url",
}  # fmt: skip


def record(value: object) -> Record:
    return value if isinstance(value, Mapping) else {}


def records(value: object) -> list[Record]:
    if not isinstance(value, list | tuple):
        return []
    return [item for item in value if isinstance(item, Mapping)]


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


def is_media(block: Record) -> bool:
    kind = word(first(block, "type", "kind"))
    # A tool may list {"type": "file", "name": ...}, which holds no attachment.
    if kind in _MEDIA_TYPES and {*_PAYLOADS, "content" if kind == "blob" else kind} & block.keys():
        return True
    return any(block.get(key) for key in _MEDIA_KEYS) or any(
        dig(block, key, "source") for key in _BEDROCK_MEDIA
    )


def words_in(block: Record) -> object:
    """What a content block says: empty for one with no words, None for one of an unknown kind."""
    if block.get("type") == "redacted_thinking" or is_media(block):
        return ""
    if block.get("type") == "reasoning":
        hidden = block.get("redacted") is True
        return first(block, *(("summary",) if hidden else _TEXT_KEYS)) or ""
    keys = {key for key, value in block.items() if value is not None}
    if "type" in block:
        if known := [key for key in _TEXT_KEYS if key in block]:
            return next((block[key] for key in known if key in keys), "")
        return "" if keys == {"type"} and block["type"] in _MEDIA_TYPES else None
    if keys - _BESIDE_TEXT == {"text"}:
        return block["text"]
    if len(keys) == 1 and min(keys) in (*_TEXT_KEYS, *_WRAPPER_KEYS):
        return block[min(keys)]
    return "" if block and keys <= _WORDLESS else None


def text_of(content: object) -> str:
    """The words in a string, a content block or a list of blocks."""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(text_of, content)))
    words = words_in(content) if isinstance(content, Mapping) else None
    return serialised(content) if words is None else text_of(words)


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


_WHOLE_PROMPT = ("prompt_tokens", "promptTokenCount", "prompt_token_count", "request_tokens")


def prompt_tokens(usage: object) -> int | None:
    """Anthropic and Bedrock count cached tokens apart from the input; the others include them."""
    fields = record(usage)
    # A reply that took several passes reports their sum. Its context is the last pass's.
    for last in reversed(records(fields.get("iterations"))):
        if last.get("type") in ("message", "fallback_message"):
            return prompt_tokens(last)
    if whole := count(first(fields, *_WHOLE_PROMPT)):
        return whole
    if fresh := count(fields.get("inputTokens")):
        cached = total(fields, "cacheReadInputTokens", "cacheWriteInputTokens")
        # Strands writes other providers' usage under Bedrock's names.
        included = total(fields, "inputTokens", "outputTokens") == fields.get("totalTokens")
        return fresh if included and cached <= fresh else fresh + cached
    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return total(fields, *parts) or None


_OUTPUT = (
    "output_tokens", "completion_tokens", "outputTokens", "response_tokens", "output",
    "candidatesTokenCount", "candidates_token_count",
)  # fmt: skip
_CACHE_READ = (
    "cache_read_input_tokens", "cached_input_tokens", "cached_tokens", "cacheReadInputTokens",
    "cache_read_tokens", "input_tokens_cache_read", "cache_read", "cached", "input_cached_tokens",
    "cachedContentTokenCount", "cached_content_token_count",
)  # fmt: skip
_CACHE_WRITTEN = (
    "cache_creation_input_tokens", "cacheWriteInputTokens", "cache_write_tokens",
    "input_tokens_cache_write", "cache_creation",
)  # fmt: skip
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
# Gemini counts thinking apart from the output, and bills it as output.
_THOUGHTS = ("thoughts", "thoughtsTokenCount", "thoughts_token_count")


def billed(usage: object) -> Usage:
    fields = {**record(first(record(usage), *_DETAILS)), **record(usage)}
    output, read, written = (
        count(first(fields, *names)) or 0 for names in (_OUTPUT, _CACHE_READ, _CACHE_WRITTEN)
    )
    return Usage("", output + total(fields, *_THOUGHTS), read, written)


def marks_failure(result: Record) -> bool:
    """Whether a tool's result carries any format's flag for an error."""
    return (
        first(result, "is_error", "isError") is True
        or result.get("success") is False
        or result.get("status") in ("error", "failed")
        or bool(result.get("error"))
        or word(result.get("exit_code")) not in ("", "0", "-1")  # -1: it is still running
    )


def total(fields: Record, *keys: str) -> int:
    return sum(count(fields.get(key)) or 0 for key in keys)


def timestamp(value: object) -> str | None:
    """ISO 8601, from that or from Unix time in seconds or any finer unit."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            datetime.fromisoformat(value)
            return value
        seconds = float(value) if isinstance(value, str | int | float) else 0
    except (ValueError, OverflowError):
        return None
    if not 1e8 < seconds < 1e20:
        return None
    while seconds > 1e11:
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC).isoformat()


_DATA_URL = re.compile(r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=-]+")
_LABELS = ("cache_control", "detail", "id", "identifier", "name", "filename")
# Letters alone, because the search for loops looks past numbers and hexadecimal ids.
_LETTERS = str.maketrans("0123456789abcdef", "ghijklmnopqrstuv")


def digest(content: object) -> str:
    """The same for the same picture. Its form is `transcript.ATTACHMENT`."""
    if isinstance(content, Mapping):
        content = {key: value for key, value in content.items() if key not in _LABELS}
    hashed = hashlib.sha256(serialised(content).encode(errors="replace")).hexdigest()
    return f"[attachment {hashed[:12].translate(_LETTERS)}]"


def result_text(content: object) -> str:
    return text_of(_digested(content))


def _digested(value: object) -> object:
    if isinstance(value, str):
        return _DATA_URL.sub(lambda found: digest(found[0]), value)
    if isinstance(value, list | tuple):
        return [_digested(item) for item in value]
    if isinstance(value, Mapping) and is_media(value):
        return digest(value)
    if isinstance(value, Mapping):
        return {key: _digested(item) for key, item in value.items()}
    return value
