"""Watching a trajectory: thresholds fixed at the baseline, and an event for each change."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from collapsescope.app import files
from collapsescope.app.analysis import output, pipeline, thresholds_file, wording
from collapsescope.app.analysis.embedder import Embedder
from collapsescope.app.analysis.pipeline import Audit, Result
from collapsescope.app.analysis.settings import Settings
from collapsescope.app.analysis.settings_record import from_record, to_record
from collapsescope.app.errors import NotYet
from collapsescope.app.readers.dataset import Dataset
from collapsescope.app.readers.growing import GrowingReader
from collapsescope.app.readers.options import ReadOptions
from collapsescope.app.readers.source import Source
from collapsescope.core.collapse import Measurement, Verdict, measure
from collapsescope.core.collapse.baseline import DEFAULT_LENGTH

from .events import Event, identity
from .folder import Record, load, save
from .tail import Growth

# The length of run that the default limits allow for, since the real one is not known yet.
HORIZON = 200
NOISY_LOG_SMOOTHING = 5

# A change for the better is reported once it has lasted this long.
CALM_STEPS = 5


@dataclass(eq=False)
class TrajectoryWatch:
    """`saved` is where the fixed limits go; with `read_only` they are taken from there instead."""

    source: str
    saved: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    settings: Settings = field(default_factory=Settings)
    trials: Path | None = None
    pause_at: Verdict = Verdict.UNTESTED
    embedder: Embedder = field(default_factory=Embedder)
    read_only: bool = False
    audit: Audit | None = None

    def __post_init__(self) -> None:
        stored = load(self.saved) or {}
        if self.read_only and stored:
            self.options = ReadOptions.from_record(stored["reading"])
            self.settings = from_record(stored["asked"])
        self._reader = GrowingReader(self.options)
        same = json.dumps(stored.get("asked")) == json.dumps(to_record(self.settings))
        self._fixed: Record = stored.get("fixed", {}) if same else {}
        self._smoothing: int | None = (
            stored.get("smoothing") if same else self.settings.measuring.smoothing
        )

    def update(self, growth: Growth) -> Iterator[list[Event]]:
        if growth.new is None:
            self._reader.reset()
        if growth.new != b"":
            self._reader.add(growth.new or b"", growth.whole)
        trials = Source.from_path(self.trials) if self.trials and self.trials.exists() else None
        self.audit = self._judge(
            self._reader.dataset(growth.whole, trials, finished=growth.finished)
        )
        yield [event for result in self.audit.results for event in self._events(result)]

    def _judge(self, dataset: Dataset) -> Audit:
        length = self.settings.measuring.baseline or DEFAULT_LENGTH
        ready = [
            each for each in dataset.runs if len(each.run.trajectory.measured) >= max(length, 2)
        ]
        if not ready:
            raise NotYet(f"The baseline needs {length} complete steps (see --baseline).")
        if self._smoothing is None:
            first = ready[0].run.trajectory
            early = first.entropy[first.measured[:length]]
            noisy = (
                first.samples is None
                and np.std(np.diff(early, prepend=early[0])) > 0.15 * early.mean()
            )
            self._smoothing = NOISY_LOG_SMOOTHING if noisy else 1
        measuring = replace(self.settings.measuring, baseline=length, smoothing=self._smoothing)
        measured = pipeline.measure_runs(replace(dataset, runs=ready), measuring, self.embedder)

        before = dict(self._fixed)
        for source, measurement in measured.runs:
            if self._fixed.get(source.name, [None])[0] != _fingerprint(measurement):
                start = int(measurement.judged[0])
                defaults = measure(
                    measurement.trajectory,
                    baseline=length,
                    baseline_start=start,
                    smoothing=self._smoothing,
                    horizon=HORIZON,
                ).signal
                asked = self.settings.for_run(source.name)
                h_min = defaults.h_min if asked.h_min is None else asked.h_min
                self._fixed[source.name] = [
                    _fingerprint(measurement),
                    h_min,
                    defaults.d_max if asked.d_max is None else asked.d_max,
                ]
        per_run = {name: (h_min, d_max) for name, (_, h_min, d_max) in self._fixed.items()}
        settings = replace(self.settings, measuring=measuring, per_run=per_run)
        if self._fixed != before and not self.read_only:
            self._save(settings, measured)
        return pipeline.judge_runs(measured, settings)

    def _save(self, settings: Settings, measured: pipeline.Measured) -> None:
        with files.whole(self.saved.with_suffix(".thresholds.json")) as file:
            file.write(thresholds_file.dump(settings))
        if measured.text:
            with files.whole(self.saved.with_suffix(".states.npz")) as file:
                file.write(measured.text.rule.to_bytes())
        record = {"asked": to_record(self.settings), "reading": asdict(self.options)}
        save(self.saved, record | {"fixed": self._fixed, "smoothing": self._smoothing})

    def _events(self, result: Result) -> Iterator[Event]:
        judged, run = result.measurement.judged, _fingerprint(result.measurement)
        codes = result.judgement.verdicts[judged]
        starts = np.flatnonzero(np.diff(codes, prepend=-2)).tolist()
        reported = Verdict.HEALTHY
        for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
            verdict = Verdict(codes[start])
            lasts = end - start >= CALM_STEPS or verdict is Verdict.RECOVERABLE
            if verdict > reported or (verdict < reported and lasts):
                yield self._event(result, run, int(judged[start]), verdict, reported)
                reported = verdict

    def _event(
        self, result: Result, run: str, step: int, verdict: Verdict, before: Verdict
    ) -> Event:
        pauses = verdict > before and verdict >= self.pause_at
        trajectory, judgement = result.measurement.trajectory, result.judgement

        def entry() -> Record:
            told = (
                f"H is {trajectory.entropy[step]:.2f} (baseline "
                f"{result.measurement.baseline.entropy:.2f}, H_min {judgement.h_min:.2f})"
            )
            if trajectory.dominance is not None and judgement.d_max is not None:
                told += f" and D is {trajectory.dominance[step]:.2f} (D_max {judgement.d_max:.2f})"
            synthetic = bool(self.audit and self.audit.dataset.synthetic)
            return {
                "collapse_type": str(verdict),
                "context_utilisation_pct": None,
                "action_taken": "pause_and_notify" if pauses else "notify",
                "session_id": f"{Path(self.source).name}: {result.name}",
                "step": result.label(step),
                "evidence": "Synthetic data. " * synthetic
                + f"At {result.at(step)}: {wording.MEANINGS[verdict]} {told}.",
            }

        def checkpoint() -> Record:
            steps = {
                name: values[: step + 1][-1000:]
                for name, values in output.step_columns(result).items()
            }
            return {"advice": wording.checkpoint(result), "steps": steps}

        key = identity(self.source, result.name, run, result.label(step), str(verdict))
        return Event(key, entry, checkpoint=checkpoint if pauses else None, pauses=pauses)


def _fingerprint(measurement: Measurement) -> str:
    """A file that is replaced by another run gets other limits, and its events count as new."""
    return identity(measurement.trajectory.entropy[measurement.baseline.steps].round(9).tolist())
