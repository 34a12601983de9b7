"""N2M playground: when does a loop that feeds on its own output run away?"""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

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
from collapsescope.core.n2m.experiments import Swarm, crossing_against_log
from collapsescope.core.n2m.loop import Loop, Rollouts, simulate
from collapsescope.core.n2m.measures import run_strings
from collapsescope.core.n2m.regime import fate

STEPS, ROLLOUTS, SEED = 200, 200, 0
# Long enough for the slightest leak and the highest cap on the sliders to tell.
MAP_STEPS = 400
_MIX = "A mix of all four"


def main() -> None:
    with st.sidebar:
        preset, loop = knobs.sidebar()
        found = simulate(loop, STEPS, ROLLOUTS, seed=SEED)
        widgets.download("Download the results as CSV", partial(_as_csv, found), "n2m.csv")

    ending = widgets.remembered("fate", loop, lambda: fate(loop, seed=SEED))
    st.caption(
        "A toy system writes a message from noise and its memory, then adds it to that memory. "
        "A growing memory is not a growing ability: this page illustrates, and stays out of audits."
    )
    components.card(
        wording.look(ending),
        wording.headline(ending),
        "n2m_verdict",
        synthetic=True,
        summary=wording.summary(found.size, ending),
        lead="Claim",
        next=preset.claim,
    )
    components.chart(figures.one_loop(loop, found), "n2m_loop", 460)
    tabs: dict[str, Callable[[], None]] = {
        "Map": partial(regime_map, loop),
        "Phase portrait": partial(phase_portrait, loop, found),
        "Brakes": partial(valves, loop, found),
        "Swarm": partial(swarm, loop, found),
        "Real Ω": partial(strings, loop),
        "Conjecture": conjecture,
        "Language model": language_model,
        "Your log": own_log,
    }
    knobs.open_tab(preset, list(tabs))
    widgets.lazy_tabs("n2m_tabs", tabs)
    knobs.write_address(preset)


def _as_csv(found: Rollouts) -> bytes:
    low, middle, high = np.quantile(found.size, [0.05, 0.5, 0.95], axis=1).tolist()
    sizes = {"ctx_len": middle, "ctx_len_p05": low, "ctx_len_p95": high}
    omega = [None, *np.median(found.omega, axis=1).tolist()]
    return tables.to_csv({"t": list(range(len(low))), **sizes, "omega": omega}, synthetic=True)


def regime_map(loop: Loop) -> None:
    labels = {name: knob.label for name, knob in knobs.OF_THE_LOOP.items()}
    above = st.container()
    with widgets.row():
        x = knobs.choice("across", "start", "Across", labels, "The map's horizontal axis.")
        others = {name: label for name, label in labels.items() if name != x}
        usual = "delta" if x == "epsilon" else "epsilon"
        y = knobs.choice("up", usual, "Up", others, "Its vertical axis.")
    axes = {name: knobs.OF_THE_LOOP[name] for name in (x, y)}
    across = {name: np.linspace(knob.low, knob.high, 40) for name, knob in axes.items()}
    regimes = experiments.regime_map(loop, across, MAP_STEPS, seed=SEED)
    with above:
        components.chart(figures.regime_map(loop, across, labels, regimes), "n2m_map", 400)


def phase_portrait(loop: Loop, found: Rollouts) -> None:
    st.caption("Each dot is one step of one run. Above zero, the size goes up; on zero, it stays.")
    components.chart(figures.phase_portrait(loop, found), "n2m_phase", 340)


def swarm(loop: Loop, found: Rollouts) -> None:
    with st.container(horizontal=True, gap="medium"):
        agents, beta = int(knobs.number("agents", 4)), knobs.number("beta", 0.2)
        group = Swarm.spread(agents, beta, knobs.number("rate", 0.8), knobs.number("unlike", 0))
    sizes = group.sizes(loop, MAP_STEPS, 50, seed=SEED).mean(axis=1)
    alone = simulate(loop, MAP_STEPS, 50, seed=SEED).size
    thresholds = group.thresholds(loop.gamma)
    ends = (f"{end:.2f}" for end in (thresholds.min(), thresholds.max()))
    threshold = " to ".join(dict.fromkeys(ends))
    st.markdown(
        f"Alone: **{wording.regime_of(alone)!s}**. In the swarm: "
        f"**{wording.regime_of(sizes)!s}**. The threshold of {loop.gamma:g} becomes "
        f"**{threshold}**. The drift matrix's spectral radius is "
        f"**{group.spectral_radius():.2f}**; above 1, the paper also predicts exponential growth, "
        "which does not follow from the premises simulated here."
    )
    both = {"a lone agent": found.size, "an agent in the swarm": sizes[: STEPS + 1]}
    components.chart(figures.compared(both), "n2m_swarm", 320)


def valves(loop: Loop, found: Rollouts) -> None:
    budget = max(knobs.number("budget", 10) / 100 * float(np.median(found.spent)), 1e-6)
    sizes, lines = {"unthrottled": found.size}, []
    for valve, name in wording.VALVES.items():
        held = experiments.weakest_valve(loop, valve, budget, STEPS, 60, seed=SEED)
        if held is None:
            lines.append(f"{name}: no setting holds it.")
        elif held is loop:
            lines.append(f"{name}: not needed.")
        else:
            sizes[name.lower()] = simulate(held, STEPS, 60, seed=SEED).size
            lines.append(f"{name}: {wording.setting(valve, held)}")
    operations = wording.amount(budget)
    st.markdown(f"The weakest setting that keeps 95% of runs under {operations} operations:")
    widgets.bullets(lines)
    components.chart(figures.compared(sizes), "n2m_valves", 320)


