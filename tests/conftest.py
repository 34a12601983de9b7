import json
import os
from unittest.mock import patch

import pytest
from hypothesis import settings
from support import SHARED

from collapsescope.app.cli import DEBUG_VARIABLE, main
from collapsescope.app.files import HOME_VARIABLE
from collapsescope.app.models import cache

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SLOW = (
    "tests/browser/",
    "tests/test_docs.py",
    "tests/app/api/test_probe.py",
    "tests/app/callbacks/",
    "tests/app/commands/test_agent",
    "tests/app/commands/test_trials",
    "tests/app/dashboard/",
    "tests/app/models/",
    "tests/app/read/frames/test_engines.py",
    "tests/app/read/trainers/test_mlflow.py",
    "tests/app/supervise/",
    "tests/app/texts/",
    "tests/app/trials/",
    "tests/app/watch/test_following.py",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data in ../shared/data is not here")
    return SHARED


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as variables:
        variables.setenv(cache.FOLDER_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        # For the servers that outlive a test.
        variables.setenv(HOME_VARIABLE, str(tmp_path_factory.mktemp("home")))
        # A fault must fail its test, and not pass for a refusal.
        variables.setenv(DEBUG_VARIABLE, "1")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """No test sees the user's register, or another test's, or a variable that one has set."""
    folder = tmp_path_factory.mktemp("home")
    with patch.dict(os.environ, {HOME_VARIABLE: str(folder)}):
        yield folder


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def cli(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        captured = capsys.readouterr()
        return status, captured.out, captured.err

    return run


@pytest.fixture
def audit(cli):
    """`audit --json`, which must succeed and be strict JSON."""

    def run(*words):
        status, out, err = cli("audit", *words, "--json")
        assert status == 0, err
        return json.loads(out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))

    return run


@pytest.fixture
def refused(cli):
    """The one-line message of an audit that must be refused."""

    def run(*words):
        status, out, err = cli("audit", *words)
        assert (status, out, err.count("\n")) == (2, "", 1), out + err
        return err

    return run
