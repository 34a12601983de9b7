"""An audit for a reader with no statistics: no symbols, no units and none of the field's words.

Where the usual sentence needs only other words, it is respelled, so that the two cannot disagree.
"""

import re
from collections.abc import Iterator

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import Action
from collapsescope.core.studies.explanations import Caveat, find_caveats

from . import advice, course
from . import verdict as wording
from .beside import forecast
from .beside.finding import Finding
from .numerals import percent

_PLAINER = {
    r"Over \S+ of the effective states are gone": "That loss is past a limit",
    r"Diversity is falling, and stress [^.]*": "Diversity is falling, and ever faster",
    # That share is on the scale of entropy, and would be at odds with the kinds beside it.
    r": \S+ of the lost entropy regained \([^)]*\)": "",
    r"Not firm, as one event shows no cause": "One event does not prove a cause",
    r"(?<=, )diversity (fell|rose) from": r"average diversity \1 from",
    r"The verdict is judged with that taken out, [^.]*": "That regular dip is allowed for",
    r"Trials (come back|fail again) after ([^:]*): with a window of ([\d,]+)": (
        r"Trials \1 after \2: judged over \3 steps"
    ),
    r"\bbranched off\b": "began",
    r"(?<=varied are often )noise": "nonsense",
    r"; the commonest\b": "; the commonest kind",
    r"of the effective states": "of the diversity",
    r"\b1 effective state\b": "1 kind of output",
    r"effective states": "kinds of output",
    r" \(entropy\)| nats\b| \(step,trials,recovered\)": "",
    r"set the window \(W\) to": "judge the trials over",
    r"\(95% interval ": "(very likely ",
    r"\binterventions\b": "fixes",
    r"\bintervention\b": "fix",
    r"\bstate(s?)\b": r"kind\1",
    r"\b(entropy|variety)\b": "diversity",
    r"\bEntropy\b": "Diversity",
    r"\badmissible\b": "allowed",
    r"\bcheckpoint\b": "saved version",
    r"\bbaseline\b": "reference period",
    r"\b(beyond|in) (its )?noise\b": r"\1 chance variation",
    r"\bfrom noise\b": "from chance",
    r"\bwhich noise\b": "which chance",
    r"(turned to|holds) NaN": r"\1 invalid values",
    r" → ": " to ",
    r"\(\+(?=\d)": "(up ",
    r"\(−(?=\d)": "(down ",
    r"\(×([\d.,]+)\)": r"(\1 times as many)",
    r"<(?=\d)": "under ",
    r"(?<!\S)>(?=\d)": "over ",
}

_QUESTIONS: dict[Action, str] = {
    "continue": "Whether the system may go on as it is.",
    "watch": "Whether the system may go on while the warning is looked into.",
    "test": "Whether the system may go on with so little diversity.",
    "fix": "Whether the system may go on once a fix is applied.",
    "roll_back": "Whether to give up the latest version for an earlier one.",
    "stop": "Whether to stop a system that no tested fix has brought back.",
}

_CAVEATS: dict[Caveat, str] = {
    "swamped": "There are so few outputs a step that an alarm may be chance.",
    "sparse": "Some steps have too few outputs to show all their diversity.",
    "one step": "The answer rests on the last step alone.",
    "falling from the start": "Diversity was already falling when the data begins.",
    "concentrated baseline": "One kind of output was very common from the start.",
    "replaced": "The common kinds of output are no longer those of the start.",
}


def plainly(sentence: str) -> str:
    """Users' text stands in quotation marks, and is passed over.

    >>> plainly('It fell from 9 to 3 effective states (−67%). Lost: "state A" (30% → 1%).')
    'It fell from 9 to 3 kinds of output (down 67%). Lost: "state A" (30% to 1%).'
    """
    parts = re.split(r'("[^"]*")', sentence)
    for pattern, words in _PLAINER.items():
        # A score's name, such as "train/entropy", stands bare.
        whole = rf"(?:{pattern})" if pattern[:2] != r"\b" else rf"(?<![/-])(?:{pattern})(?!/)"
        parts[::2] = [re.sub(whole, words, each) for each in parts[::2]]
    return "".join(parts)


def headline(result: JudgedRun) -> str:
    """Where a score decides, the figures are left to the summary."""
    told = wording.headline(result)
    if told != course.headline(result):
        # What holds from the first step may have begun before it.
        return plainly(
            told.replace(f" since {result.at(result.measurement.judged[0])}:", " throughout:")
        )
    what, then = told.split(": ")[0], told.rsplit(". ", 1)[-1]
    if result.judgement.exploded and result.judgement.course == "steady":
        what = "Diversity has exploded"
    return f"{what}: {then[0].lower()}{then[1:]}"


