"""Systems: what needs attention, and each system's history."""

import streamlit as st

from collapsescope.app.dashboard.shared import identity, widgets
from collapsescope.app.dashboard.systems import portfolio_panel, system_panel
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.register import store

if not identity.serves_register():
    st.stop()
# Nothing in the sidebar is about the register, and the table needs the width.
st.html('<style>[data-testid="stSidebar"] { display: none; }</style>')
wanted = st.query_params.get("system")
try:
    with st.spinner("Reading the register"):
        found = store.read(wanted).systems if wanted else []
        register = None if found else store.read()
except InputError as error:
    widgets.problem(error.message, "The register cannot be read.")
    st.stop()

if register is None:
    system_panel.show(found[0], today())
else:
    if wanted:
        widgets.problem(f"The register has no system {quote(wanted)}.", "Not found.")
    portfolio_panel.show(register, today())
identity.signed_in()
