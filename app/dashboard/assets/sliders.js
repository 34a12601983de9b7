// The threshold sliders. Python hears of a value on release; the page, at once.

import { component, element } from "./dom.js";
import { drag } from "./drag.js";

const KEY_PAUSE_MS = 150;
const LIMITS = { h_min: [0, 1e6], d_max: [0, 1], epsilon: [0.001, 0.999], warn_loss: [0.001, 1], max_loss: [0.001, 1] };

class Row {
  constructor(parent, name, owner) {
    this.root = element("div", "cs-slider", parent);
    const top = element("div", "cs-slider-top", this.root);
    this.label = element("label", "", top);
    this.typed = element("input", "", top);
    const track = element("div", "cs-track", this.root);
    this.colours = element("div", "cs-colours", track);
    this.colours.setAttribute("aria-hidden", "true");
    this.range = element("input", "", track);
    this.help = element("div", "cs-help", this.root);
    this.holds = element("div", "cs-help cs-holds", this.root);

    this.range.id = this.label.htmlFor = `cs-${name}`;
    this.help.id = `cs-${name}-help`;
    this.range.type = "range";
    this.range.setAttribute("aria-describedby", this.help.id);
    Object.assign(this.typed, { type: "number", id: `cs-${name}-typed`, step: "any" });
    [this.typed.min, this.typed.max] = LIMITS[name];

    let byPointer = false;
    this.range.onpointerdown = () => {
      drag.held = name;
      byPointer = true;
    };
    this.range.addEventListener("keydown", () => (byPointer = false));
    // This one loses the focus only after the next has been taken in hand.
    const letGo = () => {
      if (drag.held === name) drag.held = false;
    };
    for (const end of ["pointerup", "pointercancel", "blur"]) {
      this.range.addEventListener(end, letGo);
    }
    this.range.oninput = () => {
      this.showValue(this.range.valueAsNumber);
      owner.move(name, this.range.valueAsNumber);
    };
    this.range.onchange = () => owner.commit(byPointer ? 0 : KEY_PAUSE_MS);
    // The browser sends no change for the digits that were there, though they may be a rounding.
    let edited = false;
    this.typed.oninput = () => (edited = true);
    this.typed.onkeydown = ({ key }) => key === "Enter" && edited && this.typed.onchange();
    this.typed.onblur = () => edited && this.typed.onchange();
    this.typed.onchange = () => {
      edited = false;
      if (this.typed.value === "" || !this.typed.reportValidity()) return this.showValue(this.slider.value);
      this.range.value = this.typed.value;
      owner.move(name, this.typed.valueAsNumber);
      owner.commit(0);
    };
  }

  update(slider, busy) {
    this.slider = slider;
    this.label.textContent = slider.label;
    this.typed.setAttribute("aria-label", `${slider.label}, typed`);
    this.help.textContent = slider.help;
    this.colourTrack();
    if (busy) return;
    Object.assign(this.range, { min: slider.low, max: slider.high, step: slider.step });
    this.range.value = slider.value;
    this.showValue(slider.value);
  }

  sceneAt(value) {
    const at = (value - this.slider.low) / this.slider.step;
    if (Math.abs(at - Math.round(at)) < 1e-6) return drag.tables[this.slider.basis]?.[Math.round(at)];
  }

  // The track takes the colour of the verdict at each position, with its shape where there is room.
  colourTrack() {
    const table = drag.tables[this.slider.basis];
    this.root.dataset.ready = Boolean(table);
    if (table === this.painted || (!table && this.slider.basis)) return;
    const holds = table?.every(({ banner }) => banner.headline === table[0].banner.headline);
    this.reason = holds ? this.slider.holds : "";
    this.painted = table;
    this.colours.replaceChildren();
    let stretch;
    table?.forEach(({ track: { verdict, colour, shape } }, at) => {
      if (stretch?.title !== verdict) {
        stretch = element("span", "", this.colours);
        stretch.title = verdict;
        stretch.style.background = colour;
      }
      const width = Number(stretch.style.flexGrow) + (at % (table.length - 1) ? 1 : 0.5);
      stretch.style.flexGrow = width;
      stretch.textContent = width > table.length / 14 ? shape : "";
    });
  }

  showValue(value) {
    // A value that was typed keeps all its digits; a computed default has more than it deserves.
    const least = Math.max(3, Math.ceil(-Math.log10(this.slider.step)));
    const exact = [2, 3, 4, 5, 6].find((digits) => Number(value.toFixed(digits)) === value);
    this.typed.value = value.toFixed(value === this.slider.default && exact !== 2 ? least : (exact ?? least));
  }
}

class Sliders {
  constructor(parent) {
    this.root = element("div", "cs-sliders", parent);
    this.rows = new Map();
    // Values that Python has not yet confirmed. Each message repeats them all, so none is lost.
    this.unconfirmed = {};
    drag.onTables = () => {
      for (const row of this.rows.values()) row.colourTrack();
      this.sayWhy();
      if (drag.held && this.moved) this.move(...this.moved);
    };
  }

  update({ sliders }) {
    if (String(sliders.map(({ name }) => name)) !== String([...this.rows.keys()])) {
      // Other data has other sliders.
      this.root.replaceChildren();
      this.rows.clear();
      this.unconfirmed = {};
      this.moved = null;
      drag.held = false;
    }
    for (const slider of sliders) {
      // The next slider may be in hand before the last one's value is confirmed.
      const waiting = this.timer || drag.held === slider.name;
      if (!this.rows.has(slider.name)) this.rows.set(slider.name, new Row(this.root, slider.name, this));
      if (!waiting && this.unconfirmed[slider.name] === slider.value) delete this.unconfirmed[slider.name];
      this.rows.get(slider.name).update(slider, slider.name in this.unconfirmed);
    }
    this.sayWhy();
  }

  // Under each slider that cannot change the headline. A reason is given once.
  sayWhy() {
    let above;
    for (const { reason, holds } of this.rows.values()) {
      const told = reason === above ? "The headline holds here too." : `The headline holds at any value: ${reason}.`;
      holds.textContent = reason ? told : "";
      above = reason;
    }
  }

  move(name, value) {
    const row = this.rows.get(name);
    this.unconfirmed[name] = value;
    this.moved = [name, value];
    // A table holds for the other sliders' confirmed values only.
    const alone = Object.keys(this.unconfirmed).length === 1;
    drag.preview({ name, value, scene: alone ? row.sceneAt(value) : undefined });
  }

  commit(delay) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = this.moved = null;
      const changed = ([name, value]) => this.rows.get(name).slider.value !== value;
      const values = { ...this.unconfirmed };
      this.unconfirmed = Object.fromEntries(Object.entries(values).filter(changed));
      this.send(values);
    }, delay);
  }

  remove() {
    clearTimeout(this.timer);
    drag.held = false;
    this.root.remove();
  }
}

export default component(Sliders);
