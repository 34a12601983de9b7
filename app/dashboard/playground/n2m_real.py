"""The playground's tabs on real strings, a real model and the user's own log."""

import json
import re
from collections.abc import Sequence

import numpy as np
import streamlit as st

from collapsescope.app import demos
from collapsescope.app.charts import n2m as figures
from collapsescope.app.dashboard.shared import components, widgets
from collapsescope.app.dashboard.shared.panels import data_picker
from collapsescope.app.dashboard.shared.work import workspace
from collapsescope.app.errors import InputError
from collapsescope.app.models import self_feedback
from collapsescope.app.read.growth_log import read_growth_log
from collapsescope.app.read.source import Source
from collapsescope.app.records import output
from collapsescope.app.wording import n2m as wording
from collapsescope.core.n2m import measures
from collapsescope.core.n2m.loop import Loop, Rollouts
from collapsescope.core.n2m.strings import run_strings

from . import n2m_knobs as knobs

_MIX = "A mix of all four"


def _send_to_diagnose(
    label: str, name: str, outputs: Sequence[Sequence[str]], *, synthetic: bool
) -> None:
    space = workspace.current()
    replaces = bool(space.own.files) and not space.illustration
    if st.button(
        label, help="It takes the place of the file that you uploaded there." if replaces else None
    ):
        steps = [step for step, each in enumerate(outputs) for _ in each]
        table = output.to_csv(
            {"step": steps, "state": [state for each in outputs for state in each]},
            synthetic=synthetic,
        )
        space.offer((Source(name, table),), illustration=True)
        st.switch_page("diagnose/page.py")


def strings(loop: Loop, found: Rollouts) -> None:
    st.markdown(
        "Each message of 256 letters is written from the letters of the last, and its Ω is "
        "measured."
    )
    with st.container(horizontal=True, gap="medium"):
        name = knobs.choice(
            "measure",
            measures.MEASURES[0],
            "Ω",
            [*measures.MEASURES, _MIX],
            "Neighbour information is only a stand-in for Φ.",
        )
        sharpness = knobs.number(
            "sharpness",
            1.15,
            "Taste for its own favourites",
            0.5,
            2,
            0.05,
            "Above 1, common letters get commoner.",
        )
        noise = knobs.number(
            "noise", 0.02, "Fresh noise", 0, 1, 0.01, "The share of letters drawn at random."
        )
    run = run_strings(sharpness, noise, 60, seed=0)
    weights = np.array([name == each for each in measures.MEASURES], dtype=float)
    if name == _MIX:
        with st.container(horizontal=True, gap="medium"):
            weights = np.array(
                [
                    knobs.number(f"weight{at}", 1, each, 0.01, 5, 0.01, "Its weight.")
                    for at, each in enumerate(measures.MEASURES)
                ]
            )
    size = run.size(weights, loop.delta)
    letters = [[chr(97 + each) for each in row] for row in run.messages.tolist()]
    components.chart(
        figures.side_by_side(
            np.arange(1.0, len(size)),
            {"Ω": run.measures @ weights, "Size of the context": size[1:]},
        ),
        "n2m_strings",
        260,
    )
    st.code(f"first: {''.join(letters[0][:70])}\nlast:  {''.join(letters[-1][:70])}", language=None)
    st.caption(
        f"Regime: {wording.regime_of(size[:, None])!s}. Compression gain rewards repetition; "
        "random letters gain nothing, against the paper's Lemma 2."
    )
    _send_to_diagnose("Diagnose these messages", "n2m_letters.csv", letters, synthetic=True)
    if text := st.text_area(
        "Measure your own text",
        max_chars=50_000,
        help="As UTF-8 bytes. KL compares its second half with its first.",
    ):
        data = list(text.encode("utf-8", "replace"))
        values = measures.all_measures(data, data, 256)
        values[2] = measures.symmetrised_kl(data[len(data) // 2 :], data[: len(data) // 2], 256)
        widgets.table(
            {"Measure": measures.MEASURES, "Ω": list(map(float, values))},
            "Each measure of your text",
        )


def language_model(loop: Loop, found: Rollouts) -> None:
    record = st.session_state.get("n2m_record") or json.loads(demos.recorded_self_feedback())
    added = {
        mode: np.array([each["tokens"] for each in record[mode]]) for mode in self_feedback.MODES
    }
    st.markdown(
        "The paper reports that a model fed its own replies grows when it samples, and stalls when "
        "it is greedy. It publishes no logs, and its demo counts words and caps the two "
        f"differently. Here, SmolLM2-135M-Instruct has a cap of {record['cap']} tokens in both "
        f"(seed {record['seed']})."
    )
    table = {
        "Tokens added a step": ["sampled", "greedy"],
        "As the paper reports": ["21.67 ± 2.69", "1.75 ± 1.71"],
        "Here, with equal caps": [
            f"{each.mean():.2f} ± {each.std(ddof=1):.2f}" for each in added.values()
        ],
        "Last reply": [record[mode][-1]["text"].strip() for mode in added],
    }
    widgets.table(table, "Growth under sampled and greedy decoding")
    components.chart(
        figures.compared(
            {mode: np.r_[0, each.cumsum()][:, None] for mode, each in added.items()}, "tokens"
        ),
        "n2m_model",
        260,
    )
    with st.container(horizontal=True):
        again = st.button(
            "Run a new one", help="About a minute on a CPU. The first run downloads the model."
        )
        words = [re.findall(r"\w+", each["text"].lower()) for each in record["greedy"]]
        _send_to_diagnose(
            "Diagnose the greedy run's words", "n2m_greedy_words.csv", words, synthetic=False
        )
    if again:
        try:
            st.session_state["n2m_record"] = self_feedback.run(
                record["seed"] + 1, data_picker.progress_bar()
            )
            st.rerun()
        except InputError as error:
            widgets.problem(str(error), "It could not run.")


def own_log(loop: Loop, found: Rollouts) -> None:
    if upload := st.file_uploader(
        "A log of your own loop",
        max_upload_size=100,
        help="CSV or JSON with t, ctx_len and optionally omega.",
    ):
        try:
            log = widgets.remembered(
                "growth_log",
                upload.file_id,
                lambda: read_growth_log(Source(upload.name, upload.getvalue())),
            )
        except InputError as error:
            widgets.problem(str(error))
            return
        st.subheader(wording.HEADLINES[wording.regime_of_log(log)], anchor=False)
        st.caption(
            f"The best fit to the last three quarters of its {len(log.t):,} steps. It says "
            "nothing of later ones."
        )
        series = {"Size of the context": log.size} | ({} if log.omega is None else {"Ω": log.omega})
        components.chart(figures.side_by_side(log.t, series), "n2m_log", 280)
