"""Synthetic console logs, spelled as the trainers print them."""

import csv
import gzip
import json

import pytest
from reader_tools import content_of, series

from collapsescope.app.errors import InputError
from collapsescope.app.read.growing.reader import GrowingReader
from collapsescope.app.read.growing.tail import Tail
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

FALL = {10: 2.0, 20: 1.5, 30: 0.25}
RAY = "\x1b[36m(TaskRunner pid=41)\x1b[0m "
NOISE = "INFO loading, it's \"slow\n{'lr': 0.1, 'entropy_coeff': 0}\nStep 7: x = 5, score = 3\n"


def bar(at, total=30):
    return f"\r{100 * at // total:3}%|██  | {at}/{total} [00:04<00:09,  2.1it/s]"


def log(line, noise=NOISE):
    return "".join(noise + line(step, value) + "\n" for step, value in FALL.items())


def verl(step, value):
    return f"{RAY}step:{step} - actor/entropy:{value} - timing_s/step:{99 - step}"


@pytest.mark.parametrize("noise", ["", NOISE])
@pytest.mark.parametrize(
    "line",
    [
        verl,
        lambda s, h: f"step:{s} - val/a b@1:np.float64(0.5) - actor/entropy:np.float32({h})",
        lambda s, h: f"[12:00:01] ✨ Global step {s}: {{'kl': nan, 'entropy': tensor({h})}}",
        lambda s, h: f"{bar(s)}\r   \r{{'loss': -inf, 'entropy': {h}, 'epoch': 0.0}}",
        lambda s, h: f"{bar(s)}{{'loss': '-1e-05', 'entropy': '{h}', 'epoch': '0.1'}}",
        lambda s, h: f"{bar(s)}\rSampling: 100%|█| 8/8 [00:01]\n" + json.dumps({"entropy": h}),
        lambda s, h: f"{{'entropy': {h}, 'global_step/max_steps': '{s}/30', 'eta': '1m 2s'}}",
        lambda s, h: f"2025-01-01 12:00:00,123 | INFO | Step {s}/30 | loss=0.1, entropy={h}",
        lambda s, h: (
            f"------\n| time/    |   |\n|    total_timesteps | {s} |\n| train/ |    |\n"
            f"|    entropy_loss | {-h} |\n------"
        ),
    ],
)
def test_reports_are_picked_out(line, noise):
    assert series(log(line, noise)) == FALL


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\xff\x00\x00\x00\x00\x9c\n" + text.encode().rstrip(),
        lambda text: b"Loading text shard 1 of 9, please wait\n" * 100_000 + text.encode(),
        lambda text: b'{"model": "m"}\n' + text.encode(),
    ],
)
def test_however_the_log_was_saved(saved):
    assert series(saved(log(verl))) == FALL


@pytest.mark.parametrize(
    ("epochs", "steps", "said"),
    [((0.1, 0.2, 0.3), [0.1, 0.2, 0.3], "epoch stands"), ((0, 0, 0.1), [1, 2, 3], "counted")],
)
def test_reports_that_lag_behind_their_bar(epochs, steps, said):
    lines = [f"{{'entropy': {h}, 'epoch': {e}}}\n" for h, e in zip((3, 2, 1), epochs, strict=True)]
    text = bar(30) + "\r" + "".join(lines)
    assert series(text) == dict(zip(steps, (3, 2, 1), strict=True))
    assert said in " ".join(read([Source("a", text.encode())]).readings[0].notes)


def test_an_evaluation_belongs_to_the_training_step_and_the_summary_to_none():
    text = log(
        lambda s, h: (
            f"{bar(s)}\r{{'entropy': {h}, 'reward': 1, 'epoch': 1}}\n{bar(4, 4)}"
            f"\r{{'eval_entropy': 9, 'eval_reward': {s}, 'epoch': 1}}"
        )
    )
    text += "{'train_runtime': 8.1, 'train_loss': 0.1, 'epoch': 1}\n"
    [run] = read([Source("a", text.encode())]).runs
    assert (series(text), list(run.run.held_out.values)) == (FALL, [10, 20, 30])


def test_printed_records_keep_their_run_and_their_kind():
    rows = [
        {"run": run, "type": kind, "rl_step": step, "entropy": value, "reward": reward}
        for run in "ab"
        for step, value in FALL.items()
        for kind, reward in (("train", 1), ("eval", 7))
    ]
    text = "# Started\n" + "".join(json.dumps(row) + "\n" for row in rows)
    assert [
        (each.name, each.steps, set(each.run.trajectory.score.values))
        for each in read([Source("a", text.encode())]).runs
    ] == [("a", [10, 20, 30], {1}), ("b", [10, 20, 30], {1})]


def test_after_a_restart_the_later_reports_win():
    assert series(log(verl) + verl(20, 1.75) + "\n" + verl(30, 1.0)) == {10: 2, 20: 1.75, 30: 1}
    logged = [(5, 0.1), (4, 0.1), (3, 0.2), (2, 0.3), (3.5, 0.2), (2.5, 0.3)]
    text = "".join(f"{{'entropy': {h}, 'epoch': {epoch}}}\n" for h, epoch in logged)
    assert series(text) == {1: 5, 2: 4, 3: 3.5, 4: 2.5}


