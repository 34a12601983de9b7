"""The result of an audit, as plain data: the JSON, what Python exposes, and what is stored.

An outcome is the part that is quick to make: for a slider's move, a `Monitor`, or a list of runs.
Steps are the data's own labels throughout.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from collapsescope.app import findings, remedies, tables
from collapsescope.app.errors import counted
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.findings.changes import Change, changes
from collapsescope.app.findings.cycles import Recurrence, cycles
from collapsescope.app.findings.events import event_records
from collapsescope.app.findings.finding import Finding
from collapsescope.app.findings.forecast import Forecast, forecast_of
from collapsescope.app.findings.moved_first import moves
from collapsescope.app.findings.policy import policy_record
from collapsescope.app.findings.segments import segment_records
from collapsescope.app.findings.since import since_record
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.wording import advice, fixes
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import checkpoint_to_go_back_to
from collapsescope.app.wording.terms import effective
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import ACTIONS, Action, Course
from collapsescope.core.collapse.measurement import METHOD

Record = dict[str, Any]

_PHRASES = {"warning": "with a warning", "untested": "contracted and untested"}


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """What came of one run, and what to do about it.

    tone: the verdict whose colour and shape the headline takes.
    decided_by: the kind of the finding that gave the action, if it was not the judgement.
    findings: the worst first. An outcome has only those that call for an action.
    checkpoint: the path of the one on disk to go back to, or to keep.
    level: the diversity at the end, in `unit`.
    """

    name: str
    verdict: str | None
    firm: bool | None = None
    course: str | None = None
    action: Action
    decided_by: str | None = None
    tone: Verdict
    headline: str
    next_step: str
    findings: tuple[Finding, ...] = ()
    broke_at: Label | None = None
    best_step: Label | None = None
    checkpoint: str | None = None
    warned_at: Label | None = None
    contracted_at: Label | None = None
    declared_at: Label | None = None
    level: float | None = None
    unit: Literal["nats", "states"] = "states"

    @property
    def answer(self) -> tuple[str | None, str | None, str]:
        """What two audits must share to agree."""
        return self.verdict, self.course, self.action

    @property
    def standing(self) -> str:
        """In a word: whichever of a finding, the course and the verdict gave the action."""
        by_course = self.course if self.action not in ("fix", "stop") else None
        return self.decided_by or by_course or self.verdict or self.action

    @property
    def severity(self) -> tuple[int, int]:
        # Without a score, this is the verdicts' own order, in which untested is over recoverable.
        action = "test" if self.action == "fix" else self.action
        return ACTIONS.index(action), Verdict[self.verdict.upper()] if self.verdict else self.tone


def course_of(run: JudgedRun) -> Course | None:
    """The judgement's, unless a finding shows that a run which has not broken is not learning."""
    advised = (finding.advice for finding in findings.alerts(run))
    stalls = any(called_for and called_for.stalls for called_for in advised)
    overruled = ACTIONS.index(run.judgement.action) > ACTIONS.index("test")
    return "stalled" if stalls and not overruled else run.judgement.course


def tone_and_headline(run: JudgedRun) -> tuple[Verdict, str]:
    """Without the next step, which ranks the fixes and is too slow for every slider position."""
    alerts = findings.alerts(run)
    called_for = alerts[0].advice if alerts else None
    graver = called_for and ACTIONS.index(called_for.action) > ACTIONS.index(run.judgement.action)
    # "Little left to gain" would hide the reason, and may name another step to keep.
    spent = wording.standing(run.judgement) == "spent"
    explains = spent and called_for and called_for.action == "test"
    if called_for and (graver or explains or course_of(run) == "stalled"):
        return wording.TONES[called_for.action], called_for.headline
    return wording.tone(run.judgement), wording.headline(run)


@once_each
def outcome_of(run: JudgedRun) -> RunOutcome:
    """A finding that calls for a graver action than the judgement's speaks for the run.

    One that calls for the same action gives the next step alone, since it knows more of the cause.
    """
    judgement, alerts = run.judgement, findings.alerts(run)
    action, next_step, decided_by = judgement.action, advice.next_step(run), None
    called_for = alerts[0].advice if alerts else None
    if called_for and ACTIONS.index(called_for.action) >= ACTIONS.index(action):
        next_step = called_for.next_step
        if called_for.action != action and not called_for.stalls:
            decided_by = alerts[0].kind
        action = called_for.action
    tone, headline = tone_and_headline(run)
    saved = checkpoint_to_go_back_to(run)
    last_entropy = run.measurement.signal.entropy[-1]
    level = float(judgement.recent_entropy) if run.in_nats else effective(last_entropy)
    return RunOutcome(
        name=run.name,
        verdict=None if run.verdict is None else str(run.verdict),
        firm=judgement.firm,
        course=course_of(run),
        action=action,
        decided_by=decided_by,
        tone=tone,
        headline=headline,
        next_step=next_step,
        findings=tuple(alerts),
        broke_at=run.label(judgement.broke_at),
        best_step=run.label(judgement.best_step),
        checkpoint=saved.path if saved else None,
        warned_at=run.label(judgement.warned_at) if run.has_entropy else None,
        contracted_at=run.label(judgement.contracted_at),
        declared_at=run.label(judgement.declared_at),
        level=level if run.has_entropy else None,
        unit="nats" if run.in_nats else "states",
    )


