"""N2M playground: when does a loop that feeds on its own output run away?"""

import json
import re
from collections.abc import Sequence

import numpy as np
import streamlit as st

from collapsescope.app import demos, tables
from collapsescope.app.charts import n2m as figures
from collapsescope.app.dashboard import components, widgets, workspace
from collapsescope.app.dashboard.panels import knobs
from collapsescope.app.errors import InputError
from collapsescope.app.models import self_feedback
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.growth_log import read_growth_log
from collapsescope.app.store.drafts import OWN
from collapsescope.app.wording import n2m as wording
from collapsescope.core.n2m import experiments, measures
from collapsescope.core.n2m.experiments import Swarm, Valve
from collapsescope.core.n2m.loop import Loop, Rollouts, simulate
from collapsescope.core.n2m.measures import run_strings
from collapsescope.core.n2m.regime import fate


def main() -> None:
    with st.sidebar:
        preset, loop = knobs.sidebar()
        found = simulate(loop, STEPS, ROLLOUTS, seed=SEED)
        download(found)

    ending = widgets.remembered("fate", loop, lambda: fate(loop, seed=SEED))
    card = components.banner(wording.look(ending), wording.headline(ending))
    card |= {
        "synthetic": True,
        "summary": wording.summary(found.size, ending),
        "next": preset.claim,
        "lead": "Claim",
    }
    st.caption(
        "A toy system writes a message from noise and its memory, then adds the message to that "
        "memory. "
        "A growing memory is not a growing ability: this page illustrates, and stays out of audits."
    )
    components.mount("verdict", "n2m_verdict", card)
    components.chart(figures.one_loop(loop, found), "n2m_loop", 460)
    tabs = {
        "Map": regime_map,
        "Phase portrait": phase_portrait,
        "Brakes": valves,
        "Swarm": swarm,
        "Real Ω": strings,
        "Conjecture": conjecture,
        "Language model": language_model,
        "Your log": own_log,
    }
    knobs.open_tab(preset, list(tabs))
    widgets.lazy_tabs("n2m_tabs", tabs, loop, found)
    knobs.write_address(preset)


STEPS, ROLLOUTS, SEED = 200, 200, 0
# Long enough for the slightest leak and the highest cap on the sliders to tell.
MAP_STEPS = 400


def regime_map(loop: Loop, found: Rollouts) -> None:
    labels = {name: knob[0] for name, knob in knobs.NUMBERS.items()}
    above = st.container()
    with st.container(horizontal=True):
        x = knobs.choice(
            "across",
            "start",
            "Across",
            list(labels),
            "The map's horizontal axis.",
            format_func=labels.get,
        )
        others = [name for name in labels if name != x]
        y = knobs.choice(
            "up",
            "epsilon" if x != "epsilon" else "delta",
            "Up",
            others,
            "Its vertical axis.",
            format_func=labels.get,
        )
    across = {name: np.linspace(*knobs.NUMBERS[name][1:3], 40) for name in (x, y)}
    regimes = experiments.regime_map(loop, across, MAP_STEPS, seed=SEED)
    with above:
        components.chart(figures.regime_map(loop, across, labels, regimes), "n2m_map", 400)


def phase_portrait(loop: Loop, found: Rollouts) -> None:
    st.caption(
        "Each dot is one step of one run. Dots above zero push the size up; on zero, it stays."
    )
    components.chart(figures.phase_portrait(loop, found), "n2m_phase", 340)


def swarm(loop: Loop, found: Rollouts) -> None:
    with st.container(horizontal=True, gap="medium"):
        group = Swarm.spread(
            int(
                knobs.number(
                    "agents", 4, "Agents (k)", 1, 12, 1, "They all read each other's messages."
                )
            ),
            knobs.number(
                "beta",
                0.2,
                "Complementarity (β)",
                0,
                1,
                0.05,
                "How much more two messages are worth together.",
            ),
            knobs.number(
                "rate", 0.8, "Update rate (λ)", 0.05, 1, 0.05, "How often an agent takes part."
            ),
            knobs.number(
                "unlike", 0, "How unlike they are", 0, 0.9, 0.1, "Spreads β and λ over the agents."
            ),
        )
    sizes = group.sizes(loop, MAP_STEPS, 50, seed=SEED).mean(axis=1)
    alone = simulate(loop, MAP_STEPS, 50, seed=SEED).size
    thresholds = group.thresholds(loop.gamma)
    threshold = " to ".join(
        dict.fromkeys(f"{end:.2f}" for end in (thresholds.min(), thresholds.max()))
    )
    st.markdown(
        f"Alone: **{wording.regime_of(alone)!s}**. In the swarm: "
        f"**{wording.regime_of(sizes)!s}**. The threshold of {loop.gamma:g} becomes "
        f"**{threshold}**. The drift matrix's spectral radius is "
        f"**{group.spectral_radius():.2f}**; above 1, the paper also predicts exponential growth, "
        "which does not follow from the premises simulated here."
    )
    components.chart(
        figures.compared({"a lone agent": found.size, "an agent in the swarm": sizes[: STEPS + 1]}),
        "n2m_swarm",
        320,
    )


