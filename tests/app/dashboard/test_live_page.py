import os
import re

import pytest
from page_tools import Page
from support import trainer_log
from watch_tools import LOOPS_ONLY, session

from collapsescope.app.dashboard.server import FILE_VARIABLE
from collapsescope.app.watch.follower import settings_path
from collapsescope.app.watch.heartbeat import beating, heartbeat_path


@pytest.fixture
def served(write, monkeypatch):
    def serve(content, name):
        file = write(content, name)
        os.utime(file, (0, 0))
        monkeypatch.chdir(file.parent)
        monkeypatch.setenv(FILE_VARIABLE, str(file))
        return file

    return serve


def test_it_says_when_the_watcher_has_died(cli, served):
    file = served(trainer_log("steady"), "run.csv")
    cli("watch", file, "--once")
    page, settings = Page().open("live"), settings_path(file, file.parent)
    assert "watcher has stopped" not in page.text
    with beating(settings):
        assert "watcher has stopped" not in page.run().text
    os.utime(heartbeat_path(settings), (0, 0))
    assert "last heard from on 1970-01-01 at 00:00 UTC" in page.run().text


def test_an_agent_is_red_only_while_it_is_in_trouble(cli, served, write):
    file = served(session("a", stuck=range(5, 12), turns=12), "agent.jsonl")
    cli("watch", file, "--once", "--policy", write(LOOPS_ONLY, "COLLAPSE.md"))
    page = Page().open("live")
    paused = page.mounted["agent_verdict"]
    quoted = re.findall(r'<p class="cs-text">\[Turn \d+[^<]*</p>', page.text)
    assert len(quoted) == page.text.count("[Turn ") >= 2

    served(session("a", stuck=range(5, 12), turns=27), "agent.jsonl")
    calm = page.run().mounted["agent_verdict"]
    assert calm["headline"].startswith("No trigger in the last")
    assert calm["colour"] != paused["colour"]
    assert "“Context window”" not in str(page.mounted)
