"""Asking a model for answers: one on this machine, or one behind an OpenAI-compatible server.

Every model is sampled at temperature 1 with no cut-off, whatever its own defaults, so that two
versions differ only by what they have learned.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.tables.answers import SILENCE

from . import hub

KEY_VARIABLE = "OPENAI_API_KEY"
BATCH_SIZE = 16
RETRIES = 3
# A server that has failed so many requests in a row is not asked for the rest.
MAX_FAILURES_IN_A_ROW = 12


@dataclass(frozen=True)
class Question:
    prompt: str
    seed: int


@dataclass(frozen=True)
class Reply:
    """It has a `text`, or else the reason for a `failure`."""

    question: Question
    text: str = ""
    failure: str = ""


def ask_local(name: str, questions: Sequence[Question], max_tokens: int) -> Iterator[list[Reply]]:
    """A batch at a time. Each is seeded by its first question, so a resumed job gives the same."""
    tokenizer, model = load(name)
    import torch

    room = getattr(model.config, "max_position_embeddings", None)
    for start in range(0, len(questions), BATCH_SIZE):
        batch = questions[start : start + BATCH_SIZE]
        inputs = _encoded(tokenizer, [question.prompt for question in batch]).to(model.device)
        length = inputs["input_ids"].shape[1]
        if room and length + max_tokens > room:
            raise InputError(
                f"{quote(name, 200)} holds {room:,} tokens, and a prompt takes {length:,} of them. "
                "Shorten the prompts, or lower --max-tokens."
            )
        torch.manual_seed(batch[0].seed)
        generated = model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=True,
            temperature=1.0,
            top_k=0,
            top_p=1.0,
            repetition_penalty=1.0,
            pad_token_id=tokenizer.pad_token_id,
        )
        texts = tokenizer.batch_decode(generated[:, length:], skip_special_tokens=True)
        yield [
            Reply(question, text.strip() or SILENCE)
            for question, text in zip(batch, texts, strict=True)
        ]


def load(name: str) -> tuple[Any, Any]:
    hub.require_extra("Running a language model on this machine")
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, logging

    logging.disable_progress_bar()
    # A trainer may save the tokenizer once, beside its checkpoints.
    folder = Path(name)
    homes = [home for home in (folder, folder.parent) if (home / "tokenizer_config.json").is_file()]
    if folder.is_dir() and not homes:
        raise InputError(
            f"{quote(name, 200)} has no tokenizer. Save the model's own there, or in the folder "
            "above it, with tokenizer.save_pretrained()."
        )
    device = torch.accelerator.current_accelerator(check_available=True)
    try:
        tokenizer = AutoTokenizer.from_pretrained(
            homes[0] if folder.is_dir() else name, padding_side="left"
        )
        dtype = "auto" if device else torch.float32
        model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device or "cpu")
    except Exception as error:  # The hub raises its own, its HTTP client's and the system's.
        raise InputError(
            f"{quote(name, 200)} could not be loaded as a language model: "
            f"{quote(' '.join(str(error).split()), 200)}. Check the name and the connection. For "
            "a model on a server, add --endpoint."
        ) from None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, model


def _encoded(tokenizer: Any, prompts: list[str]) -> Any:
    if tokenizer.chat_template is None:
        return tokenizer(prompts, padding=True, return_tensors="pt")
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )


@dataclass(frozen=True)
class Server:
    """At most `jobs` requests are under way at once, each for up to `timeout` seconds a try."""

    url: str
    jobs: int
    timeout: float

    def ask(
        self, name: str, questions: Sequence[Question], max_tokens: int
    ) -> Iterator[list[Reply]]:
        """A reply at a time, as they come."""
        if find_spec("openai") is None:
            raise InputError(
                "--endpoint needs the openai package. Add it with: .venv/bin/pip install "
                "'.[openai]' in the project's folder."
            )
        from openai import OpenAI

        # The client insists on a key, and servers of one's own need none.
        key = os.environ.get(KEY_VARIABLE) or "none"
        client = OpenAI(base_url=self.url, api_key=key, timeout=self.timeout, max_retries=RETRIES)
        pool, failures_in_a_row = ThreadPoolExecutor(self.jobs), 0
        try:
            asked = [
                pool.submit(_request, client, name, question, max_tokens) for question in questions
            ]
            for future in as_completed(asked):
                reply = future.result()
                yield [reply]
                failures_in_a_row = failures_in_a_row + 1 if reply.failure else 0
                if failures_in_a_row == MAX_FAILURES_IN_A_ROW:
                    return
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            client.close()


def _request(client: Any, name: str, question: Question, max_tokens: int) -> Reply:
    """A server's own words may repeat the key, so a failure is told by its kind alone."""
    import openai

    try:
        completion = client.chat.completions.create(
            model=name,
            messages=[{"role": "user", "content": question.prompt}],
            max_tokens=max_tokens,
            temperature=1.0,
            top_p=1.0,
            seed=question.seed,
        )
        message = completion.choices[0].message
        text = (message.content or message.refusal or "").strip()
    except (openai.AuthenticationError, openai.PermissionDeniedError):
        raise InputError(f"The server did not accept the key. Set {KEY_VARIABLE}.") from None
    except openai.NotFoundError:
        raise InputError(
            f"The server has no model {quote(name, 200)} at that address. Check the name, and "
            "--endpoint, which usually ends in /v1."
        ) from None
    except openai.APIStatusError as error:
        return Reply(question, failure=f"HTTP status {error.status_code}")
    except openai.APITimeoutError:
        return Reply(question, failure="timed out")
    except openai.APIConnectionError:
        return Reply(question, failure="no connection")
    except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
        return Reply(question, failure="no chat completion in the reply")
    return Reply(question, text) if text else Reply(question, failure="empty reply")
