// Text only ever enters the page as textContent, so users' names stay text.

export function element(tag, className, parent, text) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  parent?.append(node);
  return node;
}

export const decoded = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

// Streamlit calls a component again with each new set of data. This builds a View once for each
// place on the page, then hands it every update.
export function component(View) {
  const views = new WeakMap();
  return (context) => {
    const parent = context.parentElement;
    if (!views.has(parent)) views.set(parent, new View(parent));
    const view = views.get(parent);
    view.send = (value) => context.setTriggerValue("event", value);
    view.update(decoded(context.data));
    view.latestCall = context;
    return () => {
      // If data arrives while the module loads, Streamlit cleans up the first call after the second.
      if (view.latestCall !== context) return;
      view.remove();
      views.delete(parent);
    };
  };
}
