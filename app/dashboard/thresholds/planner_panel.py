"""The trial planner."""

from dataclasses import replace

import streamlit as st

from collapsescope.app.dashboard.diagnose.evidence_tabs import runner_command
from collapsescope.app.dashboard.shared import widgets
from collapsescope.app.dashboard.shared.work.workspace import Workspace
from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.records import output
from collapsescope.app.wording import advice
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.recovery import candidates, planner
from collapsescope.core.collapse import binomial
from collapsescope.core.collapse.trajectory import CONTROL


def show(space: Workspace, result: JudgedRun) -> None:
    judgement, samples = result.judgement, result.measurement.trajectory.samples
    if judgement.firm is False:
        widgets.paragraph(
            f"The verdict is provisional. {wording.how_sure(result)} {advice.next_step(result)}"
        )
    steps = result.measurement.judged[::-1][:2000].tolist()
    settle = judgement.certainty and judgement.certainty.doubts == ("few trials",)
    usual = (
        judgement.tested_at
        if settle and judgement.tested_at in steps
        else advice.branch_step(result)
    )
    audit, tried = space.audit, sorted(result.measurement.run.interventions - {CONTROL})
    assert audit is not None
    opening, suggested = candidates.usual(audit, result)
    offered = list(dict.fromkeys([*tried, *(each.name for each in suggested)]))
    left, right = st.columns([1, 3])
    step = left.selectbox(
        "Branch from",
        steps,
        steps.index(usual) if usual in steps else 0,
        format_func=lambda at: printable(result.at(at)),
        help="A step whose checkpoint you have. Only a contracted one can give a firm collapse.",
    )
    names = right.multiselect(
        "Interventions",
        offered,
        tried or offered[:1],
        accept_new_options=True,
        help="Type to add one. Controls are always included.",
    )
    if untried := [each for each in suggested if each.name not in tried]:
        widgets.paragraph(opening)
        widgets.bullets(candidates.items(untried))
    st.markdown("**Let the trials run themselves**")
    runner_command(space, result, step, names or offered[:1])

    st.markdown("**Or run them by hand**")
    with st.container(horizontal=True):
        trials = st.number_input(
            "Trials of each intervention",
            1,
            3000,
            min(binomial.trials_to_rule_out(judgement.thresholds.epsilon), 3000),
            help="The default is the fewest that can give a firm collapse at this ε.",
        )
        size = None
        if samples is not None:
            size = st.number_input(
                "Samples a step",
                2,
                None,
                max(int(min(samples[step], 1e15)), 2),
                help="In each trial.",
            )
    widgets.bullets(planner.outlook(result, step, trials, size))
    # A column for each state would name them all.
    named = replace(result, states=["state", "count"]) if space.withholds else result
    st.download_button(
        "Download the trials template",
        lambda: output.to_csv(planner.template(audit, named, step, trials, names)),
        "trials.csv",
        "text/csv",
        on_click="ignore",
        help="Fill it in (one row per output, for text), then upload it as the trials file.",
    )
