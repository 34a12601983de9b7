"""A bundle of another method: confirmed by today's, or vouched for, or not verified."""

import json
import shutil

import pytest
from support import DEMOS, entries_of

import collapsescope
from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.store import archive, register
from collapsescope.app.store.verify import NOT_VOUCHED_FOR

LOG = "step,entropy\n" + "".join(f"{step},{4 if step < 10 else 1}\n" for step in range(20))


@pytest.fixture
def older(write, tmp_path):
    """A contracted run's bundle, signed in this home, that claims method 2 and these results."""

    def make(**claims):
        path = tmp_path / "older.zip"
        collapsescope.audit(write(LOG), system="Shop").save_bundle(path)
        entries = entries_of(path)
        digest = json.loads(entries.pop("manifest.json"))["digest"]
        del entries["signature.json"]
        results = json.loads(entries["results.json"]) | {"method": 2}
        results["runs"][0] |= claims
        entries["results.json"] = json.dumps(results).encode()
        new_digest = archive.digest_of("trajectory", archive.checksums(entries))
        entries["report.html"] = entries["report.html"].replace(
            digest.encode(), new_digest.encode()
        )
        with path.open("wb") as file:
            archive.write("trajectory", entries, file)
        return path

    return make


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "reviewer"))


def test_other_figures_pass_where_the_answer_is_the_same(older, elsewhere):
    path = older(entropy_spent=0.123)
    elsewhere()
    found = collapsescope.verify(path)
    assert (found.ok, found.recomputed) == (True, False)


@pytest.mark.parametrize(
    "claims", [{"verdict": "healthy"}, {"action": "continue"}, {"course": "learning"}], ids=str
)
def test_another_answer_passes_only_if_vouched_for(older, elsewhere, cli, claims):
    path = older(**claims)
    own = collapsescope.verify(path)
    assert own.ok
    elsewhere()
    assert collapsescope.verify(path).differences == [NOT_VOUCHED_FOR]
    status, out, _ = cli("verify", path)
    assert (status, "As recorded" in out, "By today's method" in out) == (1, True, True)
    assert cli("verify", path, "--signed-by", own.signer)[0] == 0
    assert cli("verify", path, "--digest", own.digest.upper())[0] == 0
    assert cli("verify", path, "--signed-by", own.signer, "--digest", "0" * 64)[0] == 1
    assert cli("verify", path, "--digest", own.digest[:8])[0] == 2


def test_a_register_vouches_for_what_it_holds_but_not_for_an_unconfirmed_stranger(
    older, home, elsewhere, tmp_path
):
    path = older(verdict="healthy", action="continue")
    shutil.copy(path, home)
    assert register.system("Shop").current.verdict == "healthy"
    (home / "signing-key.pem").unlink()
    assert collapsescope.verify(path).ok

    elsewhere()
    (tmp_path / "reviewer").mkdir()
    shutil.copy(path, tmp_path / "reviewer")
    system = register.system("Shop")
    assert (system.current.standing, system.needs("2026-01-01")) == ("unconfirmed", ["undecided"])
    assert "By today's method" in system.current.headline
    assert not collapsescope.verify(path)


def test_the_next_audit_is_told_the_recorded_verdict_only_if_it_is_vouched_for(
    older, elsewhere, write
):
    path = older(verdict="healthy", action="continue")
    later = write("step,entropy\n" + "".join(f"{step},1\n" for step in range(20, 30)), "later.csv")

    def followed():
        audit = collapsescope.audit(later, since=path)
        [run] = audit.since["runs"]
        return audit.verdict, run["reference"], run["verdict_before"]

    assert followed() == ("untested", 4, "healthy")
    elsewhere()
    assert followed() == ("untested", 4, "untested")


def test_originals_are_checked_by_their_digests(cli, write, tmp_path):
    counts, trials = DEMOS / "templates/counts.csv", DEMOS / "templates/outcomes.csv"
    path = tmp_path / "audit.zip"
    collapsescope.audit(counts, trials=trials, confidential=True).save_bundle(path)
    assert cli("verify", path, "--original", trials, counts)[0] == 0
    assert collapsescope.verify(path, original=counts.parent)
    assert not collapsescope.verify(path, original=counts)
    edited = write(counts.read_bytes() + b"\n", "counts.csv")
    assert cli("verify", path, "--original", trials, edited)[0] == 1
    assert cli("verify", path, "--original", tmp_path / "absent.csv")[0] == 2
