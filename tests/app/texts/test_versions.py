import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from page_tools import Page
from support import column
from version_tools import answers, as_json, prompts

import collapsescope

OLD, FRESH = answers(0), answers(1)
NARROWED = {
    "openings": [f"Zounds mate {text}" for text in FRESH[:100]] + FRESH[100:],
    "phrases": [f"{text} Zounds, what a tale!" for text in FRESH[:120]] + FRESH[120:],
    "length": [(f"{text} " * 9)[:60] + "." for text in FRESH],
}
SHARES = {"openings": "50%", "phrases": "60%", "length": "100%"}


@pytest.fixture
def files(write):
    def write_both(new, old=OLD):
        return write(as_json(old), "old.json"), write(as_json(new), "new.json")

    return write_both


@pytest.mark.parametrize(
    ("seed", "size", "asked"), [(0, 60, 0), (1, 200, 200), (2, 200, 8), (3, 2400, 0), (4, 90, 30)]
)
def test_the_same_outputs_give_the_same_entropy(tmp_path, seed, size, asked):
    rng = np.random.default_rng(seed)
    prompt = np.arange(size) % (asked or size)
    topics = rng.normal(size=(size, 24))[prompt]
    first, second = ((topics + rng.normal(size=(size, 24))) / 9 for _ in range(2))
    # A flood around one of the baseline's outputs, which founds a state.
    flood = first[0] + rng.normal(0, 0.03, (size, 24))

    def entropies(*steps, **options):
        frame = pd.DataFrame(np.concatenate(steps)).add_prefix("e")
        frame["step"] = np.arange(len(frame)) // size
        if asked:
            frame["prompt"] = [f"q{number}" for number in np.tile(prompt, len(steps))]
        result = collapsescope.audit(frame.sample(frac=1, random_state=seed), **options)
        return result, result.to_frame().entropy.tolist()

    earlier, (one, two, again) = entropies(first, second, first)
    assert again == one
    assert entropies(first, flood, first)[1][::2] == [one, one]
    earlier.save_bundle(tmp_path / "b.zip")
    later = entropies(second, first, since=tmp_path / "b.zip")[1]
    assert later == pytest.approx([two, one], abs=1e-9)


def test_fresh_answers_are_healthy_and_a_change_that_is_no_loss_is_only_reported(files):
    changed = [f"{text} {text}" + " **So**" * (at % 2) for at, text in enumerate(FRESH)]
    assert collapsescope.audit(files(FRESH)).runs[0].findings == []
    result = collapsescope.compare(*files(changed))
    found = result.to_frame().set_index("measure")
    longer = np.mean(list(map(len, changed))) - np.mean(list(map(len, OLD)))
    assert (result.verdict, [run.name for run in result.runs]) == ("healthy", ["old", "new"])
    assert 0 < found.low["length"] < longer < found.high["length"]
    assert (found.before["bold"], found.after["bold"]) == (0, 0.5)


@pytest.mark.parametrize("aspect", NARROWED)
def test_a_loss_of_form_decides_and_is_named(cli, files, aspect):
    status, out, _ = cli("compare", *files(NARROWED[aspect]), "--json", "--fail-on", "warning")
    result = json.loads(out)
    assert (status, result["form_lost"][0], result["paired_prompts"]) == (1, aspect, 200)
    assert aspect in result["headline"]
    assert SHARES[aspect] in result["headline"]
    assert ("61 characters" if aspect == "length" else "Zounds") in result["headline"]


def test_a_version_that_often_says_nothing_is_not_healthy(files):
    result = collapsescope.compare(*files([""] * 100 + FRESH[100:]))
    assert (result.verdict, result.runs[1].answers) == ("warning", 200)


def test_advice_speaks_of_versions(cli, files, tmp_path):
    both = files([f"Zounds mate {text}" for text in FRESH])
    _, out, _ = cli("audit", *both, "--report", tmp_path / "r.html")
    for said in (out, (tmp_path / "r.html").read_text()):
        assert "Contracted" in said
        assert not any(word in said for word in ("checkpoint", "trial.py", "trials of each"))


