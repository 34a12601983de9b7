"""One or two fixes that fit what a training run shows, in its trainer's own setting names."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from collapsescope.app import findings
from collapsescope.app.findings import moved_first, trainer_log
from collapsescope.app.findings.unstable import runaways
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.trainers.trainer_settings import Setting, Trainer, trainer_of
from collapsescope.core.series import median, sustained_steps

MOST_FIXES = 2
# A run is cut into so many parts, and entropy has risen by this share of the highest. Our choice.
PARTS, RISE = 5, 0.2


class Candidate(NamedTuple):
    """`name` can serve as an intervention's; `change` says what to set or do."""

    name: str
    change: str


# By name: the setting that it changes, if any, and how.
_FIXES: dict[str, tuple[Setting | None, str]] = {
    "slower learning": ("learning_rate", "lower {}, say to half"),
    "faster learning": ("learning_rate", "raise {}, say to three times as much"),
    "KL penalty": ("kl_penalty", "raise {}"),
    "KL limit": ("kl_limit", "set or lower {}"),
    "entropy bonus": ("entropy_bonus", "raise {}"),
    "higher clip": ("upper_clip", "raise {}, say to 0.28"),
    "longer replies": ("max_length", "raise {}, unless the replies run on after their answer"),
    "larger groups": ("group_size", "raise {}, so that more groups hold a better reply"),
    "task reward": ("reward_weights", "give the task's own part more weight in {}"),
    "fresh prompts": (None, "add prompts that the model solves only some of the time"),
    "denser reward": (None, "reward partial progress, or begin with an easier task"),
    "length check": (None, "make sure that the reward does not pay for a reply's length"),
    "KL estimator": (None, "use one that cannot be negative, such as k3: a negative KL is a bonus"),
    "higher precision": (None, "train in bf16 or fp32, not fp16, and check the reward for NaN"),
}

_IN_PLAIN_WORDS: dict[Setting, str] = {
    "learning_rate": "the learning rate",
    "entropy_bonus": "the weight of entropy in the loss",
    "upper_clip": "the upper end of the clip range",
    "kl_penalty": "the weight of the KL from the reference model",
    "kl_limit": "a limit on the KL of each update",
    "max_length": "the length limit",
    "group_size": "the number of replies to each prompt",
    "reward_weights": "the reward",
}


def fitting(run: JudgedRun, trainer: Trainer | None) -> list[Candidate]:
    """The best fit first. A fix whose setting the trainer lacks is passed over."""
    settings = _IN_PLAIN_WORDS
    if trainer is not None:
        settings = {"reward_weights": "the reward", **trainer.settings}
    writes_text = trainer.writes_text if trainer else trainer_log.writes_text(run)
    candidates = []
    for name in dict.fromkeys(_by_evidence(run, writes_text=writes_text)):
        setting, change = _FIXES[name]
        if setting is None:
            candidates.append(Candidate(name, change))
        elif setting in settings:
            candidates.append(Candidate(name, change.format(settings[setting])))
    return candidates[:MOST_FIXES]


def _by_evidence(run: JudgedRun, *, writes_text: bool) -> Iterator[str]:
    found = {finding.kind: finding for finding in findings.of_run(run)}
    broke, trend = run.measurement.broke, run.measurement.trend
    restraint = "KL penalty" if writes_text else "KL limit"
    if writes_text and _latest(run, "kl") < -trainer_log.MIN_KL:
        restraint = "KL estimator"
    new_tasks = "fresh prompts" if writes_text else "denser reward"
    turned_to_nan = broke is not None and broke.cause == "not a number"
    if turned_to_nan or ("unstable" in found and "not_a_number" in found["unstable"].figures):
        yield from ("slower learning", "higher precision")
    if restraint == "KL estimator":
        yield restraint
    if broke is not None:
        # Whatever else a broken run shows may be the break's effect.
        before = [move for move in moved_first.moves(run) if move.departure.step < broke.step]
        if writes_text and any(move.signal == "length" for move in before):
            yield from ("length check", restraint)
        yield from ("slower learning", restraint)
        return
    if "gamed" in found:
        yield from ("task reward", restraint)
    if "truncated" in found:
        yield "longer replies"
    if "no_signal" in found:
        yield new_tasks
        if writes_text:
            yield "larger groups"
    worsening = trend is not None and trend.direction < 0
    if worsening or run.judgement.exploded or runaways(run):
        yield from ("slower learning", restraint)
    elif _entropy_has_risen(run):
        yield new_tasks
    elif run.judgement.contracted or run.judgement.course == "spent":
        yield "entropy bonus"
        # Where no update is clipped, as in one pass over fresh rollouts, the clip does nothing.
        if writes_text and _latest(run, "clipping") != 0:
            yield "higher clip"
        yield "fresh prompts" if writes_text else "slower learning"
    elif "truncated" not in found and "no_signal" not in found:
        yield from ("faster learning" if "not_learning" in found else "entropy bonus", new_tasks)


def _entropy_has_risen(run: JudgedRun) -> bool:
    """Whether its last fifth lies above an earlier one, even if the run began higher still."""
    trajectory = run.measurement.trajectory
    entropy = trajectory.entropy[trajectory.measured]
    if not run.has_entropy or len(entropy) < PARTS:
        return False
    levels = [median(part) for part in np.array_split(entropy, PARTS)]
    return levels[-1] - min(levels) > RISE * max(map(abs, levels))


def _latest(run: JudgedRun, signal: str) -> float:
    """Its level at the end of the log; NaN where there is none."""
    series = trainer_log.logged(run, signal, least=1)
    if series is None:
        return float("nan")
    values = series.values[~np.isnan(series.values)]
    return median(values[-sustained_steps(len(values)) :])


_USUAL: dict[str, tuple[str, list[Candidate]]] = {
    "outputs": (
        "a model that has lost its range",
        [
            Candidate("fresh data", "mix more varied, human-written data into the training set"),
            Candidate("keep old data", "add generated data to the earlier data, not in its place"),
            Candidate("temperature", "sample at a higher temperature, with no top-k or top-p cut"),
            Candidate(
                "no duplicates", "drop repeated answers and stock phrases from the training data"
            ),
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
    called_for = (finding.advice.action for finding in findings.alerts(result) if finding.advice)
    wanting = not {judgement.action, *called_for}.isdisjoint({"test", "roll_back"})
    return wanting and not judgement.recoveries


def usual(audit: JudgedRuns, result: JudgedRun) -> tuple[str, list[Candidate]]:
    """A sentence that introduces the candidates, and they."""
    reading = audit.dataset.readings[result.source.file]
    of_outputs = reading.layout in ("text", "vectors")
    # Outputs with a reward each are a policy's rollouts.
    if reading.layout == "metrics" or (of_outputs and "score" in reading.guesses.columns):
        trainer = trainer_of(title for title, _ in reading.columns)
        names_of = f", in {trainer.name}'s settings" if trainer else ""
        return f"What fits the evidence{names_of}; untested on this run:", fitting(result, trainer)
    kind, found = _USUAL["outputs" if of_outputs else "shares"]
    return f"The usual fixes for {kind}, all untested on this run:", found


def items(found: list[Candidate]) -> list[str]:
    return [f"{candidate.name}: {candidate.change}" for candidate in found]
