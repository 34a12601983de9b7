"""`collapsescope watch` and `collapsescope approve`."""

import argparse
import getpass
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from collapsescope.app import arguments
from collapsescope.app.analysis import output, overview, summary
from collapsescope.app.analysis.agents import output as agent_output
from collapsescope.app.analysis.embedder import Embedder
from collapsescope.app.errors import InputError, NotYet, printable, quote
from collapsescope.app.readers.policy_file import NamedPolicy
from collapsescope.app.readers.source import Progress
from collapsescope.app.readers.tail import Tail
from collapsescope.core.collapse import Verdict

from .agents import AgentWatch
from .events import respond
from .fixed_limits import FixedLimits
from .folder import Folder, Record, load
from .follower import Follower, saved_limits, source_name
from .notify import Notifier
from .trajectories import TrajectoryWatch

POLL_SECONDS = 0.25


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def watch(args: argparse.Namespace, progress: Progress, emit: Callable[[str], None]) -> int:
    if args.file.is_dir():
        raise InputError(f"{quote(args.file, 200)} is a folder. Name the file that grows.")
    if args.json and not args.once:
        raise InputError(
            "--json goes with --once. While watching, read the lines of .collapse.log."
        )
    folder, policy = Folder(Path.cwd()), arguments.policy(args)
    source = source_name(args.file, folder.path)
    saved = saved_limits(args.file, folder.state.parent)
    fixed = FixedLimits(saved, arguments.read_options(args), arguments.settings(args)[0])
    pause_at = Verdict[(args.fail_on or "untested").upper()]
    embedder = Embedder(progress, use_cache=not args.no_cache)
    trajectory = TrajectoryWatch(source, folder, fixed, args.trials, pause_at, embedder)
    agent = AgentWatch(source, policy.policy, args.context_window, progress, once=args.once)
    follower = Follower(Tail(args.file, once=args.once), trajectory, agent)
    limits = fixed.thresholds_path.relative_to(folder.path)
    report = _tell if args.json else lambda line: emit(printable(line))
    told: set[str] = set()
    with closing(Notifier(folder.path)) as notifier:
        while True:
            folder.honour_flag(_flag_is_set(Path(args.policy)), _tell)
            for events in follower.poll():
                for entry in respond(events, folder, notifier):
                    report("{session_id} [{recovery_status}] {evidence}".format_map(entry))
            notifier.send()
            if (
                args.once
                and follower.problem
                and not isinstance(follower.problem, NotYet)
                and not _just_begun(args.file)
            ):
                raise follower.problem
            notes = [
                follower.problem and f"Waiting. {follower.problem}",
                trajectory.audit and f"The fixed thresholds are in {limits}.",
                folder.pause_entry is not None and "Paused: run `collapsescope approve` to go on.",
            ]
            current = {note for note in notes if isinstance(note, str)}
            for note in sorted(current - told):
                _tell(note)
            told = current
            if args.once:
                return _conclude(args, follower, policy, emit)
            time.sleep(POLL_SECONDS)


def _just_begun(file: Path) -> bool:
    """A header and a few rows cannot be read yet, which is not the writer's fault."""
    with suppress(OSError):
        return file.stat().st_size < 100_000 and file.read_bytes().count(b"\n") < 8
    return False


def _flag_is_set(policy: Path) -> bool:
    text = f"COLLAPSE_CLEARED={os.environ.get('COLLAPSE_CLEARED')}\n"
    with suppress(OSError):
        text += policy.read_text(encoding="utf-8", errors="replace")
    return bool(re.search(r"(?im)^COLLAPSE_CLEARED *[=:] *\"?(true|1)\"? *$", text))


def _conclude(
    args: argparse.Namespace, follower: Follower, policy: NamedPolicy, emit: Callable[[str], None]
) -> int:
    match follower.watch:
        case AgentWatch(results=results) if results:
            emit(
                output.dumps(agent_output.to_json(results, policy))
                if args.json
                else agent_output.to_text(results)
            )
            return int(args.fail_on_trigger and any(each.triggered for each in results))
        case TrajectoryWatch(audit=audit) if audit:
            emit(output.dumps(output.to_json(audit)) if args.json else summary.to_text(audit))
            return int(
                bool(args.fail_on) and overview.worst(audit) >= Verdict[args.fail_on.upper()]
            )
    if args.json:
        emit(output.dumps({"format": output.FORMAT, "notes": [str(follower.problem)], "runs": []}))
    return 0


def describe_pause(folder: Folder, entry: Record) -> list[str]:
    lines = [f"{entry.get('session_id', 'Paused by hand')}: {entry.get('evidence', '')}"]
    if name := entry.get("checkpoint"):
        stored = load(folder.path / str(name)) or {}
        held = (
            f"{len(stored['turns'])} turns, and a compacted context"
            if "turns" in stored
            else stored.get("advice", "no longer there")
        )
        lines.append(f"Checkpoint: {name} ({held})")
    return lines


def approve(by: str | None) -> str:
    folder = Folder(Path.cwd())
    if folder.pause_entry is None:
        return "Nothing is paused in this folder."
    with suppress(OSError, KeyError):
        by = (by or "").strip() or getpass.getuser()
    if not by:
        raise InputError("Say who approves, with --by NAME.")
    lines = describe_pause(folder, folder.approve(by) or {})
    return "\n".join(map(printable, [*lines, f"Approved by {by}. The pause is cleared."]))