def test_a_cut_off_number_is_not_read():
    assert series(log(verl) + "step:40 - actor/entropy:0.") == FALL


def test_a_dict_is_never_run(tmp_path):
    made = tmp_path / "made"
    text = log(lambda s, h: f"{{'step': {s}, 'entropy': {h}, 'x': open({str(made)!r}, 'w')}}")
    assert (series(text), made.exists()) == (FALL, False)


@pytest.mark.parametrize(
    "text",
    [
        "step,entropy,said\n" + log(lambda s, h: f"{s},{h},{verl(1, 9)}", ""),
        log(lambda s, h: json.dumps({"step": s, "entropy": h, "said": verl(1, 9)}), ""),
    ],
)
def test_a_table_that_quotes_a_log_is_a_table(text):
    assert series(text) == FALL


@pytest.mark.parametrize(
    ("text", "said"),
    [(NOISE * 3, "no line of it reports"), (log(verl).replace("entropy:", "kl:"), "nor a score")],
)
def test_a_log_with_nothing_to_judge_says_so(text, said):
    with pytest.raises(InputError, match=said):
        series(text)


@pytest.mark.parametrize(
    "line",
    [
        lambda at: f'a stray "\n{verl(at, 30 - at)}\n' if at == 12 else verl(at, 30 - at) + "\n",
        lambda at: f"{{'entropy': {30 - at}, 'epoch': 0.0}}\n",
        lambda at: (
            json.dumps({"type": "train", "step": at, "entropy": 30 - at, "reward": 1})
            + (f'\n{{"type": "eval", "step": {at}, "reward": 5}}\n' if at > 11 else "\n")
        ),
    ],
)
def test_a_growing_log_is_read_as_the_whole(line, tmp_path):
    path, reader = tmp_path / "train.log", GrowingReader(ReadOptions())
    tail = Tail(path)
    for at in range(1, 16):
        for part in line(at).splitlines(keepends=True):
            with path.open("a", encoding="utf-8") as file:
                file.write(part)
            reader.add(growth := tail.poll())
        assert growth.whole.size == path.stat().st_size
    assert content_of(reader.whole(growth)) == content_of(read([Source.from_path(path)]))
    assert reader.whole(growth).runs[0].steps == list(range(1, 16))


@pytest.mark.parametrize(
    "name",
    [
        "gpg-qwen2-7b_math_megatron.log",
        "sunlog-rho1.00_seed42.log",
        "shibuki-a-broad_e2_tb128.jsonl",
    ],
)
def test_real_logs_give_the_series_that_was_copied_from_them(shared, name):
    path = shared / "runs" / "as-written" / name
    tidy = (shared / "runs" / name).with_suffix(".csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(tidy.splitlines()))
    assert series(path.read_bytes()) == pytest.approx(
        {int(row["step"]): float(row["entropy"]) for row in rows}, rel=1e-5
    )
    [run] = read([Source.from_path(path)]).runs
    assert run.run.trajectory.score.values[-len(rows) :] == pytest.approx(
        [float(row["reward"]) for row in rows], rel=1e-5
    )


def test_a_report_is_read_though_most_of_it_is_none():
    text = log(lambda s, h: str({"step": s, "entropy": h, "a": None, "b": None, "c": None}))
    assert series(text) == FALL


def test_a_first_box_without_episodes_is_no_table():
    box = "-----\n| time/ |  |\n|    total_timesteps | %s |\n"
    box += "| train/ |  |\n|    entropy_loss | -%s |\n-----\n"
    assert series("Logging to runs\n" + "".join(box % pair for pair in FALL.items())) == FALL


def started(steps, level):
    lines = [f"step:{s} - actor/entropy:{level} - critic/score/max:{level}\n" for s in steps]
    return f"step:{steps[0] - 1} - val/acc:{level}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("starts", "expected"),
    [
        ([(1, 20), (1, 20), (1, 12)], [[1] * 20, [2] * 20, [3] * 12]),
        ([(1, 20), (3, 20)], [[1] * 2 + [2] * 18]),
        ([(1, 2), (1, 20), (1, 8)], [[2] * 20, [3] * 8]),
    ],
    ids=["three runs", "a long rollback", "a false start"],
)
def test_a_restart_is_a_run_and_a_rollback_is_not(starts, expected):
    text = "".join(started(range(a, b + 1), level) for level, (a, b) in enumerate(starts, 1))
    found = [run.run.trajectory for run in read([Source("job.log", text.encode())]).runs]
    assert [run.entropy[run.measured].tolist() for run in found] == expected


@pytest.mark.parametrize(("mode", "divisor"), [("", 1), ("-norm", 800)])
def test_an_entropy_that_verl_summed_does_not_fall_with_the_length(mode, divisor):
    lines = [f"{{'loss_agg_mode': 'seq-mean-token-sum{mode}',"]
    for step, length in enumerate((800, 400, 200, 100), 1):
        entropy = 0.5 * length / divisor
        lines.append(f"step:{step} - actor/entropy:{entropy} - response_length/mean:{length}")
    assert series("\n".join(lines) + "\n") == dict.fromkeys((1, 2, 3, 4), 0.5)
