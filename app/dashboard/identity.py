"""Who is using the dashboard, and what they may do with the register.

With no login, whoever reaches it types a name; and if that can be anyone on a network, there is
no register. With Streamlit's OIDC login, the name comes from the provider.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAuthError

from collapsescope.app.dashboard.server import ACCESS_VARIABLE
from collapsescope.app.errors import printable

from . import widgets


@dataclass(frozen=True)
class User:
    """`name` is empty where it is `self_declared`: then the user types one."""

    name: str = ""
    self_declared: bool = True
    may_decide: bool = False


def _has_login() -> bool:
    # The server's word comes first, so that losing the secrets file does not open the door.
    return os.environ.get(ACCESS_VARIABLE) == "login" or "is_logged_in" in st.user


def serves_register() -> bool:
    """Whether this visitor may read the register, and save to it."""
    if _has_login():
        return bool(st.user.get("is_logged_in"))
    return os.environ.get(ACCESS_VARIABLE) != "open"


def current() -> User:
    if not st.user.get("is_logged_in"):
        return User(may_decide=serves_register())
    name, email, subject = (str(st.user.get(each) or "") for each in ("name", "email", "sub"))
    if str(st.user.get("email_verified")).lower() == "false":
        email = ""
    listed = _reviewers()
    by_email = "@" in email and email.casefold() in {each.casefold() for each in listed}
    # People can often choose their own display name, so it never stands alone.
    account = email or subject
    shown = f"{name[:80]} <{account}>" if name and name != account else account
    return User(printable(shown), False, by_email or subject in listed)


def _secrets(section: str) -> Mapping[str, Any]:
    found = st.secrets.get(section) if st.secrets.load_if_toml_exists() else None
    return found if isinstance(found, Mapping) else {}


def _reviewers() -> list[str]:
    """The e-mail addresses and subjects of those who may decide once they are signed in."""
    listed = _secrets("collapsescope").get("reviewers", [])
    given = [str(each).strip() for each in (listed if isinstance(listed, list) else [listed])]
    return list(filter(None, given))


def name_input(label: str = "Your name", key: str | None = None) -> str:
    """The login's name, which cannot be edited; or else a field to type one in."""
    user = current()
    if user.self_declared:
        return st.text_input(label, key=key, help="Recorded as typed, and marked as self-declared.")
    st.text_input(label, user.name, key=key, disabled=True, help="From your login.")
    return user.name


def require_login() -> None:
    """Where a login is set up, nothing after this runs for a visitor who has not used it."""
    if not _has_login() or st.user.get("is_logged_in"):
        return
    st.title("collapsescope")
    st.write("This dashboard holds a team's audits. Sign in to open it.")
    auth = _secrets("auth")
    named: list[str | None] = [
        name for name, each in auth.items() if isinstance(each, Mapping) and "client_id" in each
    ]
    for provider in named or [None]:
        label = f"Sign in with {widgets.literal(provider)}" if provider else "Sign in"
        if st.button(label, type="primary"):
            try:
                st.login(provider)
            except StreamlitAuthError as error:
                widgets.problem(" ".join(str(error).split()), "The login is not set up in full.")
    st.stop()


def signed_in() -> None:
    """Who is signed in, with the way out. Nothing where there is no login."""
    if not (user := current()).self_declared:
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.paragraph(f"Signed in as {user.name}{', a reviewer' * user.may_decide}.")
            st.button("Sign out", on_click=st.logout, type="tertiary")
