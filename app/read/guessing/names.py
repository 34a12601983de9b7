"""The usual names of columns. Lists that are tuples run from most to least telling."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TIME = _words(
    "step global_step timestep time_step steps t iteration iter generation gen round epoch "
    "episode turn tick cycle checkpoint update date datetime timestamp time year yr quarter "
    "month week day hour period wave total_timesteps timesteps iterations"
)
STATE = _words("state state_id cluster cluster_id")
LIKELY_STATE = _words(
    "category label class mode name species topic token action answer choice type outcome word "
    "genre item product brand symbol ticker option"
)
IMPRESSIONS = _words("impressions impression_count n_impressions imps exposures views shown")
COUNT = _words("count counts n freq frequency occurrences observations cnt number num votes tally")
AMOUNT = _words(
    "share percent percentage pct proportion fraction probability prob p weight amount revenue "
    "sales volume value usd eur gbp"
)
RUN = _words("run run_id run_name seed replicate replication rep experiment trajectory")
TRIAL = _words("trial trial_id trial_number")
BRANCH = _words("branch_step branch branch_at branched_at branch_point")
INTERVENTION = _words("intervention arm treatment")
TRIALS = _words("trials n_trials num_trials")
RECOVERED = _words("recovered n_recovered recoveries successes")
DOMINANCE = _words(
    "dominance d d_t top_share max_share dominant_share dominant_fraction top1_share top1_prob"
)
P_REC = _words("p_rec prec recovery_probability p_recovery recovery_rate")
TEXT = _words(
    "text output completion response generated_text content sample utterance generation answer"
)
PROMPT = _words("prompt prompt_id task task_id question instruction input query")
METRIC_KEY = _words("metric key tag metric_name variable")
IDENTIFIER = _words("id index idx row record_id row_id unnamed_0 rank")
# Whose ids say who acted or was asked, rather than what came of it.
PERSON = frozenset(_words("user customer"))
ACTOR = PERSON | frozenset(_words("agent session request prompt task question sample episode"))
_PEOPLE = PERSON | frozenset(
    _words(
        "client visitor member account subscriber listener viewer reader reviewer buyer shopper "
        "player patron person student patient guest"
    )
)
# What a recommender, a market or an ecosystem is made of.
GOODS = frozenset(
    _words(
        "item itemid product sku asin brand genre movie film video song track artist album book "
        "article title listing seller vendor supplier merchant company firm ticker species"
    )
)
# Names that are a step's or an id's only if the content fits: power is generated, too.
ALSO_AMOUNTS = _words("generation gen")
ALSO_STATES = ("No", "NO", "no", "ID")
PROVENANCE = ("provenance",)
FORMAT_VERSION = ("collapsescope_format",)

PLAIN_TOTAL = frozenset(_words("total totals sum grand_total"))
TOTAL = PLAIN_TOTAL | frozenset(_words("overall all subtotal gesamt summe"))
SAMPLE_SIZE = frozenset(_words("n samples n_samples sample_size count"))
SUMMARY = TOTAL | frozenset(_words("mean average avg median"))

_METRIC = frozenset(
    _words(
        "loss bleu rouge accuracy acc f1 auc precision recall perplexity ppl reward return lr "
        "kl divergence length len norm grad score latency std stdev variance ratio rate error "
        "mse rmse mae throughput runtime coverage distinct temperature epsilon advantage "
        "similarity elapsed duration meteor fid wer nll logprob"
    )
)
_NOT_THE_ENTROPY = frozenset(
    _words(
        "coef coeff coefficient cross loss bonus std stdev var min max weight target low high "
        "beta alpha reg threshold se delta diff config"
    )
)
_DURATION = frozenset(
    _words("timing timer timers elapsed duration runtime latency perf fps per sec secs seconds ms")
)
_TIMESTAMP = frozenset(_words("time timestamp datetime date ts at unix unixtime created"))
_SEGMENT = frozenset(
    _words(
        "segment cohort group country region state market locale language lang city zone area "
        "site plot store shop branch platform device channel surface tier variant bucket shard"
    )
)
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NUMBERED = re.compile(r"(?<=[a-z]{3})\d+(?=_|$)")
_BRACKETS = re.compile(r"[(\[].*[)\]]")
_KNOWN = frozenset(
    TIME + STATE + LIKELY_STATE + COUNT + RUN + TRIAL + BRANCH + TEXT + DOMINANCE + ("entropy",)
)


# Large enough for a table with a column for each of 100,000 states, whose names come up often.
@lru_cache(maxsize=1 << 17)
def key(name: str) -> str:
    """A name without its case, spacing or punctuation: "Branch Step" is `branch_step`."""
    return "_".join(_WORD.findall(_HUMP.sub(" ", name).lower()))


def words(name: str) -> set[str]:
    return set(key(name).split("_"))


def rank(name: str, usual: tuple[str, ...]) -> int | None:
    """Where a name stands in a list, ignoring units in brackets and a `train/` prefix."""
    ranks, (whole, short) = _ranks(usual), _spellings(name)
    return ranks.get(whole, ranks.get(short))


def is_one_of(name: str, usual: tuple[str, ...]) -> bool:
    return rank(name, usual) is not None


def likeliest(header: Iterable[str], usual: tuple[str, ...]) -> int | None:
    """The number of the column whose name comes first in the list."""
    ranks = {
        at: found for at, name in enumerate(header) if (found := rank(name, usual)) is not None
    }
    return min(ranks, key=ranks.__getitem__, default=None)


def is_time(name: str) -> bool:
    return is_one_of(name, TIME)


def mentions_time(name: str) -> bool:
    return not words(name).isdisjoint(TIME)


@lru_cache(maxsize=1 << 17)
def _spellings(name: str) -> tuple[str, str]:
    whole, short = key(name).replace("_", ""), _BRACKETS.sub("", name.rpartition("/")[2])
    return whole, whole if short == name else key(short).replace("_", "")


@cache
def _ranks(usual: tuple[str, ...]) -> dict[str, int]:
    return {name.replace("_", ""): at for at, name in reversed(list(enumerate(usual)))}


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


def is_letter(name: str) -> bool:
    return len(name) == 1 and name.isalpha()


def are_lettered(header: Iterable[str]) -> bool:
    """Among columns named a, b and c, "h" and "t" are likely to be letters like the others."""
    return sum(map(is_letter, header)) >= 3


def is_entropy(name: str) -> bool:
    parts = words(name)
    named = "entropy" in parts or parts - {"t", "bits", "nats"} == {"h"}
    return named and not parts & (_NOT_THE_ENTROPY | _DURATION - {"per"})


def is_entropy_loss(name: str) -> bool:
    parts = words(name)
    return {"entropy", "loss"} <= parts and parts & _NOT_THE_ENTROPY == {"loss"}


def is_entropy_key(name: str) -> bool:
    # The first test spares the others for most of what may be a million keys.
    return "ntropy" in name and (is_entropy(name) or is_entropy_loss(name))


def is_duration(name: str) -> bool:
    """Whether a name says how long something took, or how fast it went. "Time (ms)" does not."""
    return bool(words(_BRACKETS.sub("", name)) & _DURATION)


def is_metric(name: str) -> bool:
    """Whether a name is that of a measurement, and so cannot be a state."""
    return not _METRIC.isdisjoint(_NUMBERED.sub("", key(name)).split("_"))


def is_derived(name: str) -> bool:
    """Whether a column is worked out from the states beside it."""
    return bool(words(name) & {"mean", "average", "avg", "median"})


def is_id(name: str) -> bool:
    return key(name).endswith(("_id", "_idx", "_uuid")) or key(name) in ("userid", "itemid", "uid")


def is_user(name: str) -> bool:
    """Such as "userId", "customer" or "email", but not "user_country"."""
    who = re.sub(r"(_?(id|uuid|name|email|key|hash|hashed|no|number))+$", "", key(name))
    last = who.rpartition("_")[2]
    is_person = last in _PEOPLE and not words(name) & {"is", "new", "per"}
    return is_person or key(name) in ("email", "uid")


def is_clicks(name: str) -> bool:
    return key(name) in ("click", "clicks", "clicked", "is_click", "n_clicks", "num_clicks")


def is_response(name: str) -> bool:
    """Whether a score is what an audience did with what it was shown."""
    return is_clicks(name) or bool(words(name) & {"ctr", "click", "clickthrough", "conversion"})


def is_probability(name: str) -> bool:
    return bool(words(name) & {"p", "prob", "probs", "proba", "probability", "confidence"})


def is_amount(name: str) -> bool:
    return "%" in name or bool(words(name) & set(AMOUNT) - {"value", "p"})


def is_rating(name: str) -> bool:
    return key(name).endswith(("rating", "stars", "overall"))


def is_timestamp(name: str) -> bool:
    parts = words(name)
    return bool(parts & _TIMESTAMP) and not parts & {"step", "steps", "timesteps"}


def is_segment(name: str) -> bool:
    return key(name).rpartition("_")[2] in _SEGMENT


def in_bits(name: str) -> bool:
    return bool(words(name) & {"bits", "bit", "log2"})