def summary(result: JudgedRun, *, quoting: bool) -> str:
    told, score = wording.summary(result, quoting=quoting), course.score_summary(result)
    # The score decides, so it comes first.
    if score and course.headline(result):
        told = " ".join(f"{score} {told.replace(score, '')}".split())
    if (broke := result.measurement.broke) and broke.cause == "not a number":
        told = f"{course.how_sure(result).replace(', it holds', ', the log holds')} {told}"
    return plainly(told)


def question(result: JudgedRun) -> str:
    judgement = result.judgement
    if judgement.course == "spent" and judgement.action == "test":
        return "Whether more training is worth its cost."
    if result.worse_segments and judgement.action == "continue":
        return "Whether the system may go on while a part of it is losing diversity."
    return _QUESTIONS[judgement.action]


def recommendation(result: JudgedRun) -> str:
    return plainly(advice.next_step(result).replace(advice.BY_RUNNER, "").strip())


def finding(result: JudgedRun, found: Finding) -> Finding:
    if found.title == forecast.TITLE and (outlook := forecast.shown(result)):
        when = forecast.in_short(result, outlook).removeprefix(f"{forecast.TITLE}: limit ")
        if when != forecast.in_short(result, outlook):
            return Finding(found.title, f"If the fall goes on, diversity reaches its limit {when}.")
    return Finding(found.title, plainly(found.text))


def terms(result: JudgedRun) -> str:
    """What the picture's and the headline's words mean."""
    judgement = result.judgement
    told = [
        "Diversity is how varied the outputs are, as the system logged it: higher is more varied."
        if wording.in_nats(result)
        else "Diversity is counted in kinds of output: 10 is as varied as 10 equally common kinds."
    ]
    if result.measurement.trend is not None:
        told.append(
            "The score (a running average) is how good they are. Learning uses up diversity."
        )
    if course.headline(result) is None and (judgement.contracted_at is not None or result.segments):
        told.append("Contracted means that too little is left; collapsed, that no fix restored it.")
    if judgement.recoveries:
        told.append("A trial restarts the system under a possible fix.")
    return " ".join(told)


def how_sure(result: JudgedRun) -> str:
    caveats = find_caveats(result.measurement, result.judgement)
    told = _from_trials(result) if result.judgement.certainty else _without_trials(result)
    return plainly(" ".join([*told, *(words for c, words in _CAVEATS.items() if c in caveats)]))


def _from_trials(result: JudgedRun) -> Iterator[str]:
    judgement, certainty = result.judgement, result.judgement.certainty
    assert certainty is not None
    yield "Firm." if certainty.firm else "Provisional: not sure yet."
    if certainty.bound is not None:
        collapsed = judgement.verdict is Verdict.COLLAPSED
        bound, limit = percent(certainty.bound), percent(judgement.thresholds.epsilon)
        bound = f"{certainty.bound:.1%}" if bound == limit else bound
        yield f"To count, a fix must work more than {limit} of the time."
        if "few trials" in certainty.doubts:
            could = "one could yet work as often" if collapsed else "the best could work as seldom"
            yield f"With so few trials, {could} as {bound} of the time."
        else:
            which = "none of those tried works more than" if collapsed else "one works at least"
            yield f"The trials make it 95% sure that {which} {bound} of the time."
    yield from wording.doubts(result)


def _without_trials(result: JudgedRun) -> Iterator[str]:
    judgement, broke = result.judgement, result.measurement.broke
    yield f"It rests on {counted(len(result.measurement.judged), 'measured step')}."
    if broke is not None and broke.cause == "not a number":
        yield "That values are invalid is certain; what the system did after that is unknown."
    elif broke is not None:
        yield "The loss of score is too large, and has lasted too long, to be chance."
    elif judgement.course is not None:
        yield {
            "learning": "The gain in score is too large to be chance.",
            "spent": "Of late the score shows no gain beyond chance, though a slow one could hide.",
        }.get(judgement.course, "The score shows no lasting loss.")
        yield "It says nothing of what the score does not measure."
    else:
        yield {
            Verdict.HEALTHY: "It says nothing of how good the outputs are.",
            Verdict.WARNING: "A warning is an early sign: a collapse need not follow.",
            Verdict.UNTESTED: "The lack of diversity is measured; whether it will last is unknown.",
        }[judgement.verdict]
