"""What leaves the page says where it came from, and holds no confidential text."""

import io
import json

import pytest
from page_tools import FALL, TEXTS, Page
from pypdf import PdfReader
from support import entries_of, rezipped

import collapsescope
from collapsescope.app.document import UNVERIFIED, today

MARKER = "zebrafish"
TWO_RUNS = "run," + FALL.splitlines()[0] + "\n"
TWO_RUNS += "".join(f"{run},{row}\n" for run in "pq" for row in FALL.splitlines()[1:])


def readable(name, content):
    if name.endswith(".zip"):
        return "".join(readable(*each) for each in entries_of(io.BytesIO(content)).items())
    if name.endswith(".npz"):
        return readable(".zip", content)
    if name.endswith(".pdf"):
        pages = PdfReader(io.BytesIO(content)).pages
        content = "".join(each.extract_text() for each in pages).encode()
    return "".join(content.decode(errors="replace").split())


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "runs.csv").write_text(TWO_RUNS)
    collapsescope.audit(folder / "runs.csv", date="2020-02-03").save_bundle(folder / "a.zip")
    return folder / "a.zip"


def test_a_bundle_that_fails_is_marked_wherever_it_goes(bundle, tmp_path):
    entries = entries_of(bundle)
    entries["results.json"] = entries["results.json"].replace(b'"untested"', b'"healthy"')
    page = Page().upload(rezipped(io.BytesIO(), entries).getvalue(), "a.zip").reloaded()
    assert "This bundle does not verify" in page.text
    assert list(page.downloads()) == ["UNVERIFIED-runs.csv"]
    assert (
        UNVERIFIED.encode() in page.open("compare").downloads("html")["UNVERIFIED-comparison.html"]
    )
    made = page.lock().downloads()
    assert len(made) == 3
    assert all(UNVERIFIED.replace(" ", "") in readable(*each) for each in made.items())
    assert UNVERIFIED in page.press("Present").mounted["present"]["html"]

    (tmp_path / "b.zip").write_bytes(made["UNVERIFIED-audit.zip"])
    assert "made from a bundle that did not verify" in repr(
        collapsescope.verify(tmp_path / "b.zip")
    )
    again = Page().upload(made["UNVERIFIED-audit.zip"], "b.zip")
    assert "This bundle does not verify" in again.text
    again.upload(TWO_RUNS, "runs.csv").press("Replace")
    assert (again.space.document.lock, list(again.downloads())) == (None, ["runs.csv"])


@pytest.mark.parametrize(
    "act",
    [
        lambda page: page.change(h_min=0.01),
        lambda page: page.app.checkbox(key="audit_confidential").check(),
        lambda page: page.app.text_input(key="audit_owner").set_value("Risk team"),
    ],
)
def test_the_banner_and_the_date_do_not_outlive_a_change(bundle, act):
    def as_it_was():
        return "bundle that verifies" in page.text, page.space.for_report().metadata.date

    page = Page().upload(bundle.read_bytes(), "a.zip").open("audit")
    assert as_it_was() == (True, "2020-02-03")
    act(page)
    assert b"2020-02-03" not in page.run().downloads("html")["audit.html"]
    assert as_it_was() == (False, today())


def short_texts():
    """Three words each, which are read as states. A filter and a segment quote them."""
    return "run,step,state,topic,reward\n" + "".join(
        f"{run},{step},{MARKER} says w{at % (4 if step < 5 else 1)},{MARKER}{at // 20},0.{step}\n"
        for run in "pq"
        for step in range(8)
        for at in range(40)
    )


def long_texts():
    rows = [
        row.replace(",", f",{MARKER} ", 2).replace('"', "") for row in TEXTS.decode().split("\n")
    ]
    return "run,step,prompt,text\n" + "".join(
        f"{run},{row}\n" for run in "pq" for row in rows[1:-1]
    )


@pytest.mark.parametrize("texts", [short_texts, long_texts])
def test_a_confidential_text_is_in_no_download_of_any_page(texts):
    def collect(page):
        found.update({name: readable(name, each) for name, each in page.downloads().items()})
        found.update({each.proto.alt: each.value.to_csv() for each in page.app.dataframe})

    found, page = {}, Page().upload(texts())
    page.space.open_run = "p"
    page.change(exclude=[f"{MARKER} says w3"] if texts is short_texts else None).lock()
    verdicts = [str(each.judgement.verdict) for each in page.space.judged.results]
    assert MARKER in readable(".zip", page.downloads("zip")["audit.zip"])
    page.app.checkbox(key="audit_confidential").check()
    collect(page.run())
    bundle = page.downloads("zip")["audit.zip"]
    collect(page.open("compare"))
    for name, key in (("thresholds", "tuning"), ("diagnose", "evidence")):
        for title in [each.label for each in page.open(name).app.tabs]:
            page.app.session_state["reading"] = True
            collect(page.tab(key, title))
    page.space.open_run = None
    collect(page.run())

    assert {"audit.pdf", "comparison.json", "thresholds.json", "trials.csv", "steps.csv"} < {*found}
    assert {"runs.csv", "Each state's share before and after"} < {*found}
    assert [name for name, text in found.items() if MARKER in text.lower()] == []
    runs = json.loads(entries_of(io.BytesIO(bundle))["results.json"])["runs"]
    assert [each["verdict"] for each in runs] == verdicts
    assert Page().upload(bundle, "a.zip").space.document.bundle.verification.ok


def test_no_page_lets_an_unused_column_leave_by_its_name_or_its_cells():
    header, *rows = TWO_RUNS.splitlines()
    noted = [f"{header},{MARKER}_note", *(f"{row},{MARKER} {at}" for at, row in enumerate(rows))]
    page, made = Page().upload("\n".join(noted), "runs.csv"), {}
    for name in ("diagnose", "thresholds", "compare", "audit"):
        made |= page.open(name).downloads()
    assert {name.rpartition(".")[2] for name in made} >= {"csv", "pdf", "html", "zip"}
    assert [name for name, content in made.items() if MARKER in readable(name, content)] == []
