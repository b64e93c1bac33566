// What an element is: its children as drawn, its role, its name and its state.
//
// Roles and names are Playwright's, so that what a snapshot shows is what `get_by_role` finds.

const words = (text) => new Set(text.split(" "));
const CONTROLS = words(
  "button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio scrollbar " +
    "searchbox slider spinbutton switch tab textbox treeitem",
);
const FIELDS = words("combobox searchbox spinbutton textbox editable");
const NEVER_DRAWN = words("script style template noscript head title desc defs metadata");
const FRAMES = words("iframe frame");
const OPAQUE = words("canvas video audio object embed");
const NAMED_BY_MARKUP = words("img svg fieldset table figure progress meter output");
const TELLING_TYPES = words("date time month week datetime-local color file password");
const ARIA_STATES = ["checked", "expanded", "pressed", "selected", "invalid", "required", "readonly", "sort"];
const MASK = "••••••••";

const listening = new WeakMap(); // By element, the last survey that found it listening.
const closedRoots = new WeakMap();
let surveys = 0;

/** Ask the page's own world about everything under `roots`. See listeners.js. */
function survey(roots) {
  surveys++;
  for (const root of roots) performance.dispatchEvent(new FocusEvent("bimode:survey", { relatedTarget: root }));
}

function hearSurveys() {
  performance.addEventListener("bimode:listens", (event) => listening.set(event.relatedTarget, surveys));
  performance.addEventListener("bimode:closed", ({ relatedTarget: root }) => closedRoots.set(root.host, root));
}

const listens = (element) => listening.get(element) === surveys;
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const shadowOf = (element) => element.shadowRoot ?? closedRoots.get(element);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const isNativeField = (element) => /^(input|select|textarea)$/.test(element.localName);
const isToggle = (element) => element.localName === "input" && /^(checkbox|radio)$/.test(element.type);
const isWorkedByLabel = (element) => isToggle(element) || (element.localName === "input" && element.type === "file");
const isPassword = (element) => element.localName === "input" && element.type === "password";

/** On one line, and without the private characters of icon fonts. */
const tidy = (text) =>
  text
    .replace(/[\u200b\u00ad\ue000-\uf8ff]/g, "")
    .replace(/\s+/g, " ")
    .trim();

function childrenOf(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  if (assigned.length) return assigned;
  const children = [];
  for (let child = (shadowOf(element) ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** The element and its ancestors, through shadow roots. */
function lineage(element) {
  const line = [];
  for (let each = element; each; each = parentOf(each)) line.push(each);
  return line;
}

const isInside = (element, ancestor) => lineage(element).includes(ancestor);

/** Whether it has a neighbour of its own kind, as a card in a list has. */
function isRepeated(element) {
  const kindOf = (each) => each.getAttribute("class")?.trimStart().split(" ", 1)[0]; // Later classes are often states.
  const isAlike = (other) => other?.localName === element.localName && kindOf(other) === kindOf(element);
  return isAlike(element.previousElementSibling) || isAlike(element.nextElementSibling);
}

function roleOf(element) {
  if (FRAMES.has(element.localName)) return "iframe";
  const role = playwright.roleOf(element);
  if (CONTROLS.has(role)) return role;
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "editable";
  if (element.localName === "body" && element.isContentEditable) return "editable"; // In design mode.
  if (element.localName === "summary") return "summary";
  if (OPAQUE.has(element.localName) && !role) return element.localName;
  return role && role !== "none" && role !== "presentation" ? role : "generic";
}

/** A heading or a cell is named by its content, which is shown anyway. */
function nameOf(element, role) {
  if (role === "iframe") return "";
  const labelled = ["aria-label", "aria-labelledby", "title"].some((name) => element.hasAttribute(name));
  if (!labelled && !CONTROLS.has(role) && role !== "summary" && !NAMED_BY_MARKUP.has(element.localName)) return "";
  const name = playwright.nameOf(element) || element.getAttribute("aria-label") || "";
  return tidy(name || (role === "generic" ? (element.getAttribute("title") ?? "") : ""));
}

function statesOf(element, role) {
  const states = {};
  if (element.hasAttributes()) {
    for (const state of ARIA_STATES) {
      const value = element.getAttribute(`aria-${state}`);
      if (value && !/^(false|undefined|none)$/.test(value)) states[state] = value === "true" || value;
    }
  }
  if (isToggle(element)) states.checked = element.indeterminate ? "mixed" : element.checked;
  if (element.localName === "option") states.selected = element.selected;
  if (role === "summary") states.expanded = Boolean(element.parentElement?.open);
  if (CONTROLS.has(role) && element.matches(":disabled")) states.disabled = true;
  if (!isNativeField(element)) return states;
  if (element.required) states.required = true;
  if (element.readOnly) states.readonly = true;
  if (element.multiple) states.multiple = true;
  // The browser says this in a bubble that is no part of the page.
  if (element.matches(":user-invalid")) states.invalid = element.validationMessage;
  if (TELLING_TYPES.has(element.type)) states.type = element.type;
  return states;
}

function valueOf(element, role) {
  if (isPassword(element)) return element.value && MASK;
  if (element.localName === "input" && element.type === "file") return [...element.files].map((f) => f.name).join(", ");
  if (element.localName === "input" && (isToggle(element) || role === "button")) return "";
  if (/^(input|textarea)$/.test(element.localName)) return element.value;
  if (element.matches("progress[value], meter[value]")) return `${element.value} of ${element.max}`;
  return element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow") ?? "";
}

function detailsOf(element, role, name) {
  const placeholder = element.getAttribute("placeholder") ?? element.getAttribute("aria-placeholder") ?? "";
  return {
    value: valueOf(element, role),
    placeholder: tidy(placeholder) !== name && placeholder,
    level: role === "heading" && (Number(element.ariaLevel ?? element.localName[1]) || 2),
    url: role === "link" && urlOf(element),
  };
}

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

/** For a control with no words at all, such as an icon: what its author called it. */
function hintOf(element) {
  const inner = (selector, attribute) => element.querySelector(selector)?.getAttribute(attribute);
  const icon = inner("use", "href") ?? inner("[class]", "class");
  const hint = element.getAttribute("name") || element.id || icon || element.getAttribute("class") || "";
  return tidy(hint).slice(0, 40);
}

/**
 * Run `action` while `labels` is answered from one index. The browser searches the whole document for each
 * control's labels, and every name asks for them. This world's prototypes are not the page's.
 */
function withIndexedLabels(action) {
  const indexes = new Map();
  function get() {
    const root = this.getRootNode();
    if (!indexes.has(root))
      indexes.set(
        root,
        Map.groupBy(root.querySelectorAll("label"), (label) => label.control),
      );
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
