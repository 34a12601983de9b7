"""Nothing leaves that was not used: a marker in every unused place is sought in every download."""

import gc
import gzip
import io
import json
import os
import re
import weakref
import zipfile

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from support import DEMOS, NO_MODELS

import collapsescope
from collapsescope.app.agents import attached, pipeline
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.policy_file import read_policy
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.store import bundles, sharing, table
from collapsescope.app.store.verify import reopen

UNUSED, TEXT = "zebrafish", "pangolin"
STEPS = range(12)


def readable(content):
    """All that a file holds, with zips and PDFs opened."""
    if content.startswith(b"%PDF"):
        return "".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            return "".join(name + readable(zipped.read(name)) for name in zipped.namelist())
    return content.replace(b"\0", b"").decode("latin-1")


def everything_that_leaves(data, home, tmp_path, **options):
    audit = collapsescope.audit(data, system="Shop", save=True, examples=True, **options)
    out = tmp_path / "out"
    out.mkdir()
    audit.save_bundle(out / "audit.zip")
    audit.save_report(out / "report.html")
    assert collapsescope.verify(out / "audit.zip").differences == []
    again = reopen(Source.from_path(out / "audit.zip")).audit
    assert [run["steps"] for run in again.to_dict()["runs"]] == [
        run["steps"] for run in audit.to_dict()["runs"]
    ]
    written = [path for folder in (out, home) for path in folder.rglob("*") if path.is_file()]
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in written if path.stat().st_size} == {0}
    return "".join(readable(path.read_bytes()) for path in written)


def training():
    rows = [{"step": step, "entropy": 2 - step / 50, "reward": step / 20} for step in STEPS]
    return pd.DataFrame(rows).assign(
        **{f"{UNUSED}_rate": np.linspace(3, 4, 12), "prompt": [f"{UNUSED} {n}" for n in STEPS]}
    )


def events():
    """The rows of one site are kept. The other's name, states and users are not."""
    rows = [
        {
            "step": step,
            "site": "kept" if row % 4 else UNUSED,
            "state": f"{TEXT} {row % 5}" if row % 4 else f"{UNUSED} item",
            f"{UNUSED}_email": f"{UNUSED}{step}.{row}@example.com",
        }
        for step in STEPS
        for row in range(120)
    ]
    return pd.DataFrame(rows)


def wide():
    states = {f"{TEXT} {number}": 30 + number for number in range(4)}
    return pd.DataFrame([{"step": n, **states, f"{UNUSED}_note": f"{UNUSED} {n}"} for n in STEPS])


def texts():
    rows = [
        {
            "step": step,
            "prompt": f"{UNUSED} question {row % 4}",
            "text": f"The {TEXT} answers in the way that is numbered {row % 6}",
            "token": f"{UNUSED}-{step}-{row}",
        }
        for step in range(5)
        for row in range(24)
    ]
    return pd.DataFrame(rows)


def saved(frame, path):
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".json":
        history = frame.to_dict("records")
        path.write_text(json.dumps({"config": {"key": UNUSED}, "log_history": history}))
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            frame.to_excel(book, sheet_name="log", index=False)
            pd.DataFrame({"key": [UNUSED]}).to_excel(book, sheet_name="other", index=False)
    elif path.suffix == ".log":
        lines = (f"export TOKEN={UNUSED}\n{row}\n" for row in frame.to_dict("records"))
        path.write_text("".join(lines))
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "log"])
def test_a_training_log_leaves_only_what_was_measured(ending, home, tmp_path):
    file = saved(training(), tmp_path / f"run.{ending}")
    assert UNUSED not in everything_that_leaves(file, home, tmp_path)


def test_a_folders_other_files_do_not_leave_even_by_name(home, tmp_path):
    (folder := tmp_path / "run").mkdir()
    saved(training(), folder / "progress.csv")
    (folder / f"{UNUSED}.json").write_text(json.dumps({"key": UNUSED}))
    assert UNUSED not in everything_that_leaves(folder, home, tmp_path)


@pytest.mark.parametrize("confidential", [False, True])
@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (events, {"where": {"site": "kept"}, "state": "state"}),
        (wide, {"exclude": f"{TEXT} 0"}),
        (texts, {"states": 3}),
    ],
    ids=["events", "wide", "texts"],
)
def test_texts_leave_unless_confidential_and_unused_cells_never(
    frame, options, confidential, home, tmp_path
):
    file = saved(frame(), tmp_path / "data.csv")
    found = everything_that_leaves(file, home, tmp_path, confidential=confidential, **options)
    assert (UNUSED in found, TEXT in found) == (False, not confidential)


