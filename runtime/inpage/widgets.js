// Recognise custom widgets that are drawn by one element and operated through another.
//
// A code editor or a custom select keeps the keyboard focus in a hidden field, and draws the text itself. To a person
// the two are one control, so they get one ref. The widget's handle is the element that a person points at, and its
// face is the element that shows its value.

const MAY_BE_HIDDEN_FIELD = "textarea, input[type=range], [role=textbox], [role=combobox], [role=searchbox]";
const ANY_CONTROL = "a[href], button, input, select, textarea, [role=textbox], [role=combobox]";
const MAX_HIDDEN_FIELD_WIDTH = 12;
const MAX_WIDGET_LEVELS = 3;
const MAX_WIDGET_ELEMENTS = 500;
const MIN_UNDRAWN_HEIGHT = 100;

const fieldByHandle = new WeakMap();

/**
 * Return whether an element is the hidden field of a widget. Checkboxes are not, because a label stands in for them.
 * Nor is a field that the keyboard cannot reach, which is a honeypot for bots.
 */
function isHiddenField(element) {
  if (!element.matches(MAY_BE_HIDDEN_FIELD) || element.ariaHidden === "true") return false;
  if (element.getAttribute("tabindex") === "-1" || !element.checkVisibility({ visibilityProperty: true })) return false;
  if (element.editContext && !element.firstElementChild) return true;
  const isNarrow = boxOf(element).width <= MAX_HIDDEN_FIELD_WIDTH;
  const style = getComputedStyle(element);
  return isNarrow || isClippedAway(style) || (style.position === "absolute" && liesOverItsValue(element));
}

/** Return whether a field is the search input of a custom select, laid over the text of the chosen option. */
function liesOverItsValue(field) {
  const box = field.parentElement;
  if (field.localName !== "input" || field.role !== "combobox" || !box?.innerText?.trim()) return false;
  return !box.closest("label") && !box.querySelector("label") && box.querySelectorAll(ANY_CONTROL).length === 1;
}

/** Return the `{ handle, face }` of the widget that a hidden field belongs to, or null. The face may be null too. */
function widgetOf(field) {
  if (!isHiddenField(field)) return null;
  const ancestors = selfAndAncestors(field)
    .slice(1, 1 + MAX_WIDGET_LEVELS)
    .filter((each) => !isRootOrBody(each) && hasSize(each));
  const role = roleOf(field);
  let [handle] = ancestors;
  let face = handle && role === "textbox" ? textAreaIn(handle) : null;
  if (!face) {
    const holdsNoOtherControl = (each) =>
      [...each.querySelectorAll(ANY_CONTROL)].every((other) => other === field || other.ariaHidden);
    const wrappers = ancestors.slice(0, 2).filter(holdsNoOtherControl);
    const wrapperWithValue = role === "combobox" ? wrappers.find((each) => each.innerText?.trim()) : null;
    handle = wrapperWithValue ?? wrappers[0];
    face = role === "textbox" ? null : handle; // Other words beside a text field are not its value.
  }
  if (!handle) return null;
  fieldByHandle.set(handle, field);
  return { handle, face };
}

/**
 * Return the part of an editor that shows its text, or null. The pointer is a text cursor there, which tells that part
 * from the line numbers.
 */
function textAreaIn(editor) {
  const parts = [...editor.children];
  for (let index = 0; index < Math.min(parts.length, MAX_WIDGET_ELEMENTS); index++) {
    const part = parts[index];
    const isWide = boxOf(part).width > boxOf(editor).width / 3;
    if (!isWide || isNativeField(part)) continue;
    if (getComputedStyle(part).cursor === "text" && hasSize(part)) return part;
    parts.push(...part.children);
  }
  return null;
}

/** Records the widgets that one walk of the page has found. */
class Widgets {
  #byFace = new Map();
  #fields = new Set();
  #editors = new Map();

  findIn(root) {
    for (const field of root.querySelectorAll(MAY_BE_HIDDEN_FIELD)) {
      const widget = widgetOf(field);
      if (!widget?.face) continue;
      this.#byFace.set(widget.face, field);
      this.#fields.add(field);
      if (widget.face !== widget.handle) this.#editors.set(widget.handle, widget.face);
    }
  }

  fieldShownBy = (element) => this.#byFace.get(element);
  faceOfEditor = (element) => this.#editors.get(element);

  /**
   * Return whether an element is an internal part of a widget, which a snapshot leaves out. That is true of a hidden
   * field, since its face stands for it, and of an editor's line numbers, scroll bars and spare fields.
   */
  isInternalPart(element, face) {
    if (this.#fields.has(element)) return true;
    if (element.getAttribute("aria-hidden") !== "true") return false;
    if (face) return !element.contains(face) && !face.contains(element);
    return Boolean(element.nextElementSibling?.matches("[contenteditable][aria-multiline=true]"));
  }
}

/**
 * Return whether an editor has more lines than it has drawn. If so, the drawn lines fill the visible part (`view`), and
 * its face has a large empty area beyond them.
 */
function hasUndrawnLines(face, view) {
  const box = boxOf(face);
  const range = document.createRange();
  const texts = document.createTreeWalker(face, NodeFilter.SHOW_TEXT);
  let top = Infinity;
  let bottom = -Infinity;
  while (texts.nextNode()) {
    range.selectNode(texts.currentNode);
    const line = range.getBoundingClientRect();
    if (line.height) {
      top = Math.min(top, line.top);
      bottom = Math.max(bottom, line.bottom);
    }
  }
  const slack = MIN_UNDRAWN_HEIGHT / 2;
  const above = top - box.top > MIN_UNDRAWN_HEIGHT && top < view.top + slack;
  const below =
    box.bottom - bottom > MIN_UNDRAWN_HEIGHT && box.bottom > view.bottom + 1 && bottom > view.bottom - slack;
  return above || below;
}

/**
 * Return whether a scrollable element sits beside an editor's face. Some editors keep their face no taller than the
 * screen, and scroll an empty box in its place.
 */
function hasScrollBarBeside(face) {
  return [...face.parentElement.children].some((each) => hasSize(each) && isScrollable(each, getComputedStyle(each)));
}

/**
 * Return whether an element is a visible line in an SVG drawing. A line needs special care, because its box may have no
 * height and the middle of its box is seldom on it.
 */
function isStroke(element) {
  if (!(element instanceof SVGGeometryElement) || !element.checkVisibility({ visibilityProperty: true })) return false;
  return getComputedStyle(element).stroke !== "none" && element.getTotalLength() > 1;
}

/** Return a point on an SVG line that nothing covers, or the middle of the line if none is found. */
function pointOnStroke(stroke) {
  const at = (share) => stroke.getPointAtLength(share * stroke.getTotalLength()).matrixTransform(stroke.getScreenCTM());
  const points = [0.5, 0.35, 0.65, 0.2, 0.8].map(at);
  const { x, y } = points.find((point) => topmostAt(point.x, point.y) === stroke) ?? points[0];
  return { x, y };
}
