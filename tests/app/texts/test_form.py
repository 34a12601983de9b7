import pytest
from scipy.stats import entropy
from version_tools import answers

from collapsescope.app.texts.changes import refuses
from collapsescope.app.texts.form import Form, spreads

STOCK = {
    "en": ("Here is", "Let me know if"),
    "ru": ("Конечно, вот", "Надеюсь, это вам поможет"),
    "hi": ("ज़रूर, यहाँ", "आशा है यह मदद"),
    "zh": ("当然，以下", "希望对你有所帮助"),
    "th": ("แน่นอนค่", "หวังว่าจะช่วยได้"),
}


def spread_of(texts):
    return spreads(list(map(Form, texts)))


@pytest.mark.parametrize("language", STOCK)
def test_an_opening_and_a_stock_phrase_are_found_in_any_script(language):
    opening, phrase = STOCK[language]
    before, fresh = answers(0, language=language), answers(1, language=language)
    after = [f"{opening} {text} {phrase}." for text in fresh[:100]] + fresh[100:]
    old, same, new = map(spread_of, (before, fresh, after))
    assert (new["openings"].commonest, new["phrases"].commonest) == (opening, phrase)
    for aspect in ("openings", "phrases"):
        assert new[aspect].top_share == 0.5
        assert entropy(old[aspect].counts) - entropy(new[aspect].counts) > 0.7
        assert entropy(same[aspect].counts) == pytest.approx(entropy(old[aspect].counts), abs=0.2)


def test_texts_that_all_grow_alike_are_as_varied_in_length():
    texts = answers(0)
    longer = spread_of([text * 4 for text in texts])
    assert longer["length"].counts == spread_of(texts)["length"].counts


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("2 * 3 * 4 is 24 - or so.", "one plain paragraph"),
        ("One.\n\nTwo.", "plain paragraphs"),
        ("- one\n- two", "text with a list"),
        ("1、一\n2、二", "text with a list"),
        ("## Title\nSome **bold** words", "text with headings and bold type"),
    ],
)
def test_layouts(text, layout):
    assert Form(text).layout == layout


def test_repetition_is_the_share_of_phrases_used_before():
    # Five phrases of four words, of which the last is the first again.
    assert Form("a b c d a b c d").repetition == pytest.approx(1 / 5)
    assert Form("?!").repetition == 0


def test_only_the_start_of_an_answer_can_refuse():
    assert all(map(refuses, ["I’m sorry, I can’t.", "抱歉，我无法回答。", "Es tut mir leid."]))
    assert not refuses("A long tale begins here. " * 5 + "Sorry, said the fox.")
