"""The blank to sign, and an audit's last annex: what a second reader needs to check the first."""

from collections.abc import Sequence

from collapsescope.app.document import Document, Evidence
from collapsescope.app.errors import counted, printable, quote
from collapsescope.app.findings.since import reference_from
from collapsescope.app.judged import JudgedRun
from collapsescope.app.portfolio import ApprovalCondition, Decision
from collapsescope.app.reports.blocks import (
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Section,
    TableBlock,
    checksums,
    clipped,
    clipped_lines,
)
from collapsescope.app.wording import portfolio
from collapsescope.app.wording.command import audit_command
from collapsescope.app.wording.sliders import has_h_min, has_trials
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse.measurement import METHOD

MAX_LOG_ENTRIES = 300

_TRIALS = (
    "A contracted step is collapsed if the best admissible recovery rate P_rec ≤ ε, recoverable if "
    "it is higher, and untested if no trials apply at it. "
    "P_rec is the share of an intervention's trials that recover, with an exact (Clopper-Pearson) "
    "interval. Under the restoration rule, a trial recovers when its mean H over W steps clears "
    "the branch step's, or the controls', by the largest of δ, its noise and a quarter of the "
    "entropy lost. A verdict is firm when its one-sided 95% bound clears ε and the trials are fit "
    "to decide."
)
_RELATIVE = (
    "It is also contracted once it has lost max_loss of the reference's effective states, exp(H), "
    "and it warns from warn_loss. Unless chosen or inherited, the reference is the highest level "
    "that H has sustained. A logged H must pass a limit for several steps, and leaving one takes "
    "a margin."
)
_COURSE = (
    "The course follows the score. A run is broken if the score has lost about half of what it "
    "had, beyond its noise, and stayed there; if it fell while entropy exploded; or if the log has "
    "turned to NaN. Otherwise it is steady until half of its entropy is gone or it has contracted, "
    "and from then on learning while the score improves beyond its noise, and spent when it does "
    "not. The course gives the action, unless a finding or trials call for another."
)

# ISO/IEC 42001 is not public: its two controls are as several others quote them.
_RELEVANCE = [
    ("EU AI Act, article 9(8)", "Testing against thresholds defined beforehand", "limits"),
    ("EU AI Act, article 12", "Record-keeping", "records"),
    ("EU AI Act, article 15(4)", "Feedback loops in systems that go on learning", "fixes"),
    ("EU AI Act, article 72", "Monitoring after release", "monitoring"),
    ("NIST AI RMF, MEASURE 2.4", "Monitoring in production", "monitoring"),
    ("NIST AI RMF, MEASURE 3.1", "Tracking risks as they emerge", "tracking"),
    ("NIST AI RMF, MANAGE 2.4", "Deciding to deactivate", "decision"),
    ("NIST AI RMF, MANAGE 4.1", "Monitoring, and recovery, after deployment", "fixes"),
    ("ISO/IEC 42001, A.6.2.6", "Operation and monitoring", "monitoring"),
    ("ISO/IEC 42001, A.6.2.8", "Recording of event logs", "records"),
]


def to_sign() -> list[Block]:
    rows = [
        ["Reason", "", "Next review", ""],
        ["Conditions", "", "Owner, date", ""],
        ["Name", "", "Date, signature", ""],
    ]
    return [
        Paragraph("○ Approve · ○ Approve with conditions · ○ Reject"),
        TableBlock([], rows, roomy=True),
    ]


def condition_table(conditions: Sequence[ApprovalCondition]) -> list[Block]:
    rows = [
        [
            f"{condition.number}. {condition.text}",
            condition.owner,
            portfolio.due(condition),
            clipped(portfolio.condition_state(condition), 200)
            if condition.mark
            else "○ Met ○ Missed",
        ]
        for condition in conditions
    ]
    header = ["Condition", "Owner", "By", "Outcome"]
    return [TableBlock(header, rows, widths=(8, 4, 3, 6))] if rows else []


