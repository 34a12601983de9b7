"""Embedding many texts: each distinct one once, from the cache where possible, with progress."""

import time
from collections.abc import Sequence

import numpy as np

from collapsescope.app.read.source import Progress
from collapsescope.core.collapse.states import Vectors

from .cache import DiskCache
from .encoders import Embedding, Encoder, cores

# A batch is saved as soon as it is done, so this much at most is lost to an interruption.
BATCH_CHARACTERS_PER_CORE = 25_000


def embed(
    texts: Sequence[str], encoder: Encoder, progress: Progress, *, use_cache: bool = True
) -> tuple[Vectors, int]:
    """One row per text, and how many of the distinct texts had to be covered in pieces."""
    distinct = list(dict.fromkeys(texts))
    cache = DiskCache(encoder.identity) if use_cache else None
    found = {
        text: _unpacked(value) for text, value in (cache.get(distinct) if cache else {}).items()
    }
    missing = [text for text in distinct if text not in found]
    work = np.cumsum([len(text) + 20 for text in missing])

    done, start = 0, time.monotonic()
    while done < len(missing):
        share = float(work[done - 1] / work[-1]) if done else 0.0
        left = f", {time_left((time.monotonic() - start) * (1 - share) / share)}" if share else ""
        progress(share, f"Embedding: {len(found):,} of {len(distinct):,} texts{left}")
        end = max(
            int(np.searchsorted(work, work[done] + BATCH_CHARACTERS_PER_CORE * cores())), done + 1
        )
        batch = dict(zip(missing[done:end], encoder.encode(missing[done:end]), strict=True))
        if cache:
            cache.put({text: _packed(each) for text, each in batch.items()})
        found |= batch
        done = end
    long = sum(each.pieces > 1 for each in found.values())
    return np.array([found[text].vector for text in texts]), long


def _packed(embedding: Embedding) -> bytes:
    return np.append(embedding.vector, embedding.pieces).astype("<f4").tobytes()


def _unpacked(value: bytes) -> Embedding:
    numbers = np.frombuffer(value, "<f4")
    return Embedding(numbers[:-1], int(numbers[-1]))


def time_left(seconds: float) -> str:
    return f"about {seconds:.0f} s left" if seconds < 90 else f"about {seconds / 60:.0f} min left"
