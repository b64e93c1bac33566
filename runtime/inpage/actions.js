// The page's side of acting on widgets. runtime/driver/widgets.js calls these, and works the mouse and the keys.

const OPTION = "[role=option], [role=menuitemradio], [role=menuitemcheckbox], [role=menuitem], [role=treeitem]";

/** The field that takes the keys for an element, which is itself unless it is a widget's handle. */
const fieldOf = (element) => (fieldByHandle.get(element)?.isConnected ? fieldByHandle.get(element) : element);

/** An editor keeps its own text and may draw only a part, so only its own "select all" selects all of it. */
function isEditor(element) {
  if (element.isContentEditable) return !element.parentElement?.isContentEditable;
  return element.localName !== "input" && roleOf(element) === "textbox" && isUnseenField(element);
}

/** With what a field holds unseen, which is all that changes if nothing draws it. */
function textShownBy(element) {
  const texts = (node) =>
    typeof node === "string" ? node : [node.value ?? "", ...(node.children ?? []).map(texts)].join("");
  const field = fieldOf(element);
  return new Walk([element]).run().map(texts).join("") + (isUnseenField(field) ? field.textContent : "");
}

/** The options that a select has opened: those in the list that it names, or else all that have a size. */
function optionsOf(element) {
  const field = fieldOf(element);
  const root = field.getRootNode();
  const ids = `${field.getAttribute("aria-controls") ?? ""} ${field.getAttribute("aria-owns") ?? ""}`
    .trim()
    .split(/\s+/);
  const named = roleOf(field) === "listbox" ? [field] : ids.map((id) => root.getElementById(id)).filter(Boolean);
  const inside = (lists) => lists.flatMap((list) => [...list.querySelectorAll(OPTION)]).filter(hasSize);
  if (!named.length) return inside([root]).filter((option) => !optionsBefore.has(option));
  const options = inside(named);
  return options.length ? options : pointablesAround(named[0], field);
}

/** A list may be there for screen readers alone, beside the one that is drawn, whose options have no role. */
function pointablesAround(list, field) {
  const popup = lineage(list).find(hasSize);
  if (!popup || popup.contains(field)) return [];
  const points = (each) => getComputedStyle(each).cursor === "pointer";
  return [...popup.querySelectorAll("*")].filter(
    (each) => points(each) && !points(each.parentElement) && hasSize(each),
  );
}

let optionsBefore = new WeakSet();
const labelOf = (option) => nameOf(option, roleOf(option)) || tidy(option.innerText);
const isChosen = (option) => option.ariaSelected === "true" || option.ariaChecked === "true";

const widgetActions = {
  textShownBy,
  optionsOf,
  handleFor: (element) => widgetOf(element)?.handle ?? null,

  rootOf: (element) => element.ownerDocument.documentElement,

  /** Where to point at a line in a drawing, from the corner of its document. */
  offsetOnStroke(element) {
    if (!isStroke(element)) return null;
    const [{ x, y }, box] = [pointOnStroke(element), document.documentElement.getBoundingClientRect()];
    return { x: x - box.x, y: y - box.y };
  },

  /**
   * Whether the editor took the text as a paste. It would indent typed lines, and take its time over each.
   * One line for a `contenteditable` is left to be typed, since a pasted address becomes a link.
   */
  async paste(element, text) {
    const field = fieldOf(element);
    if (field.isContentEditable && !text.includes("\n")) return false;
    await playwright.nextFrame(); // It has yet to hear of the new selection.
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
    return !field.dispatchEvent(event);
  },

  /** Null if it is no select of any kind. Options that are there now belong to another, unless it is open. */
  beginChoosing(element) {
    const field = fieldOf(element);
    const role = roleOf(field);
    if (role !== "combobox" && role !== "listbox" && !/^(listbox|menu|true)$/.test(field.ariaHasPopup)) return null;
    const others = field.ariaExpanded === "true" ? [] : field.getRootNode().querySelectorAll(OPTION);
    optionsBefore = new WeakSet([...others].filter(hasSize));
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

  /** The one file input that a drop zone holds, or null. */
  fileInputIn(zone) {
    const inputs = zone.querySelectorAll("input[type=file]");
    return inputs.length === 1 ? inputs[0] : null;
  },
};
