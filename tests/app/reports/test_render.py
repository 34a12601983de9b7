import html
import io
import re
from typing import get_args

import pytest
import typst
from pypdf import PdfReader

from collapsescope.app.reports import blocks as d
from collapsescope.app.reports import render
from collapsescope.app.reports.render import to_html, to_pdf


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


def pdf_text(name):
    document = d.Report(name, "", "2026-01-01", [], "", [d.Section("One", [d.Paragraph(name)])])
    return " ".join(PdfReader(io.BytesIO(to_pdf(document))).pages[0].extract_text().split())


@pytest.fixture
def font_requests(monkeypatch):
    """On a machine with no fonts, whether each request asked for the system's."""
    requests = []

    def built_in(*, system):
        requests.append(system)
        return typst.Fonts(include_system_fonts=False)

    monkeypatch.setattr(render, "_fonts", built_in)
    return requests


@pytest.mark.parametrize("name", ["plain", "Łódź İğdır Việt ≤ 5", "Ελλάδα Россия"])
def test_european_scripts_need_none_of_the_systems_fonts(name, font_requests):
    assert (name in pdf_text(name), font_requests) == (True, [False])


@pytest.mark.parametrize(
    ("name", "code", "package"),
    [
        ("推荐", "[U+63A8]", "fonts-noto-cjk"),
        ("한국", "[U+D55C]", "fonts-noto-cjk"),
        ("ไทย", "[U+0E44]", "fonts-noto-core"),
        ("🚀", "[U+1F680]", "fonts-noto-color-emoji"),
    ],
)
def test_a_script_with_no_font_is_shown_by_code_with_the_font_to_install(
    name, code, package, font_requests
):
    text = pdf_text(name)
    assert (code in text, re.findall(r"fonts-[\w-]+", text.replace("- ", "-"))) == (True, [package])


def test_no_font_is_advised_for_a_character_that_none_has():
    text = pdf_text("a\ue000b")
    assert ("a[U+E000]b" in text, "install" in text) == (True, False)


def test_a_name_written_from_the_right_does_not_turn_the_figures_round():
    shown = page([d.Paragraph('"שלום" (9% → 5%)'), d.Code('"שלום"')], "محمد · 2026-01-31")
    assert "محمد\u200e · 2026-01-31" in shown
    assert re.findall("שלום(.)", html.unescape(shown)) == ["\u200e", '"']
