// The verdict card: the headline, its reasons, the next step and the three conditions.

import { component, element } from "./dom.js";
import { drag } from "./drag.js";

const SIGNS = { met: "■", triggered: "■", advisory: "▲", "not met": "○", ok: "○", off: "–" };

class Verdict {
  constructor(parent) {
    this.root = element("section", "cs-verdict", parent);
    const card = element("div", "cs-card", this.root);
    const title = element("div", "cs-title", card);
    title.setAttribute("role", "status");
    this.shape = element("span", "cs-shape", title);
    this.shape.setAttribute("aria-hidden", "true");
    this.headline = element("h1", "cs-headline", title);
    this.badge = element("span", "cs-badge", title, "Synthetic data");
    this.reasons = element("div", "cs-reasons", card);
    this.summary = element("p", "", this.reasons);
    const next = element("p", "", this.reasons);
    this.lead = element("b", "", next);
    this.next = element("span", "", next);
    this.conditions = element("div", "cs-conditions", this.root);
    this.stopListening = drag.listen(({ scene }) => scene && this.preview(scene));
  }

  update(data) {
    this.data = data;
    this.badge.hidden = !data.synthetic;
    this.reasons.hidden = !data.summary;
    this.summary.textContent = data.summary ?? "";
    this.lead.textContent = `${data.lead ?? "Next"}: `;
    this.next.textContent = data.next ?? "";
    if (!drag.held) this.show(data);
  }

  preview(scene) {
    this.show({ ...scene.banner, conditions: this.data.conditions && scene.conditions });
  }

  show({ verdict, shape, colour, headline, conditions }) {
    this.root.dataset.verdict = verdict;
    this.root.style.setProperty("--verdict", colour);
    this.shape.textContent = shape;
    this.headline.textContent = headline;
    // The reasons are written on release; until then they may belong to another verdict.
    this.reasons.classList.toggle("cs-stale", headline !== this.data.headline);
    this.conditions.hidden = !conditions;
    this.conditions.replaceChildren();
    for (const { name, comparison, status } of conditions ?? []) {
      const box = element("div", "cs-condition", this.conditions);
      box.dataset.status = status;
      element("span", "cs-name", box, name);
      element("b", "", box, comparison);
      element("span", "cs-status", box, `${SIGNS[status] ?? "?"} ${status}`);
    }
  }

  remove() {
    this.stopListening();
    this.root.remove();
  }
}

export default component(Verdict);
