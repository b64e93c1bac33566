// Guess which elements take clicks although they have no control's role, and whether a person can reach a control.
//
// tree.js calls these as it walks the page. It also describes the `context` objects that they are given.

const MAX_CONTROLS_IN_CLICKABLE = 4;
const MAX_RESIZE_HANDLE_WIDTH = 10;

const isControlRole = (role) => CONTROL_ROLES.has(role) || role === "editable" || role === "summary";
const isPageOrLabel = (element) => /^(html|body|label)$/.test(element.localName);

/**
 * Decide whether an element takes clicks, and return one of these:
 *   "yes"     it is a control, or looks clickable
 *   "maybe"   it has a listener, and is clickable unless it turns out to be a container of other controls
 *   "no"      it takes no clicks, or takes them only on behalf of its items, rows or cells
 *
 * In that last case, this records on `context` which descendants are clickable in its place.
 */
function takesClicks(element, role, context, parentContext) {
  if (isControlRole(role)) return "yes";
  const isClickable = looksClickable(element, role, context, parentContext);
  if (!isClickable) {
    const isInternalPart = parentContext.inAtomicControl || context.face;
    if (isInternalPart || !hasPointerListener(element) || isPageOrLabel(element)) return "no";
  }
  const tablePart = delegatedPart(element);
  if (tablePart) {
    context.clickableTablePart = tablePart;
    return "no";
  }
  if (isClickable) return "yes";
  if (isListOfClickables(element)) {
    context.hasClickableChildren = true;
    return "no";
  }
  return "maybe";
}

/** Return whether an element that is no control seems to take clicks, judging by its cursor and its attributes. */
function looksClickable(element, role, context, parentContext) {
  if (parentContext.inControl || /^(html|body)$/.test(element.localName)) return false;
  if (element.localName === "label" && element.control) return false; // The label's control gets the ref.
  if (parentContext.hasClickableChildren) return true;
  if (context.cursor === "pointer" && parentContext.cursor !== "pointer") return true;
  if (parentContext.clickableTablePart === role && (role === "cell" || element.querySelector("td"))) return true;
  if (element.getAttribute("draggable") === "true") return true;
  return role === "generic" && element.tabIndex >= 0 && !element.querySelector("a[href], button, input, [tabindex]");
}

/** Return whether an element with a listener looks like a list that uses this one listener for all of its items. */
function isListOfClickables(element) {
  if (/^(ul|ol|menu)$/.test(element.localName)) return !element.querySelector("a[href], button, input, [role]");
  const items = [...element.children];
  const isItem = (item) => item.localName === items[0].localName && Object.keys(item.dataset ?? {}).length;
  return items.length > 1 && items.every(isItem);
}

/**
 * Return whether an element with a listener is a container, and not clickable itself. A container holds many
 * controls, or holds some and covers most of the screen.
 */
function isContainer(element, controlCount) {
  if (controlCount > MAX_CONTROLS_IN_CLICKABLE) return true;
  return controlCount > 0 && area(boxOf(element)) > area(viewport()) / 2;
}

/** Return whether an element is the handle for resizing a column, which a grid may have beside every cell. */
function isColumnResizeHandle(element) {
  if (element.hasChildNodes() || !element.closest(ROW)) return false;
  const { width, height } = boxOf(element);
  return width <= MAX_RESIZE_HANDLE_WIDTH && height > 2 * width;
}

/** Return whether an ancestor of the element has `display: none`. The walk never enters such an ancestor. */
const isInHidden = (element) =>
  selfAndAncestors(parentOf(element)).some((each) => getComputedStyle(each).display === "none");

/** Return whether an element is the first label of a checkbox or file input that is inside a hidden ancestor. */
function isLabelOfHiddenControl(element) {
  if (element.localName !== "label") return false;
  const { control } = element;
  if (!control || !isOperatedByLabel(control) || control.labels[0] !== element) return false;
  return isInHidden(control);
}

/**
 * Turn a node into a control, which gets a ref, and give it a `mark` if something keeps a person from using it.
 * Returns the control's record for `TreeWalk.controls`, or null if a person has nothing to point at.
 */
function makeControl(element, node, style, { layout, isShown }) {
  const { role, name } = node;
  const handle = handleOf(element);
  if (!handle || (handle === element && !isShown)) return null;
  if (handle !== element) {
    layout = layoutOf(handle);
    style = getComputedStyle(handle);
  }
  if (isGone(layout, style)) return null;
  const isReachable = isLargerThan(overlap(targetBox(handle), layout.own.reach), 1);
  const isAriaHiddenField = element.getAttribute("aria-hidden") === "true" && isNativeField(element);
  if (isAriaHiddenField && handle === element && (!isReachable || layout.transparent)) return null;
  // A native control is often made transparent and laid over a picture of itself.
  const isOverlay = isNativeField(handle) && layout.transparent && !layoutOf(parentOf(handle)).transparent;
  const isField = FIELD_ROLES.has(role) && element.localName !== "select";
  if (layout.disabled) node.disabled = true;
  if (!isReachable) node.mark = "offscreen";
  else if (layout.inert || (style.pointerEvents === "none" && !isField && !node.disabled)) node.mark = "inert";
  else if (layout.transparent && (!isOverlay || isField)) node.mark = "transparent";
  else if (isAriaHiddenField) node.mark = "aria-hidden";
  node.element = element;
  node.acts = true;
  return { element, handle, role, name, layout, isField, node };
}
