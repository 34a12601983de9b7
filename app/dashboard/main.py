"""The script that Streamlit runs: the sidebar that the trajectory pages share, then the page."""

from pathlib import Path

import streamlit as st

from collapsescope.app.dashboard.server import IMPORTING

with IMPORTING:
    from collapsescope.app.comparison.alignment import on_shared_limits
    from collapsescope.app.dashboard import (
        address,
        agent_desk,
        components,
        identity,
        tabs,
        widgets,
        workspace,
    )
    from collapsescope.app.dashboard.panels import data, since_panel, sliders, threshold_controls

ASSETS = Path(__file__).with_name("assets")
PURPOSE = "Has a system that learns from its own output collapsed, and can it recover?"
# Streamlit's own switch for this holds for every visitor at once.
NO_TABLE_DOWNLOADS = """<style>
[data-testid="stElementToolbar"] [aria-label^="Download"] { display: none !important; }
</style>"""

st.set_page_config(
    page_title="collapsescope",
    page_icon=ASSETS / "icon.svg",
    layout="wide",
    initial_sidebar_state=310,
)
st.html(ASSETS / "style.css")
st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
identity.require_login()
trajectory_pages = [
    st.Page("views/diagnose.py", title="Diagnose", default=True),
    st.Page("views/compare.py", title="Compare", url_path="compare"),
    st.Page("views/thresholds.py", title="Thresholds", url_path="thresholds"),
    st.Page("views/audit.py", title="Audit", url_path="audit"),
]
other_pages = [
    st.Page("views/agents.py", title="Agent drift", url_path="agents"),
    st.Page("views/playground.py", title="N2M playground", url_path="playground"),
    st.Page("views/live.py", title="Live", url_path="live"),
]
if identity.serves_register():
    other_pages.insert(0, st.Page("views/systems.py", title="Systems", url_path="systems"))
page = st.navigation(trajectory_pages + other_pages, position="top")
if "tab" not in st.session_state and not page.url_path and agent_desk.served_transcripts():
    tabs.current()
    st.switch_page("views/agents.py", query_params=st.query_params.to_dict())

tab = tabs.current()
tabs.remember_in_browser()
st.session_state["gate_due"] = True
space = None if page in other_pages else workspace.current()
# Before any long work, so that a reload in the middle of it finds the upload.
tabs.keep()
try:
    if space:
        with st.sidebar:
            widgets.paragraph(PURPOSE)
            space.take_upload(widgets.progress_bar())
        tabs.keep()
    with st.container():
        tabs.show_notices()
        if space and not st.session_state.get("presenting"):
            tabs.show_recent()
        if tab.work.is_confidential:
            st.html(NO_TABLE_DOWNLOADS)
    if space:
        with st.sidebar:
            comparing = page.url_path == "compare"
            if comparing and not st.session_state.get("has_compared"):
                st.session_state["has_compared"] = True
                space.offer_sweep()
            data.picker(space)
            since_panel.refresh(space, widgets.progress_bar())
            if comparing and space.judged and len(space.judged.results) > 1:
                # So that the sliders stand where this page judges.
                space.judged, _ = on_shared_limits(space.judged)
            threshold_controls.show(space)
    page.run()
finally:
    tab.save()
if space and space.linked_recipe is None:
    address.write(space.demo, space.open_run, space.recipe, space.default_recipe)
tabs.keep()
with st.sidebar:
    tabs.show_controls()
    components.download_gate()
    if space and space.result is not None:
        sliders.look_ahead(space.result)
