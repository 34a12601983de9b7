// The verdict card: the headline, its reasons, the next step and the conditions.

import { component, element } from "./dom.js";
import { drag } from "./drag.js";

const LONG_HEADLINE = 58;
const SIGNS = { past: "■", triggered: "■", advisory: "▲", within: "○", ok: "○", off: "–" };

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
    this.findings = element("div", "cs-findings", this.reasons);
    this.nextLine = element("p", "", this.reasons);
    this.lead = element("b", "", this.nextLine);
    this.next = element("span", "", this.nextLine);
    this.conditions = element("div", "cs-conditions", this.root);
    // The panels take the room that is left, but do not redraw in the middle of a drag.
    this.resizes = new ResizeObserver(() => this.tellHeight());
    this.resizes.observe(this.root);
    this.stopListening = drag.listen(({ scene }) => scene && !this.data?.fixed && this.preview(scene));
  }

  update(data) {
    this.data = data;
    this.badge.hidden = !data.synthetic;
    this.reasons.hidden = !(data.summary || data.next);
    this.nextLine.hidden = !data.next;
    this.root.classList.toggle("cs-minor", Boolean(data.minor));
    this.headline.ariaLevel = data.minor ? 2 : 1;
    this.summary.textContent = data.summary ?? "";
    this.findings.replaceChildren();
    for (const [title, text] of data.findings ?? []) {
      const line = element("p", "", this.findings);
      element("b", "", line, `${title}: `);
      element("span", "", line, text).dataset.title = title;
    }
    this.lead.textContent = `${data.lead ?? "Next"}: `;
    this.next.textContent = data.next ?? "";
    if (!drag.held) this.show(data);
    this.tellHeight();
  }

  tellHeight() {
    if (drag.held || !this.root.offsetHeight) return;
    document.documentElement.style.setProperty("--cs-verdict-height", `${this.root.offsetHeight}px`);
  }

  preview(scene) {
    this.show({ ...scene.banner, conditions: this.data.conditions && scene.conditions });
    for (const text of this.findings.querySelectorAll("span")) {
      text.textContent = scene.findings?.[text.dataset.title] ?? text.textContent;
    }
  }

  show({ verdict, shape, colour, headline, conditions }) {
    this.root.dataset.verdict = verdict;
    this.root.style.setProperty("--verdict", colour);
    this.shape.textContent = shape;
    this.headline.textContent = headline;
    this.headline.classList.toggle("cs-long", headline.length > LONG_HEADLINE);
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
    this.resizes.disconnect();
    this.root.remove();
  }
}

export default component(Verdict);
