import hashlib
import io
import json
import re
from dataclasses import replace
from html import unescape

import pytest
from pypdf import PdfReader
from support import DEMOS, PAPER, audit_of, trainer_log

from collapsescope.app import lock, thresholds_file
from collapsescope.app.charts import palette
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.pipeline import Inputs
from collapsescope.app.portfolio import Decision
from collapsescope.app.read.source import Source
from collapsescope.app.reports.blocks import Paragraph
from collapsescope.app.reports.render import to_pdf
from collapsescope.app.store.bundles import report_of

JARGON = re.compile(
    r"[≤≥εδ→×<>]|H_min|P_rec|--|[Ee]ntropy|effective|nats|NaN|displacement|interval|(?<!\w)W\b"
    "|[Ss]tress|recipe"
)
CASES = {
    "Healthy: no sign of collapse": [DEMOS / "synthetic_healthy.csv"],
    "Warning since": [PAPER, "--h-min", "1"],
    "recovery untested": [DEMOS / "synthetic_contraction_untested.csv"],
    "recoverable (firm)": [DEMOS / "synthetic_paper_recoverable.csv"],
    "Collapsed at step 25 (provisional)": [PAPER, "--h-min", "2", "--d-max", "0.5"],
}


@pytest.fixture
def report(cli, tmp_path):
    """The PDF's pages as text, and the HTML."""

    def make(*words):
        status, _, err = cli(
            "audit", *words, "--report", tmp_path / "r.pdf", "--report", tmp_path / "r.html"
        )
        assert status == 0, err
        pages = [
            " ".join(page.extract_text().split()) for page in PdfReader(tmp_path / "r.pdf").pages
        ]
        return pages, (tmp_path / "r.html").read_text(encoding="utf-8")

    return make


@pytest.mark.parametrize("headline", CASES)
def test_each_verdict_has_its_decision_page_and_every_page_its_marks(report, headline):
    pages, html = report(*CASES[headline])
    for words in (headline, "What to decide", "Since last time", "How sure", "Date, signature"):
        assert words in pages[0] + pages[1]
        assert words in html
    assert not JARGON.search(pages[0].split("1. In short")[1] + pages[1])
    assert "Annex A. What happened" in pages[2]
    assert all("DRAFT·SYNTHETIC" in page.replace(" ", "") for page in pages)
    assert hashlib.sha256(CASES[headline][0].read_bytes()).hexdigest() in html
    assert not re.search(r"<script|src=|href=|url\(", html)


def test_names_stay_text_and_missing_glyphs_show_their_code(report, write):
    name = '#panic("x") <script>1</script> $a$ 漢\U00030000\x07' + "W" * 300
    rows = [
        f'{step},"{state}",{n}'
        for step, state, n in [(0, "b", 50), (0, "<i>😀", 50), (1, "<i>😀", 99)]
    ]
    pages, html = report(write("\n".join(["step,state,count", *rows])), "--system", name)
    assert '#panic("x") <script>1</script> $a$' in pages[0]
    assert "漢" in pages[0]
    assert "\\x07" in pages[0].replace(" ", "")
    assert "<i>😀" in pages[0].replace(" ", "")
    assert "shown by their code" in pages[0]
    assert "Annex A. What happened" in pages[2]
    assert "<script" not in html
    assert "<script>1</script> $a$ 漢" in unescape(html)


def test_every_run_is_listed_and_the_worst_is_followed(report, write):
    pages, html = report(
        write("run,step,entropy\nfine,0,2\nfine,1,2\nbad,0,2\nbad,1,0\nbrief,0,2\n")
    )
    assert 'follows run "bad"' in pages[0]
    assert "<td>fine</td>" in html
    assert '"brief" has no verdict' in unescape(html)


