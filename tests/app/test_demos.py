import pandas as pd
from support import DEMOS, ROOT

from collapsescope.app import demos


def test_each_title_says_whether_its_data_is_real_and_the_first_is():
    kinds = [demo.title.split(":")[0] for demo in demos.DEMOS.values()]
    files = [demo.file for demo in demos.DEMOS.values()]
    assert kinds == ["Synthetic" if file.startswith("synthetic_") else "Real" for file in files]
    assert demos.DEMOS[demos.OPENING_DEMO].title.startswith("Real")


def test_the_ppo_demo_earns_what_the_manual_says(cli):
    file = DEMOS / "ppo_frozenlake.csv"
    means = pd.read_csv(file).groupby("intervention")[["entropy", "reward"]].mean()
    assert means.entropy.idxmax() == means.reward.idxmin() == "ent_coef 0.5"
    out = cli("audit", file)[1]
    assert out.startswith("Contracted, but recoverable (firm)")
    manual = (ROOT / "docs/trials.md").read_text(encoding="utf-8")
    assert manual[manual.index("Which fix: ") :].split("```")[0].strip() in out
    without = cli(
        "audit", file, "--intervention", "ent_coef 0.01", "--intervention", "ent_coef 0.5"
    )
    assert without[1].startswith("Collapsed at step 163840 (provisional)")