def for_the_rechecker(document: Document, evidence: Evidence) -> Section:
    metadata = document.metadata
    repeat: Block = Code(printable(audit_command(document.inputs, document.judged.recipe)))
    if metadata.withheld:
        repeat = Paragraph("Auditing it afresh takes the texts, which are withheld.")
    inputs = [(source.name, source.sha256) for source in document.inputs.sources]
    inputs += [original for original in metadata.withheld if original not in inputs]
    blocks: list[Block] = [
        *([Heading("Decisions on this audit")] if document.decisions else []),
        *decision_log(document.decisions),
        Heading("How the thresholds were chosen"),
        *rationale_and_lock(document),
        Heading("Method"),
        Paragraph(_method(document.focus)),
        Heading("Settings"),
        TableBlock([], list(_settings(document).items())),
        Heading("Inputs (SHA-256) and versions"),
        checksums(inputs),
        Paragraph(", ".join(f"{name} {version}" for name, version in evidence.versions.items())),
        Heading("To repeat it"),
        repeat,
        Paragraph(
            "Or run collapsescope verify on the evidence bundle, which must print this digest:"
        ),
        Code(evidence.digest),
        Paragraph(
            "That shows that these results follow from these inputs and settings, and prints the "
            "fingerprint of the key that signed the bundle: compare it with one that you got from "
            "the author. It does not show that the inputs are true or complete."
        ),
        Heading("Where this evidence may be relevant"),
        _relevance(document),
        Paragraph(
            "The EU articles bind high-risk systems only. The ISO/IEC controls are cited from "
            "others' quotations of the standard. This report is no claim of compliance."
        ),
    ]
    return Section("For the re-checker", blocks)


def decision_log(decisions: Sequence[Decision]) -> list[Block]:
    """The latest first."""
    return [
        Paragraph(
            clipped_lines(decision.reason, 5000),
            ("" if decision is decisions[-1] else "Superseded: ") + portfolio.decided(decision),
        )
        for decision in reversed(decisions)
    ]


def _relevance(document: Document) -> TableBlock:
    """Each row says where its evidence is, or that this audit has none."""
    result, lock = document.focus, document.lock
    steps = counted(len(result.measurement.judged), "step")
    limits = "None: the thresholds were not locked"
    if lock is not None:
        changed = not lock.intact or any(entry.is_change for entry in lock.log)
        limits = "“How the thresholds were chosen”, above"
        if changed:
            limits += "; changes followed the lock"
    untested = "the course of diversity. No fix was tested"
    if result.events:
        untested = "the events that were marked"
    evidence = {
        "limits": limits,
        "records": "“Inputs”, above, and the bundle's results.json",
        "fixes": "Annex B: the trials" if has_trials(result) else f"Annex A: {untested}",
        "monitoring": f"Annex A: {steps} judged, to {clipped(result.at(result.last), 40)}",
        "tracking": "Pages 1 and 2: since last time. Annex A: the turning points",
        "decision": "Page 2: the decision"
        + ("" if document.decisions else ", which is still open"),
    }
    rows = [[clause, subject, evidence[kind]] for clause, subject, kind in _RELEVANCE]
    return TableBlock(["Clause", "Subject", "Evidence in this report"], rows)


def _method(result: JudgedRun) -> str:
    """The rules that bore on this run."""
    measurement, judgement = result.measurement, result.judgement
    if not result.has_entropy:
        return "The log has no entropy, so its score alone decides. docs/method.md has the rules."
    if judgement.d_max is not None:
        parts = [
            "At each step, H is the Shannon entropy of the states' shares, in nats, and D is the "
            "largest share. A step is contracted when H ≤ H_min and D ≥ D_max."
        ]
    else:
        parts = ["H is the logged entropy, in nats. A step is contracted when H ≤ H_min."]
    if not has_h_min(result):
        parts.append("This H can be negative, so the level of max_loss stands for H_min.")
    parts.append(_RELATIVE)
    if measurement.within_prompt is not None:
        parts.append("The entropy within prompts is judged likewise, and the worse one decides.")
    if has_trials(result):
        parts.append(_TRIALS)
    elif result.kind == "training":
        parts.append("Only trials can tell a collapse from a contraction, and none were given.")
    if result.kind == "catalogue":
        parts.append("The whole period counts: a limit that was passed earlier is reported too.")
    if judgement.course is not None:
        parts.append(_COURSE)
    parts.append(
        "The method follows the paper Entropy Collapse: Empirical Detection and Recovery Limits in "
        "AI Systems; docs/method.md lists where it departs from it."
    )
    return " ".join(parts)


