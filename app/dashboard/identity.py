"""Who is using the dashboard, and whose drafts are theirs, and what they may do with the register.

With no login, whoever reaches it types a name; and if that can be anyone on a network, there is
no register. With Streamlit's OIDC login, the name comes from the provider.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAuthError

from collapsescope.app.dashboard.server import ACCESS_VARIABLE
from collapsescope.app.errors import printable

from . import widgets
from .connection import BROWSER_COOKIE, BROWSER_TOKEN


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


def owners() -> tuple[str, ...]:
    """The names that this visitor's drafts are kept under; a new draft takes the first.

    There are none where anyone on a network may upload, or where the browser refuses cookies.
    """
    names = []
    if st.user.get("is_logged_in"):
        names.append(f"user {st.user.get('iss')} {st.user.get('sub')}")
    if token := browser_token():
        names.append(f"browser {token}")
    if not serves_register():
        return ()
    # A copy of the drafts' folder must not give away a browser's secret.
    return tuple(hashlib.sha256(name.encode()).hexdigest() for name in names)


def browser_token() -> str | None:
    token = str(st.context.cookies.get(BROWSER_COOKIE))
    return token if BROWSER_TOKEN.fullmatch(token) else None


def current() -> User:
    if not st.user.get("is_logged_in"):
        return User(may_decide=serves_register())
    name, email, subject = (str(st.user.get(claim) or "") for claim in ("name", "email", "sub"))
    if str(st.user.get("email_verified")).lower() == "false":
        email = ""
    listed = _reviewers()
    by_email = "@" in email and email.casefold() in {entry.casefold() for entry in listed}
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
    given = [str(entry).strip() for entry in (listed if isinstance(listed, list) else [listed])]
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
        name for name, table in auth.items() if isinstance(table, Mapping) and "client_id" in table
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
    user = current()
    if not user.self_declared:
        role = ", a reviewer" if user.may_decide else ""
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.paragraph(f"Signed in as {user.name}{role}.")
            st.button("Sign out", on_click=st.logout, type="tertiary")
