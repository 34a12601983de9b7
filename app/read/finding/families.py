"""Files that belong together: a run's checkpoints, a table's partitions, and a file a step."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek
from collapsescope.app.read.source import Source

# Our callback keeps the best step's checkpoint in _collapsescope/.
_STATE = re.compile(r"(.*?)(?:(?:^|/)(?:_collapsescope/)?checkpoint-(\d+))?/?trainer_state\.json")
_PARTITION = re.compile(r"(.*?)/(?:[^/]+=[^/]*/)+[^/]+\.parquet|(?:(.*)/)?part[-_.]\d[^/]*")


def latest_states(files: Sequence[Source]) -> list[Source]:
    """Each checkpoint repeats the history so far, so a run's last holds it all."""
    latest: dict[str, tuple[float, Source]] = {}
    for source in files:
        if found := _STATE.fullmatch(source.name):
            # The state beside the checkpoints is written at the end, but a resumed run passes it.
            entry = source.size, source
            latest[found[1]] = max(latest.get(found[1], entry), entry, key=lambda each: each[0])
    kept = {id(source) for _, source in latest.values()}
    return [each for each in files if id(each) in kept or not _STATE.fullmatch(each.name)]


def joined(files: Sequence[Source], options: ReadOptions) -> list[Source]:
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
        parts = sorted(family, key=lambda each: natural_key(each.name))
        if not pattern or (len(parts) > 1 and _is_a_file_a_step(parts, pattern, options)):
            kind = "parquet" if parts[0].name.endswith(".parquet") else "steps"
            name = str(PurePosixPath(folder, pattern.replace("#", "*")))
            joint |= dict.fromkeys(map(id, family))
            joint[id(family[0])] = Source(name, parts=tuple(parts), kind=kind)
    return [kept for each in files if (kept := joint.get(id(each), each))]


def _is_a_file_a_step(parts: list[Source], pattern: str, options: ReadOptions) -> bool:
    """Numbered files may be seeds too. Those have a clock that moves, or a row for each step."""
    if "#" not in pattern or names.words(pattern) & set(names.RUN):
        return False
    for part in parts[:2]:
        try:
            table = peek(part, options)
        except InputError:
            return False
        clocks = sorted(
            (-1 if title == options.time else rank, at)
            for at, title in enumerate(table.header)
            if (rank := names.rank(title, names.TIME)) is not None or title == options.time
        )
        if clocks and len({row[clocks[0][1]] for row in table.sample}) > 1:
            return False
        if not clocks and len(table.sample) > 1 and not _has_outputs(table.header, options):
            return False
    return True


def _has_outputs(header: list[str], options: ReadOptions) -> bool:
    usual = names.TEXT + names.STATE + names.LIKELY_STATE
    return any(
        names.rank(title, usual) is not None or title in (options.text, options.state)
        for title in header
    )
