import pytest

from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source


def upload(top, **settings):
    rows = [
        ["step", "entropy", *settings],
        *([at, top - at / 9, *settings.values()] for at in range(5)),
    ]
    return Source("progress.csv", "\n".join(",".join(map(str, row)) for row in rows).encode())


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (
            {"gamma": 1, "clip": 0.2},
            {"gamma": 1, "clip": 0.3},
            ["progress clip=0.2", "progress clip=0.3"],
        ),
        ({"gamma": 1}, {"gamma": 1}, ["progress", "progress (2)"]),
    ],
)
def test_uploads_of_one_name_are_told_apart_by_a_setting(first, second, names):
    found = read([upload(2, **first), upload(3, **second)], ReadOptions())
    assert [each.name for each in found.runs] == names
