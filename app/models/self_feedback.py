"""The N2M paper's Table 2 with a small model: sampled against greedy self-feedback, equal caps."""

from typing import Any

from collapsescope.app.read.source import Progress

from .sampling import load

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "I am thinking about how I could think better."
HEADER = "\n### Self:"
STEPS, CAP = 10, 32
MODES: dict[str, dict[str, Any]] = {
    "sampled": {"do_sample": True, "temperature": 1.0, "top_k": 0},
    "greedy": {"do_sample": False},
}


def run(seed: int, progress: Progress) -> dict[str, Any]:
    """Each reply is appended to the context. Its length counts tokens, without the header."""
    progress(0, "Loading the model; its first use downloads it")
    tokenizer, model = load(MODEL)
    import torch

    torch.manual_seed(seed)
    record: dict[str, Any] = {"format": 1, "model": MODEL, "seed": seed, "cap": CAP}
    for done, mode in enumerate(MODES):
        context, replies = tokenizer(OPENING).input_ids, []
        for step in range(STEPS):
            share = (done * STEPS + step) / (len(MODES) * STEPS)
            progress(share, f"Generating {mode} step {step + 1} of {STEPS}")
            context += tokenizer(HEADER).input_ids
            prompt = torch.tensor([context], device=model.device)
            output = model.generate(
                prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=CAP, **MODES[mode]
            )
            generated = output[0, len(context) :].tolist()
            reply = [token for token in generated if token != tokenizer.eos_token_id]
            context += reply
            replies.append({"tokens": len(reply), "text": tokenizer.decode(reply)})
        record[mode] = replies
    return record
