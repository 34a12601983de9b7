"""How likely a sentence is to contradict a constraint, by a small NLI cross-encoder."""

import struct
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Progress

from . import hub
from .cache import DiskCache
from .embedding import time_left

MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_BATCH = 16
_MAX_TOKENS = 192
_PROBABILITY = struct.Struct("<d")

# The tokenizer cannot be used from two threads at once.
_LOCK = threading.Lock()


def contradictions(
    pairs: Sequence[tuple[str, str]], progress: Progress, *, use_cache: bool = True
) -> list[float]:
    """A probability for each (constraint, sentence). Each distinct pair is scored once."""
    if not pairs:
        return []
    files = _locate()
    keys = {pair: repr(pair) for pair in pairs}
    cache = DiskCache((MODEL, files.revision, "contradiction")) if use_cache else None
    found = cache.get(list(keys.values())) if cache else {}
    # Pairs of like length waste little on padding.
    missing = sorted((pair for pair in keys if keys[pair] not in found), key=_size)
    if missing:
        progress(0.0, "Coherence: loading the model")
        with _LOCK:
            _load(files)

    done, work, start = 0, sum(map(_size, missing)), time.monotonic()
    for first in range(0, len(missing), _BATCH):
        left = f", {time_left((time.monotonic() - start) * (work - done) / done)}" if done else ""
        progress(done / work, f"Coherence: {len(found):,} of {len(keys):,} pairs{left}")
        batch = missing[first : first + _BATCH]
        scored = {
            keys[pair]: _PROBABILITY.pack(probability)
            for pair, probability in zip(batch, _score(files, batch), strict=True)
        }
        if cache:
            cache.put(scored)
        found |= scored
        done += sum(map(_size, batch))
    return [_PROBABILITY.unpack(found[keys[pair]])[0] for pair in pairs]


def _size(pair: tuple[str, str]) -> int:
    return sum(map(len, pair)) + 20


def _locate() -> hub.ModelFiles:
    hub.require_extra("The coherence check")
    try:
        return hub.locate(MODEL, _FILES)
    except InputError:
        raise _unavailable("fetched") from None


def _unavailable(step: str) -> InputError:
    """The hub's own message points to --encoder, which does not choose this model."""
    return InputError(
        f"The coherence check's model, {MODEL}, could not be {step}. Run `hf download {MODEL}` "
        "on a machine with a network; if that is another one, copy its Hugging Face cache here."
    )


@lru_cache(maxsize=1)
def _load(files: hub.ModelFiles) -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        model = AutoModelForSequenceClassification.from_pretrained(files.folder)
        return model.eval(), AutoTokenizer.from_pretrained(files.folder)
    except Exception as error:  # Damaged files raise the errors of several libraries.
        raise _unavailable(f"loaded ({type(error).__name__})") from None


def _score(files: hub.ModelFiles, pairs: Sequence[tuple[str, str]]) -> list[float]:
    import torch

    # The tokenizer refuses the lone surrogates that JSON allows.
    constraints, sentences = (
        [text.encode(errors="replace").decode() for text in side]
        for side in zip(*pairs, strict=True)
    )
    with _LOCK, torch.inference_mode():
        model, tokenizer = _load(files)
        # The sentence is the premise: given what the agent said, can the rule still hold?
        inputs = tokenizer(
            sentences,
            constraints,
            padding=True,
            truncation=True,
            max_length=_MAX_TOKENS,
            return_tensors="pt",
        )
        probabilities = model(**inputs).logits.double().softmax(dim=-1)
    return list(map(float, probabilities[:, model.config.label2id["contradiction"]]))
