import hashlib
import io
import json
from dataclasses import replace

import pytest
from support import DEMOS, entries_of, rezipped

import collapsescope
from collapsescope.app.cli import main
from collapsescope.app.read.source import Source
from collapsescope.app.store import archive, bundles, table
from collapsescope.app.store.archive import digest_of
from collapsescope.app.store.verify import reopen


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "audit.zip"
    files = [DEMOS / "templates/counts.csv", "--trials", DEMOS / "templates/outcomes.csv"]
    assert main(["audit", *map(str, files), "--bundle", str(path)]) == 0
    return path


def test_an_untouched_bundle_verifies_from_another_folder(made, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("verify", made)
    assert status == 0
    assert out.splitlines()[1].removeprefix("Digest: ").encode() in entries_of(made)["report.html"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("covered_up", [False, True])
@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("table.json", b'"recovered": 9', b'"recovered": 0', "verdict"),
        ("table.json", b'"$array": "1"', b'"$array": "absent"', "cannot be recomputed"),
        ("thresholds.json", b'"epsilon": 0.2', b'"epsilon": 0.7', "epsilon"),
        ("results.json", b'"verdict": "recoverable"', b'"verdict": "healthy"', "verdict"),
        ("settings.json", b'"recipe": {', b'"recipe": {"since": 1, ', "cannot be recomputed"),
        ("report.html", b"recoverable", b"healthy", "report.html"),
        ("report.pdf", b"%%EOF", b"%%EOF\n%", "report.pdf"),
    ],
)
def test_a_change_is_named_even_if_the_manifest_is_made_to_match(
    made, cli, tmp_path, name, old, new, named, covered_up
):
    entries = entries_of(made)
    assert old in entries[name]
    entries[name] = entries[name].replace(old, new)
    if covered_up:
        manifest = json.loads(entries["manifest.json"])
        manifest["sha256"][name] = hashlib.sha256(entries[name]).hexdigest()
        manifest["digest"] = digest_of("trajectory", manifest["sha256"])
        entries["manifest.json"] = json.dumps(manifest)
    status, out, _ = cli("verify", rezipped(tmp_path / "changed.zip", entries))
    is_named = named in out or (covered_up and "signature does not match" in out)
    assert (status, is_named) == (1, True), out


def test_a_forger_who_signs_changed_counts_is_found_out_by_recomputing(made, cli, tmp_path):
    entries = entries_of(made)
    dataset = table.load(entries["table.json"], entries["table.npz"])
    dataset.runs[0].run.trajectory.counts.weight[0] += 50
    entries["table.json"], entries["table.npz"] = table.dump(dataset)
    del entries["manifest.json"], entries["signature.json"]
    with (tmp_path / "forged.zip").open("wb") as file:
        archive.write("trajectory", entries, file)
    status, out, _ = cli("verify", tmp_path / "forged.zip")
    assert (status, "but comes out as" in out) == (1, True), out


def test_a_pdf_in_other_fonts_is_a_note_and_another_html_report_a_failure(made, tmp_path):
    def with_longer(name):
        entries = entries_of(made)
        del entries["manifest.json"], entries["signature.json"]
        with (tmp_path / "signed.zip").open("wb") as file:
            archive.write("trajectory", entries | {name: entries[name] + b" "}, file)
        return collapsescope.verify(tmp_path / "signed.zip")

    found = with_longer("report.pdf")
    assert (found.ok, ["fonts" in note for note in found.notes]) == (True, [True])
    assert not with_longer("report.html")


def test_a_reopened_bundle_is_handed_on_as_it_is_until_something_changes(made):
    def written(document):
        file = io.BytesIO()
        bundles.write(document, file)
        return file.getvalue()

    document = reopen(Source.from_path(made))
    assert written(document) == made.read_bytes()
    stricter = replace(document, recipe=document.recipe.changed(epsilon=0.9))
    again = reopen(Source("again.zip", written(stricter)))
    assert (again.bundle.verification.ok, again.audit.worst.verdict) == (True, "collapsed")
    assert again.originals == document.originals
    with pytest.raises(collapsescope.InputError, match="upload the original"):
        written(replace(document, recipe=document.recipe.changed(every="2")))


def test_a_file_that_grows_after_it_was_opened_is_hashed_as_it_was_read(write):
    path = write("step,entropy\n0,1\n1,1\n")
    source, expected = Source.from_path(path), hashlib.sha256(path.read_bytes()).hexdigest()
    with path.open("a") as more:
        more.write("2,0\n")
    assert source.sha256 == expected


def test_missing_and_added_files_are_differences(made, cli, tmp_path):
    entries = entries_of(made)
    entries["../extra.txt"] = entries.pop("report.pdf")
    status, out, _ = cli("verify", rezipped(tmp_path / "changed.zip", entries))
    assert (status, '"report.pdf" is missing' in out, 'extra.txt" was added' in out) == (
        1,
        True,
        True,
    )


def test_what_is_no_bundle_or_too_new_is_bad_input(made, cli, write, tmp_path):
    assert cli("verify", write(made.read_bytes()[:-200]))[0] == 2
    entries = entries_of(made)
    entries["manifest.json"] = entries["manifest.json"].replace(b'"format": 3', b'"format": 99')
    status, _, err = cli("verify", rezipped(tmp_path / "new.zip", entries))
    assert (status, "newer" in err) == (2, True)


def test_a_confidential_bundle_has_the_same_results_and_no_text(cli, audit, tmp_path):
    file, path = DEMOS / "distilgpt2_self_training.csv.gz", tmp_path / "b.zip"
    assert cli("audit", file, "--bundle", path, "--confidential", "--examples")[0] == 0
    entries = entries_of(path)
    assert not any(
        word in content for content in entries.values() for word in (b"coffee", b"This morning")
    )
    [kept], [whole] = json.loads(entries["results.json"])["runs"], audit(file)["runs"]
    for name in ("verdict", "action", "thresholds", "steps"):
        assert kept[name] == whole[name]
    assert cli("verify", path)[0] == 0
