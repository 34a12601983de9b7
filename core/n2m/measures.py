"""Candidates for Ω, on strings of symbols numbered from 0, and a loop that writes such strings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .loop import Floats

MEASURES = (
    "LZ78 compression gain",
    "Fisher information",
    "Symmetrised KL",
    "Neighbour information (for Φ)",
)


def lz78_bits(message: Sequence[int], alphabet: int) -> int:
    """Phrase i costs ⌈log2 i⌉ bits to name an earlier one, and any new symbol (Ziv & Lempel 1978).

    >>> lz78_bits([0, 0, 0, 1], 2)  # 0, 00, 1: (0 + 1) + (1 + 1) + (2 + 1)
    6
    """
    phrases: dict[tuple[int, int], int] = {}
    bits, node = 0, 0
    for symbol in message:
        if (node, symbol) in phrases:
            node = phrases[node, symbol]
        else:
            bits += len(phrases).bit_length() + _symbol_bits(alphabet)
            phrases[node, symbol], node = len(phrases) + 1, 0
    return bits + (len(phrases).bit_length() if node else 0)


def _symbol_bits(alphabet: int) -> int:
    return max((alphabet - 1).bit_length(), 1)


def compression_gain(message: Sequence[int], alphabet: int) -> float:
    """Raw bits less LZ78's, or 0 (equation 3).

    >>> compression_gain([0] * 10, 16)  # 10 × 4, less four phrases: (0 + 1 + 2 + 2) + 4 × 4
    19
    """
    return max(len(message) * _symbol_bits(alphabet) - lz78_bits(message, alphabet), 0)


def _counts(message: Sequence[int], alphabet: int) -> Floats:
    return np.bincount(np.asarray(message, dtype=int), minlength=alphabet).astype(float)


def fisher_information(message: Sequence[int], alphabet: int) -> float:
    """The squared score of a uniform model's logits (Lemma 6): Σ (count - length / alphabet)².

    >>> fisher_information([0, 0, 0, 1], 2)  # (3 - 2)² + (1 - 2)²
    2.0
    """
    return float(np.sum((_counts(message, alphabet) - len(message) / alphabet) ** 2))


def symmetrised_kl(message: Sequence[int], previous: Sequence[int], alphabet: int) -> float:
    """½ Σ (p - q) log2(p / q) bits over symbol shares (Appendix D), kept finite by half counts.

    >>> round(symmetrised_kl([0], [1], 2), 3)  # (¾, ¼) against (¼, ¾): ½ log2 3
    0.792
    """
    p, q = (
        (_counts(symbols, alphabet) + 0.5) / (len(symbols) + alphabet / 2)
        for symbols in (message, previous)
    )
    return float((p - q) @ np.log2(p / q)) / 2


def neighbour_information(message: Sequence[int], alphabet: int) -> float:
    """H(X) + H(Y) - H(X, Y) of adjacent symbols, in bits. Our stand-in for Φ (Remark 3), not Φ.

    >>> neighbour_information([0, 1, 0, 1, 0], 2)  # 1 + 1 - 1
    1.0
    """
    symbols = np.asarray(message, dtype=int)

    def entropy(values: np.ndarray) -> float:
        shares = np.unique(values, return_counts=True)[1] / max(len(values), 1)
        return -math.fsum(shares * np.log2(shares))

    first, second = symbols[:-1], symbols[1:]
    return max(entropy(first) + entropy(second) - entropy(first * alphabet + second), 0)


def all_measures(message: Sequence[int], previous: Sequence[int], alphabet: int) -> list[float]:
    """In the order of MEASURES.

    >>> all_measures([0, 1, 0, 1, 0], [0, 1, 0, 1, 0], 2)  # counts of 3 and 2: ½² + ½²
    [0, 0.5, 0.0, 1.0]
    """
    return [
        compression_gain(message, alphabet),
        fisher_information(message, alphabet),
        symmetrised_kl(message, previous, alphabet),
        neighbour_information(message, alphabet),
    ]


ALPHABET, LENGTH = 16, 256


@dataclass(frozen=True, eq=False)
class Strings:
    """A row per step: its `messages`, and each of the four `measures` of it."""

    messages: NDArray[np.int64]
    measures: Floats

    def size(self, weights: Floats, delta: float) -> Floats:
        """The context under a positive mix of the measures (Proposition 3)."""
        return np.cumsum(np.append(0.0, delta * self.measures @ weights))


def run_strings(sharpness: float, noise: float, steps: int, *, seed: int) -> Strings:
    """Shares are raised to `sharpness`, as a low temperature does, and mixed with even `noise`.

    >>> float(run_strings(50, 0, 9, seed=0).measures[-1, 1])  # one symbol left: 240² + 15 × 16²
    61440.0
    """
    rng = np.random.default_rng(seed)
    messages = [rng.integers(ALPHABET, size=LENGTH)]
    for _ in range(steps):
        shares = (np.bincount(messages[-1], minlength=ALPHABET) / LENGTH) ** sharpness
        messages.append(
            rng.choice(ALPHABET, LENGTH, p=(1 - noise) * shares / shares.sum() + noise / ALPHABET)
        )
    listed = [message.tolist() for message in messages]
    measures = [all_measures(now, before, ALPHABET) for before, now in pairwise(listed)]
    return Strings(np.array(messages[1:]), np.array(measures, dtype=float))
