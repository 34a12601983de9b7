"""The Compare page, without a browser."""

import io
import zipfile

from page_tools import TEXTS, Page
from streamlit.testing.v1 import AppTest
from support import ROOT, trainer_log

from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.read.source import Source, no_progress


def test_from_one_run_to_groups():
    app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120).run()

    def text():
        assert not app.run().exception
        return " ".join(each.proto.body for each in app.get("html"))

    def add(**logs):
        files = [(f"{name}.csv", log.encode(), "text/csv") for name, log in logs.items()]
        app.main.file_uploader[0].set_value(files)

    app.switch_page("views/compare.py")
    assert "learning_rate" in text() and app.dataframe[0].value["Runs"].tolist() == [3, 3, 3]
    add(a1=trainer_log("spent"))
    assert "a1.csv&quot; has one run" in text()
    space = app.session_state["tab"].work.trajectories
    space.change(h_min=0.3)

    add(notes="Nothing but words.")
    assert "Not changed." in text()
    assert space.inputs.names == ("a1.csv",)

    add(a2=trainer_log("spent", 99), b=trainer_log("broken"))
    assert "H_min is 0.30" in text()
    assert app.dataframe[-1].value["Standing"].tolist() == ["leads", "too close to call", "broke"]

    app.multiselect("set_groups").set_value(["a*"])
    assert "grouped as you asked" in text()
    assert app.dataframe[-2].value["Standing"].tolist() == ["best", "broke"]
    assert app.query_params["group"] in ("a*", ["a*"])
    app.multiselect("set_groups").set_value(["z*"])
    assert "fits no run" in text()


def uploaded(space, name, content, **options):
    space.offer((Source(name, content),), **options)
    space.take_upload(no_progress)
    space.refresh(no_progress)
    assert (space.refusal, space.objection, space.problem) == (None, None, None)
    return {run.name: run.source.run.branch_steps for run in space.judged.results}


def new_space():
    space = Workspace()
    space.show("ppo")
    return space


def test_a_runs_trials_stay_with_it_when_another_is_added():
    space = new_space()
    uploaded(space, "first.csv", trainer_log("spent").encode())
    space.add_trials((Source("outcomes.csv", b"step,trials,recovered\n90,10,1\n"),))
    for name, course in ("second", "steady"), ("third", "broken"):
        runs = uploaded(space, f"{name}.csv", trainer_log(course).encode(), joining=True)
        assert [name for name, steps in runs.items() if steps] == ["first"]


def test_zips_of_one_layout_are_called_by_their_own_names():
    space = new_space()
    for name, course in ("control", "spent"), ("fix", "steady"):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("logs/progress.csv", trainer_log(course))
        runs = uploaded(space, f"{name}.zip", packed.getvalue(), joining=True)
    assert list(runs) == ["control", "fix"]


def test_a_comparison_of_versions_can_be_downloaded():
    files = Page().upload(TEXTS).open("compare").downloads()
    assert files["comparison.pdf"].startswith(b"%PDF")
    assert b"The river rose overnight" in files["comparison.html"]
