import json

import pytest
from reader_tools import LONG, content_of, forget_names
from support import RELEASED, entries_of

from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.records.format_1_guesses import format_1_guesses


@pytest.mark.parametrize("bundle", sorted(RELEASED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_bundle_verifies_whatever_becomes_of_the_names(cli, bundle, monkeypatch):
    forget_names(monkeypatch)
    status, out, _ = cli("verify", bundle)
    assert status == 0, out


@pytest.mark.parametrize(
    ("bundle", "field", "then"),
    [
        ("column_h", "layout", "metrics"),
        ("run_named_sum", "total_rows", ("grand_total", "sum", "total", "totals")),
        ("windows_1251", "encoding", "cp1252"),
    ],
)
def test_the_guesses_of_then_are_not_those_of_today(bundle, field, then):
    entries = entries_of(RELEASED / f"{bundle}.zip")
    files = [Source("a.csv", data) for name, data in entries.items() if name.startswith("inputs/")]
    notes = json.loads(entries["results.json"])["notes"]
    [guesses] = format_1_guesses(notes, files, (), ReadOptions())
    assert getattr(guesses, field) == then != getattr(read(files).guesses[0], field)


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        (
            f"step,{LONG}\n0,2\n1,1.5\n",
            [f'Read 2 rows as metrics (time: "step"; entropy: "{LONG[:59]}…").'],
        ),
        (
            "id,step,a,b,c,d,e,Total,site\n1,0,5,5,1,1,1,13,x\n2,1,9,1,1,1,1,13,x\n",
            [
                'Read 2 rows as wide (time: "step"; state: "a", "b", "c", "d" and 1 more; '
                'total: "Total").',
                'Columns not used: "id", "site".',
                '"Total" is the total of the other states, and was left out.',
            ],
        ),
        (
            "date;a;b\n01/11/2023;1.200;300\n01/12/2023;600;400\n01/01/2024;900;100\n",
            [
                'Read 3 rows as wide (time: "date"; state: "a", "b").',
                "Columns are separated by semicolons.",
                '"1.200" was read as 1200 (see --decimal).',
                '"01/11/2023" was read as 2023-11-01, since only that order fits.',
            ],
        ),
    ],
)
def test_clipped_names_and_lists_and_two_files_of_one_name(content, notes, monkeypatch):
    files = [Source("a.csv", content.encode()), Source("a.csv", b"step,H\n0,2\n1,1\n")]
    told = [
        f"a.csv: {note}"
        for note in (*notes, 'Read 2 rows as metrics (time: "step"; entropy: "H").')
    ]
    expected = content_of(read(files))
    forget_names(monkeypatch)
    guesses = format_1_guesses(told, files, (), ReadOptions())
    assert content_of(read(files, guesses=guesses)) == expected
