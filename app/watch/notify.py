"""Acting on events, and telling of them through Apprise.

An address holds credentials, so none is ever written.
"""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from collapsescope.app.errors import InputError
from collapsescope.app.files import NoRoom

from .folder import Folder, LoggedEvent, Record, load, note, save, short_id

VARIABLE = "COLLAPSESCOPE_NOTIFY"
RETRY_SECONDS = (1, 3, 10, 60)
# A program that is ending waits for a retry only if it comes this soon.
LAST_WAIT_SECONDS = 3


def respond(
    events: Iterable[LoggedEvent], folder: Folder, notifier: "Notifier"
) -> Iterator[Record]:
    """Checkpoint, notify, pause and log each event that is new, and give its entry.

    On a full disk it still pauses and notifies, and then raises NoRoom: call it again later.
    """
    folder.refresh()
    new = [event for event in events if not folder.has(event.id, *event.aliases)]
    for at, event in enumerate(new):
        try:
            entry = _record(event, folder, notifier)
        except NoRoom:
            for unsaved in new[at:]:
                if unsaved.pauses:
                    folder.pause_without_room()
                    notifier.send_unsaved(_entry(unsaved))
            raise
        if entry:
            yield entry


def _entry(event: LoggedEvent) -> Record:
    status = "paused" if event.pauses else "checkpointed" if event.checkpoint else "logged"
    return event.entry() | {"id": event.id, "recovery_status": status}


def _record(event: LoggedEvent, folder: Folder, notifier: "Notifier") -> Record | None:
    """None if another watcher of the same file has just done so."""
    with folder.locked():
        if folder.has(event.id, *event.aliases):
            return None
        entry = _entry(event)
        if event.checkpoint:
            content = {"event": dict(entry), **event.checkpoint()}
            entry["checkpoint"] = folder.checkpoint(event.id, event.location, content)
        notifier.queue(entry)
        if event.pauses:
            folder.pause(entry)
        folder.log(entry)
    notifier.send()
    return entry


def checked_addresses(given: str | None) -> list[str]:
    """Those given, separated by spaces, commas or semicolons, or else those of the environment."""
    words = (os.environ.get(VARIABLE, "") if given is None else given).split()
    if not words:
        return []
    import apprise
    from apprise.utils.parse import parse_urls

    # Its messages can quote an address.
    logging.getLogger("apprise").disabled = True
    # Each is sent to, and tried again, on its own. One address can hold commas too.
    addresses = list(dict.fromkeys(parse_urls([word.strip(",;") for word in words])))
    for number, address in enumerate(addresses, 1):
        if not apprise.Apprise().add(address):
            raise InputError(
                f"Address {number} in {VARIABLE if given is None else 'notify'} is not one that "
                "Apprise knows. They look like mailto://..., slack://... or json://host/path."
            )
    return addresses


def send_in_background(entry: Record, addresses: Iterable[str]) -> None:
    """Where no folder can keep the message. The program's end waits for the few attempts."""

    def deliver(address: str, number: int) -> None:
        for wait in (0, *RETRY_SECONDS[:2]):
            time.sleep(wait)
            if _sent(_message(entry), address):
                return
        logging.getLogger("collapsescope").warning(
            "collapsescope could not notify address %d.", number
        )

    for number, address in enumerate(addresses, 1):
        threading.Thread(target=deliver, args=(address, number), daemon=False).start()


def _message(entry: Record) -> Record:
    title = f"collapsescope: {entry['collapse_type']} in {entry['session_id']}"
    body = f"{entry['evidence']}\nStatus: {entry['recovery_status']}."
    if "action" in entry:
        body += f" Course: {entry['course'] or 'unknown, without a score'}."
        body += f" Action: {entry['action']}."
    if entry["recovery_status"] == "paused":
        body += f"\nTo go on: collapsescope approve {short_id(entry)}"
    return {"title": " ".join(title.split()), "body": body}


def _sent(message: Record, address: str) -> bool:
    import apprise

    sender = apprise.Apprise(address)
    return bool(sender.notify(title=message["title"], body=message["body"], body_format="text"))


class Notifier:
    """Messages wait on disk until they are delivered, and are sent off the watching thread."""

    def __init__(self, folder: Path, addresses: str | None = None) -> None:
        self._folder = Folder(folder)
        self._addresses = {
            hashlib.sha256(address.encode()).hexdigest()[:6]: address
            for address in checked_addresses(addresses)
        }
        self._sending: set[Path] = set()
        self._sent_unsaved: set[str] = set()
        self._pool, self._closing = ThreadPoolExecutor(4), threading.Event()

    def queue(self, entry: Record) -> None:
        if entry["id"] not in self._sent_unsaved:
            for key in self._addresses:
                save(self._outbox(entry, key), _message(entry))

    def send_unsaved(self, entry: Record) -> None:
        """Send it now, and not again when there is room to queue it."""
        if entry["id"] not in self._sent_unsaved:
            self._sent_unsaved.add(entry["id"])
            send_in_background(entry, self._addresses.values())
            for key in self._addresses:
                self._outbox(entry, key).unlink(missing_ok=True)

    def _outbox(self, entry: Record, key: str) -> Path:
        return self._folder.state / f"outbox-{entry['id']}-{key}.json"

    def send(self) -> None:
        for number, (key, address) in enumerate(self._addresses.items(), 1):
            for path in sorted(self._folder.state.glob(f"outbox-*-{key}.json")):
                if path not in self._sending and self._is_logged(path.name.split("-")[1]):
                    self._sending.add(path)
                    self._pool.submit(self._deliver, path, address, number)

    def _is_logged(self, event: str) -> bool:
        """An event that is not will be queued again, and would be sent twice."""
        with self._folder.locked():
            return self._folder.has(event)

    def _deliver(self, path: Path, address: str, number: int) -> None:
        for attempt, wait in enumerate((0, *RETRY_SECONDS), 1):
            if wait <= LAST_WAIT_SECONDS:
                time.sleep(wait)
            elif self._closing.wait(wait):
                return
            message = load(path)
            if message is None:
                return
            if _sent(message, address):
                path.unlink(missing_ok=True)
                return
            failed = f"Attempt {attempt} to notify address {number} failed."
            # A full disk must not end the attempts.
            with suppress(InputError):
                self._folder.log(note("delivery", "failed", failed))

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
