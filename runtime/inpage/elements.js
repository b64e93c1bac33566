// Read the basic facts about an element: its rendered children, its role, its name and its state.
//
// Roles and names come from Playwright, so that what a snapshot shows is what `get_by_role` finds.

const wordSet = (text) => new Set(text.split(" "));
const CONTROL_ROLES = wordSet(
  "button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio scrollbar " +
    "searchbox slider spinbutton switch tab textbox treeitem",
);
const FIELD_ROLES = wordSet("combobox searchbox spinbutton textbox editable");
const NEVER_DRAWN_TAGS = wordSet("script style template noscript head title desc defs metadata");
const FRAME_TAGS = wordSet("iframe frame");
const OPAQUE_TAGS = wordSet("canvas video audio object embed");
const NAMED_BY_MARKUP_TAGS = wordSet("img svg fieldset table figure progress meter output");
const REPORTED_INPUT_TYPES = wordSet("date time month week datetime-local color file password");
const ARIA_STATES = ["checked", "expanded", "pressed", "selected", "invalid", "required", "readonly", "sort"];
const MASK = "••••••••";

// Maps an element to the number of the last survey that found a pointer listener on it.
const lastSurveyWithListener = new WeakMap();
const closedRoots = new WeakMap();
let surveyCount = 0;

/** Ask the watcher which elements under `roots` have pointer listeners or closed shadow roots (see listeners.js). */
function survey(roots) {
  surveyCount++;
  for (const root of roots) performance.dispatchEvent(new FocusEvent("bimode:survey", { relatedTarget: root }));
}

function receiveSurveyResults() {
  performance.addEventListener("bimode:listens", (event) =>
    lastSurveyWithListener.set(event.relatedTarget, surveyCount),
  );
  performance.addEventListener("bimode:closed", ({ relatedTarget: root }) => closedRoots.set(root.host, root));
}

const hasPointerListener = (element) => lastSurveyWithListener.get(element) === surveyCount;
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const shadowOf = (element) => element.shadowRoot ?? closedRoots.get(element);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const isNativeField = (element) => /^(input|select|textarea)$/.test(element.localName);
const isToggle = (element) => element.localName === "input" && /^(checkbox|radio)$/.test(element.type);
const isOperatedByLabel = (element) => isToggle(element) || (element.localName === "input" && element.type === "file");
const isRootOrBody = (element) => element === document.documentElement || element === document.body;
const isPassword = (element) => element.localName === "input" && element.type === "password";

/** Return text on one line, without invisible characters and without the private characters of icon fonts. */
const cleanText = (text) =>
  text
    .replace(/[\u200b\u00ad\ue000-\uf8ff]/g, "")
    .replace(/\s+/g, " ")
    .trim();

const truncate = (text, maxLength) => (text.length > maxLength ? `${text.slice(0, maxLength)}…` : text);