def test_the_same_inputs_and_date_give_the_same_small_files(cli, write, tmp_path):
    long = write(
        "step,a,b\n"
        + "".join(f"{at},{100 + at * 7919 % 90},{at * 104729 % 60}\n" for at in range(20_000))
    )
    made = []
    for folder in (tmp_path / "x", tmp_path / "y"):
        folder.mkdir()
        outputs = [folder / name for name in ("r.pdf", "r.html", "b.zip")]
        cli(
            "audit",
            long,
            "--date",
            "2026-01-02",
            "--report",
            outputs[0],
            "--report",
            outputs[1],
            "--bundle",
            outputs[2],
        )
        made.append([path.read_bytes() for path in outputs])
    assert made[0] == made[1]
    assert len(made[0][0]) < 500_000
    assert len(made[0][1]) < 1_000_000


def test_a_lock_lifts_the_draft_mark_and_a_later_change_is_logged_with_its_effect(report, write):
    audit = audit_of(PAPER, h_min=2.0, d_max=0.5)
    now = lock.Snapshot.of(Inputs((Source.from_path(PAPER),)), audit)
    held = lock.lock(now, "Risk team", "agreed beforehand", "2026-01-01")
    file = write(thresholds_file.dump(audit.recipe, held), "t.json")
    _, html = report(PAPER, "--thresholds", file)
    assert "DRAFT" not in html
    assert "not authenticated" in html

    edited = write(json.dumps(json.loads(file.read_bytes()) | {"epsilon": 0.1}), "edited.json")
    for words in ([file, "--epsilon", "0.1"], [edited]):
        _, html = report(PAPER, "--thresholds", *words)
        assert "DRAFT: CHANGED SINCE LOCK" in html
        assert "Changed epsilon from 0.2 to 0.1" in html
        assert "Collapsed at step 25 (provisional) → Contracted, but recoverable" in html


def test_locking_again_leaves_the_changed_verdict_on_page_1(report, write):
    inputs, held = Inputs((Source.from_path(PAPER),)), None
    for by, epsilon in (("Risk team", 0.2), ("Owner", 0.21), ("Owner", 0.1)):
        assert held is None or held.overturned is None
        audit = audit_of(PAPER, h_min=2.0, d_max=0.5, epsilon=epsilon)
        held = lock.lock(lock.Snapshot.of(inputs, audit), by, "agreed", "2026-01-01", held)
    pages, _ = report(PAPER, "--thresholds", write(thresholds_file.dump(audit.recipe, held), "t"))
    assert "When first locked, it was “Collapsed at step 25 (provisional)”" in pages[0]
    assert "Owner locked it again: it is now “Contracted, but recoverable" in pages[0]
    assert all("LOCKEDAGAIN:VERDICTCHANGED" in page.replace(" ", "") for page in pages)


def test_page_1_says_that_a_question_is_too_close_to_settle(report):
    page = report(*CASES["Collapsed at step 25 (provisional)"])[0][0]
    assert "too close to the limit of 20% to settle: it would take about 390 more trials" in page


def test_page_1_does_not_speak_of_a_loss_above_a_gain(report, write):
    rows = "".join(f"{step},{min(0.64 + step / 20, 1.16)},0.7\n" for step in range(20))
    file = write(f"step,entropy,dominance\n{rows}")
    page = report(file, "--d-max", "0.6", "--h-min", "0.1", "--baseline", "1")[0][0]
    assert ("went from 1.9 to 3.2" in page, "being lost" in page) == (True, False)
    assert "the commonest kind holds too large a share" in page


def test_page_1_gives_no_start_to_what_holds_from_the_first_step(report, write):
    pages, _ = report(write("step,entropy\n0,1\n1,1\n2,1\n3,1\n"), "--h-min", "2")
    assert "Contracted throughout: recovery untested" in pages[0]


def test_the_decision_in_force_is_on_page_2_however_much_else_is():
    earlier = Decision(digest="", decision="reject", by="Board", reason="No.", date="2026-01-02")
    latest = replace(earlier, decision="conditions", reason="漢字 " * 900, review_by="2026-04-01")
    about = ReportMetadata(date="2026-01-01", system="W" * 200, unverified=("W" * 300,))
    case = Document(Inputs((Source.from_path(PAPER),)), metadata=about, decisions=(earlier, latest))
    document = report_of(case)
    first, *rest = document.sections
    crowded = replace(first, blocks=[Paragraph("More to say. " * 400), *first.blocks])
    pdf = PdfReader(io.BytesIO(to_pdf(replace(document, sections=[crowded, *rest]))))
    pages = [" ".join(page.extract_text().split()) for page in pdf.pages]
    assert "with conditions by Board (self-declared) on 2026-01-02. Next review by" in pages[1]
    assert ("signature" in pages[1], "Annex A. What happened" in pages[2]) == (False, True)
    assert "Superseded: Rejected by Board" in " ".join(pages[1:])


