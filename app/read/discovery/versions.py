"""Telling files that each hold one version's answers from logs that each hold a run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.places import claim_places
from collapsescope.app.read.guessing.roles import Roles
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.answers import VERSIONS, Answers, answers_in

# Sampling one version may run past midnight.
MOST_DAYS = 2
_DAY_SECONDS = 86_400
_VERSION_NUMBER = re.compile(r"(?<![a-z])v(ersion)?[-_ ]?#")


def as_versions(files: Sequence[Source], options: ReadOptions, fewest: int = 2) -> Source | None:
    """The files as one source, if they are texts with no step."""
    named = options.time or options.run or options.state or options.entropy
    other_use = named or options.layout not in (None, "text")
    if len(files) < fewest or other_use or any(file.kind for file in files):
        return None
    found = []
    for file in files:
        try:
            answers = answers_in(file, options)
            if _has_steps(answers):
                return None
            found.append(answers)
        except InputError:
            # Reading it beside a file of answers gives the message that says what to change.
            if not found:
                return None
    if not (options.text or any(map(_is_wordy, found))) or _are_numbered_steps(files, found):
        return None
    given = [file.name for file in files]
    if len(files) > 2 and _pattern(files) and given == sorted(given):
        # A shell lists v10 before v2.
        files = sorted(files, key=lambda file: natural_key(file.name))
    parts = tuple(
        replace(file, run=name) for file, name in zip(files, _version_names(files), strict=True)
    )
    return Source(", ".join(file.name for file in files), parts=parts, kind=VERSIONS)


def _has_steps(answers: Answers) -> bool:
    """The time at which each answer was sampled is no step, and nor is a rising id."""
    roles = Roles(answers.columns)
    for column in (answers.text, *answers.prompt):
        roles.columns.claim(column, "text")
    if any(names.is_entropy(column.name) for column in roles.columns.free):
        return True
    if not any(column.distinct for column in roles.columns.free):
        return False
    claim_places(roles, ReadOptions(), trials_file=False)
    if not roles.time:
        return False
    clock = roles.column("time")
    if clock.is_unix_time:
        return max(clock.numbers) - min(clock.numbers) > MOST_DAYS * _DAY_SECONDS
    if clock.content == "date":
        return len({cell[:10] for cell in clock.distinct}) > MOST_DAYS
    is_id = (
        names.is_id(clock.name) or clock.is_identifier or len(clock.distinct) == len(clock.cells)
    )
    return clock.is_named(names.TIME) or not is_id


def _is_wordy(answers: Answers) -> bool:
    """Short labels under a name such as "answer" are states, unless they answer prompts.

    With no other column there is no step for them to be states at.
    """
    columns = (answers.text, *answers.prompt)
    named = names.key(answers.text.name) == "text"
    return (
        named
        or len(answers.table.header) == 1
        or any(column.content == "prose" for column in columns)
    )


def _pattern(files: Sequence[Source]) -> str:
    """What the files are all called, with # for a number; nothing if their names differ more."""
    patterns = {
        (path.parent, re.sub(r"\d+", "#", path.name))
        for path in (PurePosixPath(file.name) for file in files)
    }
    name = patterns.pop()[1].lower()
    return name if "#" in name and not patterns else ""


def _are_numbered_steps(files: Sequence[Source], found: list[Answers]) -> bool:
    """As a trainer dumps its rollouts: the number in each name is then the step."""
    pattern = _pattern(files)
    if (
        len(files) < 2
        or not pattern
        or _VERSION_NUMBER.search(pattern)
        or any(file.run for file in files)
    ):
        return False
    words = names.words(pattern.split(".")[0]) - {""}
    counts_steps = len(files) > 2 or not words or not words.isdisjoint(names.TIME)
    return counts_steps and all(
        len(answers.table.header) > 1 and not answers.is_chat for answers in found
    )


def _version_names(files: Sequence[Source]) -> list[str]:
    """Files of one name are told apart by their folders, or else by their place."""
    stems = [file.stem for file in files]
    folders = [str(PurePosixPath(file.name).parent) for file in files]
    paths = [str(PurePosixPath(*pair)) for pair in zip(folders, stems, strict=True)]
    for choice in (stems, folders if "." not in folders else stems, paths):
        if len(set(choice)) == len(files):
            return choice
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
