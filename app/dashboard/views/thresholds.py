"""Thresholds: how far can the verdict be trusted, and what would settle it?"""

import streamlit as st

from collapsescope.app.dashboard import (
    calibration_panel,
    components,
    frame,
    planner_panel,
    tuning_panel,
    widgets,
    workspace,
)

space = workspace.current()
frame.show(space)
if space.audit and (result := space.result):
    components.verdict_card(result, synthetic=space.audit.dataset.synthetic, brief=True)
    tuning_panel.verdict_map(space, result)
    tabs = {
        "Critical stress": tuning_panel.critical_stress,
        "Calibrate": calibration_panel.show,
        "Plan trials": planner_panel.show,
        "Save and load": tuning_panel.save_and_load,
    }
    widgets.lazy_tabs("tuning", tabs, space, result)
elif space.audit:
    st.info("Thresholds are tuned on one run at a time. Choose a run above.")
