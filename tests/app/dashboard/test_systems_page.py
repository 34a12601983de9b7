"""The Systems page, saving from the Audit page, and who may do either."""

import pytest
from page_tools import FALL, Page
from register_tools import put
from streamlit.testing.v1 import AppTest
from support import ROOT

from collapsescope import InputError
from collapsescope.app.dashboard import identity, server
from collapsescope.app.store import register


def opened(page, **query):
    app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120)
    app.query_params.update(query)
    app.run().switch_page(f"views/{page}.py").query_params.update(query)
    assert not app.run().exception
    return app


def labelled(widgets, label):
    return next(each for each in widgets if each.label.startswith(label))


def said(app):
    return " ".join(each.proto.body for each in app.get("html"))


def test_an_audit_is_saved_under_the_name_that_came_with_the_click():
    page = Page().upload(FALL).open("audit")
    assert "Not saved." in page.press("Save to the register").text
    labelled(page.app.text_input, "Period").set_value("last spring")
    assert "must be written as 2024-Q1" in page.run().text
    labelled(page.app.text_input, "Period").set_value("2024-Q2")
    labelled(page.app.text_input, "System").set_value("Shop")
    assert "Saved to the register as audit 1" in page.press("Save to the register").text
    saved = register.system("Shop").current
    assert (saved.verdict, str(saved.period)) == ("untested", "2024-04-01 to 2024-06-30")


def test_an_example_is_marked_and_stays_out_of_the_register_even_as_a_bundle():
    page = Page().open("audit")
    assert labelled(page.app.button, "Save to the register").disabled
    files = page.downloads()
    assert b"EXAMPLE" in files["audit.html"]
    page.upload(files["audit.zip"], "audit.zip")
    assert labelled(page.app.button, "Save to the register").disabled
    assert "with its own signature" in page.text
    assert "signed with this dashboard" in page.change(warn_loss=0.3).text


def test_an_empty_register_shows_an_example_and_stays_empty(home):
    assert "Example router (synthetic)" in list(opened("systems").dataframe[0].value["System"])
    app = opened("systems", system="Example router")
    assert ("Retrain on fresh tickets" in said(app), len(app.radio)) == (True, 0)
    assert not (home / "register.sqlite").exists()
    put("Router")
    assert list(opened("systems").dataframe[0].value["System"]) == ["Router (synthetic)"]


def test_conditions_are_set_and_marked_and_a_wrong_save_is_withdrawn():
    put("Router")
    app = opened("systems", system="Router")
    app.radio[0].set_value("conditions")
    app.text_area[0].set_value("First line\nSecond line")
    app.text_area[1].set_value("Cap the top item | Ana | 2030-01-31\n\nRetrain")
    labelled(app.text_input, "Your name").set_value("Board")
    labelled(app.text_input, "Next review").set_value("2030-02-31")
    labelled(app.button, "Record").click().run()
    assert ("must be a day" in said(app), register.system("Router").current.decision) == (
        True,
        None,
    )
    labelled(app.text_input, "Next review").set_value("2030-02-28")
    labelled(app.button, "Record").click().run()
    assert "First line\nSecond line" in said(app)

    wrong = put("Router", "2026-04-01", "warning")
    app = opened("systems", system="Router")
    labelled(app.radio, "Condition 2").set_value("Missed")
    labelled(app.text_input, "Marked by").set_value("Board")
    labelled(app.button, "Mark the conditions").click().run()
    capped, retrained = register.system("Router").conditions
    assert (capped.owner, capped.due, capped.mark) == ("Ana", "2030-01-31", None)
    assert (retrained.due, retrained.mark.met) == ("2030-02-28", False)
    labelled(app.text_input, "Why it should not").set_value("Another system's file")
    labelled(app.text_input, "Withdrawn by").set_value("Board")
    labelled(app.button, "Withdraw").click().run()
    assert not app.exception
    assert [audit.digest for audit in register.system("Router").withdrawn] == [wrong.digest]


