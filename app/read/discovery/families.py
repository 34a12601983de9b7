"""Files that make one log together: a tracker's, a trainer's states, partitions, a file a step."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError
from collapsescope.app.read import limits
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers import trackers

# Our callback keeps the best step's checkpoint in _collapsescope/.
TRAINER_STATE = re.compile(
    r"(.*?)(?:(?:^|/)(?:_collapsescope/)?checkpoint-(\d+))?/?trainer_state\.json"
)
_PARTITION = re.compile(r"(.*?)/(?:[^/]+=[^/]*/)+[^/]+\.parquet|(?:(.*)/)?part[-_.]\d[^/]*")
_HISTORY_ENTRY = re.compile(rb'\{[^{}]*"step":[^{}]*\}')
_STATE_END_BYTES = 1 << 16
_SAVE_STEPS = re.compile(rb'"save_steps": ?(\d+)')


def as_logs(files: Sequence[Source], options: ReadOptions) -> list[Source]:
    logs, rest = trackers.gather(files)
    return [*logs, *_joined(_latest_states(rest), options)]


def _latest_states(files: Sequence[Source]) -> list[Source]:
    """Each checkpoint repeats the history so far, so one state of each run is enough."""
    states: dict[str, list[Source]] = defaultdict(list)
    for source in files:
        if found := TRAINER_STATE.fullmatch(source.name):
            states[found[1]].append(source)
    kept = {id(_live_state(own)) for own in states.values()}
    return [file for file in files if id(file) in kept or not TRAINER_STATE.fullmatch(file.name)]


def _live_state(states: list[Source]) -> Source:
    """The fullest, unless the run was rolled back and has not come so far again.

    On its way, the fullest's branch wrote every regular checkpoint. So one of those that holds
    another history was written later. File times would not tell, as copies lose them.
    """
    live, *earlier = sorted(states, key=lambda state: state.size, reverse=True)
    content = live.head(limits.JSON_OBJECT_BYTES) if earlier else b""
    for state in earlier:
        regular = re.search(r"(?<!_collapsescope/)checkpoint-(\d+)/[^/]*$", state.name)
        interval = _SAVE_STEPS.search(content[-_STATE_END_BYTES:])
        if not (regular and interval) or int(regular[1]) % max(int(interval[1]), 1):
            continue
        own = state.head(limits.JSON_OBJECT_BYTES)
        entries = _HISTORY_ENTRY.findall(own[-_STATE_END_BYTES:])
        if entries and entries[-1] not in content:
            # The state beside the checkpoints, or one saved at a stop, may carry it further.
            live = next(
                other for other in earlier if entries[-1] in other.head(limits.JSON_OBJECT_BYTES)
            )
            content = live.head(limits.JSON_OBJECT_BYTES)
    return live


def _joined(files: Sequence[Source], options: ReadOptions) -> list[Source]:
    """Each family as one source, where its first file stood."""
    families: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in files:
        path = PurePosixPath(source.name)
        if found := _PARTITION.fullmatch(source.name):
            families[found[1] or found[2] or ".", ""].append(source)
        else:
            families[str(path.parent), re.sub(r"\d+", "#", path.name)].append(source)
    joint: dict[int, Source | None] = {}
    for (folder, pattern), family in families.items():
        parts = sorted(family, key=lambda part: natural_key(part.name))
        if not pattern or (len(parts) > 1 and _is_a_file_a_step(parts, pattern, options)):
            kind = "parquet" if parts[0].name.endswith(".parquet") else "steps"
            name = str(PurePosixPath(folder, pattern.replace("#", "*")))
            joint |= dict.fromkeys(map(id, family))
            joint[id(family[0])] = Source(name, parts=tuple(parts), kind=kind)
    return [kept for file in files if (kept := joint.get(id(file), file))]


def _is_a_file_a_step(parts: list[Source], pattern: str, options: ReadOptions) -> bool:
    """Numbered files may be seeds too. Those have a clock that moves, or a row for each step."""
    if "#" not in pattern or names.words(pattern) & set(names.RUN):
        return False
    for part in parts[:2]:
        try:
            table = peek(part, options)
        except InputError:
            return False
        clock = names.likeliest(table.header, names.TIME)
        if options.time in table.header:
            clock = table.header.index(options.time)
        if clock is not None and len({row[clock] for row in table.sample}) > 1:
            return False
        if clock is None and len(table.sample) > 1 and not _has_outputs(table.header, options):
            return False
    return True


def _has_outputs(header: list[str], options: ReadOptions) -> bool:
    usual = names.TEXT + names.STATE + names.LIKELY_STATE
    named = options.text in header or options.state in header
    return named or names.likeliest(header, usual) is not None
