import pytest
from support import result_of

from collapsescope.app.wording.conditions import conditions


@pytest.mark.parametrize(
    ("entropies", "comparison", "status"),
    [
        ([4] * 30 + [1], "1.00 ≤ 2.00 (has not lasted yet)", "within"),
        ([4] * 15 + [1] * 15 + [2.01], "2.01 > 2.00 (not clear of it yet)", "past"),
        ([4, 2.00001], "2.00001 > 2.00000", "within"),
        ([4, 2.0000001], "2.00 ≈ 2.00", "within"),
    ],
)
def test_a_card_says_why_its_figures_do_not_decide(write, entropies, comparison, status):
    rows = "".join(f"{step},{value}\n" for step, value in enumerate(entropies))
    card = conditions(result_of(write("step,entropy\n" + rows), h_min=2))[0]
    assert (card.comparison, card.status) == (comparison, status)
