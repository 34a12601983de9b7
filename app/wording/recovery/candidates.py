"""What people usually try on a system of this kind. Nothing here has been tested on the run.

The settings are spelled as in the source of TRL 1.20, verl 0.9, OpenRLHF 0.11, Stable-Baselines3
2.9 and CleanRL 1.2.
"""

from typing import NamedTuple

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.guessing.logged import System, system_of


class Candidate(NamedTuple):
    """`name` can serve as an intervention's; `change` says what to set or do."""

    name: str
    change: str


def _llm(bonus: str, clip: str, kl: str, temperature: str) -> list[Candidate]:
    return [
        Candidate("entropy bonus", f"raise {bonus}"),
        Candidate("higher clip", f"raise {clip}"),
        Candidate("KL penalty", f"raise {kl}"),
        Candidate("temperature", f"raise {temperature}"),
        Candidate("fresh prompts", "add prompts that the model solves only some of the time"),
    ]


def _ppo(bonus: str, clip: str, kl: str, rate: str) -> list[Candidate]:
    return [
        Candidate("entropy bonus", f"raise {bonus}"),
        Candidate("lower clip", f"lower {clip}"),
        Candidate("KL limit", f"set or lower {kl}"),
        Candidate("slower learning", f"lower {rate}"),
    ]


_USUAL: dict[System, tuple[str, list[Candidate]]] = {
    "trl": (
        "TRL's GRPOConfig",
        _llm("entropy_coef", "epsilon_high, say to 0.28", "beta", "temperature"),
    ),
    "verl": (
        "verl",
        _llm(
            "actor_rollout_ref.actor.entropy_coeff",
            "actor_rollout_ref.actor.clip_ratio_high, say to 0.28",
            "actor_rollout_ref.actor.kl_loss_coef, with use_kl_loss=True beside it",
            "actor_rollout_ref.rollout.temperature",
        ),
    ),
    "openrlhf": (
        "OpenRLHF",
        _llm(
            "--actor.entropy_coef (in older releases, --entropy_loss_coef)",
            "the second value of --actor.eps_clip_low_high (--eps_clip_low_high)",
            "--algo.kl.init_coef (--init_kl_coef)",
            "--rollout.temperature (--temperature)",
        ),
    ),
    "sb3": (
        "Stable-Baselines3's PPO",
        _ppo("ent_coef", "clip_range", "target_kl", "learning_rate"),
    ),
    "cleanrl": (
        "CleanRL's PPO",
        _ppo("--ent-coef", "--clip-coef", "--target-kl", "--learning-rate"),
    ),
    "policy": (
        "a model in training",
        [
            Candidate("entropy bonus", "raise the weight of entropy in the loss"),
            Candidate("clip range", "raise its upper end alone, or narrow both ends"),
            Candidate("KL penalty", "hold the model nearer to an earlier version"),
            Candidate("temperature", "sample at a higher temperature"),
            Candidate("fresh data", "add new prompts, tasks or real data"),
        ],
    ),
    "outputs": (
        "a model fed its own outputs",
        [
            Candidate("fresh data", "mix real data into every round"),
            Candidate("keep old data", "add each round's outputs to the earlier data"),
            Candidate("temperature", "sample at a higher temperature, with no top-k or top-p cut"),
            Candidate("no duplicates", "drop repeated outputs before they are fed back"),
        ],
    ),
    "shares": (
        "a recommender or a market",
        [
            Candidate("exploration", "give a share of the exposure to options picked at random"),
            Candidate("exposure cap", "limit the share that any one option can get"),
            Candidate("less popularity", "weigh past popularity less in the ranking"),
            Candidate("new options", "bring in new options, with a guaranteed start"),
        ],
    ),
}


def are_due(result: JudgedRun) -> bool:
    """Whether the run calls for a fix, and none has been tried."""
    judgement = result.judgement
    wanting = judgement.action in ("test", "roll_back") or judgement.course == "spent"
    return wanting and not judgement.recoveries


def usual(audit: JudgedRuns, result: JudgedRun) -> tuple[str, list[Candidate]]:
    """A sentence that introduces the candidates, and they."""
    kind, found = _USUAL[system_of(audit.dataset.readings[result.source.file])]
    return f"The usual fixes for {kind}, all untested on this run:", found


def items(found: list[Candidate]) -> list[str]:
    return [f"{each.name}: {each.change}" for each in found]
