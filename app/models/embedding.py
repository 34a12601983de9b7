"""Embedding texts: each distinct one once, from the cache where possible, with progress.

A text too long for the model is covered in pieces, which are averaged.
"""

import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Progress
from collapsescope.core.collapse.states import Vectors

from . import hub
from .cache import DiskCache, in_batches

BATCH_CHARACTERS_PER_CORE = 25_000

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
_ONNX_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_ONNX_TOKENS = 256


class Embedding(NamedTuple):
    """A vector of length 1, and the number of pieces that its text took."""

    vector: Vectors
    pieces: int


class Identity(NamedTuple):
    model: str
    revision: str
    backend: str


class Encoder(Protocol):
    identity: Identity

    def encode(self, texts: Sequence[str]) -> list[Embedding]: ...


@lru_cache(maxsize=2)
def open_encoder(name: str | None, backend: str | None) -> Encoder:
    """Finds the model's files. The model itself is loaded only when a text is not cached."""
    name = name or DEFAULT_MODEL
    folder = Path(name).expanduser()
    if "/" not in name and not folder.is_dir():
        name = f"sentence-transformers/{name}"
    is_default = name in (DEFAULT_MODEL, _ONNX_EXPORT) and not folder.is_dir()
    has_export = (folder / _ONNX_FILES[0]).is_file() and not (folder / "modules.json").is_file()
    if backend == "reference" or not (is_default or has_export):
        if backend == "fast":
            raise InputError("--backend fast is for the default model alone. Leave --backend out.")
        return ReferenceEncoder(name)
    files = hub.locate(_ONNX_EXPORT if is_default else name, _ONNX_FILES)
    return FastEncoder(DEFAULT_MODEL if is_default else name, files)


def _combined(vectors: Sequence[Vectors], lengths: Sequence[int]) -> Embedding:
    units = np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)
    total = np.maximum(lengths, 1) @ units
    return Embedding((total / np.linalg.norm(total)).astype(np.float32), len(vectors))


def _pieces(tokens: list[int], room: int) -> list[list[int]]:
    count = max(math.ceil(len(tokens) / room), 1)
    return [piece.tolist() for piece in np.array_split(np.array(tokens, dtype=int), count)]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class FastEncoder:
    """all-MiniLM-L6-v2 in int8, one text at a time on each core.

    That wastes nothing on padding, and keeps a text's vector independent of its neighbours,
    since activations are quantised per call.
    """

    def __init__(self, model: str, files: hub.ModelFiles) -> None:
        self._files = files
        self.identity = Identity(model, f"{files.name}@{files.revision}", "fast")

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        model, vocabulary = (str(self._files.folder / name) for name in _ONNX_FILES)
        try:
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(vocabulary)
        except Exception as error:  # Neither library has an exception type of its own to catch.
            raise hub.unavailable(self._files.name, error) from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return session, tokenizer

    def encode(self, texts: Sequence[str]) -> list[Embedding]:
        session, tokenizer = self._loaded
        first, last = tokenizer.encode("").ids

        def embed_piece(piece: list[int]) -> Any:
            ids = np.array([[first, *piece, last]], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": 0 * ids,
            }
            return session.run(None, inputs)[0][0].mean(axis=0)

        def embed_text(encoding: Any) -> Embedding:
            pieces = _pieces(encoding.ids, _ONNX_TOKENS - 2)
            return _combined(list(map(embed_piece, pieces)), list(map(len, pieces)))

        encodings = tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(embed_text, encodings))


class ReferenceEncoder:
    """Any sentence-transformers model, on a GPU where there is one."""

    def __init__(self, name: str) -> None:
        hub.require_extra("This encoder", "sentence_transformers")
        self.identity = Identity(name, hub.locate(name, ["config.json"]).revision, "reference")
        # Its tokenizer cannot be used from two threads at once.
        self._lock = threading.Lock()

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        name = self.identity.model
        try:
            try:
                return SentenceTransformer(os.path.expanduser(name), local_files_only=True)  # noqa: PTH111
            except (OSError, ValueError):
                return SentenceTransformer(name)
        except Exception as error:  # A model's own loading code may raise anything.
            raise hub.unavailable(name, error) from None

    def encode(self, texts: Sequence[str]) -> list[Embedding]:
        with self._lock:
            model = self._model
            room = min(model.max_seq_length or 512, 8192) - 2
            tokens = model.tokenizer(list(texts), add_special_tokens=False, truncation=False)
            split = [_pieces(ids, room) for ids in tokens["input_ids"]]
            parts = [
                text if len(pieces) == 1 else model.tokenizer.decode(piece)
                for text, pieces in zip(texts, split, strict=True)
                for piece in pieces
            ]
            vectors = iter(model.encode(parts, show_progress_bar=False))
        return [
            _combined([next(vectors) for _ in pieces], list(map(len, pieces))) for pieces in split
        ]


def embed(
    texts: Sequence[str], encoder: Encoder, progress: Progress, *, use_cache: bool = True
) -> tuple[Vectors, int]:
    """One row per text, and how many of the distinct texts had to be covered in pieces."""

    def encoded(batch: Sequence[str]) -> list[bytes]:
        return [np.append(*found).astype("<f4").tobytes() for found in encoder.encode(batch)]

    cache = DiskCache(encoder.identity) if use_cache else None
    size = BATCH_CHARACTERS_PER_CORE * cores()
    packed = in_batches(texts, encoded, size, cache, progress, "Embedding")
    rows = {text: np.frombuffer(value, "<f4") for text, value in packed.items()}
    long = sum(bool(row[-1] > 1) for row in rows.values())
    return np.array([rows[text][:-1] for text in texts]), long
