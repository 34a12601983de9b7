// What a slider that is being moved shares with the verdict and the chart.

const listeners = new Set();

export const drag = {
  // The name of the slider that is in hand, if any.
  held: false,
  tables: {},
  onTables() {},

  setTables(tables) {
    this.tables = tables;
    this.onTables();
  },

  // The listener gets {name, value, scene}; the scene is Python's verdict for that position,
  // or undefined where it has not been worked out.
  listen(listener) {
    listeners.add(listener);
    return () => listeners.delete(listener);
  },

  preview(position) {
    for (const listener of listeners) listener(position);
  },
};