def test_the_table_has_what_needs_attention_first():
    put("Fine")
    put("Sick", verdict="collapsed", owner="Care")
    table = opened("systems").dataframe[0].value
    assert list(table["System"]) == ["Sick (synthetic)", "Fine (synthetic)"]
    assert list(table.iloc[0][["Attention", "Owner"]]) == ["Needs a decision", "Care"]


def test_a_decision_lands_on_the_audit_that_was_on_the_screen():
    seen = put("Router", verdict="warning")
    app = opened("systems", system="router")
    labelled(app.button, "Record").click().run()
    assert "Not recorded." in said(app)
    put("Router", "2026-04-01", "collapsed")
    app.radio[0].set_value("approve")
    app.text_area[0].set_value("A warning is tolerable")
    labelled(app.text_input, "Your name").set_value("Board")
    labelled(app.button, "Record").click().run()
    old, new = register.system("Router").audits
    assert (old.decision.digest, old.decision.self_declared) == (seen.digest, True)
    assert new.decision is None
    assert "superseded by that of 2026-04-01" in said(app)


def test_a_server_that_is_open_to_a_network_has_no_register(monkeypatch):
    put("Secret project")
    monkeypatch.setenv(server.ACCESS_VARIABLE, "open")
    app = opened("audit", data="paper")
    labelled(app.text_input, "System").set_value("Secret project").run()
    assert "Save to the register" not in [each.label for each in app.button]
    assert "The register has" not in said(app)
    direct = AppTest.from_file(str(ROOT / "app/dashboard/views/systems.py")).run()
    assert not direct.exception
    assert len(direct.main) == 0


def test_a_login_whose_secrets_are_lost_keeps_the_door_shut(monkeypatch):
    monkeypatch.setenv(server.ACCESS_VARIABLE, "login")
    app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120).run()
    assert [each.label for each in app.button] == ["Sign in"]


@pytest.mark.parametrize(
    ("claims", "name", "may_decide"),
    [
        ({"email": "Board@example.com"}, "Board@example.com", True),
        ({"email": "board@example.com", "email_verified": False}, "7", False),
        ({"name": "board@example.com"}, "board@example.com <7>", False),
        ({"sub": "42"}, "42", True),
        ({"email": "42"}, "42", False),
    ],
)
def test_a_reviewer_is_known_by_address_or_subject(monkeypatch, claims, name, may_decide):
    monkeypatch.setattr(identity.st, "user", {"is_logged_in": True, "sub": "7"} | claims)
    monkeypatch.setattr(identity, "_secrets", lambda _: {"reviewers": ["board@example.com", 42]})
    assert identity.current() == identity.User(name, False, may_decide)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """What `serve` settles, with nothing listening."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(server.ACCESS_VARIABLE, "")
    monkeypatch.setattr(server.st.App, "run", lambda *_, **__: None)

    def start(local, secrets):
        monkeypatch.setattr(server, "_check_address", lambda *_: local)
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit/secrets.toml").write_text(secrets)
        server.serve(None, "127.0.0.1", None)
        return server.os.environ[server.ACCESS_VARIABLE]

    return start


@pytest.mark.parametrize(
    ("local", "secrets", "access"),
    [
        (True, "", "local"),
        (False, "other = 1", "open"),
        (False, '[auth]\nredirect_uri = "https://audit.example.com/oauth2callback"', "login"),
    ],
)
def test_the_address_and_the_secrets_settle_who_is_let_in(serve, local, secrets, access):
    assert serve(local, secrets) == access


@pytest.mark.parametrize(
    ("secrets", "told"), [("[auth", "Cannot read"), ("[auth]\na = 1", "redirect")]
)
def test_a_login_that_is_set_up_wrongly_stops_the_server(serve, secrets, told):
    with pytest.raises(InputError, match=told):
        serve(True, secrets)
