"""What kind of system wrote a file, by its layout and by names that only one trainer logs."""

import re
from typing import Literal

from collapsescope.app.read.dataset import Reading

System = Literal["trl", "verl", "openrlhf", "sb3", "cleanrl", "policy", "outputs", "shares"]

# A dashboard's export may put a run's name or "train/" before each.
_MARKS: dict[System, str] = {
    "verl": r"actor/(entropy|entropy_loss|pg_loss|pg_clipfrac)|critic/(rewards|score)/mean",
    "trl": r"completions/(mean_length|clipped_ratio)|frac_reward_zero_std|clip_ratio/region_mean",
    "openrlhf": r"ppo_clip_ratio|actor_lr|act_lr",
    # The last is the log of our own callback.
    "sb3": r"rollout/ep_(rew|len)_mean|train/policy_gradient_loss|time/total_timesteps"
    r"|^step\nentropy\nreward\ncollapsescope_format",
    "cleanrl": r"losses/(entropy|clipfrac)|charts/episodic_return",
}


def system_of(reading: Reading) -> System:
    if reading.layout in ("text", "vectors"):
        # Outputs with a reward each are a policy's rollouts.
        return "policy" if "score" in reading.guesses.columns else "outputs"
    if reading.layout != "metrics":
        return "shares"
    titles = "\n".join(title for title, _ in reading.columns)
    found = (name for name, mark in _MARKS.items() if re.search(rf"\b({mark})\b", titles))
    return next(found, "policy")
