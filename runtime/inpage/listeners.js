// Tell the engine two things that only the page's own JavaScript world knows: which elements have pointer listeners,
// and which have closed shadow roots. This is part of the watcher.
//
// The two worlds share the DOM but no variables, so they communicate through events. The events are dispatched on
// `performance`, because `document.open()` does not remove its listeners.

const POINTER_EVENTS = new Set(
  "click dblclick contextmenu mousedown mouseup mouseenter mouseover pointerdown pointerup pointerenter".split(" "),
);
const POINTER_HANDLERS = [...POINTER_EVENTS].map((type) => `on${type}`);
const MIN_EVENT_TYPES_AT_FRAMEWORK_ROOT = 8;

const { FocusEvent, WeakMap } = window;
const eventBus = performance;
const listeners = new WeakMap();
const closedRoots = new WeakMap();

function tellEngine(what, node) {
  eventBus.dispatchEvent(new FocusEvent(`bimode:${what}`, { relatedTarget: node }));
}

/**
 * Return whether an element listens for the pointer. The root element of a framework such as React does not count: it
 * listens for every type of event on behalf of its descendants.
 */
function hasPointerListener(element) {
  const own = listeners.get(element) ?? [];
  if (
    own.length >= MIN_EVENT_TYPES_AT_FRAMEWORK_ROOT &&
    new Set(own.map(({ type }) => type)).size >= MIN_EVENT_TYPES_AT_FRAMEWORK_ROOT
  )
    return false;
  return own.length > 0 || POINTER_HANDLERS.some((name) => element[name]);
}

/** Report to the engine each element under `root` that has a pointer listener or a closed shadow root. */
function survey(root) {
  const visit = (element) => {
    if (hasPointerListener(element)) tellEngine("listens", element);
    const closed = closedRoots.get(element);
    if (closed) tellEngine("closed", closed);
    const shadowRoot = closed ?? element.shadowRoot;
    if (shadowRoot) survey(shadowRoot);
  };
  if (root.nodeType === Node.ELEMENT_NODE) visit(root);
  root.querySelectorAll("*").forEach(visit);
}

eventBus.addEventListener("bimode:survey", (event) => survey(event.relatedTarget));

for (const name of ["addEventListener", "removeEventListener"]) {
  intercept(EventTarget.prototype, name, (change, self, values) => {
    const [type, listener] = values;
    if (POINTER_EVENTS.has(type) && self instanceof Element) {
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
