// A Plotly chart under a canvas. Plotly redraws only when the series change.

import { component, element } from "./dom.js";
import { drag } from "./drag.js";
import { paint } from "./overlay.js";

const INK = "#1B2028";
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
  doubleClick: "reset",
};

// Under this width, the panels stand one above the other, each this tall with its labels.
const NARROW = 560;
const STACKED = { height: 250, gap: 84 };

function stack(layout, count) {
  const inner = layout.height - layout.margin.t - layout.margin.b;
  const pitch = (inner + STACKED.gap) / count;
  for (let at = 0; at < count; at++) {
    const suffix = at ? at + 1 : "";
    const top = inner - at * pitch;
    layout[`xaxis${suffix}`].domain = [0, 1];
    layout[`yaxis${suffix}`].domain = [Math.max(top - pitch + STACKED.gap, 0) / inner, top / inner];
  }
}

const plotly = new Promise((resolve, reject) => {
  const script = element("script", "", document.head);
  script.onload = () => resolve(window.Plotly);
  script.onerror = reject;
  script.src = new URL("plotly/plotly.min.js", import.meta.url);
});

class Chart {
  constructor(parent) {
    this.root = element("figure", "cs-chart", parent);
    this.legend = element("div", "cs-legend", this.root);
    this.area = element("div", "cs-area", this.root);
    this.plot = element("div", "", this.area);
    this.canvas = element("canvas", "", this.area);
    this.hidden = new Set();
    this.canvas.setAttribute("role", "img");
    this.resizes = new ResizeObserver(() => this.draw());
    this.resizes.observe(this.area);
    this.stopListening = drag.listen((position) => {
      if (!this.data?.followsDrag) return;
      this.position = position;
      this.paint();
    });
  }

  update(data) {
    this.data = data;
    if (!drag.held) this.position = null;
    const hints = data.overlay.panels.map((panel) => panel.hint).join(" ");
    this.canvas.setAttribute("aria-label", `${data.description}. ${hints}`.trim());
    if (!this.drawn && !data.followsDrag) this.area.style.height = `${data.plot.layout.height}px`;
    this.root.classList.toggle("cs-filling", data.followsDrag);
    this.root.classList.toggle("cs-clickable", data.clickable);
    this.showLegend(data.overlay.legend);
    this.draw();
  }

  showLegend({ title, entries }) {
    this.legend.replaceChildren();
    if (title) element("span", "", this.legend, title);
    for (const { name, colour, shape } of entries) {
      const entry = element("button", "", this.legend);
      element("span", "", entry, shape).style.color = colour === INK ? "" : colour;
      entry.append(` ${name}`);
      entry.title = "Show or hide";
      entry.ariaPressed = !this.hidden.has(name);
      entry.onclick = () => {
        if (!this.hidden.delete(name)) this.hidden.add(name);
        entry.ariaPressed = !this.hidden.has(name);
        this.draw();
      };
    }
  }

  async draw() {
    const Plotly = await plotly;
    const width = this.root.clientWidth;
    if (!this.data || !width) return;
    const count = this.data.overlay.panels.length;
    const stacked = count > 1 && width < NARROW;
    const fixed = stacked ? count * STACKED.height : !this.data.followsDrag && this.data.plot.layout.height;
    this.area.style.height = fixed ? `${fixed}px` : "";
    const height = this.area.clientHeight;
    const style = getComputedStyle(this.root);
    this.theme = {
      ink: style.getPropertyValue("--st-text-color").trim() || style.color,
      paper: style.getPropertyValue("--st-background-color").trim(),
      font: style.fontFamily,
    };
    const wanted = JSON.stringify([this.data.plot, this.theme, width, height, [...this.hidden]]);
    if (wanted !== this.drawn) {
      const first = !this.drawn;
      this.drawn = wanted;
      // Plotly writes into what it is given, so it gets a copy.
      const [{ data, layout }, { ink, font }] = JSON.parse(wanted.replaceAll(`"${INK}"`, `"${this.theme.ink}"`));
      for (const trace of data) trace.visible = this.hidden.has(trace.legendgroup) ? "legendonly" : true;
      Object.assign(layout, { width, height, font: { color: ink, family: font, size: 12 } });
      if (stacked) stack(layout, count);
      layout.modebar = { bgcolor: "rgba(0,0,0,0)", color: "#8A8F98", activecolor: ink };
      const zoomed = this.keepZoom(layout);
      await Plotly.react(this.plot, data, layout, CONFIG);
      if (!zoomed) this.whole = String(this.plot._fullLayout.xaxis?.range);
      if (first) this.listen();
    }
    this.paint();
  }

  // Plotly drops a zoom when it is given a new range, so the new range waits until the zoom ends.
  keepZoom(layout) {
    const shown = this.plot._fullLayout;
    const zoomed = shown?.uirevision === layout.uirevision && String(shown.xaxis?.range) !== this.whole;
    if (!zoomed) this.given = structuredClone(layout);
    for (const name of Object.keys(layout).filter((each) => zoomed && each.startsWith("xaxis"))) {
      layout[name].range = structuredClone(this.given[name]?.range ?? layout[name].range);
    }
    return zoomed;
  }

  listen() {
    this.plot.on("plotly_afterplot", () => this.paint());
    this.plot.on("plotly_relayouting", () => this.paint());
    // Plotly's own click event needs a point under hover, so a tap or a redraw would lose it.
    this.plot.addEventListener("click", ({ target, clientX, clientY }) => {
      const subplot = this.data.clickable && this.plot._fullLayout._plots[target.dataset?.subplot];
      if (!subplot || !target.classList.contains("nsewdrag")) return;
      const { xaxis, yaxis } = subplot;
      const { left, top } = this.plot.getBoundingClientRect();
      const [x, y] = [xaxis.p2l(clientX - left - xaxis._offset), yaxis.p2l(clientY - top - yaxis._offset)];
      this.send({ x, y, panel: (xaxis._id.slice(1) || 1) - 1 });
    });
  }

  paint() {
    if (this.plot._fullLayout?.xaxis?._length) {
      paint(this.canvas, this.plot._fullLayout, this.data.overlay, this.position, this.theme);
    }
  }

  remove() {
    this.stopListening();
    this.resizes.disconnect();
    this.data = null;
    window.Plotly?.purge(this.plot);
    this.root.remove();
  }
}

export default component(Chart);
