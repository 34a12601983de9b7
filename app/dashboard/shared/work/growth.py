"""Whether an upload is a later version of an earlier one."""

import numpy as np

from collapsescope.app.read.dataset import Dataset, LabelledRun


def carries_on(earlier: Dataset, later: Dataset) -> bool:
    """By what was measured, since a name may be shared by any two logs, or change on download."""
    return all(any(_starts(old, new) for new in later.runs) for old in earlier.runs)


def _starts(old: LabelledRun, new: LabelledRun) -> bool:
    # The last step may have been half written.
    steps = max(len(old.steps) - 1, 1)
    return old.steps[:steps] == new.steps[:steps] and np.allclose(
        old.run.trajectory.entropy[:steps], new.run.trajectory.entropy[:steps], equal_nan=True
    )
