"""`collapsescope watch`."""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO, TypeVar

from collapsescope.app.agents import display
from collapsescope.app.agents.wording import gaps
from collapsescope.app.api.arguments import recipe_of
from collapsescope.app.errors import InputError, NotYet, printable
from collapsescope.app.files import NoRoom
from collapsescope.app.read.policy_file import NamedPolicy, find_policy
from collapsescope.app.records import output
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.watch.agents import AgentWatch
from collapsescope.app.watch.events import respond
from collapsescope.app.watch.folder import Folder, short_id
from collapsescope.app.watch.follower import Follower, saved_orders, source_name
from collapsescope.app.watch.notify import Notifier
from collapsescope.app.watch.orders import Orders, thresholds_path
from collapsescope.app.watch.trajectories import TrajectoryWatch
from collapsescope.app.wording import summary
from collapsescope.core.agent.policy import with_coherence
from collapsescope.core.collapse.judgement import reaches

from .arguments import recipe_options
from .console import ProgressLines, emit, tell
from .gate import trigger_status

POLL_SECONDS, FULL_DISK_SECONDS = 0.25, 1.0

T = TypeVar("T")


def run(args: argparse.Namespace) -> int:
    if args.json and not args.once:
        raise InputError(
            "--json goes with --once. While watching, read the lines of .collapse.log."
        )
    folder, policy = Folder(Path.cwd()), find_policy(args.policy)
    if args.coherence:
        policy = replace(policy, policy=with_coherence(policy.policy))
    orders = Orders(
        recipe=recipe_of(recipe_options(args), args.thresholds)[0],
        trials=tuple(source_name(each, folder.path) for each in args.trials),
        fail_on=tuple(args.fail_on),
        policy=policy,
        context_window=args.context_window,
    )
    embedder = Embedder(ProgressLines(), use_cache=not args.no_cache)
    write = _at_once if args.once else _when_there_is_room
    if args.once:
        report, note = tell if args.json else lambda line: emit(printable(line)), tell
    else:
        report, note = partial(_keep, sys.stdout), partial(_keep, sys.stderr)
    write(partial(folder.prepare, policy.policy.checkpoint_location))
    follower = write(partial(Follower.of, args.file, folder, orders, embedder, once=args.once))
    trajectory = follower.trajectory
    limits = thresholds_path(saved_orders(args.file, folder.path)).relative_to(folder.path)
    told: list[str] = []
    with closing(Notifier(folder.path)) as notifier:
        while True:
            write(partial(folder.honour_flag, _flag_is_set(Path(args.policy)), note))
            for event in chain.from_iterable(follower.poll()):
                for entry in write(partial(respond, [event], folder, notifier)):
                    report("{session_id} [{recovery_status}] {evidence}".format_map(entry))
            write(notifier.send)
            problem = follower.problem
            if args.once and problem and not (isinstance(problem, NotYet) or follower.just_begun):
                raise problem
            notes = [
                problem and f"Waiting. {problem}",
                trajectory.awaits_score and "Waiting for the score before telling any verdict.",
                trajectory.audit and f"The thresholds are in {limits}.",
                *(
                    f"Paused for {each.get('session_id')} ({each.get('collapse_type')}): run "
                    f"`collapsescope approve {short_id(each)}` to go on."
                    for each in folder.pauses
                ),
            ]
            current = [each for each in notes if isinstance(each, str)]
            for each in current:
                if each not in told:
                    note(each)
            told = current
            if args.once:
                return _conclude(args, follower, policy)
            time.sleep(POLL_SECONDS)


def _at_once(write: Callable[[], T]) -> T:
    return write()


def _when_there_is_room(write: Callable[[], T]) -> T:
    """The file keeps what happens meanwhile, so waiting loses nothing."""
    waited = False
    while True:
        try:
            result = write()
            break
        except NoRoom as error:
            if not waited:
                _keep(sys.stderr, f"{error} Until then nothing is logged, sent or paused.")
            waited = True
            time.sleep(FULL_DISK_SECONDS)
    if waited:
        _keep(sys.stderr, "There is room again. Catching up.")
    return result


def _keep(stream: TextIO | None, line: str) -> None:
    """A line that a full disk refuses stays in the stream's buffer, and goes out with the next."""
    if stream is not None:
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
            emit(
                output.dumps(display.to_json(results, policy))
                if args.json
                else display.to_text(results)
            )
            if not args.fail_on_trigger:
                return 0
            return trigger_status(
                [each.run.title for each in results if each.unchecked],
                gaps(results),
                triggered=any(each.triggered for each in results),
            )
        case TrajectoryWatch(audit=audit) if audit:
            emit(output.dumps(output.to_json(audit)) if args.json else summary.to_text(audit))
            return int(
                any(
                    reaches(each.judgement.verdict, each.judgement.course, args.fail_on)
                    for each in audit.results
                )
            )
    if args.fail_on_trigger:
        raise InputError("No check could run yet, so --fail-on-trigger cannot pass.")
    if args.json:
        emit(output.dumps({"format": output.FORMAT, "notes": [str(follower.problem)], "runs": []}))
    return 0
