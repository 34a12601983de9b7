// Holds back a click on a download button until Python has drawn the page again, and asks for
// the page anew when a lost connection is back. It draws nothing.

import { component } from "./dom.js";

const BUTTONS = '[data-testid="stDownloadButton"] button';
const CONNECTION = "data-test-connection-state";
const SCRIPT = "data-test-script-state";
const IDLE_MS = 1000;
// These outlive the gate, which may be built anew in the very run that a click waits for.
let held = [];
let asked = null;
let passing = false;

class Gate {
  constructor() {
    this.hold = (event) => {
      const button = event.target.closest?.(BUTTONS);
      if (!button || passing) return;
      event.stopPropagation();
      const click = { button, label: button.textContent };
      held = [...held.filter((earlier) => earlier.label !== click.label), click];
      this.ask();
    };
    document.addEventListener("click", this.hold, true);

    const app = document.querySelector(`[${CONNECTION}]`);
    this.observer = new MutationObserver((changes) => {
      clearTimeout(this.timer);
      if (app.getAttribute(CONNECTION) !== "CONNECTED") return;
      // The session may be gone, and is rebuilt sooner if that starts before the user acts.
      if (changes.some((change) => change.attributeName === CONNECTION)) this.ask();
      // The run that carried a click may have been cut short by a later one.
      else if (app.getAttribute(SCRIPT) === "notRunning") {
        this.timer = setTimeout(() => held.length && this.ask(), IDLE_MS);
      }
    });
    this.observer.observe(app, { attributeFilter: [CONNECTION, SCRIPT] });
  }

  // Each run voids the downloads of the one before, so only the last that was asked for counts.
  ask() {
    asked = Math.random();
    // The field that a click has left sends its value first.
    setTimeout(() => this.send(asked));
  }

  update({ seen }) {
    if (seen !== asked) return;
    const due = held.splice(0);
    setTimeout(() => {
      passing = true;
      for (const { button, label } of due) {
        const namesake = [...document.querySelectorAll(BUTTONS)].find((other) => other.textContent === label);
        (button.isConnected ? button : namesake)?.click();
      }
      passing = false;
    });
  }

  remove() {
    clearTimeout(this.timer);
    this.observer.disconnect();
    document.removeEventListener("click", this.hold, true);
  }
}

export default component(Gate);
