"""What an upload is, and how it stands to the files before it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from collapsescope.app import thresholds_file
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.app.read.discovery.files import list_paths, list_sources
from collapsescope.app.read.discovery.logs import Finder, named_after_archives
from collapsescope.app.read.discovery.versions import as_versions
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe


def checksums(inputs: Inputs) -> set[str]:
    return {file.sha256 for file in inputs.files}


def found_at(served: str) -> Inputs:
    path = Path(served)
    listed = list_sources((Source.from_path(path),)) if path.is_file() else list_paths([path])
    return Inputs.of(Finder().find(listed))


def is_thresholds(source: Source) -> bool:
    with suppress(InputError):
        small = source.name.lower().endswith(".json") and source.size <= thresholds_file.MAX_BYTES
        return small and bool(thresholds_file.load(source, Recipe()))
    return False


def joined(earlier: Inputs, later: Inputs) -> Inputs:
    """A file that is there already is not added again. Files of answers become versions."""
    known = checksums(earlier)
    added = [file for file in later.files if file.sha256 not in known]
    if not added:
        raise InputError("Those runs are here already. Add the logs of other runs.")
    files = [*earlier.files, *added]
    versions = as_versions(files, ReadOptions())
    return Inputs(
        (versions,) if versions else named_after_archives(files),
        given=(*earlier.names, *later.names),
        notes=(*earlier.notes, *later.notes),
        unread=(*earlier.unread, *later.unread),
    )


def tied_to_their_run(earlier: Document, later: Inputs) -> tuple[Source, ...]:
    """The trials of a lone run need not name it, until it has company."""
    files, trials = earlier.inputs.files, earlier.inputs.trials
    with suppress(InputError):
        runs = read(later.files, earlier.recipe.reading).runs
        own = [run.name for run in runs if later.files[run.file].sha256 == files[0].sha256]
        if len(files) == len(own) == 1:
            return tuple(replace(batch, run=own[0]) for batch in trials)
    return trials


def has_grown(earlier: Document, later: Inputs) -> bool:
    """Whether the trials still apply. A name may be shared by any two logs, so it cannot tell."""
    files, trials, reading = earlier.inputs.files, earlier.inputs.trials, earlier.recipe.reading
    if not trials or earlier.inputs.table is not None:
        return False
    try:
        old_runs, new_runs = read(files, reading).runs, read(later.files, reading, trials).runs
    except InputError:
        return False
    return all(any(_starts_with(new, old) for new in new_runs) for old in old_runs)


def _starts_with(new: LabelledRun, old: LabelledRun) -> bool:
    # The last step may have been half written.
    steps = max(len(old.steps) - 1, 1)
    return old.steps[:steps] == new.steps[:steps] and np.allclose(
        old.run.trajectory.entropy[:steps], new.run.trajectory.entropy[:steps], equal_nan=True
    )
