"""A bundle that was forged, cut off or zipped again."""

import hashlib
import json
import os
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from support import DEMOS, NO_MODELS, RELEASED, entries_of, rezipped

import collapsescope
from collapsescope.app.agents import pipeline
from collapsescope.app.agents.attached import attached
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.policy_file import read_policy
from collapsescope.app.read.source import Source
from collapsescope.app.reports.sections import agents
from collapsescope.app.store import archive, bundles, signing
from collapsescope.app.store.verify import reopen

COUNTS = DEMOS / "templates/counts.csv"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Someone else's bundle, from another build, and their key's fingerprint."""
    folder = tmp_path_factory.mktemp("author")
    (folder / "données.csv").write_bytes(COUNTS.read_bytes())
    elsewhere = bundles.versions() | {"build": "another"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(HOME_VARIABLE, str(folder))
        patch.setattr(bundles, "versions", lambda: elsewhere)
        collapsescope.audit(folder / "données.csv").save_bundle(folder / "audit.zip")
        return folder / "audit.zip", signing.own_fingerprint()


def with_another_pdf(path):
    entries = entries_of(path) | {"report.pdf": b"%PDF-1.7 All is well."}
    manifest = json.loads(entries["manifest.json"])
    manifest["sha256"]["report.pdf"] = hashlib.sha256(entries["report.pdf"]).hexdigest()
    return entries | {"manifest.json": json.dumps(manifest).encode()}


def test_the_signature_is_plain_ed25519_and_the_fingerprint_is_shown(made, cli, home):
    entries = entries_of(made[0])
    record = json.loads(entries["signature.json"])
    key = bytes.fromhex(record["key"])
    Ed25519PublicKey.from_public_bytes(key).verify(
        bytes.fromhex(record["signature"]), entries["manifest.json"]
    )
    assert made[1].replace("-", "") == hashlib.sha256(key).hexdigest()[:32]
    status, out, _ = cli("verify", made[0])
    assert (status, made[1] in out, "anyone can sign" in out) == (0, True, True)
    found = collapsescope.verify(made[0], signed_by=made[1].upper().replace("-", " "))
    assert (found.ok, found.signer) == (True, made[1])
    assert ["Another build" in each for each in found.notes] == [True]
    assert list(home.iterdir()) == []


def test_a_swapped_report_fails_on_another_build(made, cli, tmp_path):
    entries = with_another_pdf(made[0])
    status, out, _ = cli("verify", rezipped(tmp_path / "a.zip", entries))
    assert (status, "signature does not match" in out) == (1, True)

    entries["signature.json"] = signing.sign(entries["manifest.json"])
    status, out, _ = cli("verify", rezipped(tmp_path / "b.zip", entries), "--signed-by", made[1])
    assert (status, f"must be with {made[1]}" in out) == (1, True)

    del entries["signature.json"]
    older = entries["manifest.json"].replace(b'"format": 3', b'"format": 1')
    for manifest in (entries["manifest.json"], older):
        stripped = rezipped(tmp_path / "c.zip", entries | {"manifest.json": manifest})
        status, out, _ = cli("verify", stripped)
        assert (status, "signature has been removed" in out) == (1, True)


def test_a_released_bundle_verifies_unsigned_unless_a_key_is_required(made, cli):
    status, out, _ = cli("verify", RELEASED / "locked.zip")
    assert (status, "Not signed." in out, "nothing shows who made it" in out) == (0, True, True)
    assert cli("verify", RELEASED / "locked.zip", "--signed-by", made[1])[0] == 1


@pytest.mark.parametrize("key", ["", [], "ab12", 7])
def test_less_than_a_whole_fingerprint_is_refused(made, key):
    with pytest.raises(collapsescope.InputError, match="signed_by= takes"):
        collapsescope.verify(made[0], signed_by=key)


def test_one_private_key_is_made_however_many_ask_at_once(home, cli, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(signing.sign, [b"manifest"] * 4))) == 1
    assert os.name != "posix" or (home / signing.KEY_FILE).stat().st_mode & 0o777 == 0o600
    assert signing.own_fingerprint() in cli("audit", COUNTS, "--bundle", tmp_path / "a.zip")[2]
    assert collapsescope.verify(tmp_path / "a.zip").notes == []

    (home / signing.KEY_FILE).write_text("half a key")
    status, _, err = cli("audit", COUNTS, "--bundle", tmp_path / "b.zip")
    assert (status, "Restore it" in err, (tmp_path / "b.zip").exists()) == (2, True, False)


def test_without_a_home_a_bundle_is_still_signed(write, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(write("a file") / "home"))
    with pytest.warns(UserWarning, match="used once"):
        assert signing.signer(b"manifest", signing.sign(b"manifest"))


def test_an_entry_past_its_size_is_not_unpacked(made, cli, tmp_path, monkeypatch):
    entries, opened, real = entries_of(made[0]), [], zipfile.ZipFile.open
    padded = rezipped(tmp_path / "a.zip", entries | {"results.json": bytes(2 * 10**6)})
    extra = rezipped(tmp_path / "b.zip", entries | {"extra.bin": b"0"})
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda zip, each: opened.append(each.filename) or real(zip, each)
    )
    status, _, err = cli("verify", padded)
    assert (status, '"results.json" takes 2,000,000 bytes' in err) == (2, True)
    monkeypatch.setattr(archive, "MAX_SMALL_ENTRY_BYTES", 10_000)
    status, _, err = cli("verify", RELEASED / "metrics.zip")
    assert (status, "the limit is 10,000" in err) == (2, True)
    assert set(opened) == {"manifest.json", "signature.json"}
    monkeypatch.setattr(archive, "MAX_SMALL_ENTRY_BYTES", 10**8)
    assert (cli("verify", extra)[0], "extra.bin" in opened) == (1, False)


@pytest.mark.parametrize("tool", ["macOS", "Windows"])
def test_a_bundle_that_was_zipped_again_is_the_same_bundle(made, cli, refused, tmp_path, tool):
    entries = {f"my audit/{name}": each for name, each in reversed(entries_of(made[0]).items())}
    if tool == "macOS":
        entries = {unicodedata.normalize("NFD", name): each for name, each in entries.items()}
        litter = ["__MACOSX/my audit/._manifest.json", "my audit/.DS_Store", "my audit/inputs/"]
        entries |= dict.fromkeys(litter, b"")
    else:
        entries = {name.replace("/", "\\"): each for name, each in entries.items()}
    path = rezipped(tmp_path / "again.zip", entries)
    assert cli("verify", path) == cli("verify", made[0])
    assert "is an evidence bundle" in refused(path)
    assert "is an evidence bundle" in refused(COUNTS, "--trials", path)
    assert reopen(Source.from_path(path)).inputs.names == ("données.csv",)


@pytest.mark.parametrize("kept", [60, 5_000, -10])
def test_a_bundle_that_was_cut_off_is_called_that(made, cli, write, kept):
    path = write(made[0].read_bytes()[:kept], "download")
    for status, _, err in (cli("verify", path), cli("audit", path)):
        assert (status, "evidence bundle, but is cut off" in err) == (2, True)


def test_a_missing_entry_is_named(made, cli, tmp_path):
    entries = entries_of(made[0])
    del entries["settings.json"]
    status, out, _ = cli("verify", rezipped(tmp_path / "a.zip", entries))
    assert (status, '"settings.json" is missing' in out, "KeyError" in out) == (1, True, False)


def test_logs_with_a_manifest_of_their_own_are_no_bundle(audit, tmp_path):
    path = rezipped(tmp_path / "a.zip", {"manifest.json": "{}", "a.csv": COUNTS.read_bytes()})
    assert not archive.is_bundle(Source.from_path(path))
    assert audit(path)["runs"][0]["steps"] == audit(COUNTS)["runs"][0]["steps"]


def test_agent_findings_are_recomputed_from_their_transcripts(cli, tmp_path):
    policy = read_policy(Source("COLLAPSE.md", NO_MODELS.encode()))

    def added(name):
        sources = [Source("run.json", (DEMOS / f"synthetic_agent_{name}.json").read_bytes())]
        results = [pipeline.judge(run, policy.policy) for run in pipeline.read_runs(sources)]
        return agents.rows(results, policy), attached(sources, results, policy)

    def verified(table, runs):
        about = ReportMetadata(date="2026-01-01", agents=table)
        inputs = (Source.from_path(COUNTS),)
        with (tmp_path / "a.zip").open("wb") as file:
            bundles.write(Document(Inputs(inputs), metadata=about, agent_runs=runs), file)
        return collapsescope.verify(tmp_path / "a.zip")

    (table, loop), (clean_table, healthy) = added("loop"), added("healthy")
    honest = verified(table, loop)
    assert (honest.differences, honest.notes) == ([], [])
    swapped = verified(clean_table, replace(healthy, transcripts=loop.transcripts))
    assert 'repetition check of "run.json" is recorded as ok, but comes out as trig' in str(swapped)
    assert "not those of the transcripts" in str(verified(clean_table, loop))
    assert "agent findings were not recomputed" in verified(table, None).notes[0]