def worst_run(judged: JudgedRuns) -> JudgedRun:
    """The first run with the gravest action and, among those, the worst verdict."""
    return max(judged.results, key=lambda run: outcome_of(run).severity)


@dataclass(frozen=True, kw_only=True)
class RunAudit(RunOutcome):
    """One run's whole result. docs/reference.md describes each field of its JSON.

    `steps` is by column. `example` quotes an output, so no JSON or bundle holds it.
    """

    summary: str = ""
    how_sure: str = ""
    example: str = field(default="", compare=False)
    cautions: tuple[Finding, ...] = ()
    checked: str = ""
    not_checked: Sequence[str] = ()
    moved_first: Sequence[Record] = ()
    score_name: str | None = None
    entropy_spent: float | None = None
    deciding_bound: float | None = None
    rescinded_at: Sequence[Label] = ()
    critical_stress: float | None = None
    thresholds: Record = field(default_factory=dict)
    changes: Sequence[Change] = ()
    cycles: Sequence[Recurrence] = ()
    events: Sequence[Record] = ()
    forecast: Forecast | None = None
    recovery: Sequence[Record] = ()
    best_fix: str | None = None
    fixes: Sequence[Record] = ()
    untested_fixes: Sequence[Record] = ()
    steps: Mapping[str, Sequence[Any]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, run: JudgedRun, judged: JudgedRuns) -> "RunAudit":
        judgement, trend, outcome = run.judgement, run.measurement.trend, outcome_of(run)
        found = findings.in_audit(run, judged)
        remarkable = tuple(finding for finding in found if finding.severity != "note")
        best_fix, tried = fixes.ranked(run)
        usual = remedies.usual(judged, run)[1] if remedies.are_due(run) else []
        summary, checked = wording.summary(run), ""
        if outcome.action == "continue":
            checked = findings.what_was_checked(run)
        elif not run.has_entropy:
            summary = f"The log has no entropy, so diversity was not checked. {summary}".strip()
        known: Record = vars(outcome) | {"findings": remarkable}
        return cls(
            **known,
            summary=summary,
            how_sure=wording.how_sure(run),
            example=wording.commonest_example(run),
            cautions=tuple(finding for finding in found if finding.severity == "note"),
            checked=checked,
            not_checked=list(findings.not_checked(run)),
            moved_first=[move.record(run) for move in moves(run)],
            score_name=trend.score.name if trend else None,
            entropy_spent=judgement.entropy_spent,
            deciding_bound=judgement.certainty.bound if judgement.certainty else None,
            rescinded_at=[run.source.steps[step] for step in judgement.rescinded_at],
            critical_stress=judgement.critical_stress,
            thresholds=tables.thresholds_record(run),
            changes=changes(run),
            cycles=cycles(run),
            events=event_records(run),
            forecast=forecast_of(run),
            recovery=tables.recovery_records(run),
            best_fix=best_fix,
            fixes=tried,
            untested_fixes=[candidate._asdict() for candidate in usual],
            steps=tables.step_columns(run),
        )

    def account(self, *, quoting: bool, how_sure: bool = True) -> str:
        """What happened, and how sure that is. `quoting` adds an output of the commonest kind."""
        sentences = [self.summary, self.how_sure] if how_sure else [self.summary]
        if quoting and self.example:
            sentences.append(f"An output of the commonest kind: {self.example}.")
        return " ".join(filter(None, sentences))

    def first_points(self, *, quoting: bool) -> list[tuple[str, str]]:
        """For the first screen: the foremost findings, and what a green answer checked."""
        points = []
        for finding in findings.foremost(self.findings):
            called_for = finding.advice
            if called_for and called_for.evidence and called_for.headline == self.headline:
                points.append((finding.title, called_for.evidence))
            else:
                points.append((finding.title, finding.sentence(quoting=quoting)))
        return [*points, ("Checked", self.checked)] if self.checked else points

    def to_dict(self) -> Record:
        record = {name: value for name, value in vars(self).items() if name != "example"}
        rows = zip(*self.steps.values(), strict=True)
        names = list(self.steps)
        return record | {
            "tone": str(self.tone),
            "findings": [finding.to_dict() for finding in self.findings],
            "cautions": [caution.to_dict() for caution in self.cautions],
            "changes": [change.to_dict() for change in self.changes],
            "cycles": [asdict(cycle) for cycle in self.cycles],
            "forecast": self.forecast and dict(vars(self.forecast)),
            "steps": [dict(zip(names, row, strict=True)) for row in rows],
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "RunAudit":
        known = {item.name: record[item.name] for item in fields(cls) if item.name in record}
        rows, forecast = record["steps"], record.get("forecast")
        known |= {
            "tone": Verdict[record["tone"].upper()],
            "findings": tuple(map(Finding.from_dict, record.get("findings", ()))),
            "cautions": tuple(map(Finding.from_dict, record.get("cautions", ()))),
            "changes": [Change.from_dict(change) for change in record.get("changes", ())],
            "cycles": [Recurrence(**cycle) for cycle in record.get("cycles", ())],
            "forecast": forecast and Forecast.from_dict(forecast),
            "steps": {name: [row[name] for row in rows] for name in (rows[0] if rows else ())},
        }
        return cls(**known)


@dataclass(frozen=True, kw_only=True)
class AuditOutcome:
    """What came of every run. `skipped_runs` names those that could not be judged."""

    runs: Sequence[RunOutcome]
    skipped_runs: Sequence[str] = ()

    @classmethod
    def of(cls, judged: JudgedRuns) -> "AuditOutcome":
        runs = [outcome_of(run) for run in judged.results]
        return cls(runs=runs, skipped_runs=list(judged.measured.skipped))

    @property
    def worst(self) -> RunOutcome:
        """The first run with the gravest action and, among those, the worst verdict."""
        return max(self.runs, key=lambda run: run.severity)

    @property
    def answers(self) -> dict[str, tuple[str | None, str | None, str]]:
        """Each run's verdict, course and action: what two audits must share to agree."""
        return {run.name: run.answer for run in self.runs}

    @property
    def tone(self) -> Verdict:
        return max(run.tone for run in self.runs)

    @property
    def headline(self) -> str:
        """The whole audit in a line: a lone run's own, or "40 runs: 2 collapsed, 38 healthy"."""
        total = len(self.runs) + len(self.skipped_runs)
        if total == 1:
            return self.runs[0].headline
        gravest_first = sorted(self.runs, key=lambda run: run.severity, reverse=True)
        counts = Counter(map(_phrase, gravest_first))
        parts = [f"{number:,} {phrase}" for phrase, number in counts.items()]
        if self.skipped_runs:
            parts.append(f"{len(self.skipped_runs):,} with no verdict")
        return f"{total:,} runs: {', '.join(parts)}"

    @property
    def actions(self) -> str:
        """Such as "Roll back: 2 runs. Carry on: 5 runs."."""
        counts = Counter(run.action for run in self.runs)
        return " ".join(
            f"{words.capitalize()}: {counted(counts[action], 'run')}."
            for action, words in reversed(wording.ACTIONS.items())
            if counts[action]
        )


def _phrase(run: RunOutcome) -> str:
    if run.decided_by:
        return f"with a finding ({run.findings[0].title.lower()})"
    return _PHRASES.get(run.standing, run.standing)


@dataclass(frozen=True, kw_only=True)
class Audit(AuditOutcome):
    """An audit's whole result. docs/reference.md describes each field of its JSON."""

    runs: Sequence[RunAudit]
    method: int = 1
    kind: str | None = None
    synthetic: bool = False
    notes: Sequence[str] = ()
    since: Record | None = None
    policy: Record | None = None
    segments: Sequence[Record] = ()
    state_rule: Record | None = None

    @classmethod
    def of(cls, judged: JudgedRuns) -> "Audit":
        text = judged.measured.text
        return cls(
            runs=[RunAudit.of(run, judged) for run in judged.results],
            skipped_runs=list(judged.measured.skipped),
            method=METHOD,
            kind=judged.kind,
            synthetic=judged.dataset.synthetic,
            notes=all_notes(judged),
            since=since_record(judged),
            policy=policy_record(judged),
            segments=segment_records(judged.results),
            state_rule=text.record() if text else None,
        )

    @property
    def worst(self) -> RunAudit:
        return max(self.runs, key=lambda run: run.severity)

    def to_dict(self) -> Record:
        return self._record() | {"runs": [run.to_dict() for run in self.runs]}

    def to_json(self) -> str:
        return tables.dumps(self._record())

    def _record(self) -> Record:
        return {"format": tables.FORMAT, "headline": self.headline, **vars(self)}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Audit":
        known = {item.name: record[item.name] for item in fields(cls) if item.name in record}
        known["runs"] = [RunAudit.from_dict(run) for run in record["runs"]]
        return cls(**known)