def test_other_scripts_print_as_they_are(report, write):
    pages, _ = report(write("step,entropy\n0,1\n1,1\n"), "--system", "推荐 かな 한국 ไทย")
    assert ("推荐かな한국ไทย" in pages[0].replace(" ", ""), "[U+" in pages[0]) == (True, False)


def test_each_framework_row_names_its_evidence_or_the_lack_of_it(report):
    html = report(PAPER)[1]
    rows = dict(re.findall(r"<tr><td>((?:EU|NIST|ISO).*?)</td><td>.*?</td><td>(.+?)</td>", html))
    assert len(rows) == 10
    assert rows["EU AI Act, article 9(8)"] == "None: the thresholds were not locked"
    assert rows["EU AI Act, article 15(4)"] == "Annex B: the trials"


def test_the_annex_repeats_neither_the_summary_nor_the_action(report, write):
    _, html = report(write(trainer_log("learning")))
    assert (html.count("began at"), html.count("Carry on. Learning")) == (1, 1)
    assert ("Can it be fixed?" in html, "Annex B. How far to trust it" in html) == (False, True)


def test_example_outputs_appear_only_when_allowed(report):
    file = DEMOS / "distilgpt2_self_training.csv.gz"
    assert "a good idea to have" not in report(file)[1]
    assert "a good idea to have" in report(file, "--examples")[1]


def test_a_report_never_replaces_an_input_or_leaves_half_a_file(refused, write, tmp_path):
    data = write("step,entropy\n0,1\n1,1\n", "data.zip")
    assert "is an input" in refused(data, "--bundle", data)
    assert "Cannot write" in refused(data, "--report", tmp_path / "missing/r.pdf")
    assert ".pdf or .html" in refused(data, "--report", "r.docx")
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("course", "headline", "colour"),
    [
        ("steady", "Steady", palette.GREEN),
        ("learning", "Still learning", palette.GREEN),
        ("spent", "Little left to gain", palette.PURPLE),
        ("broken", "Broke at step 60", palette.VERMILION),
    ],
)
def test_a_scored_run_is_reported_by_its_course(report, write, course, headline, colour):
    pages, html = report(write(trainer_log(course)))
    assert headline in pages[0]
    assert not JARGON.search(pages[0] + pages[1])
    assert "Annex A. What happened" in pages[2]
    assert re.search("#[0-9A-F]{6}", html.split("<main>")[1]).group() == colour
    assert "Pause" not in html
    for words in ("The course follows the score", "max_loss", "higher is better"):
        assert words in html


def test_an_inherited_report_agrees_with_itself(cli, report, write, tmp_path):
    def days(month, top):
        rows = (f"2026-{month}-0{day},{top}{',10' * 39}\n" for day in range(1, 8))
        return write(f"date,{','.join(f'i{item}' for item in range(40))}\n{''.join(rows)}")

    cli("policy", "--max-loss", "0.6", "--lock", "--by", "Risk", "--reason", "agreed")
    cli("audit", days("09", 10), "--system", "Shop", "--save")
    pages, _ = report(days("12", 130), "--system", "Shop")
    text = " ".join(pages)
    # 40 even items, of which 60% may be lost; then one holds 130 of 520.
    assert ("limit: 16" in pages[0], "The limit is 16," in text) == (True, True)
    assert "Share of the commonest kind" in pages[0]
    assert "from 25% at the start of this data" in text
    assert "At the audit of 2026-09-01 to 2026-09-07 it was healthy" in text
    assert ("the limits, but not the data" in pages[1], "data that were locked" in text) == (
        True,
        False,
    )