def valves(loop: Loop, found: Rollouts) -> None:
    share = knobs.number(
        "budget",
        10,
        "Budget (% of the unthrottled compute)",
        0.1,
        100,
        0.1,
        "For all 200 steps together.",
    )
    budget = max(share / 100 * float(np.median(found.spent)), 1e-6)
    names: dict[Valve, str] = {
        "masking": "token masking",
        "window": "window cap",
        "gate": "budget gate",
    }
    sizes, lines = {"unthrottled": found.size}, []
    for valve, name in names.items():
        held = experiments.weakest_valve(loop, valve, budget, STEPS, 60, seed=SEED)
        if held is None or held is loop:
            lines.append(
                f"{name.capitalize()}: {'no setting holds it' if held is None else 'not needed'}."
            )
            continue
        sizes[name] = simulate(held, STEPS, 60, seed=SEED).size
        lines.append(
            {
                "masking": wording.masking(held.masking),
                "window": (
                    f"Window cap: hold the context at {wording.amount(held.window)}. The loop "
                    "runs on."
                ),
                "gate": (
                    f"Budget gate: stop the loop once {wording.amount(held.gate)} operations are "
                    "spent."
                ),
            }[valve]
        )
    st.markdown(
        f"The weakest setting that keeps 95% of runs under {wording.amount(budget)} operations:"
    )
    widgets.bullets(lines)
    components.chart(figures.compared(sizes), "n2m_valves", 320)


def conjecture(loop: Loop, found: Rollouts) -> None:
    st.markdown(
        "Does the time to cross the threshold grow as the log of the context budget T? Here Γ is "
        "T/2. The answer is whatever one assumes of the gain under the threshold, so this settles "
        "nothing."
    )
    fits = widgets.remembered(
        "conjecture",
        None,
        lambda: {
            "Gain in proportion to the context": experiments.crossing_against_log(
                "proportional", seed=SEED
            ),
            "Constant gain": experiments.crossing_against_log("constant", seed=SEED),
        },
    )
    components.chart(figures.conjecture(fits), "n2m_conjecture", 320)


def download(found: Rollouts) -> None:
    def table() -> bytes:
        low, middle, high = np.quantile(found.size, [0.05, 0.5, 0.95], axis=1).tolist()
        omega = [None, *np.median(found.omega, axis=1).tolist()]
        columns = {
            "t": list(range(len(low))),
            "ctx_len": middle,
            "ctx_len_p05": low,
            "ctx_len_p95": high,
            "omega": omega,
        }
        return tables.to_csv(columns, synthetic=True)

    st.download_button(
        "Download the results as CSV", table, "n2m.csv", "text/csv", on_click="ignore"
    )


_MIX = "A mix of all four"


def _send_to_diagnose(
    label: str, name: str, outputs: Sequence[Sequence[str]], *, synthetic: bool
) -> None:
    space = workspace.current()
    replaces = OWN in space.documents and not space.illustration
    if st.button(
        label, help="It takes the place of the file that you uploaded there." if replaces else None
    ):
        steps = [step for step, states in enumerate(outputs) for _ in states]
        table = tables.to_csv(
            {"step": steps, "state": [state for states in outputs for state in states]},
            synthetic=synthetic,
        )
        space.offer((Source(name, table),), illustration=True)
        st.switch_page("views/diagnose.py")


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
    weights = np.array([name == measure for measure in measures.MEASURES], dtype=float)
    if name == _MIX:
        with st.container(horizontal=True, gap="medium"):
            weights = np.array(
                [
                    knobs.number(f"weight{at}", 1, measure, 0.01, 5, 0.01, "Its weight.")
                    for at, measure in enumerate(measures.MEASURES)
                ]
            )
    size = run.size(weights, loop.delta)
    letters = [[chr(97 + letter) for letter in row] for row in run.messages.tolist()]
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
        mode: np.array([reply["tokens"] for reply in record[mode]]) for mode in self_feedback.MODES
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
            f"{tokens.mean():.2f} ± {tokens.std(ddof=1):.2f}" for tokens in added.values()
        ],
        "Last reply": [record[mode][-1]["text"].strip() for mode in added],
    }
    widgets.table(table, "Growth under sampled and greedy decoding")
    components.chart(
        figures.compared(
            {mode: np.r_[0, tokens.cumsum()][:, None] for mode, tokens in added.items()}, "tokens"
        ),
        "n2m_model",
        260,
    )
    with st.container(horizontal=True):
        again = st.button(
            "Run a new one", help="About a minute on a CPU. The first run downloads the model."
        )
        words = [re.findall(r"\w+", reply["text"].lower()) for reply in record["greedy"]]
        _send_to_diagnose(
            "Diagnose the greedy run's words", "n2m_greedy_words.csv", words, synthetic=False
        )
    if again:
        try:
            st.session_state["n2m_record"] = self_feedback.run(
                record["seed"] + 1, widgets.progress_bar()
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


if __name__ == "__main__":
    main()