def rationale_and_lock(document: Document) -> list[Block]:
    lock, rationale = document.lock, clipped(document.metadata.rationale, 5000)
    blocks: list[Block] = [Paragraph(rationale or "None was given.", "Rationale:")]
    if lock is None:
        told = "The thresholds were not locked, so they may have been chosen after seeing the data."
        return [*blocks, Paragraph(told)]
    state = "These are the settings and the data that were locked."
    if not lock.intact:
        state = "The settings or the data are not those that were locked."
    elif lock.limits_only:
        state = "These are the limits that were locked. Nobody locked this data."
    rows = [
        [clipped(text, 400) for text in (entry.at, entry.what, entry.effect)]
        for entry in lock.log[-MAX_LOG_ENTRIES:]
    ]
    left_out = len(lock.log) - len(rows)
    return [
        *blocks,
        Paragraph(
            f"{state} A lock does not show that the data had not been seen before it. Names and "
            "times are as entered, and are not authenticated."
        ),
        TableBlock(["When", "What", "Verdict"], rows),
        Bullets([f"{left_out:,} earlier entries are in the bundle."] if left_out else []),
    ]


def _settings(document: Document) -> dict[str, str]:
    result, trend = document.focus, document.focus.measurement.trend
    rows = {"Method": f"version {METHOD}"}
    if result.has_entropy:
        rows |= _limits(document)
    if trend is not None:
        better = "lower" if trend.score.lower_is_better else "higher"
        beside = f", beside {quote(trend.other.score.name)}" if trend.other else ""
        rows["Score"] = f"{quote(trend.score.name)}{beside}; {better} is better"
    if result.text is not None:
        origin = result.text.rule.origin
        made = [f"{name} {value}" for name, value in origin.items() if value is not None]
        rows["States"] = "; ".join([f"{len(result.states)} in all", *made])
    return {name: value for name, value in rows.items() if value}


def _limits(document: Document) -> dict[str, str]:
    """Empty for those that do not apply."""
    result = document.focus
    judgement, measurement = result.judgement, result.measurement
    chosen, used, signal = judgement.thresholds, judgement.limits, measurement.signal

    def limit(value: float | None, default: float | None) -> str:
        if value is None or default is None:
            return ""
        source = "the default" if value == default else f"set by hand; the default is {default:.4g}"
        return f"{value:.4g} ({source})"

    def loss(share: float, level: float) -> str:
        reached = level >= 0 or measurement.trajectory.continuous
        where = f"H at {level:.4g}" if reached else "more than this run can lose"
        return "off" if share == 1 else f"{percent(share)} of the effective states: {where}"

    recovery = f"ε = {chosen.epsilon:g}, δ = {chosen.delta:g} nats, W = {chosen.window}"
    has_recovery = result.kind == "training" or has_trials(result)
    by_hand = "" if chosen.critical_stress is None else " (set by hand)"
    critical = "" if judgement.critical_stress is None else f"{judgement.critical_stress:.4g}"
    baseline = " to ".join(dict.fromkeys(map(result.at, measurement.baseline.steps[[0, -1]])))
    return {
        "H_min (nats)": limit(result.limits_used.h_min, signal.h_min),
        "D_max": limit(judgement.d_max, signal.d_max),
        "Loss that warns (warn_loss)": loss(chosen.warn_loss, used.warning_level),
        "Loss that is too much (max_loss)": loss(used.max_loss, used.loss_level),
        "Recovery": f"{chosen.rule} rule; {recovery}" if has_recovery else "",
        "Critical stress": critical + by_hand,
        "Baseline": clipped(reference_from(document.judged, result) or baseline, 160),
        "Smoothing": "none" if signal.smoothing == 1 else f"median of {signal.smoothing} steps",
    }
