// Widgets that are drawn by one element and worked through another.
//
// A code editor or a select of a page's own making keeps the keyboard's focus in a field that cannot be
// seen, and draws the text itself. To a person the two are one control, and so they get one ref.

const MAY_BE_UNSEEN = "textarea, input[type=range], [role=textbox], [role=combobox], [role=searchbox]";
const ANY_CONTROL = "a[href], button, input, select, textarea, [role=textbox], [role=combobox]";
const WIDEST_UNSEEN = 12;
const MOST_WIDGET_LEVELS = 3;
const MOST_WIDGET_ELEMENTS = 500;
const LEAST_UNDRAWN_HEIGHT = 100;

const fieldByHandle = new WeakMap();

/** A checkbox has a label to stand for it, and a field that no keyboard reaches is a trap for robots. */
function isUnseenField(element) {
  if (!element.matches(MAY_BE_UNSEEN) || element.ariaHidden === "true") return false;
  if (element.getAttribute("tabindex") === "-1" || !element.checkVisibility({ visibilityProperty: true })) return false;
  if (element.editContext && !element.firstElementChild) return true;
  const isNarrow = boxOf(element).width <= WIDEST_UNSEEN;
  const style = getComputedStyle(element);
  return isNarrow || isClippedAway(style) || (style.position === "absolute" && liesOverItsValue(element));
}

function liesOverItsValue(field) {
  const box = field.parentElement;
  if (field.localName !== "input" || field.role !== "combobox" || !box?.innerText?.trim()) return false;
  return !box.closest("label") && !box.querySelector("label") && box.querySelectorAll(ANY_CONTROL).length === 1;
}

/** For an unseen field: the `handle` that a person points at, and any `face` that shows its value. Else null. */
function widgetOf(field) {
  if (!isUnseenField(field)) return null;
  const isPage = (each) => each === document.body || each === document.documentElement;
  const around = lineage(field)
    .slice(1, 1 + MOST_WIDGET_LEVELS)
    .filter((each) => !isPage(each) && hasSize(each));
  const isTheOnlyField = (each) =>
    [...each.querySelectorAll(ANY_CONTROL)].every((other) => other === field || other.ariaHidden);
  let [handle] = around;
  let face = handle && roleOf(field) === "textbox" && textAreaIn(handle);
  if (!face) {
    const own = around.slice(0, 2).filter(isTheOnlyField);
    const showingValue = roleOf(field) === "combobox" && own.find((each) => each.innerText?.trim());
    handle = showingValue || own[0];
    face = roleOf(field) !== "textbox" && handle; // Other words beside a text field are not its text.
  }
  if (!handle) return null;
  fieldByHandle.set(handle, field);
  return { handle, face };
}

/** The part of an editor over which the pointer is a text cursor, as it is not over the line numbers. */
function textAreaIn(editor) {
  const parts = [...editor.children];
  for (let index = 0; index < Math.min(parts.length, MOST_WIDGET_ELEMENTS); index++) {
    const part = parts[index];
    const isWide = boxOf(part).width > boxOf(editor).width / 3;
    if (!isWide || isNativeField(part)) continue;
    if (getComputedStyle(part).cursor === "text" && hasSize(part)) return part;
    parts.push(...part.children);
  }
  return null;
}

/** The widgets that one walk has come across. */
class Widgets {
  #byFace = new Map();
  #fields = new Set();
  #editors = new Map();

  findIn(root) {
    for (const field of root.querySelectorAll(MAY_BE_UNSEEN)) {
      const widget = widgetOf(field);
      if (!widget?.face) continue;
      this.#byFace.set(widget.face, field);
      this.#fields.add(field);
      if (widget.face !== widget.handle) this.#editors.set(widget.handle, widget.face);
    }
  }

  fieldShownBy = (element) => this.#byFace.get(element);
  faceOfEditor = (element) => this.#editors.get(element);

  /** An unseen field is shown by its face. An editor's line numbers, scroll bars and spare fields are not text. */
  isWorkings(element, face) {
    if (this.#fields.has(element)) return true;
    if (element.getAttribute("aria-hidden") !== "true") return false;
    if (face) return !element.contains(face) && !face.contains(element);
    return Boolean(element.nextElementSibling?.matches("[contenteditable][aria-multiline=true]"));
  }
}

/** Whether an editor goes on beyond the lines that it has drawn, which then fill all that can be seen of it. */
function hasUndrawnLines(face, view) {
  const box = boxOf(face);
  const range = document.createRange();
  const texts = document.createTreeWalker(face, NodeFilter.SHOW_TEXT);
  let [top, bottom] = [Infinity, -Infinity];
  while (texts.nextNode()) {
    range.selectNode(texts.currentNode);
    const line = range.getBoundingClientRect();
    if (line.height) [top, bottom] = [Math.min(top, line.top), Math.max(bottom, line.bottom)];
  }
  const slack = LEAST_UNDRAWN_HEIGHT / 2;
  const above = top - box.top > LEAST_UNDRAWN_HEIGHT && top < view.top + slack;
  const below =
    box.bottom - bottom > LEAST_UNDRAWN_HEIGHT && box.bottom > view.bottom + 1 && bottom > view.bottom - slack;
  return above || below;
}

/** Some editors keep their text no taller than the screen, and scroll an empty box in its place. */
function hasScrollBarBeside(face) {
  return [...face.parentElement.children].some((each) => hasSize(each) && scrolls(each, getComputedStyle(each)));
}

/** A line in a drawing. Its box may have no height, and the middle of its box is seldom on it. */
function isStroke(element) {
  if (!(element instanceof SVGGeometryElement) || !element.checkVisibility({ visibilityProperty: true })) return false;
  return getComputedStyle(element).stroke !== "none" && element.getTotalLength() > 1;
}

/** A point at which the pointer meets a stroke, or failing that its middle. */
function pointOnStroke(stroke) {
  const at = (share) => stroke.getPointAtLength(share * stroke.getTotalLength()).matrixTransform(stroke.getScreenCTM());
  const points = [0.5, 0.35, 0.65, 0.2, 0.8].map(at);
  const { x, y } = points.find((point) => topmostAt(point.x, point.y) === stroke) ?? points[0];
  return { x, y };
}
