// Fetches Python's verdict for every slider position. It draws nothing.

import { drag } from "./drag.js";

const SETTLE_MS = 120;
let timer;

export default function ({ data, setTriggerValue }) {
  drag.setTables(data.tables);
  clearTimeout(timer);
  if (data.wanted.some((key) => !(key in data.tables))) {
    timer = setTimeout(() => setTriggerValue("event", data.wanted), SETTLE_MS);
  }
  return () => clearTimeout(timer);
}
