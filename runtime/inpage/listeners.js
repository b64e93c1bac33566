// Tell a snapshot what only the page's own world knows: which elements listen, and the closed shadow roots.
//
// Worlds share the DOM but no variables, so they talk in events. `performance` carries them because
// `document.open()` leaves its listeners alone.

const POINTING = new Set(
  "click dblclick contextmenu mousedown mouseup mouseenter mouseover pointerdown pointerup pointerenter".split(" "),
);
const HANDLERS = [...POINTING].map((type) => `on${type}`);
const LEAST_AT_A_ROOT = 8;

const { FocusEvent, WeakMap } = window;
const carrier = performance;
const listeners = new WeakMap();
const closedRoots = new WeakMap();

function tell(what, node) {
  carrier.dispatchEvent(new FocusEvent(`bimode:${what}`, { relatedTarget: node }));
}

/** A framework listens at its root for every kind of event, on behalf of what is inside. */
function takesPointer(element) {
  const own = listeners.get(element) ?? [];
  if (own.length >= LEAST_AT_A_ROOT && new Set(own.map(({ type }) => type)).size >= LEAST_AT_A_ROOT) return false;
  return own.length > 0 || HANDLERS.some((name) => element[name]);
}

function survey(root) {
  const visit = (element) => {
    if (takesPointer(element)) tell("listens", element);
    const closed = closedRoots.get(element);
    if (closed) tell("closed", closed);
    if (closed ?? element.shadowRoot) survey(closed ?? element.shadowRoot);
  };
  if (root.nodeType === Node.ELEMENT_NODE) visit(root);
  root.querySelectorAll("*").forEach(visit);
}

carrier.addEventListener("bimode:survey", (event) => survey(event.relatedTarget));

for (const name of ["addEventListener", "removeEventListener"]) {
  intercept(EventTarget.prototype, name, (change, self, values) => {
    const [type, listener] = values;
    if (POINTING.has(type) && self instanceof Element) {
      const others = (listeners.get(self) ?? []).filter((each) => each.type !== type || each.listener !== listener);
      listeners.set(self, name === "addEventListener" ? [...others, { type, listener }] : others);
    }
    return Reflect.apply(change, self, values);
  });
}

intercept(Element.prototype, "attachShadow", (attach, self, values) => {
  const root = Reflect.apply(attach, self, values);
  if (root.mode === "closed") closedRoots.set(self, root);
  observe(root);
  return root;
});
