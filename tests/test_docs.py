import json
import os
import re
import shlex
import shutil
import sqlite3
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import DEMOS, ROOT

from collapsescope.app.commands.arguments import parse

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These run until they are stopped, or need a model. Their own tests start them.
ONLY_PARSED = ("serve", "probe")

TRIAL = """
import sys
given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
level = 0.5 if given["--fix"] == "control" else 2.5
rows = [f"{step},{level}\\n" for step in range(int(given["--steps"]))]
with open(given["--log"], "w") as log:
    log.writelines(["step,entropy\\n", *rows])
"""
TRAINER = """
import os, shutil
os.makedirs("runs/first", exist_ok=True)
shutil.copy("control.csv", "runs/first/log.csv")
"""


def blocks(language, pages=PAGES):
    texts = (page.read_text(encoding="utf-8") for page in pages)
    return [
        block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)
    ]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working folder with the demos where the manual has them."""
    shutil.copytree(DEMOS, tmp_path / "demo_data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own_files(checkout, monkeypatch):
    """Synthetic stand-ins for the files that the manual takes to be the reader's."""
    fallen = pd.DataFrame({"step": range(20), "entropy": [3.0] * 10 + [0.5] * 10})
    fallen.to_csv("run.csv", index=False)
    for name, gain in [("control.csv", 0.01), ("fix.csv", 0.02)]:
        learning = pd.DataFrame({"step": range(40), "entropy": 1.0})
        learning.assign(reward=gain * learning.step).to_csv(name, index=False)
    subjects = ["Rivers", "Taxes", "Violins", "Comets", "Bread", "Chess", "Trains", "Bees"]
    verbs = ["puzzle", "delight", "bore", "worry", "inspire"]
    answers = [
        f"{subject} {verb} me more than they should." for subject in subjects for verb in verbs
    ]
    for name in ("old.json", "new.json"):
        Path(name).write_text(json.dumps(answers))
    for folder, demo in [("last_week", "healthy"), ("this_week", "loop")]:
        run = json.loads((DEMOS / f"synthetic_agent_{demo}.json").read_bytes())
        Path(folder).mkdir()
        Path(folder, "run.json").write_text(json.dumps(run | {"version": folder}))
    Path("trial.py").write_text(TRIAL)
    Path("train.py").write_text(TRAINER)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.splitlines()[-1][:50])
def test_python_examples(code, checkout):
    assert "assert" in code
    if "stable_baselines3" in code:
        pytest.importorskip("stable_baselines3", reason="it needs torch, which Intel Macs lack")
    exec(code, {})


def commands(page):
    lines = "".join(blocks("sh", [page])).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("collapsescope ")]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_shell_examples_run_from_top_to_bottom(page, cli, own_files):
    for line in commands(page):
        words = shlex.split(line, comments=True)[1:]
        assert parse(words).command == words[0]
        if words[0] in ONLY_PARSED:
            continue
        if words[0] == "watch":
            words.append("--once")
        status, out, err = cli(*words)
        assert status == (1 if line.endswith("# exits 1") else 0), (line, err)
        assert out, line


def test_the_group_by_gives_the_counts_layout():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE events AS VALUES ('r', 0, 'a'), ('r', 0, 'a')")
    for at, name in enumerate(["run", "step", "state"], 1):
        database.execute(f"ALTER TABLE events RENAME COLUMN column{at} TO {name}")
    assert database.execute(blocks("sql")[0]).fetchall() == [("r", 0, "a", 2)]
    database.close()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in prose(PAGES[0])] == []


def test_pages_that_the_source_names_exist():
    files = [*ROOT.glob("app/**/*.py"), *ROOT.glob("core/**/*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"docs/\w+\.md", source))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
