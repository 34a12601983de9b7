"""C(t+1) = U(C, Ψ(N, C)), followed by the size of the context alone.

Ψ turns noise into a message worth Ω. Above the threshold Γ, Ω is drawn evenly from Γ to 2Γ, as
Theorem 2 assumes. With chance ε the message collides with the last one, and changes nothing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Update = Literal["append", "overwrite", "sub-linear", "super-linear"]
Source = Literal["proportional", "constant", "one bit"]

# Sizes stop here, so that their squares and sums stay finite.
CEILING = 1e100

_MAXIMA = {"epsilon": 1, "below": 1, "leak": 1, "keep": 1, "masking": 1, "gate": math.inf}


@dataclass(frozen=True, kw_only=True)
class Loop:
    """epsilon, kappa, alpha: the collision rate at step t is ε + κ t^-α.
    below, source: at or under Γ, Ω is up to `below` times the context, or times 2 if `constant`.
        With `one bit`, Ω is a coin toss, plus 1 above Γ, as in the paper's Appendix C.
    update: U adds δΩ, replaces the context by it, adds δ√Ω, or adds δΩ√(C/Γ).
    leak: the share of the context forgotten at each step.
    window, keep: at the cap W (0 for none), the context is cut to `keep` of it.
    masking, gate: valves. Masking adds collisions; the gate stops the loop at that total compute.
    """

    gamma: float = 10
    delta: float = 0.5
    start: float = 12
    epsilon: float = 0.1
    kappa: float = 0
    alpha: float = 0.5
    below: float = 0
    source: Source = "proportional"
    update: Update = "append"
    leak: float = 0
    window: float = 0
    keep: float = 1
    deterministic: bool = False
    masking: float = 0
    gate: float = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            top = _MAXIMA.get(name, 1e12)
            if not isinstance(value, str) and not 0 <= value <= top:
                raise ValueError(f"{name} must be from 0 to {top:g}, not {value}")
        if (
            self.gamma < 1e-9
            or self.update not in get_args(Update)
            or self.source not in get_args(Source)
        ):
            raise ValueError("gamma must be above 0, and update and source among their names")

    @property
    def bound(self) -> float:
        """The growth a step that the paper promises above Γ, δ(1 - ε)Γ (Remark 6)."""
        return self.delta * (1 - self.epsilon) * self.gamma


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Steps run down the first axis and rollouts along the last. `size` starts with step 0."""

    size: Floats
    omega: Floats
    spent: Floats


def simulate(
    loop: Loop, steps: int, rollouts: int, *, seed: int, varied: Mapping[str, Floats] | None = None
) -> Rollouts:
    """Equation 1. `varied` gives some numbers an array of values each, all under the same noise.

    >>> loop = Loop(start=12, gamma=10, delta=0.5, deterministic=True)  # adds δ × 1.5Γ a step
    >>> simulate(loop, 2, 1, seed=0).size.ravel().tolist()
    [12.0, 19.5, 27.0]
    """
    values = {field.name: getattr(loop, field.name) for field in fields(loop)}
    values |= {name: grid[..., None] for name, grid in (varied or {}).items()}
    shape = np.broadcast_shapes((rollouts,), *(np.shape(values[name]) for name in varied or ()))
    noise, chance = np.random.default_rng(seed).random((2, steps, rollouts))
    if loop.deterministic:
        noise[:], chance[:] = 0.5, 1 - 1e-12
    gamma, cap = values["gamma"], np.where(values["window"] > 0, values["window"], CEILING)
    after_cap = np.where(values["window"] > 0, values["keep"], 1) * cap
    gate = np.where(values["gate"] > 0, values["gate"], np.inf)

    size, omega, spent = np.empty((steps + 1, *shape)), np.empty((steps, *shape)), np.zeros(shape)
    size[0] = np.minimum(values["start"], cap)
    for t in range(steps):
        running = spent < gate
        spent += running * full_cost(size[t])
        now = np.where(size[t] >= cap, after_cap, size[t])
        if loop.source == "one bit":
            worth = np.round(noise[t] + 1e-9) + (now > gamma)
        else:
            under = values["below"] * noise[t] * (now if loop.source == "proportional" else 2)
            worth = np.where(now > gamma, gamma * (1 + noise[t]), under)
        no_collision = 1 - values["epsilon"] - values["kappa"] * (t + 1.0) ** -values["alpha"]
        fresh = np.maximum(no_collision, 0) * (1 - values["masking"])
        new = running & (chance[t] >= 1 - fresh)
        omega[t] = worth * new
        grown = _updated(
            loop.update, now * (1 - values["leak"]), omega[t], new, values["delta"], gamma
        )
        size[t + 1] = np.where(running, np.minimum(grown, cap), size[t])
    return Rollouts(size, omega, spent)


def _updated(
    update: Update,
    kept: Floats,
    omega: Floats,
    new: NDArray[np.bool_],
    delta: Floats,
    gamma: Floats,
) -> Floats:
    if update == "overwrite":
        return np.where(new, delta * omega, kept)
    if update == "sub-linear":
        return kept + delta * np.sqrt(omega)
    if update == "super-linear":
        return kept + delta * omega * np.sqrt(np.maximum(kept / gamma, 1))
    return kept + delta * omega


def full_cost(size: Floats) -> Floats:
    """C² + C operations a step: attention, then feed-forward (equation 2, both constants at 1).

    >>> full_cost(np.array([10])).tolist()
    [110]
    """
    return size * size + size


def low_rank_cost(size: Floats, rank: int) -> Floats:
    """rC + C operations a step (Remark 1), where the rank r is at most C.

    >>> low_rank_cost(np.array([2, 10]), rank=3).tolist()
    [6, 40]
    """
    return size * np.minimum(size, rank) + size


def crossing_steps(size: Floats, gamma: float | Floats) -> Floats:
    """The first step at which each rollout is above Γ (Corollary 2's t*); infinity for never.

    >>> crossing_steps(np.array([[1, 1], [10, 2], [11, 3]]), gamma=10).tolist()
    [2.0, inf]
    """
    above = size > gamma
    return np.where(above.any(axis=0), above.argmax(axis=0), np.inf)


def critical_epsilon(delta: float | Floats) -> Floats:
    """The collision rate ε* = 1 - δΓ / (2 sup Ω) (Definition 7), where sup Ω is 2Γ.

    >>> float(critical_epsilon(delta=1))
    0.75
    """
    return np.asarray(np.maximum(1 - delta / 4, 0))


def critical_gamma(gamma: float | Floats, below: float | Floats) -> Floats:
    """Γ*: the size from which Ω is always positive (Theorem 3).

    >>> critical_gamma(10, below=np.array([0, 0.5])).tolist()
    [10.0, 0.0]
    """
    return np.where(np.asarray(below) > 0, 0.0, gamma)
