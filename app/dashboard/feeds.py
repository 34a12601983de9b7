"""What the Live page follows: a served file, or a demo that is written a step at a time."""

import tempfile
from datetime import datetime
from pathlib import Path

from collapsescope.app import demos
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.judged import JudgedRun
from collapsescope.app.watch.agents import AgentWatch
from collapsescope.app.watch.folder import Folder, Record, load
from collapsescope.app.watch.follower import Follower, settings_path
from collapsescope.app.watch.heartbeat import silent_since
from collapsescope.app.watch.notify import Notifier, respond
from collapsescope.app.watch.trajectories import TrajectoryWatch


class Feed:
    """Shows a file and its folder's log. Acting on it is left to `collapsescope watch`."""

    def __init__(self, file: Path, folder: Path) -> None:
        self._file, self.folder = file, Folder(folder)
        self._settings = self._saved()
        self.follower = Follower(file, self.folder)
        self._seen: list[Record] = []

    def _saved(self) -> Record | None:
        return load(settings_path(self._file, self.folder.path))

    def advance(self) -> None:
        # The watcher may start after the page, or start again with other options.
        if (saved := self._saved()) != self._settings:
            self._settings, self.follower = saved, Follower(self._file, self.folder)
        for events in self.follower.poll():
            self._seen = [
                event.entry() | {"recovery_status": "seen by this page"} for event in events[-50:]
            ]
        self.folder.refresh()

    def run_of(self, pause: Record) -> AgentResult | JudgedRun | None:
        """None for a pause that is not about this file: a folder has one marker for all."""
        match self.follower.watch:
            case AgentWatch(events=events, results=results):
                known = (run for event, run in events.items() if pause["id"] in event.aliases)
                named = (run for run in results if run.run.title == pause.get("session_id"))
                return next(known, None) or next(named, None)
            case TrajectoryWatch(judged=audit) as watch if audit:
                sessions = {watch.session(run): run for run in audit.results}
                return sessions.get(pause.get("session_id", ""))
        return None

    @property
    def watcher_died(self) -> datetime | None:
        return silent_since(settings_path(self._file, self.folder.path))

    @property
    def entries(self) -> list[Record]:
        return self.folder.entries or self._seen


class DemoFeed(Feed):
    """Writes a demo a step at a time in a folder of its own, and stops while it is paused."""

    def __init__(self, name: str) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name)
        self._contents = iter(demos.growing(name))
        super().__init__(folder / "synthetic_replay", folder)
        # A demo notifies nobody.
        self._notifier = Notifier(self.folder.state.parent, addresses="")

    def advance(self) -> None:
        if not self.folder.pauses and (content := next(self._contents, None)):
            self._file.write_bytes(content)
        for events in self.follower.poll():
            list(respond(events, self.folder, self._notifier))
