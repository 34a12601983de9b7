"""Real GRPO on a model of a few hundred weights: FOLDER CHECKPOINT INTERVENTION SEED.

Its reward is scripted. It rises until step 8, and under "control" is lost from step 17.
"""

import sys
import time

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

folder, checkpoint, intervention, seed = sys.argv[1:]


def reward(completions, trainer_state, **_):
    step = trainer_state.global_step + 1
    level = 0 if step >= 17 and intervention == "control" else 1 - 0.02 * max(8 - step, 0)
    # Slow enough for the supervisor to see each checkpoint.
    time.sleep(0.05)
    return [level + 0.01 * at for at in range(len(completions))]


words = Tokenizer(models.WordLevel({word: at for at, word in enumerate("_abcdefg")}, "_"))
size = {"vocab_size": 8, "n_positions": 8, "n_embd": 4, "n_layer": 1, "n_head": 1}
GRPOTrainer(
    GPT2LMHeadModel(GPT2Config(**size, bos_token_id=0, eos_token_id=0)),
    reward_funcs=reward,
    processing_class=PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_", eos_token="_"),
    train_dataset=Dataset.from_dict({"prompt": list("abcd")}),
    args=GRPOConfig(
        output_dir=folder,
        seed=int(seed),
        max_steps=32,
        logging_steps=1,
        save_steps=4,
        save_total_limit=1,
        report_to="tensorboard",
        per_device_train_batch_size=2,
        num_generations=2,
        max_completion_length=2,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        disable_tqdm=True,
    ),
).train(resume_from_checkpoint=checkpoint or None)