def conjecture() -> None:
    st.markdown(
        "Does the time to cross the threshold grow as the log of the context budget T? Here Γ is "
        "T/2. The answer is whatever one assumes of the gain under the threshold, so this settles "
        "nothing."
    )
    fits = {
        "Gain in proportion to the context": crossing_against_log("proportional", seed=SEED),
        "Constant gain": crossing_against_log("constant", seed=SEED),
    }
    components.chart(figures.conjecture(fits), "n2m_conjecture", 320)


def _send_to_diagnose(
    label: str, name: str, outputs: Sequence[Sequence[str]], *, synthetic: bool
) -> None:
    space = workspace.current()
    replaces = OWN in space.documents and not space.illustration
    hint = "It takes the place of the file that you uploaded there." if replaces else None
    if st.button(label, help=hint):
        steps = [step for step, states in enumerate(outputs) for _ in states]
        columns: dict[str, list[Any]] = {"step": steps, "state": list(chain(*outputs))}
        space.offer((Source(name, tables.to_csv(columns, synthetic=synthetic)),), illustration=True)
        st.switch_page("views/diagnose.py")


def strings(loop: Loop) -> None:
    st.markdown("Each message of 256 letters is written from those of the last, and has its Ω.")
    names = measures.MEASURES
    with st.container(horizontal=True, gap="medium"):
        hint = "Neighbour information is only a stand-in for Φ."
        chosen = knobs.choice("measure", names[0], "Ω", [*names, _MIX], hint)
        sharpness, noise = knobs.number("sharpness", 1.15), knobs.number("noise", 0.02)
    run = run_strings(sharpness, noise, 60, seed=SEED)
    weights = np.array([name == chosen for name in names], dtype=float)
    if chosen == _MIX:
        with st.container(horizontal=True, gap="medium"):
            weights = np.array([knobs.number(f"weight{at}", 1) for at in range(len(names))])
    size = run.size(weights, loop.delta)
    series = {"Ω": run.measures @ weights, "Size of the context": size[1:]}
    components.chart(figures.side_by_side(np.arange(1.0, len(size)), series), "n2m_strings", 260)
    letters = [[chr(ord("a") + letter) for letter in row] for row in run.messages.tolist()]
    st.code(f"first: {''.join(letters[0][:70])}\nlast:  {''.join(letters[-1][:70])}", language=None)
    st.caption(
        f"Regime: {wording.regime_of(size[:, None])!s}. Compression gain rewards repetition; "
        "random letters gain nothing, against the paper's Lemma 2."
    )
    _send_to_diagnose("Diagnose these messages", "n2m_letters.csv", letters, synthetic=True)
    hint = "As UTF-8 bytes. KL compares its second half with its first."
    if text := st.text_area("Measure your own text", max_chars=50_000, help=hint):
        data = list(text.encode("utf-8", "replace"))
        values = measures.all_measures(data, data, 256)
        values[2] = measures.symmetrised_kl(data[len(data) // 2 :], data[: len(data) // 2], 256)
        widgets.table({"Measure": names, "Ω": list(map(float, values))}, "Your text's measures")


def language_model() -> None:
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
    growth = {mode: np.r_[0, tokens.cumsum()][:, None] for mode, tokens in added.items()}
    components.chart(figures.compared(growth, "tokens"), "n2m_model", 260)
    with widgets.row():
        hint = "About a minute on a CPU. The first run downloads the model."
        again = st.button("Run a new one", help=hint)
        words = [re.findall(r"\w+", reply["text"].lower()) for reply in record["greedy"]]
        label = "Diagnose the greedy run's words"
        _send_to_diagnose(label, "n2m_greedy_words.csv", words, synthetic=False)
    if again:
        progress = widgets.progress_bar()
        try:
            st.session_state["n2m_record"] = self_feedback.run(record["seed"] + 1, progress)
            st.rerun()
        except InputError as error:
            widgets.problem(str(error), "It could not run.")


def own_log() -> None:
    hint = "CSV or JSON with t, ctx_len and optionally omega."
    upload = st.file_uploader("A log of your own loop", max_upload_size=100, help=hint)
    if upload is None:
        return
    read = partial(read_growth_log, Source(upload.name, upload.getvalue()))
    try:
        log = widgets.remembered("growth_log", upload.file_id, read)
    except InputError as error:
        widgets.problem(str(error))
        return
    st.subheader(wording.HEADLINES[wording.regime_of_log(log)], anchor=False)
    st.caption(
        f"The best fit to the last three quarters of its {len(log.t):,} steps. It says nothing of "
        "later ones."
    )
    series = {"Size of the context": log.size} | ({} if log.omega is None else {"Ω": log.omega})
    components.chart(figures.side_by_side(log.t, series), "n2m_log", 280)


if __name__ == "__main__":
    main()
