// Holds back a click on a download button until Python has drawn the page again, and asks for
// the page anew when a lost connection is back. It draws nothing.

import { component } from "./dom.js";

const BUTTONS = '[data-testid="stDownloadButton"] button';
const CONNECTION = "data-test-connection-state";
// These outlive the gate, which may be built anew in the very run that a click waits for.
let held = [];
let passing = false;

class Gate {
  constructor() {
    this.hold = (event) => {
      const button = event.target.closest?.(BUTTONS);
      if (!button || passing) return;
      event.stopPropagation();
      const click = { id: Math.random(), button, label: button.textContent };
      held = [...held.filter((each) => each.label !== click.label), click];
      // The field that this click has left sends its value first.
      setTimeout(() => this.send(click.id));
    };
    document.addEventListener("click", this.hold, true);

    // The session may be gone, and is rebuilt sooner if that starts before the user acts.
    const app = document.querySelector(`[${CONNECTION}]`);
    this.connection = new MutationObserver(() => {
      if (app.getAttribute(CONNECTION) === "CONNECTED") this.send(held.at(-1)?.id ?? Math.random());
    });
    this.connection.observe(app, { attributeFilter: [CONNECTION] });
  }

  update({ seen }) {
    const due = held.splice(0, held.findIndex(({ id }) => id === seen) + 1);
    setTimeout(() => {
      passing = true;
      for (const { button, label } of due) {
        const namesake = [...document.querySelectorAll(BUTTONS)].find((each) => each.textContent === label);
        (button.isConnected ? button : namesake)?.click();
      }
      passing = false;
      // The run that carried a click may have been cut short by a later one.
      if (held.length) this.send(held.at(-1).id);
    });
  }

  remove() {
    this.connection.disconnect();
    document.removeEventListener("click", this.hold, true);
  }
}

export default component(Gate);
