import hashlib
import json

import pytest
from support import DEMOS, entries_of, rezipped

from collapsescope.app.cli import main
from collapsescope.app.read.source import Source
from collapsescope.app.store.evidence import digest_of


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
        ("inputs/1/counts.csv", b"3,advice,96", b"3,advice,9", "steps[3].entropy"),
        ("inputs/2/outcomes.csv", b"14,9", b"14,0", "verdict"),
        ("thresholds.json", b'"epsilon": 0.2', b'"epsilon": 0.7', "epsilon"),
        ("results.json", b'"verdict": "recoverable"', b'"verdict": "healthy"', "verdict"),
        ("settings.json", b'"reading": {}', b'"reading": {"time": [1]}', "cannot be recomputed"),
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
        manifest["digest"] = digest_of(
            {k: v for k, v in manifest["sha256"].items() if "report" not in k}
        )
        entries["manifest.json"] = json.dumps(manifest)
    status, out, _ = cli("verify", rezipped(tmp_path / "changed.zip", entries))
    assert (status, named in out) == (1, True), out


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
    entries["manifest.json"] = entries["manifest.json"].replace(b'"format": 2', b'"format": 99')
    status, _, err = cli("verify", rezipped(tmp_path / "new.zip", entries))
    assert (status, "newer" in err) == (2, True)


def test_a_confidential_bundle_has_the_same_results_and_no_text(cli, audit, tmp_path):
    file, path = DEMOS / "distilgpt2_self_training.csv.gz", tmp_path / "b.zip"
    assert cli("audit", file, "--bundle", path, "--confidential", "--examples")[0] == 0
    entries = entries_of(path)
    assert not any(
        word in content for content in entries.values() for word in (b"coffee", b"This morning")
    )
    assert json.loads(entries["results.json"])["runs"] == audit(file)["runs"]
    assert cli("verify", path)[0] == 0