@pytest.mark.parametrize("confidential", [False, True])
@pytest.mark.parametrize(
    "name", ["wbrun", "mlflow.db", "conrun", "users.csv", "trainer_text.jsonl", "wandb_export.csv"]
)
def test_the_public_logs_secrets_stay_behind(name, confidential, shared, home, tmp_path):
    log = shared / "cases/defaults" / name
    options = {"state": "item"} if name == "users.csv" else {}
    found = everything_that_leaves(log, home, tmp_path, confidential=confidential, **options)
    assert re.findall(r"FAKE\w*", found) == []


def test_no_note_on_the_reading_leaves_a_confidential_audit(tmp_path):
    file = Source.from_path(saved(events(), tmp_path / "data.csv"))
    recipe = Recipe.of(state="state", where={"site": "kept"})
    document = Document(Inputs((file,)), recipe, confidential=True)
    document.judged.dataset.readings[0].notes.append(f"The commonest state is {TEXT} 1.")
    notes = sharing.shared(document).judged.dataset.notes
    assert notes == ["Read 1,080 of 1,440 rows as events.", sharing.WITHHELD]


def test_only_a_segment_that_is_reported_keeps_its_name(home, tmp_path):
    rows = [
        {"step": step, "site": site, "state": 0 if site == TEXT and step > 7 else row % 8}
        for step in range(16)
        for site in (TEXT, *(f"{UNUSED} {number}" for number in range(9)))
        for row in range(160)
    ]
    file = saved(pd.DataFrame(rows), tmp_path / "data.csv")
    found = everything_that_leaves(file, home, tmp_path, state="state")
    assert (UNUSED in found, TEXT in found) == (False, True)


def test_attached_transcripts_keep_only_what_the_checks_read(tmp_path):
    log = json.loads((DEMOS / "synthetic_agent_loop.json").read_bytes()) | {"api_key": UNUSED}
    sources = [Source("run.json", json.dumps(log).encode())]
    policy = read_policy(Source("COLLAPSE.md", NO_MODELS.encode()))
    results = [pipeline.judge(run, policy.policy) for run in pipeline.read_runs(sources)]
    document = Document(
        Inputs((Source.from_path(DEMOS / "templates/counts.csv"),)),
        metadata=ReportMetadata(date="2026-01-01"),
        agent_runs=attached.attached(sources, results, policy),
    )
    written = io.BytesIO()
    bundles.write(document, written)
    assert UNUSED not in readable(written.getvalue())
    [run] = attached.runs_of(reopen(Source("audit.zip", written.getvalue())).agent_runs)
    assert run.readings.transcript.turns == results[0].run.readings.transcript.turns


def test_a_table_comes_back_as_it_was_written():
    files = [Source.from_path(DEMOS / f"templates/{name}.csv") for name in ("counts", "outcomes")]
    dataset = sharing.measured_only(Document(Inputs(files[:1], files[1:])).judged.dataset)
    written = table.dump(dataset)
    assert table.dump(table.load(*written)) == written


def test_a_configs_paths_and_secrets_stay_behind(home, tmp_path):
    for at, name in enumerate("ab"):
        mark, folder = f"{UNUSED}{at}", tmp_path / "sweep" / name
        config = {"api_key": mark, "run_name": mark, "model": f"/{mark}/7b", "url": f"s3://{mark}"}
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(config | {"beta": at}))
        training().assign(entropy=2 + at).to_csv(folder / "log.csv", index=False)
    found = collapsescope.compare(tmp_path / "sweep")
    found.save_report(tmp_path / "comparison.html")
    compared = found.to_json() + found.to_text() + (tmp_path / "comparison.html").read_text()
    assert found.to_dict()["runs"][1]["settings"] == {"model": "(B)", "beta": 1}
    assert UNUSED not in compared + everything_that_leaves(tmp_path / "sweep", home, tmp_path)


def test_a_copy_that_is_not_measured_again_gives_what_measuring_it_would():
    log = "run,step,entropy,reward,grad_norm,unused\n" + "".join(
        f"{run},{step},{3 - fall * step},{step / 12},1,{step}\n"
        for run, fall in (("falling", 0.2), ("level", 0))
        for step in STEPS
    )
    document = Document(Inputs((Source("log.csv", f"{log}short,0,3,0,1,0\n".encode()),)))
    copy = sharing.shared(document)
    assert copy.focus.measurement is document.focus.measurement
    assert list(copy.focus.source.metrics) == ["grad_norm"]
    assert copy.audit.skipped_runs == ["short"]
    assert copy.audit.to_json() == Document(copy.inputs).audit.to_json()


def test_an_audit_of_trials_that_outlast_the_window_is_freed():
    log = Source.from_path(DEMOS / "synthetic_paper_collapsed.csv")
    document = Document(Inputs((log,)), Recipe().changed(window=2))
    assert any(arm.beyond for arm in sharing.shared(document).focus.judgement.recoveries)
    measurement = weakref.ref(document.focus.measurement)
    del document
    gc.collect()
    assert measurement() is None
