"""The N2M paper's Table 2 with a small model: sampled against greedy self-feedback, equal caps."""

from typing import Any

from collapsescope.app.read.source import Progress

from . import hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "I am thinking about how I could think better."
HEADER = "\n### Self:"
STEPS, CAP = 10, 32
MODES = ("sampled", "greedy")


def run(seed: int, progress: Progress) -> dict[str, Any]:
    """Each reply is appended to the context. Its length counts tokens, without the header."""
    hub.require_extra("Running a language model")
    progress(0, "Loading the model; its first use downloads it")
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(MODEL)
        model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    except Exception as error:  # The hub raises its own, its HTTP client's and the system's.
        raise hub.unavailable(MODEL, error) from None
    torch.manual_seed(seed)
    record: dict[str, Any] = {"format": 1, "model": MODEL, "seed": seed, "cap": CAP}
    for done, mode in enumerate(MODES):
        context, replies = tokenizer(OPENING).input_ids, []
        decoding = (
            {"do_sample": True, "temperature": 1.0, "top_k": 0}
            if mode == "sampled"
            else {"do_sample": False}
        )
        for step in range(STEPS):
            progress(
                (done * STEPS + step) / (2 * STEPS), f"Generating {mode} step {step + 1} of {STEPS}"
            )
            context += tokenizer(HEADER).input_ids
            prompt = torch.tensor([context])
            output = model.generate(
                prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=CAP, **decoding
            )
            reply = [
                token
                for token in output[0, len(context) :].tolist()
                if token != tokenizer.eos_token_id
            ]
            context += reply
            replies.append({"tokens": len(reply), "text": tokenizer.decode(reply)})
        record[mode] = replies
    return record
