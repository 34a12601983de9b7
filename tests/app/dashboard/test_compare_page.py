"""The Compare page, without a browser."""

from streamlit.testing.v1 import AppTest
from support import ROOT, trainer_log


def test_from_one_run_to_groups():
    app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120).run()

    def text():
        assert not app.run().exception
        return " ".join(each.proto.body for each in app.get("html"))

    def add(**logs):
        files = [(f"{name}.csv", log.encode(), "text/csv") for name, log in logs.items()]
        app.main.file_uploader[0].set_value(files)

    app.switch_page("views/compare.py")
    assert "This demo has one run" in text()
    add(a1=trainer_log("spent"))
    assert "a1.csv&quot; has one run" in text()
    space = app.session_state["tab"].work.trajectories
    space.change(h_min=0.3)

    add(notes="Nothing but words.")
    assert "Not changed." in text()
    assert space.inputs.names == ("a1.csv",)

    add(a2=trainer_log("spent"), b=trainer_log("broken"))
    assert "H_min is 0.30" in text()
    assert app.dataframe[-1].value["Standing"].tolist() == ["within noise", "within noise", "broke"]

    app.multiselect("set_groups").set_value(["a*"])
    assert "grouped as you asked" in text()
    assert app.dataframe[-2].value["Standing"].tolist() == ["best", "broke"]
    assert app.query_params["group"] in ("a*", ["a*"])
    app.multiselect("set_groups").set_value(["z*"])
    assert "fits no run" in text()
