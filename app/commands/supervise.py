"""`collapsescope supervise`."""

import argparse
from contextlib import AbstractContextManager, closing
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.api.arguments import recipe_of
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.read.run_folders.checkpoints import SUPERVISED
from collapsescope.app.supervise.supervisor import FIELDS, Supervisor
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.trials.launch import Template
from collapsescope.app.watch.folder import Folder, LoggedEvent, identity, note
from collapsescope.app.watch.follower import Follower, WatchSettings, settings_path
from collapsescope.app.watch.heartbeat import beating, heartbeat_path
from collapsescope.app.watch.notify import Notifier, respond

from .arguments import recipe_options
from .console import ProgressLines, emit, stoppable, tell

DEFAULT_RETRIES = 3


def run(args: argparse.Namespace) -> int:
    interventions = [name.strip() for name in args.intervention or () if name.strip()]
    retries = max(DEFAULT_RETRIES, len(interventions)) if args.retries is None else args.retries
    if retries < 0:
        raise InputError(f"--retries must be 0 or more, not {retries}.")
    needs = {"intervention": "to apply a fix"} if interventions else {}
    template = Template(args.template, FIELDS, needs, tell)
    if "{checkpoint}" not in args.template and "{step}" not in args.template:
        tell("note: --command has no {checkpoint}, so it must go on from the newest by itself.")
    settings = WatchSettings(recipe=recipe_of(recipe_options(args), args.thresholds)[0])
    embedder = Embedder(ProgressLines(), use_cache=not args.no_cache)
    working = Folder(Path.cwd())
    saved_settings = settings_path(args.folder, working.path)

    def report(kind: str, text: str) -> None:
        entry = note(kind, "logged", text) | {"session_id": args.folder.resolve().name}
        # The same again after a kill, but not for a new run in the same place.
        event = identity(supervisor.attempts[-1].began, len(supervisor.attempts), kind)
        try:
            list(respond([LoggedEvent(event, entry.copy)], working, notifier))
            emit(printable(text))
        except InputError as error:
            tell(f"{text} {error.message}")

    def follower() -> Follower:
        return Follower(args.folder, working, settings, embedder)

    with _alone_in(args.folder), closing(Notifier(working.path)) as notifier:
        with working.locked():
            settings.save(saved_settings)
        notifier.send()
        supervisor = Supervisor(
            args.folder, template, interventions, retries, follower, report, tell
        )
        parting = "Stopped, with the trainer. Run the same command to go on."
        with stoppable(parting), beating(saved_settings):
            is_sound = supervisor.run()
    # Nothing is left to watch.
    heartbeat_path(saved_settings).unlink(missing_ok=True)
    if is_sound:
        tell(f"The run has ended without a break. For its audit: collapsescope audit {args.folder}")
    return 0 if is_sound else 1


def _alone_in(folder: Path) -> AbstractContextManager[object]:
    with files.writing(folder):
        (folder / SUPERVISED).mkdir(0o700, parents=True, exist_ok=True)
    refusal = f"{quote(folder, 200)} is supervised already. Stop that, or choose another folder."
    return files.exclusive(folder / SUPERVISED / "lock", refusal)
