import pytest

from collapsescope.app.wording.command import _for_windows
from collapsescope.app.wording.terms import rounded


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((0.45, 0), ["0.45", "0"]),
        ((0.4891, 0.4894), ["0.4891", "0.4894"]),
        ((0.48945, 0.48945 + 1e-12), ["0.49", "0.49"]),
    ],
)
def test_digits_are_added_only_where_they_tell_values_apart(values, shown):
    assert rounded(*values) == shown


def test_powershell_gets_names_as_text():
    words = ["audit", r"runs\a.csv", "it's $x; y", "{step}"]
    assert _for_windows(words) == r"audit runs\a.csv 'it''s $x; y' '{step}'"
