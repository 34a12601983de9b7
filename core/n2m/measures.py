"""Candidates for Ω, on strings of symbols numbered from 0 to `alphabet` - 1."""

import math
from collections.abc import Sequence

import numpy as np

from .loop import Floats

MEASURES = (
    "LZ78 compression gain",
    "Fisher information",
    "Symmetrised KL",
    "Neighbour information (for Φ)",
)


def lz78_bits(message: Sequence[int], alphabet: int) -> int:
    """Phrase i costs ⌈log2 i⌉ bits to name an earlier one, and its new symbol if it has one."""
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
    """Raw bits less LZ78's, or 0 (equation 3)."""
    return max(len(message) * _symbol_bits(alphabet) - lz78_bits(message, alphabet), 0)


def _counts(message: Sequence[int], alphabet: int) -> Floats:
    return np.bincount(np.asarray(message, dtype=int), minlength=alphabet).astype(float)


def fisher_information(message: Sequence[int], alphabet: int) -> float:
    """The squared score of a uniform model's logits (Lemma 6): Σ (count - length / alphabet)²."""
    return float(np.sum((_counts(message, alphabet) - len(message) / alphabet) ** 2))


def symmetrised_kl(message: Sequence[int], previous: Sequence[int], alphabet: int) -> float:
    """In bits, between the two messages' symbol shares; half a count each keeps it finite."""
    p, q = (
        (_counts(each, alphabet) + 0.5) / (len(each) + alphabet / 2) for each in (message, previous)
    )
    return float((p - q) @ np.log2(p / q)) / 2


def neighbour_information(message: Sequence[int], alphabet: int) -> float:
    """Mutual information of adjacent symbols, in bits. A stand-in for Φ, and not Φ itself."""
    symbols = np.asarray(message, dtype=int)

    def entropy(values: np.ndarray) -> float:
        shares = np.unique(values, return_counts=True)[1] / max(len(values), 1)
        return -math.fsum(shares * np.log2(shares))

    first, second = symbols[:-1], symbols[1:]
    return max(entropy(first) + entropy(second) - entropy(first * alphabet + second), 0)


def all_measures(message: Sequence[int], previous: Sequence[int], alphabet: int) -> list[float]:
    """In the order of MEASURES."""
    return [
        compression_gain(message, alphabet),
        fisher_information(message, alphabet),
        symmetrised_kl(message, previous, alphabet),
        neighbour_information(message, alphabet),
    ]
