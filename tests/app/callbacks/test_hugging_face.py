"""On the real trainers, with models of a few hundred random weights."""

import json
import subprocess
import sys

import pytest

import collapsescope
from collapsescope import callbacks

pytest.importorskip("trl")

STEPS, BREAKS_AT = 30, 17


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("COLLAPSESCOPE_NOTIFY", raising=False)


def grpo(output, callback, slope=0.02, **settings):
    """Its reward peaks at step 8, and is lost at BREAKS_AT."""
    from datasets import Dataset
    from tokenizers import Tokenizer, models
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
    from trl import GRPOConfig, GRPOTrainer

    def reward(completions, trainer_state, **_):
        step = trainer_state.global_step + 1
        level = 1 - slope * abs(step - 8) if step < BREAKS_AT else 0
        return [level + 0.01 * at for at in range(len(completions))]

    words = models.WordLevel({word: at for at, word in enumerate("_abcdefg")}, "_")
    model = GPT2LMHeadModel(
        GPT2Config(
            vocab_size=8,
            n_positions=8,
            n_embd=4,
            n_layer=1,
            n_head=1,
            bos_token_id=0,
            eos_token_id=0,
        )
    )
    defaults = {
        "max_steps": STEPS,
        "logging_steps": 1,
        "save_steps": 2,
        "save_total_limit": 1,
        "report_to": "tensorboard",
    }
    return GRPOTrainer(
        model,
        reward_funcs=reward,
        processing_class=PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer(words), pad_token="_", eos_token="_"
        ),
        train_dataset=Dataset.from_dict({"prompt": list("abcd")}),
        callbacks=[callback],
        args=GRPOConfig(
            output_dir=str(output),
            per_device_train_batch_size=2,
            num_generations=2,
            max_completion_length=2,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            disable_tqdm=True,
            **defaults | settings,
        ),
    )


def test_grpo_is_logged_stopped_and_resumed(tmp_path, caplog):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    callback = callbacks.HuggingFaceCallback(stop=True)
    trainer = grpo(tmp_path, callback)
    trainer.train()
    assert trainer.state.global_step == BREAKS_AT + 2
    assert f"Broke at step {BREAKS_AT}" in caplog.text

    courses = [each.get("collapsescope/course") for each in trainer.state.log_history[:-1]]
    assert courses == [None] * 4 + [0] * 14 + [3]
    [events] = tmp_path.glob("runs/*")
    charted = EventAccumulator(str(events)).Reload().Scalars("train/collapsescope/course")
    assert [(each.step, each.value) for each in charted] == list(enumerate(courses, 1))[4:]

    [last] = tmp_path.glob("checkpoint-*")
    assert list(tmp_path.glob("_collapsescope/*")) == [callback.best_checkpoint]
    state = json.loads((callback.best_checkpoint / "trainer_state.json").read_text())
    assert state["global_step"] == 8
    assert {run.broke_at for run in collapsescope.audit(tmp_path).runs} == {BREAKS_AT}

    assert f"approved={BREAKS_AT + 2}" in caplog.text
    # From the best checkpoint it breaks anew. From the last, only an approval lets it go on.
    for name, checkpoint, approved, end in (
        ("best", callback.best_checkpoint, None, BREAKS_AT + 2),
        ("requeued", last, None, BREAKS_AT + 3),
        ("approved", last, BREAKS_AT + 2, 22),
    ):
        resumed = callbacks.HuggingFaceCallback(stop=True, approved=approved)
        trainer = grpo(tmp_path / name, resumed, max_steps=22)
        trainer.train(resume_from_checkpoint=str(checkpoint))
        assert trainer.state.global_step == end


def test_a_level_reward_that_breaks_leaves_a_checkpoint_from_before(tmp_path):
    callback = callbacks.HuggingFaceCallback(stop=True)
    grpo(tmp_path, callback, slope=0, save_steps=1, report_to="none").train()
    assert callback.monitor.decision.broke_at == BREAKS_AT
    state = json.loads((callback.best_checkpoint / "trainer_state.json").read_text())
    assert state["global_step"] < BREAKS_AT


@pytest.mark.parametrize(("name", "good", "bad"), [("reward", 0.8, 0.0), ("loss", 0.5, 5.0)])
def test_logs_without_an_entropy_get_a_course(name, good, bad, tmp_path):
    from transformers import TrainerControl, TrainerState, TrainingArguments

    callback, control = callbacks.HuggingFaceCallback(stop=True), TrainerControl()
    args, state = TrainingArguments(str(tmp_path), use_cpu=True, report_to="none"), TrainerState()
    for step in range(1, STEPS):
        logs = {"loss": 0.0, "learning_rate": 1e-5, name: good if step < BREAKS_AT else bad}
        state.global_step = step
        state.log_history.append(logs | {"step": step})
        callback.on_log(args, state, control, logs=logs)
    decision = callback.monitor.decision
    assert (decision.verdict, decision.course, decision.broke_at) == (None, "broken", BREAKS_AT)
    assert control.should_training_stop


def test_a_fault_of_ours_ends_no_training(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(collapsescope.Monitor, "_judge", lambda *_, **__: 1 / 0)
    trainer = grpo(tmp_path, callbacks.HuggingFaceCallback(stop=True), max_steps=4)
    trainer.train()
    assert trainer.state.global_step == 4
    assert caplog.text.count("training goes on") == 1


def test_importing_the_callbacks_imports_no_trainer():
    code = "import sys, collapsescope.callbacks; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers", "trl", "stable_baselines3"} & set(modules)
