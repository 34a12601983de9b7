// The report alone, a screen at a time. It has the keyboard from the start, so it must hand Esc on.

import { component, element } from "./dom.js";

// Each screen is a column, so the browser keeps pictures, paragraphs and rows whole.
const SCREENS = `
  html { font-size: clamp(15px, 2.9vh, 30px); overflow: hidden; }
  body { height: 100vh; display: flex; flex-direction: column; }
  main { flex: 1; min-height: 0; width: 100vw; max-width: none; margin: 0; padding: 0.5rem 0;
    overflow: hidden; columns: 100vw; column-gap: 0; column-fill: auto; }
  main > * { padding-inline: 6vw; }
  section + section { break-before: column; }
  section > *, tr, li { break-inside: avoid; }
  h1 { margin: 0; }
  h2 { margin-top: 0.5rem; }
  h2, h3, thead { break-after: avoid; }
  figure svg { display: block; width: 100%; height: auto; max-height: 62vh; }
  footer { max-width: none; margin: 0; padding: 0.2rem 6vw; text-align: right; }
  button { font: inherit; margin-left: 0.6rem; }
`;
const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1 };

class Present {
  constructor(parent) {
    this.frame = element("iframe", "", parent);
    this.frame.title = "The audit report";
    this.frame.style.cssText = "display: block; width: 100%; height: calc(100vh - 4.6rem); border: 0; background: #fff";
    this.frame.onload = () => this.paginate(this.frame.contentWindow);
  }

  paginate(inside) {
    const main = inside.document.querySelector("main");
    const footer = inside.document.querySelector("footer");
    if (!main) return;
    element("style", "", inside.document.head).textContent = SCREENS;
    const counter = element("span", "", footer);
    let screen = 0;
    const turn = (step) => {
      const screens = Math.round(main.scrollWidth / main.clientWidth);
      screen = Math.max(0, Math.min(screen + step, screens - 1));
      main.scrollLeft = screen * main.getBoundingClientRect().width;
      counter.textContent = ` · screen ${screen + 1} of ${screens}`;
    };
    for (const [label, step] of [["Back", -1], ["Next", 1]]) {
      Object.assign(element("button", "", footer), { textContent: label, onclick: () => turn(step) });
    }
    inside.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.send("leave");
      if (!(event.key in STEPS)) return;
      event.preventDefault();
      turn(STEPS[event.key]);
    });
    inside.addEventListener("resize", () => turn(0));
    turn(0);
    inside.focus();
  }

  update({ html }) {
    if (this.frame.srcdoc !== html) this.frame.srcdoc = html;
  }

  remove() {
    this.frame.remove();
  }
}

export default component(Present);
