"""Which of a log's names is the score, the held-out score, or the length of the replies."""

import re
from collections.abc import Iterable
from functools import lru_cache

from collapsescope.app.read.layout import Role

from . import names

SCORE: Role = "score"
HELD_OUT: Role = "held-out score"
LENGTH: Role = "reply length"

# From most to least telling. The task's own score comes before a reward that may have a KL penalty
# in it, as in verl, TRL's PPO, slime and AReaL; a critic's "returns" come from its rewards.
_KINDS = (
    "(?:raw|task)_rewards?|(?:critic|objective)_scores?",
    "rewards?|rew",
    "scores?",
    "returns?|ep_ret",
    "accurac(?:y|ies)|acc|correct(?:ness)?|exact_match",
    r"success|solved?|win_?rate|pass_?(?:rate|at_?\d+|\d+)",
    "ctr|click_?through",
    "^eval(?:_mean|_avg)?$",
)
_KIND = re.compile(f"(?<![^_])(?:{'|'.join(f'({kind})' for kind in _KINDS)})(?![^_])")
_HELD_OUT = re.compile(r"eval(uation)?|val(id(ation)?)?|test|dev|held(out)?|holdout")
# Words that say who logged it, or that it is the mean; any other makes it one part of the score.
_PLAIN = re.compile(
    r"mean|avg|average|total|overall|rate|train(ing)?|rollout|critic|objective|rlhf|charts|env|"
    r"environment|cumulative|all|rewards?|"
    rf"runners|ep|episod(e|ic)|core|out|\d+|{_HELD_OUT.pattern}"
)
_STATISTIC = re.compile(r"st(d|dev|derr)|sd|se|var(iance)?|min(imum)?|max(imum)?|p\d+|clip\w*")
_NO_SCORE = re.compile(
    rf"{_STATISTIC.pattern}|best|worst|count|num|n|frac(tion)?|zeros?|non|kl|len(gth)?s?|tim(e|ing)"
    r"|seconds|ms|loss|error|coef\w*|weight|scale|threshold|penalty|margins?|chosen|rejected|hist"
    r"|config|entropy|advantages?|grad|id|z|risk|toxicity|confidence"
)
_REPLY = re.compile(r"(response|completion|reply|output|gen(eration)?|seq(uence)?)s?")


def _has(pattern: re.Pattern[str], name: str) -> bool:
    return any(map(pattern.fullmatch, names.words(name)))


@lru_cache(maxsize=1 << 14)
def rank(name: str) -> tuple[bool, bool, int, int, bool] | None:
    """The likelier has the lower rank: an aside, a part, its kind, its other words, no mean."""
    key = names.key(name)
    found = min(_KIND.finditer(key), key=lambda match: match.lastindex or 0, default=None)
    if not found or _has(_NO_SCORE, name):
        return None
    rest = (key[: found.start()] + key[found.end() :]).split("_")
    others = {word for word in rest if word and not _PLAIN.fullmatch(word)}
    return (
        bool(others & {"token", "format", "aux", "shaped", "normalized"}),
        bool(others) and found.lastindex != 1,
        found.lastindex or 0,
        len(others),
        not {"mean", "avg", "average"}.intersection(rest),
    )


def is_plain(name: str) -> bool:
    """Outside a trainer's log, "credit score" or "return date" says nothing about the system."""
    found = rank(name)
    return found is not None and not found[1]


def _ordered(titles: Iterable[str]) -> tuple[list[str], list[str]]:
    """The possible scores, the likeliest first, and those among them that are held out."""
    ranks = {title: found for title in titles if (found := rank(title))}
    ordered = sorted(ranks, key=ranks.__getitem__)
    best = [title for title in ordered if not ranks[title][0]] or ordered
    # TRL names a reward function's column after it, such as "rewards/unit_test/mean".
    of_training = ("rewards/", "train/rewards/")
    return best, [
        title for title in best if is_held_out(title) and not title.startswith(of_training)
    ]


def held_out_scores(titles: Iterable[str]) -> list[str]:
    """Without the parts of TRL's "eval_reward", which may well trade off against each other."""
    return [title for title in _ordered(titles)[1] if "rewards/" not in title]


def choose(titles: Iterable[str]) -> dict[Role, str]:
    """The title for each role."""
    ordered, held = _ordered(titles)
    picked = [title for title in ordered if title not in held][:1] + held[:1]
    return dict(zip((SCORE, HELD_OUT), picked, strict=False))


@lru_cache(maxsize=1 << 14)
def is_held_out(name: str) -> bool:
    return _has(_HELD_OUT, name)


def is_loss(name: str) -> bool:
    """Whether it is the whole loss, and no part of one such as "value_loss"."""
    words = names.words(name)
    return "loss" in words and all(
        _PLAIN.fullmatch(word) for word in words - {"loss", "step", "epoch"}
    )


def is_share_cut_off(name: str) -> bool:
    """Such as TRL's "completions/clipped_ratio"."""
    words = names.words(name)
    cut = words & {"clip", "clipped", "truncated", "masked", "aborted"}
    return bool(cut and words & {"ratio", "frac", "fraction", "rate"}) and _has(_REPLY, name)


def is_summed_entropy(name: str) -> bool:
    """TRL's PPO, RLOO and Online DPO trainers sum "objective/entropy" over each reply."""
    words = names.words(name)
    summed = words & {"objective", "sum", "summed", "total", "seq", "sequence"}
    return bool(summed) and "token" not in words


def reply_lengths(titles: Iterable[str]) -> list[str]:
    """The mean length of the replies, plainest name first."""
    found = [
        title
        for title in titles
        if names.words(title) & {"len", "length", "lengths"}
        and _has(_REPLY, title)
        and not _has(_STATISTIC, title)
    ]
    return sorted(found, key=lambda title: (_has(_HELD_OUT, title), len(names.words(title))))
