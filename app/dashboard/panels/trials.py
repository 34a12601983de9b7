"""Recovery trials: which interventions count, and planning more."""

from dataclasses import replace
from functools import partial

import streamlit as st

from collapsescope.app import remedies, tables
from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import command, planner
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.core.collapse import binomial
from collapsescope.core.collapse.trajectory import CONTROL

MOST_TRIALS = 3000


def plan(space: Workspace, result: JudgedRun) -> None:
    judgement, samples = result.judgement, result.measurement.trajectory.samples
    if not judgement.recoveries:
        st.markdown(
            "A trial restarts the system from a saved step under an intervention, and watches "
            "whether diversity returns. This data has none."
        )
    if judgement.firm is False:
        widgets.paragraph(
            f"The verdict is provisional. {wording.how_sure(result)} {outcome_of(result).next_step}"
        )
    steps = result.measurement.judged[::-1][:2000].tolist()
    settle = judgement.certainty and judgement.certainty.doubts == ("few trials",)
    usual = judgement.tested_at if settle and judgement.tested_at in steps else branch_step(result)
    audit, tried = space.judged, sorted(result.measurement.run.interventions - {CONTROL})
    assert audit is not None
    opening, suggested = remedies.usual(audit, result)
    offered = list(dict.fromkeys([*tried, *(fix.name for fix in suggested)]))
    left, right = st.columns([1, 3])
    step = left.selectbox(
        "Branch from",
        steps,
        steps.index(usual) if usual in steps else 0,
        format_func=lambda at: printable(result.at(at)),
        help="A step whose checkpoint you have. From before a break, the score must survive.",
    )
    names = right.multiselect(
        "Interventions",
        offered,
        tried or offered[:1],
        accept_new_options=True,
        help="Type to add one. Controls are always included.",
    )
    if untried := [fix for fix in suggested if fix.name not in tried]:
        widgets.paragraph(opening)
        widgets.bullets(remedies.items(untried))
    st.markdown("**Let the trials run themselves**")
    chosen = names or offered[:1]
    cost = planner.runner_cost(judgement.thresholds.epsilon, len(chosen))
    widgets.paragraph(f"Run this in a terminal, then upload the file that it writes. {cost}")
    line = command.trials_command(audit, result, step, chosen, space.inputs)
    st.code(printable(line), language=None, wrap_lines=True)
    st.caption(command.ABOUT_TEMPLATE)

    st.markdown("**Or run them by hand**")
    with st.container(horizontal=True):
        enough = min(binomial.trials_to_rule_out(judgement.thresholds.epsilon), MOST_TRIALS)
        hint = "The default is the fewest that can give a firm collapse at this ε."
        trials = st.number_input("Trials of each intervention", 1, MOST_TRIALS, enough, help=hint)
        size = None
        if samples is not None:
            usual = max(int(min(samples[step], 1e15)), 2)
            size = st.number_input("Samples a step", 2, None, usual, help="In each trial.")
    widgets.bullets(planner.outlook(result, step, trials, size))
    # A column for each state would name them all.
    named = replace(result, states=["state", "count"]) if space.withholds else result
    widgets.download(
        "Download the trials template",
        lambda: tables.to_csv(planner.template(audit, named, step, trials, names)),
        "trials.csv",
        help="Fill it in (one row per output, for text), then upload it as the trials file.",
    )


def admissible_ticks(space: Workspace) -> None:
    assert space.judged is not None
    every = sorted(sorted(space.judged.measured.interventions), key=natural_key)
    if not every:
        return
    named = space.recipe.thresholds.interventions
    admissible = set(every if named is None else named)

    def tick(name: str, ticked: bool) -> None:
        chosen = admissible | {name} if ticked else admissible - {name}
        space.change(interventions=None if chosen == set(every) else tuple(sorted(chosen)))

    st.caption(
        "Tick the interventions that you could really use; the best of them decides. Controls that "
        "recover always count, since doing nothing is always possible."
    )
    with st.container(horizontal=True):
        for at, name in enumerate(every):
            label, key = widgets.literal(name), f"admissible_{at}"
            widgets.bound(st.checkbox, label, key, name in admissible, partial(tick, name))
