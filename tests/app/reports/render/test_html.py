import html
import re
from typing import get_args

import pytest

from collapsescope.app.reports import blocks as d
from collapsescope.app.reports.render.html import to_html


def blocks(text):
    return [
        d.Banner(text, text, text, text),
        d.Heading(text),
        d.Paragraph(text, text),
        d.Bullets([text]),
        d.TableBlock([text], [[text, text]]),
        d.Picture("<svg></svg>", text),
        d.Code(text),
    ]


def page(blocks, text="plain", new_page=False):
    document = d.Report(text, text, "", [text], text, [d.Section(text, blocks, new_page)])
    return to_html(document).decode()


def tags(page):
    return re.findall(r"</?\w+", page)


def test_every_kind_of_block_is_shown():
    assert {type(block) for block in blocks("word")} == set(get_args(d.Block))
    assert all("word" in page([block]) for block in blocks("word"))


@pytest.mark.parametrize("text", ['"><script>a</script>', "{{ 7 * 7 }} {% if %}", "&lt; 'é' 中"])
def test_users_text_stays_text_in_every_place(text):
    shown = page(blocks(text), text)
    assert tags(shown) == tags(page(blocks("plain")))
    assert html.unescape(shown).count(text) == 6 + 13  # the page's own places, and the blocks'


def test_a_lone_surrogate_is_shown_by_its_code():
    assert r"<pre>&lt;\ud800</pre>" in page([d.Code("<\ud800")])


def test_layout():
    named = page([d.TableBlock([], [["a", "b"]], roomy=True), d.Bullets([])], new_page=True)
    headed = page([d.TableBlock(["x", "y"], [["a", "b"]]), d.Picture("<svg></svg>", "")])
    assert "<tr><th>a</th><td>b</td></tr>" in named and "<tr><td>a</td><td>b</td></tr>" in headed
    for mark in ('class="roomy"', 'class="new-page"'):
        assert mark in named and mark not in headed
    assert "<thead" not in tags(named) and "<ul" not in tags(named)
    assert "<figure><svg></svg>" in headed
