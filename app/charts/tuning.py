"""The verdict over both thresholds, and recovery against stress."""

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.sliders import Slider
from collapsescope.app.wording.sweeps import LimitMap
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Figure, Grid, Layer, Panel, Points, Region, Rule, span, tag_inside

_AXES = {
    "h_min": "H_min (nats)",
    "d_max": "D_max",
    "warn_loss": "loss of variety that warns",
    "max_loss": "loss of variety that is too much",
}


def verdict_map(result: JudgedRun, found: LimitMap) -> Figure:
    """The stronger a cell's colour, the earlier the step from which its verdict holds."""
    judged = result.measurement.judged
    across, up = found.across, found.up
    lateness = np.searchsorted(judged, found.since) / len(judged)
    strongest = np.where(found.verdicts <= Verdict.WARNING, 0.4, 1.1)
    strength = (strongest * (1 - lateness / 2)).clip(0, 1).round(2)
    colours, texts = [], []
    for codes, steps in zip(found.verdicts.tolist(), found.since.tolist(), strict=True):
        cells = list(zip(map(Verdict, codes), steps, strict=True))
        colours.append([palette.VERDICTS[verdict] for verdict, _ in cells])
        texts.append([f"{verdict!s} from {result.at(step)}" for verdict, step in cells])
    grid = Grid(found.x, found.y, colours, strength, texts)

    def point(name: str, x: float, y: float, shape: str, size: int) -> Points:
        return Points(
            name, np.array([x]), np.array([y]), palette.INK, shape, in_legend=True, size=size
        )

    layers: list[Layer] = [
        grid,
        point("default", across.default, up.default if up else 0.5, "○", 18),
        point("in use", across.value, up.value if up else 0.5, "●", 10),
    ]
    tags = [
        tag_inside(
            found.verdicts == verdict, found.x, found.y, f"{wording.SHAPES[verdict]} {verdict!s}"
        )
        for verdict in map(Verdict, np.unique(found.verdicts).tolist())
    ]

    def axis(slider: Slider, values: Floats) -> Axis:
        return Axis(_AXES[slider.name], span(values, slider.value, pad=0.5 / (len(values) - 1)))

    x = axis(across, found.x)
    y = axis(up, found.y) if up else Axis("", (0, 1), ticks=[(0, "")])
    description = f"The verdict at each {' and '.join(filter(None, [x.label, y.label]))}"
    return Figure(description, x, [Panel("", y, layers, tags=tags)])


def recovery_by_stress(result: JudgedRun) -> Figure | None:
    """The branch steps that T_c rests on, and the bracket that it lies in."""
    judgement, estimate = result.judgement, result.judgement.stress_estimate
    if not len(estimate.steps):
        return None
    arms = {(recovery.branch_step, recovery.rate): recovery for recovery in judgement.recoveries}
    best = [
        arms.get(key) for key in zip(estimate.steps.tolist(), estimate.rates.tolist(), strict=True)
    ]
    low, high = np.array([arm.interval if arm else (np.nan, np.nan) for arm in best]).T
    texts = [result.at(step) for step in estimate.steps.tolist()]
    points = Points(
        "P_rec", estimate.peaks, estimate.rates, palette.BLUE, low=low, high=high, texts=texts
    )
    regions = []
    if estimate.value is not None:
        regions.append(
            Region(estimate.lower, estimate.value, None, None, "T_c lies here", palette.ORANGE)
        )
    rule = Rule(judgement.thresholds.epsilon, "ε", palette.VERMILION, "below")
    panel = Panel(
        "", Axis("trials that came back", (-0.05, 1.15), "percent"), [points], [rule], regions
    )
    x = Axis("peak stress in the 5 steps up to the branch (nats)", span(estimate.peaks, 0, pad=0.1))
    return Figure("Recovery against peak stress", x, [panel])
