"""Drafts on disk: a folder each, with one JSON record and the files that it refers to."""

import hashlib
import json
import re
import secrets
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from collapsescope.app.errors import InputError, quote
from collapsescope.app.files import whole
from collapsescope.app.home import home

FORMAT = 1
KEPT_DAYS = 30

_RECORD = "draft.json"
_ID = re.compile("[0-9a-f]{32}")
_SHA256 = re.compile("[0-9a-f]{64}")


def folder() -> Path:
    return home() / "drafts"


def remove_expired() -> None:
    oldest = time.time() - KEPT_DAYS * 86_400
    with suppress(OSError):
        for each in folder().iterdir():
            if _ID.fullmatch(each.name) and each.stat().st_mtime < oldest:
                shutil.rmtree(each, ignore_errors=True)


class Draft:
    """One reader and writer of a draft. Its `id` is None until there is one on disk.

    A record is plain JSON values, with bytes and paths among them.
    """

    def __init__(self) -> None:
        self.id: str | None = None
        self._revision: object = None
        self._names: dict[bytes, str] = {}

    def open(self, wanted: str) -> dict[str, Any]:
        """Raises InputError. Opening a draft puts off its expiry."""
        place, names = folder() / wanted, dict[bytes, str]()
        if not (_ID.fullmatch(wanted) and place.is_dir()):
            raise InputError(
                f"It was deleted, is on another machine, or was not opened for {KEPT_DAYS} days."
            )

        def thawed(held: dict[str, Any]) -> Any:
            if isinstance(name := held.get("$bytes"), str) and _SHA256.fullmatch(name):
                content = (place / name).read_bytes()
                if hashlib.sha256(content).hexdigest() != name:
                    raise ValueError
                names[content] = name
                return content
            if isinstance(path := held.get("$path"), str):
                if not Path(path).is_file():
                    raise InputError(f"It needs {quote(path, 200)}. Put that back, and reload.")
                return Path(path)
            return held

        try:
            with FileLock(place / "lock", mode=0o600):
                stored = json.loads((place / _RECORD).read_bytes(), object_hook=thawed)
            if stored["format"] > FORMAT:
                raise InputError("A newer collapsescope wrote it. Upgrade to open it.")
            record, revision = dict(stored["parts"]), stored["revision"]
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError("Its files are damaged, or cannot be read.") from None
        with suppress(OSError):
            place.touch()
        self.id, self._revision, self._names = wanted, revision, names
        return record

    def save(self, record: Mapping[str, Any], *, apart: bool = False) -> None:
        """Raises InputError. It never writes over what another has saved, but takes a new id."""
        try:
            if not apart and self.id and (place := folder() / self.id).is_dir():
                with FileLock(place / "lock", mode=0o600):
                    if self._is_latest(place):
                        return self._write(place, record)
            place = folder() / secrets.token_hex(16)
            for each in (home(), folder(), place):
                each.mkdir(0o700, parents=True, exist_ok=True)
            try:
                self._write(place, record)
            except (OSError, InputError):
                shutil.rmtree(place, ignore_errors=True)
                raise
        except OSError as error:
            raise InputError(f"Cannot write in {quote(folder(), 200)}: {error.strerror}.") from None

    def delete(self) -> None:
        if self.id:
            shutil.rmtree(folder() / self.id, ignore_errors=True)
        self.id = None

    def _is_latest(self, place: Path) -> bool:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return bool(json.loads((place / _RECORD).read_bytes())["revision"] == self._revision)
        return False

    def _write(self, place: Path, record: Mapping[str, Any]) -> None:
        """The files come first, so that a kill leaves the earlier record with all that it needs."""
        names, revision = dict[bytes, str](), secrets.token_hex(8)

        def put(name: str, content: bytes) -> None:
            with whole(place / name) as file:
                file.write(content)
            (place / name).chmod(0o600)

        def frozen(value: bytes | Path) -> dict[str, str]:
            if isinstance(value, Path):
                return {"$path": str(value)}
            name = names[value] = self._names.get(value) or hashlib.sha256(value).hexdigest()
            if not (place / name).exists():
                put(name, value)
            return {"$bytes": name}

        stored = {"format": FORMAT, "revision": revision, "parts": record}
        put(_RECORD, json.dumps(stored, default=frozen).encode())
        self.id, self._revision, self._names = place.name, revision, names
        needed = {_RECORD, "lock", *names.values()}
        for each in place.iterdir():
            if each.name not in needed:
                each.unlink()
