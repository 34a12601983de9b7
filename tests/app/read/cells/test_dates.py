from datetime import datetime

import pytest

from collapsescope.app.read.cells.dates import is_date, read_dates
from collapsescope.app.read.cells.timeline import read_timeline
from collapsescope.app.read.options import ReadOptions


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-01 12:30:00 +0000 UTC",
        "2026-03-01 12:30:00.000000000 +0000 UTC m=+0.000123401",
        "2026-03-01 13:30:00 +0100 CET",
        "2026-03-01 18:15:00 +0545 +0545",
        "2026-03-01 09:00:00 -0330 NST",
        "2026-03-01T13:30+01:00[Europe/Paris]",
        "2026-03-01T12:30Z[UTC]",
        "2026-03-01 20:30:00 UTC+8",
        "Sun Mar 01 2026 13:30:00 GMT+0100 (Central European Standard Time)",
        "Sun, 01 Mar 2026 12:30:00 GMT",
    ],
)
def test_each_languages_way_to_write_a_zone(cell):
    assert is_date(cell)
    assert read_dates([cell], None, None).moments == [datetime(2026, 3, 1, 12, 30)]


def test_a_zones_name_alone_is_not_taken_for_utc():
    assert not is_date("2026-03-01 12:30:00 CST")


@pytest.mark.parametrize("zeros", [0, 3, 6, 9])
def test_unix_time_is_a_date_only_under_a_name_that_says_so(zeros):
    lines = {str(seconds * 10**zeros): 1 for seconds in (1_000_000_000, 1_000_000_060)}
    dated, plain = (
        read_timeline(lines, [], ReadOptions(), ",", dated=dated, order_then=None)
        for dated in (True, False)
    )
    assert dated.labels == ["2001-09-09T01:46:40", "2001-09-09T01:47:40"]
    assert plain.labels == list(map(int, lines))
