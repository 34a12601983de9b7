import re

from page_tools import FALL, Page

import collapsescope

LOW = re.sub(r"x,.*", "x,98,1,1", FALL)


def typed(page, label, text):
    next(each for each in page.app.text_input if each.label.startswith(label)).set_value(text)
    return page.run()


def test_a_named_system_is_followed_until_it_is_started_afresh(write):
    collapsescope.audit(write(FALL), system="Shop", save=True, window=4)
    page = Page().upload(LOW).open("audit")
    assert page.verdict == "healthy"
    assert typed(page, "System", "Shop").verdict == "untested"
    assert page.change(window=9).press("Restore defaults").space.recipe.thresholds.window == 4
    assert typed(page, "Start afresh", "new range").verdict == "healthy"
    assert page.reloaded().space.recipe.since.afresh == "new range"
    assert typed(page, "Start afresh", "").verdict == "untested"
    recipe = typed(page, "System", "Shop two").space.recipe
    assert (recipe.since, recipe.thresholds.window) == (None, 10)
    assert typed(typed(page, "System", "Shop"), "System", "").space.recipe.since is None


def test_an_uploaded_bundle_and_the_policy(write, cli, tmp_path):
    collapsescope.audit(write(FALL)).save_bundle(path := tmp_path / "then.zip")
    cli("policy", "--epsilon", "0.1")
    page = Page().upload(LOW).open("audit")

    def give(content):
        return page.upload(content, "then.zip", into=-1)

    assert "not an evidence bundle" in give(LOW).text
    assert (give(path.read_bytes()).verdict, page.space.recipe.thresholds.epsilon) == (
        "untested",
        0.1,
    )
    typed(page.change(epsilon=0.3), "Why these limits depart", "a pilot")
    assert 'is 30%, not 10%. The reason given: "a pilot"' in " ".join(
        finding.text for finding in page.space.for_report().focus_audit.findings
    )
    assert page.press("Remove this bundle").verdict == "healthy"


def test_next_quarters_file_is_offered_the_system_and_the_locked_audit_stays_as_saved(cli):
    page = Page().upload(FALL, "q3.csv").open("audit")
    typed(page, "System", "Shop").lock().press("Save to the register")
    page.upload(LOW, "q4.csv").press("Replace it").open("diagnose")
    assert (page.verdict, "whose last audit says: contracted" in page.text) == ("healthy", True)
    page.press("It is the same system")
    assert page.mounted["verdict"]["headline"] == "Contracted throughout: recovery untested"
    assert "audit 2 of" in page.open("audit").press("Save to the register").text
    cli("policy", "--epsilon", "0.1")
    space = page.press("Back to the earlier upload").space
    assert (space.document.lock.intact, len(space.document.lock.log), space.recipe.since) == (
        True,
        1,
        None,
    )


def test_a_name_given_after_the_lock_still_follows(write):
    collapsescope.audit(write(FALL), system="Shop", save=True)
    page = typed(Page().upload(LOW).lock(), "System", "Shop")
    assert (page.verdict, page.space.document.lock.intact) == ("untested", False)


def test_no_verdict_where_the_earlier_audit_or_the_policy_cannot_be_read(write, home):
    collapsescope.audit(write(FALL), system="Shop", save=True)
    next((home / "bundles").iterdir()).unlink()
    page = typed(Page().upload(LOW).open("audit"), "System", "Shop")
    assert (page.space.judged, "cannot be opened" in page.text) == (None, True)
    assert typed(page, "System", "Another shop").verdict == "healthy"
    (home / "policy.json").write_text("{")
    assert (page.run().space.judged, "policy cannot be applied" in page.text) == (None, True)
