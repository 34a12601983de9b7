"""How likely a sentence is to contradict a constraint, by a small NLI cross-encoder."""

import struct
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Progress

from . import hub
from .cache import DiskCache, in_batches

MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_BATCH_CHARACTERS = 3_000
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
    files, by_key = _locate(), {repr(pair): pair for pair in pairs}

    def scored(keys: Sequence[str]) -> list[bytes]:
        return list(map(_PROBABILITY.pack, _score(files, [by_key[key] for key in keys])))

    cache = DiskCache((MODEL, files.revision, "contradiction")) if use_cache else None
    # Pairs of like length waste little on padding.
    keys = sorted(by_key, key=len)
    found = in_batches(keys, scored, _BATCH_CHARACTERS, cache, progress, "Coherence")
    return [_PROBABILITY.unpack(found[repr(pair)])[0] for pair in pairs]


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
