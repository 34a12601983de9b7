"""`collapsescope watch`."""

import argparse
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from collapsescope.app import gate, tables
from collapsescope.app.agents import display
from collapsescope.app.agents.fleet import AgentAudit
from collapsescope.app.api.arguments import recipe_of
from collapsescope.app.errors import InputError, NotYet, printable
from collapsescope.app.files import NoRoom
from collapsescope.app.read.policy_file import find_policy
from collapsescope.app.reports import overview
from collapsescope.app.result import Audit
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.watch.agents import AgentWatch
from collapsescope.app.watch.folder import Folder, LoggedEvent, short_id
from collapsescope.app.watch.follower import (
    Follower,
    WatchSettings,
    rest_after,
    settings_path,
    source_name,
    thresholds_path,
)
from collapsescope.app.watch.heartbeat import beating
from collapsescope.app.watch.notify import Notifier, respond
from collapsescope.app.watch.trajectories import TrajectoryWatch
from collapsescope.core.agent.policy import NamedPolicy, with_coherence

from .arguments import recipe_options
from .console import ProgressLines, emit, tell
from .outcomes import trigger_status


def run(args: argparse.Namespace) -> int:
    if args.json and not args.once:
        raise InputError(
            "--json goes with --once. While watching, read the lines of .collapse.log."
        )
    folder, policy = Folder(Path.cwd()), find_policy(args.policy)
    if args.coherence:
        policy = replace(policy, policy=with_coherence(policy.policy))
    settings = WatchSettings(
        recipe=recipe_of(recipe_options(args), args.thresholds)[0],
        trials=tuple(source_name(path, folder.path) for path in args.trials),
        fail_on=tuple(args.fail_on),
        policy=policy,
        context_window=args.context_window,
    )
    with closing(Notifier(folder.path)) as notifier:
        watcher = _Watcher(args, settings, folder, notifier)
        watcher.look()
        if args.once:
            return _conclude(args, watcher.follower, policy)
        with beating(settings_path(args.file, folder.path)):
            while True:
                started = time.monotonic()
                watcher.look()
                time.sleep(rest_after(started))


class _Watcher:
    """On a full disk it goes on looking, and keeps the events that it could not log."""

    def __init__(
        self, args: argparse.Namespace, settings: WatchSettings, folder: Folder, notifier: Notifier
    ) -> None:
        self._args, self._settings, self._folder, self._notifier = args, settings, folder, notifier
        embedder = Embedder(ProgressLines(), use_cache=not args.no_cache)
        self.follower = Follower(args.file, folder, settings, embedder, once=args.once)
        self._settings_path = settings_path(args.file, folder.path)
        self._is_prepared = False
        self._unlogged: list[LoggedEvent] = []
        self._no_room: NoRoom | None = None
        self._notes: list[str] = []

    def look(self) -> None:
        was_full, self._no_room = self._no_room, None
        with self._room_permitting():
            self._prepare()
            self._folder.honour_flag(_flag_is_set(Path(self._args.policy)), self._note)
        self._respond(self._unlogged)
        for events in self.follower.poll():
            self._respond(events)
        with self._room_permitting():
            self._notifier.send()

        problem = self.follower.problem
        if self._args.once:
            if self._no_room:
                raise self._no_room
            if problem and not (isinstance(problem, NotYet) or self.follower.just_begun):
                raise problem
        if self._no_room and not was_full:
            self._note(f"{self._no_room} Until then it pauses and notifies, but logs nothing.")
        elif was_full and not self._no_room:
            self._note("There is room again, and the log has caught up.")
        notes = list(self._status())
        for note in notes:
            if note not in self._notes:
                self._note(note)
        self._notes = notes

    @contextmanager
    def _room_permitting(self) -> Iterator[None]:
        try:
            yield
        except NoRoom as error:
            self._no_room = error

    def _prepare(self) -> None:
        if not self._is_prepared:
            self._folder.prepare(self._settings.policy.policy.checkpoint_location)
            with self._folder.locked():
                self._settings.save(self._settings_path)
            self._is_prepared = True

    def _respond(self, events: list[LoggedEvent]) -> None:
        self._unlogged = events
        with self._room_permitting():
            for entry in respond(events, self._folder, self._notifier):
                line = "{session_id} [{recovery_status}] {evidence}".format_map(entry)
                self._print(line.replace("\n", " "), to_stderr=self._args.json)
            self._unlogged = []

    def _status(self) -> Iterator[str]:
        if self.follower.problem:
            yield f"Waiting. {self.follower.problem}"
        yield from self.follower.trajectory.waiting
        if self.follower.trajectory.judged:
            path = thresholds_path(self._settings_path).relative_to(self._folder.path)
            yield f"The thresholds are in {path}."
        for pause in self._folder.pauses:
            yield (
                f"Paused for {pause.get('session_id')} ({pause.get('collapse_type')}): run "
                f"`collapsescope approve {short_id(pause)}` to go on."
            )

    def _note(self, line: str) -> None:
        self._print(line, to_stderr=True)

    def _print(self, line: str, *, to_stderr: bool) -> None:
        stream = sys.stderr if to_stderr else sys.stdout
        if self._args.once and to_stderr:
            tell(line)
        elif self._args.once:
            emit(printable(line))
        elif stream is not None:
            # A line that a full disk refuses stays in the buffer, and goes out with the next.
            with suppress(OSError):
                print(printable(line), file=stream, flush=True)


def _flag_is_set(policy: Path) -> bool:
    text = f"COLLAPSE_CLEARED={os.environ.get('COLLAPSE_CLEARED')}\n"
    with suppress(OSError):
        text += policy.read_text(encoding="utf-8", errors="replace")
    return bool(re.search(r"(?im)^COLLAPSE_CLEARED *[=:] *\"?(true|1)\"? *$", text))


def _conclude(args: argparse.Namespace, follower: Follower, policy: NamedPolicy) -> int:
    match follower.watch:
        case AgentWatch(results=results) if results:
            checks = AgentAudit.of(results, policy)
            emit(tables.dumps(checks.to_dict()) if args.json else display.to_text(checks))
            return trigger_status(checks) if args.fail_on_trigger else 0
        case TrajectoryWatch(judged=audit) if audit:
            emit(Audit.of(audit).to_json() if args.json else overview.to_text(audit))
            return gate.exit_status(audit, args.fail_on)
    if args.fail_on_trigger:
        raise InputError("No check could run yet, so --fail-on-trigger cannot pass.")
    if args.fail_on:
        raise InputError(f"Nothing could be judged, so --fail-on cannot pass. {follower.problem}")
    if args.json:
        emit(tables.dumps({"format": tables.FORMAT, "notes": [str(follower.problem)], "runs": []}))
    return 0
