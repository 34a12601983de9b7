"""Reading a folder of trainers' logs as an upload of it would be read."""

from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.trainers.trackers import gather, open_log

FALL = [2.0, 2.0, 1.5, 1.0, 0.5, 0.25]


def files_in(folder):
    return [
        Source(path.relative_to(folder).as_posix(), path.read_bytes())
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    ]


def columns_of(table):
    """For each run, each tag's values by step."""
    runs = {}
    for _, row in table.rows():
        cells = dict(zip(table.header, row, strict=True))
        run, step = runs.setdefault(cells.pop("run", ""), {}), int(cells.pop("step"))
        for tag, cell in cells.items():
            if cell:
                run.setdefault(tag, {})[step] = float(cell)
    return runs


def opened(files):
    [log], rest = gather(files)
    assert not rest
    table = open_log(log, no_progress)
    return columns_of(table), " ".join(table.notes)


def entropies(files):
    return {
        each.name: dict(zip(each.steps, each.run.trajectory.entropy.tolist(), strict=True))
        for each in read(gather(files)[0]).runs
    }