/** Return an element's child nodes as they are rendered, which means following shadow roots and slots. */
function childrenOf(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  if (assigned.length) return assigned;
  const children = [];
  for (let child = (shadowOf(element) ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** Return the element followed by its ancestors, crossing the boundaries of shadow roots. */
function selfAndAncestors(element) {
  const chain = [];
  for (let each = element; each; each = parentOf(each)) chain.push(each);
  return chain;
}

const isInside = (element, ancestor) => selfAndAncestors(element).includes(ancestor);

/** Return whether an element has an adjacent sibling with the same tag and first class, as a card in a list has. */
function isRepeated(element) {
  const kindOf = (each) => each.getAttribute("class")?.trimStart().split(" ", 1)[0]; // Later classes are often states.
  const isAlike = (other) => other?.localName === element.localName && kindOf(other) === kindOf(element);
  return isAlike(element.previousElementSibling) || isAlike(element.nextElementSibling);
}

/** Return an element's ARIA role, or one of the snapshot's extra roles, such as `iframe`, `editable` or `canvas`. */
function roleOf(element) {
  if (FRAME_TAGS.has(element.localName)) return "iframe";
  const role = playwright.roleOf(element);
  if (CONTROL_ROLES.has(role)) return role;
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "editable";
  // The whole document is in design mode.
  if (element.localName === "body" && element.isContentEditable) return "editable";
  if (element.localName === "summary") return "summary";
  if (OPAQUE_TAGS.has(element.localName) && !role) return element.localName;
  return role && role !== "none" && role !== "presentation" ? role : "generic";
}

/** Return an element's accessible name, or "" if the name would only repeat its content, as a heading's does. */
function nameOf(element, role) {
  if (role === "iframe") return "";
  const labelled = ["aria-label", "aria-labelledby", "title"].some((name) => element.hasAttribute(name));
  if (!labelled && !CONTROL_ROLES.has(role) && role !== "summary" && !NAMED_BY_MARKUP_TAGS.has(element.localName))
    return "";
  let name = playwright.nameOf(element) || element.getAttribute("aria-label");
  if (!name && role === "generic") name = element.getAttribute("title");
  return cleanText(name ?? "");
}

function statesOf(element, role) {
  const states = {};
  if (element.hasAttributes()) {
    for (const state of ARIA_STATES) {
      const value = element.getAttribute(`aria-${state}`);
      if (value && !/^(false|undefined|none)$/.test(value)) states[state] = value === "true" ? true : value;
    }
  }
  if (isToggle(element)) states.checked = element.indeterminate ? "mixed" : element.checked;
  if (element.localName === "option") states.selected = element.selected;
  if (role === "summary") states.expanded = Boolean(element.parentElement?.open);
  if (CONTROL_ROLES.has(role) && element.matches(":disabled")) states.disabled = true;
  if (!isNativeField(element)) return states;
  if (element.required) states.required = true;
  if (element.readOnly) states.readonly = true;
  if (element.multiple) states.multiple = true;
  // The browser shows the validation message in a bubble that is not part of the DOM.
  if (element.matches(":user-invalid")) states.invalid = element.validationMessage;
  if (REPORTED_INPUT_TYPES.has(element.type)) states.type = element.type;
  return states;
}

function valueOf(element, role) {
  if (isPassword(element)) return element.value ? MASK : "";
  if (element.localName === "input" && element.type === "file") return [...element.files].map((f) => f.name).join(", ");
  if (element.localName === "input" && (isToggle(element) || role === "button")) return "";
  if (/^(input|textarea)$/.test(element.localName)) return element.value;
  if (element.matches("progress[value], meter[value]")) return `${element.value} of ${element.max}`;
  return element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow") ?? "";
}

/** Return the value, placeholder, heading level and link target of an element. Those that it lacks are falsy. */
function detailsOf(element, role, name) {
  const placeholder = element.getAttribute("placeholder") ?? element.getAttribute("aria-placeholder") ?? "";
  return {
    value: valueOf(element, role),
    placeholder: cleanText(placeholder) === name ? "" : placeholder,
    level: role === "heading" ? headingLevelOf(element) : 0,
    url: role === "link" ? urlOf(element) : "",
  };
}

function headingLevelOf(heading) {
  const digitInTag = heading.localName[1];
  return Number(heading.ariaLevel ?? digitInTag) || 2;
}

/** Return a link's target in the shortest form that is clear, given the URL of the page. */
function urlOf(link) {
  const href = link.getAttribute("href");
  if (href === null || !URL.canParse(href, document.baseURI)) return href ?? "";
  const url = new URL(href, document.baseURI);
  if (/^(data|javascript):$/.test(url.protocol)) return `${url.protocol}…`;
  if (url.origin !== location.origin || url.origin === "null") return url.href;
  // A link within the tab's own page needs only what differs from the address in the snapshot's first line.
  if (window === top && url.pathname === location.pathname) {
    if (url.hash && url.search === location.search) return url.hash;
    if (url.search) return url.search + url.hash;
  }
  return url.pathname + url.search + url.hash;
}

/** Return a clue to the purpose of a control that has no text, such as an icon: its name, its id or its class. */
function hintOf(element) {
  const inner = (selector, attribute) => element.querySelector(selector)?.getAttribute(attribute);
  const icon = inner("use", "href") ?? inner("[class]", "class");
  const hint = element.getAttribute("name") || element.id || icon || element.getAttribute("class") || "";
  return cleanText(hint).slice(0, 40);
}

/**
 * Run `action` with a faster `labels` property on form controls, which looks labels up in an index. The browser's own
 * version searches the whole document for each control, and computing a name always calls it. The page is not affected,
 * because the isolated world has its own prototypes.
 */
function withIndexedLabels(action) {
  const indexes = new Map();
  function get() {
    const root = this.getRootNode();
    if (!indexes.has(root)) {
      const labelsByControl = Map.groupBy(root.querySelectorAll("label"), (label) => label.control);
      indexes.set(root, labelsByControl);
    }
    return indexes.get(root).get(this) ?? [];
  }
  const kinds = [HTMLButtonElement, HTMLInputElement, HTMLSelectElement, HTMLTextAreaElement];
  const originals = kinds.map(({ prototype }) => [prototype, Object.getOwnPropertyDescriptor(prototype, "labels")]);
  for (const [prototype] of originals) Object.defineProperty(prototype, "labels", { get, configurable: true });
  try {
    return action();
  } finally {
    for (const [prototype, original] of originals) Object.defineProperty(prototype, "labels", original);
  }
}
