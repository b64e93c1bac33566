// Provide the in-page half of acting on custom widgets. runtime/driver/widgets.js calls these functions, and operates
// the mouse and the keyboard.

const OPTION = "[role=option], [role=menuitemradio], [role=menuitemcheckbox], [role=menuitem], [role=treeitem]";

/** Return the field that receives the keys for an element: the element itself, unless it is a widget's handle. */
function fieldOf(element) {
  const field = fieldByHandle.get(element);
  return field?.isConnected ? field : element;
}

/**
 * Return whether an element is a rich text or code editor, which has to be filled with key presses. An editor keeps its
 * own text and may draw only part of it, so only its own "select all" selects everything.
 */
function isEditor(element) {
  if (element.isContentEditable) return !element.parentElement?.isContentEditable;
  return element.localName !== "input" && roleOf(element) === "textbox" && isHiddenField(element);
}

/**
 * Return the text that an editor shows. The content of its hidden field is added, because that is the only thing that
 * changes if nothing draws the text.
 */
function textShownBy(element) {
  const texts = (node) =>
    typeof node === "string" ? node : [node.value ?? "", ...(node.children ?? []).map(texts)].join("");
  const field = fieldOf(element);
  return new TreeWalk([element]).run().map(texts).join("") + (isHiddenField(field) ? field.textContent : "");
}

/**
 * Return the options of an open custom select. They are in the list that its ARIA attributes name. If it names none,
 * they are all the visible options that appeared when it was opened.
 */
function optionsOf(element) {
  const field = fieldOf(element);
  const root = field.getRootNode();
  const idList = `${field.getAttribute("aria-controls") ?? ""} ${field.getAttribute("aria-owns") ?? ""}`;
  const ids = idList.trim().split(/\s+/);
  const controlledLists =
    roleOf(field) === "listbox" ? [field] : ids.map((id) => root.getElementById(id)).filter(Boolean);
  const optionsIn = (lists) => lists.flatMap((list) => [...list.querySelectorAll(OPTION)]).filter(hasSize);
  if (!controlledLists.length) return optionsIn([root]).filter((option) => !unrelatedOptions.has(option));
  const options = optionsIn(controlledLists);
  return options.length ? options : clickablesAround(controlledLists[0], field);
}

/**
 * Return the clickable elements in the pop-up that holds `list`. Some selects have one list for screen readers only,
 * next to a visible list whose options have no role.
 */
function clickablesAround(list, field) {
  const popup = selfAndAncestors(list).find(hasSize);
  if (!popup || popup.contains(field)) return [];
  const hasPointerCursor = (each) => getComputedStyle(each).cursor === "pointer";
  return [...popup.querySelectorAll("*")].filter(
    (each) => hasPointerCursor(each) && !hasPointerCursor(each.parentElement) && hasSize(each),
  );
}

/** The options that were visible before the select was opened, and so belong to something else. */
let unrelatedOptions = new WeakSet();
const labelOf = (option) => nameOf(option, roleOf(option)) || cleanText(option.innerText);
const isChosen = (option) => option.ariaSelected === "true" || option.ariaChecked === "true";

const widgetActions = {
  textShownBy,
  optionsOf,
  handleFor: (element) => widgetOf(element)?.handle ?? null,

  rootOf: (element) => element.ownerDocument.documentElement,

  /** Return the point to click on a line in an SVG drawing, relative to the corner of the document. */
  offsetOnStroke(element) {
    if (!isStroke(element)) return null;
    const { x, y } = pointOnStroke(element);
    const box = document.documentElement.getBoundingClientRect();
    return { x: x - box.x, y: y - box.y };
  },

  /**
   * Paste text into an editor, and return whether the editor accepted it. Pasting is better than typing, because an
   * editor indents typed lines and is slow over each. A single line for a `contenteditable` is not pasted, because a
   * pasted URL would become a link.
   */
  async paste(element, text) {
    const field = fieldOf(element);
    if (field.isContentEditable && !text.includes("\n")) return false;
    await playwright.nextFrame(); // Give the editor time to notice the new selection.
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
    return !field.dispatchEvent(event);
  },

  /**
   * Describe what kind of custom select an element is, or return null if it is none. This also records the options that
   * are visible now, which belong to something else unless this select is already open.
   */
  beginChoosing(element) {
    const field = fieldOf(element);
    const role = roleOf(field);
    if (role !== "combobox" && role !== "listbox" && !/^(listbox|menu|true)$/.test(field.ariaHasPopup)) return null;
    const others = field.ariaExpanded === "true" ? [] : field.getRootNode().querySelectorAll(OPTION);
    unrelatedOptions = new WeakSet([...others].filter(hasSize));
    const takesText = field.localName === "input" && !field.readOnly && field.ariaReadOnly !== "true";
    return { takesText, isAlwaysOpen: role === "listbox", typed: takesText ? field.value : "" };
  },

  describeChoice(element) {
    const field = fieldOf(element);
    const options = optionsOf(element);
    return {
      isOpen: roleOf(field) === "listbox" || (field.ariaExpanded !== "false" && options.length > 0),
      isMultiple: Boolean(options[0]?.closest("[aria-multiselectable=true]")),
      options: options.map((option) => ({
        label: labelOf(option),
        value: option.dataset.value ?? option.getAttribute("value"),
        isChosen: isChosen(option),
        isDisabled: option.ariaDisabled === "true",
      })),
    };
  },

  /** Return the file input inside a drop zone, or null unless there is exactly one. */
  fileInputIn(zone) {
    const inputs = zone.querySelectorAll("input[type=file]");
    return inputs.length === 1 ? inputs[0] : null;
  },
};