@pytest.mark.parametrize("sizes", [(500, 100), (100, 500)])
def test_sets_of_other_sizes_are_no_loss(sizes):
    frames = {
        name: pd.DataFrame({"text": texts[:size]})
        for name, texts, size in zip(
            ("human", "synthetic"), (answers(0, 500), answers(1, 500)), sizes, strict=True
        )
    }
    result = collapsescope.compare(frames).to_dict()
    assert (result["verdict"], result["paired_prompts"]) == ("healthy", 0)
    assert [(run["name"], run["answers"]) for run in result["runs"]] == [
        *zip(frames, sizes, strict=True)
    ]


def test_a_reward_may_teach_a_format():
    texts = [*OLD * 4, *(f"<think> Okay {text}" for text in OLD * 4)]
    frame = pd.DataFrame({"step": np.arange(1600) // 100, "text": texts})
    assert collapsescope.audit(frame).verdict == "untested"
    [run] = collapsescope.audit(frame.assign(reward=frame.step / 20)).runs
    assert (run.verdict, run.action) == ("healthy", "continue")


def test_a_confidential_copy_keeps_the_form_and_quotes_nothing(cli, audit, files, tmp_path):
    both, bundle = files(NARROWED["openings"]), tmp_path / "b.zip"
    [whole] = audit(*both, "--confidential", "--bundle", bundle)["runs"]
    assert cli("verify", bundle)[0] == 0
    with zipfile.ZipFile(bundle) as archive:
        [kept] = json.loads(archive.read("results.json"))["runs"]
        entries = [archive.read(name) for name in archive.namelist()]
        with zipfile.ZipFile(
            archive.open(next(n for n in archive.namelist() if "states" in n))
        ) as rule:
            entries.append(rule.read("about.npy"))
    assert kept["verdict"] == whole["verdict"] == "warning"
    assert kept["findings"] == whole["findings"]
    assert "50%" in kept["headline"]
    _, out, _ = cli("compare", *both, "--confidential", "--report", tmp_path / "r.html")
    for content in (*entries, out.encode(), (tmp_path / "r.html").read_bytes()):
        assert b"zounds" not in content.lower()
        assert b"lantern" not in content


@pytest.mark.parametrize("options", [[], ["--confidential"]])
def test_form_is_handed_on_to_the_next_audit(cli, audit, files, tmp_path, options):
    cli("audit", *files(FRESH), "--bundle", tmp_path / "b.zip", *options)
    both = files(NARROWED["openings"], NARROWED["openings"])
    assert column(audit(*both)["runs"][0], "verdict") == ["healthy"] * 2
    assert (
        column(audit(*both, "--since", tmp_path / "b.zip")["runs"][0], "verdict") == ["warning"] * 2
    )


@pytest.mark.parametrize("command", ["audit", "compare"])
def test_a_report_has_the_answer_that_changed_most(cli, files, tmp_path, command):
    odd = "Quarterly tax returns are due <soon>."
    cli(command, *files([odd, *OLD[1:]]), "--report", tmp_path / "r.html")
    report = (tmp_path / "r.html").read_text()
    assert "Quarterly tax returns are due &lt;soon&gt;." in report
    assert OLD[0] in report
    assert prompts()[0] not in report


def test_two_files_dropped_on_the_page():
    page = Page()
    dropped = [("old.json", OLD), ("new.json", NARROWED["openings"])]
    page.app.file_uploader[0].set_value(
        [(name, as_json(texts).encode(), "application/json") for name, texts in dropped]
    )
    page.run()
    page = page.reloaded()
    assert "Zounds mate" in page.mounted["verdict"]["headline"]
    assert "Prompt: Tell me a short tale" in page.text
    downloaded = json.loads(page.open("compare").downloads(".json")["comparison.json"])
    assert downloaded["compared"] == ["old", "new"]


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [("gpt4_0314", "gpt4_gamed", "length"), ("alpaca-7b", "claude-2", "openings")],
)
def test_real_models(shared, old, new, lost):
    frames = {name: pd.read_json(shared / f"outputs/{name}.json.gz")[::16] for name in (old, new)}
    assert collapsescope.compare(frames).to_dict()["form_lost"][0] == lost


@pytest.mark.parametrize("aspect", NARROWED)
def test_a_version_alone_is_held_to_the_earlier_audit(cli, files, write, tmp_path, aspect):
    both, newer = files(FRESH), write(as_json(NARROWED[aspect]), "newer3.json")
    first, second, report = (tmp_path / name for name in ("a.zip", "b.zip", "r.html"))
    collapsescope.audit(both).save_bundle(first)
    [together] = collapsescope.audit([*both, newer]).runs
    [alone] = collapsescope.audit(newer, since=first).runs
    assert alone.verdict == together.verdict != "healthy"
    assert aspect in alone.headline

    assert cli("audit", newer, "--since", first, "--bundle", second, "--report", report)[0] == 0
    assert cli("verify", second)[0] == 0
    assert "What changed" not in report.read_text()
    assert "cannot show what was lost" in report.read_text()
    assert collapsescope.audit(newer, since=second).verdict == alone.verdict


def test_a_version_has_one_entropy_alone_beside_others_and_in_a_table(write, tmp_path):
    versions = {"old": OLD, "fresh": FRESH, "flooded": NARROWED["phrases"], "again": FRESH}
    # A version's file has its prompts' spacing evened out, and a table does not.
    spaced = [prompt.replace(" ", "\n ", 1) for prompt in prompts()]
    tables = {name: pd.DataFrame({"prompt": spaced, "text": versions[name]}) for name in versions}
    files = [
        write(table.to_json(orient="records"), f"{name}.json") for name, table in tables.items()
    ]
    earlier = collapsescope.audit(files)
    earlier.save_bundle(tmp_path / "a.zip")
    assert earlier.to_dict()["state_rule"]["states"] > 40  # Later versions founded some.
    expected = earlier.to_frame().entropy.tolist()
    assert expected[3] == expected[1]

    def entropies(data):
        return collapsescope.audit(data, since=tmp_path / "a.zip").to_frame().entropy.tolist()

    assert [entropies(file)[0] for file in files] == pytest.approx(expected, abs=1e-9)
    assert entropies(files[::-1])[::-1] == pytest.approx(expected, abs=1e-9)
    table = pd.concat(table.assign(step=step) for step, table in enumerate(tables.values()))
    assert entropies(table) == pytest.approx(expected, abs=1e-9)


def test_a_grown_log_of_small_steps_keeps_its_entropies(tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(480, 24)) / 9
    vectors[240::2] = vectors[0] + rng.normal(0, 0.03, (120, 24))
    frame = pd.DataFrame(vectors).add_prefix("e").assign(step=np.arange(480) // 12)
    collapsescope.audit(frame[:360], baseline=10).save_bundle(tmp_path / "a.zip")
    whole = collapsescope.audit(frame, baseline=10).to_frame().entropy.tolist()
    grown = collapsescope.audit(frame, since=tmp_path / "a.zip").to_frame().entropy.tolist()
    assert grown == pytest.approx(whole, abs=1e-9)


def test_a_version_alone_follows_its_system(files, write):
    collapsescope.audit(files(FRESH), system="Bot", date="2025-01-01", save=True)
    newer = write(as_json(NARROWED["openings"]), "newer.json")
    assert collapsescope.audit(newer, system="Bot", save=True).verdict == "warning"
    with pytest.raises(collapsescope.InputError, match="each version's file"):
        collapsescope.audit(newer, system="Another")


def test_a_version_alone_cannot_follow_a_confidential_audit(cli, files, tmp_path):
    old, new = files(FRESH)
    cli("audit", old, new, "--confidential", "--bundle", tmp_path / "a.zip")
    with pytest.raises(collapsescope.InputError, match="earlier version's file too"):
        collapsescope.audit(new, since=tmp_path / "a.zip")


def test_a_version_alone_that_gives_each_prompt_one_answer_is_not_healthy(tmp_path):
    def version(texts):
        return pd.DataFrame({"prompt": np.repeat(prompts(100), 2), "text": texts})

    collapsescope.audit({"old": version(OLD), "new": version(FRESH)}).save_bundle(
        tmp_path / "a.zip"
    )
    assert collapsescope.audit(version(FRESH), since=tmp_path / "a.zip").verdict == "healthy"
    greedy = version(np.repeat(FRESH[:100], 2))
    together = collapsescope.audit({"old": version(OLD), "greedy": greedy})
    alone = collapsescope.audit(greedy, since=tmp_path / "a.zip")
    assert alone.verdict == together.verdict != "healthy"
