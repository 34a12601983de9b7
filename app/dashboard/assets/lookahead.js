// Fetches Python's verdict for every slider position. It draws nothing.

import { decoded } from "./dom.js";
import { drag } from "./drag.js";

const SETTLE_MS = 120;
const timers = new WeakMap();

export default function ({ data: bytes, parentElement, setTriggerValue }) {
  const data = decoded(bytes);
  drag.setTables(data.tables);
  const cancel = () => clearTimeout(timers.get(parentElement));
  cancel();
  if (data.wanted.some((key) => !(key in data.tables))) {
    timers.set(parentElement, setTimeout(() => setTriggerValue("event", data.wanted), SETTLE_MS));
  }
  return cancel;
}
