"""Images and other attachments in a tool's result, each as a short digest of its content."""

import hashlib
import re
from collections.abc import Mapping

from .values import is_media, serialised, text_of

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
        return [_digested(each) for each in value]
    if isinstance(value, Mapping):
        return digest(value) if is_media(value) else {k: _digested(v) for k, v in value.items()}
    return value
