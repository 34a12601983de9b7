"""The dashboard, driven without a browser."""

import re
from unittest.mock import patch

import streamlit as st
from streamlit.testing.v1 import AppTest
from support import DEMOS, ROOT

from collapsescope.app.dashboard import components, identity
from collapsescope.app.result import AuditOutcome

FALL = "step,site,a,b,c\n" + "".join(
    f"{step},x,{top},{(100 - top) // 2},{(100 - top) // 2}\n"
    for step, top in enumerate([34, 34, 34, 34, 60, 90, 98, 98])
)
STEADY = re.sub(r"x,.*", "x,34,33,33", FALL)
OUTCOMES = "step,trials,recovered\n7,14,0\n"
TEXTS = (DEMOS / "templates/text.csv").read_bytes()


class Page:
    def __init__(self, browser="a", **query):
        self.browser = browser
        self.app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120)
        self.app.query_params.update(query)
        self.run()

    def run(self):
        """`mounted` has the data of the page's own elements, by their keys."""
        with (
            patch.object(identity, "browser_token", return_value=self.browser),
            patch.object(st, "download_button", wraps=st.download_button) as self._buttons,
            patch.object(components, "mount", wraps=components.mount) as mount,
        ):
            self.app.run()
        assert not self.app.exception, [fault.message for fault in self.app.exception]
        self.mounted = {each.args[1]: each.args[2] for each in mount.call_args_list}
        return self

    def tab(self, key, title):
        self.app.session_state[key] = title
        return self.run()

    def downloads(self, suffix=""):
        """What each of the page's buttons gives, by the file's name."""
        offered = {each.args[2]: each.args[1] for each in self._buttons.call_args_list}
        made = {
            name: data() if callable(data) else data
            for name, data in offered.items()
            if name.endswith(suffix) and not name.startswith("template_")
        }
        return {
            name: each.encode() if isinstance(each, str) else each for name, each in made.items()
        }

    @property
    def space(self):
        return self.app.session_state["tab"].work.trajectories

    @property
    def verdict(self):
        return AuditOutcome.of(self.space.judged).worst.verdict

    @property
    def case(self):
        return self.space.for_report()

    @property
    def text(self):
        return " ".join(each.proto.body for each in self.app.get("html"))

    def upload(self, content, name="run.csv", into=0):
        content = content.encode() if isinstance(content, str) else content
        uploaders = list(self.app.file_uploader)
        # The Audit page's own comes before the sidebar's in the tree, and is asked for as -1.
        uploaders.sort(key=lambda each: each.label == "Earlier audit's bundle")
        uploaders[into].set_value((name, content, "text/csv"))
        return self.run()

    def open(self, name):
        self.app.switch_page(f"views/{name}.py")
        return self.run()

    def reloaded(self):
        """A new session on the same address, as after a reload or a restart."""
        return Page(self.browser, **self.app.query_params)

    def press(self, label):
        next(each for each in self.app.button if each.label.startswith(label)).click()
        return self.run()

    def lock(self):
        self.open("audit")
        for field in self.app.text_input:
            if field.label in ("Your name", "Reason"):
                field.set_value("Risk team")
        return self.press("Lock")

    def change(self, **options):
        self.space.change(**options)
        return self.run()
