// Make `fill`, `selectOption`, `setInputFiles` and pointer actions work on custom widgets, such as code editors.
//
// Each action first tries Playwright's own way, so a native control is no slower for this. Every worker's calls pass
// through the driver, so this works the same in every language. runtime/inpage/actions.js is the part that runs in the
// page.
"use strict";

const POLL_MS = 25;
const EFFECT_TIMEOUT_MS = 1000;
const REACTION_TIMEOUT_MS = 500;
const MAX_LISTED_OPTIONS = 15;

const withoutSpaces = (text) => text.replace(/\s/g, "");

/** Call the function `name` of the page's `widgetActions` with an element, and return its result. */
async function callInPage(progress, handle, name, argument) {
  const call = ([injected, node, [name, argument]]) => injected.bimode?.[name](node, argument);
  const result = await progress.race(handle.evaluateInUtility(call, [name, argument]));
  return result === "error:notconnected" ? undefined : result;
}

/**
 * Call the function `name` of the page's `widgetActions`, and run `act` on the element that it returns. If it returns a
 * list, `index` chooses the element. The result is null if there is no such element.
 */
async function withElement(progress, handle, [name, index], act) {
  const call = ([injected, node, [name, index]]) => {
    const found = injected.bimode?.[name](node);
    return index === undefined ? found : found[index];
  };
  const element = (await progress.race(handle._evaluateHandleInUtility(call, [name, index]))).asElement?.();
  try {
    return element ? await act(element) : null;
  } finally {
    element?.dispose();
  }
}

/** Call `read` until its result passes `isEnough` or the time is up, and return the last result. */
async function poll(progress, milliseconds, read, isEnough) {
  const deadline = performance.now() + milliseconds;
  while (true) {
    const result = await read();
    if (isEnough(result) || performance.now() > deadline) return result;
    await progress.wait(POLL_MS);
  }
}

const click = (progress, handle) => handle._click(progress, {}, "disabled", true);

/** Fail the action with `message`. The error is thrown in the page, because Playwright retries after any other kind. */
function failWithoutRetry(handle, message) {
  return handle.evaluateInUtility(([injected, , message]) => {
    throw injected.createStacklessError(message);
  }, message);
}

/** Replace the text of a rich text or code editor by selecting all and pasting, and check that the text changed. */
async function fillEditor(progress, handle, text) {
  const { keyboard } = handle._page;
  const readText = async () => withoutSpaces((await callInPage(progress, handle, "textShownBy")) ?? text);
  const before = await readText();
  // An editor may draw only the end of a long text. An emptied one may show a placeholder, so that is not checked.
  const isDone = (shown) => shown !== before || !withoutSpaces(text) || (shown && withoutSpaces(text).endsWith(shown));
  await keyboard.press(progress, "ControlOrMeta+a");
  // An editor wraps the selection in a lone bracket or quote. So one character is sent with an "x", which is deleted.
  const sent = text.length === 1 ? `${text}x` : text;
  if (sent) {
    const wasPasted = await callInPage(progress, handle, "paste", sent);
    if (!wasPasted) await keyboard.insertText(progress, sent);
  }
  if (text.length <= 1) await keyboard.press(progress, "Backspace");
  if (!isDone(await poll(progress, EFFECT_TIMEOUT_MS, readText, isDone))) {
    await failWithoutRetry(handle, "The editor's text did not change. It may be read-only.");
  }
  return "done";
}

/** Return the index of the first option that matches an argument of `selectOption`, or -1 if none does. */
function indexOf(options, { valueOrLabel, value, label, index }) {
  const isLabel = (option, text) => option.label === text.trim().replace(/\s+/g, " ");
  return options.findIndex(
    (option, at) =>
      (valueOrLabel === undefined || option.value === valueOrLabel || isLabel(option, valueOrLabel)) &&
      (value === undefined || option.value === value) &&
      (label === undefined || isLabel(option, label)) &&
      (index === undefined || at === index),
  );
}

/**
 * Operates a custom select as a person would, by opening it and clicking an option. `kind` describes the widget, and
 * comes from `beginChoosing` in the page.
 */
class CustomSelect {
  constructor(progress, handle, kind) {
    this.progress = progress;
    this.handle = handle;
    this.kind = kind;
  }

  #readState = async () =>
    (await callInPage(this.progress, this.handle, "describeChoice")) ?? { isOpen: false, options: [] };
  #pollState = (milliseconds, isEnough) => poll(this.progress, milliseconds, this.#readState, isEnough);

  /** Choose the wanted options, close the list, and return the labels of those options. */
  async choose(wanted) {
    const labels = [];
    try {
      for (const each of wanted) labels.push(await this.#chooseOne(each));
      await this.#deselectOthers(labels);
    } finally {
      await this.#close();
    }
    return labels;
  }

  async #open() {
    const state = await this.#readState();
    if (state.isOpen) return state;
    await click(this.progress, this.handle);
    return this.#pollState(this.kind.takesText ? REACTION_TIMEOUT_MS : 2 * EFFECT_TIMEOUT_MS, ({ isOpen }) => isOpen);
  }

  async #chooseOne(wanted) {
    const text = wanted.valueOrLabel ?? wanted.label ?? wanted.value;
    const hasOption = ({ options }) => indexOf(options, wanted) >= 0;
    const opened = await this.#open();
    // A searchable select may list the option only after its text has been typed.
    if (!hasOption(opened) && this.kind.takesText && text) await this.handle._fill(this.progress, text, {}, true);
    const state = await this.#pollState(Math.max(3 * EFFECT_TIMEOUT_MS, this.progress.timeout / 2), hasOption);
    const option = state.options[indexOf(state.options, wanted)];
    if (!option) {
      if (this.kind.takesText) await this.handle._fill(this.progress, this.kind.typed, {}, true);
      await failWithoutRetry(this.handle, missingOptionMessage(text ?? wanted.index, opened.options));
    }
    if (option.isDisabled)
      await failWithoutRetry(this.handle, `The option ${JSON.stringify(option.label)} is disabled.`);
    if (!(state.isMultiple && option.isChosen)) await this.#clickOption(state, option);
    return option.label;
  }

  /** Deselect every option of a multiple select that is not in `labels`, as happens with a native select. */
  async #deselectOthers(labels) {
    const isOther = ({ isChosen, label }) => isChosen && !labels.includes(label);
    const { isOpen, isMultiple, options } = await this.#readState();
    if (!(isOpen && isMultiple)) return;
    for (const { label } of options.filter(isOther)) {
      const state = await this.#readState();
      await this.#clickOption(state, state.options[indexOf(state.options, { label })]);
    }
  }

  async #clickOption(before, option) {
    const found = ["optionsOf", before.options.indexOf(option)];
    await withElement(this.progress, this.handle, found, (element) => click(this.progress, element));
    const hasReacted = (state) => JSON.stringify(state) !== JSON.stringify(before);
    if (!option.isChosen && !hasReacted(await this.#pollState(EFFECT_TIMEOUT_MS, hasReacted))) {
      await failWithoutRetry(this.handle, `A click on the option ${JSON.stringify(option.label)} had no effect.`);
    }
  }

  /**
   * Wait for the list to close, and press Escape only if it stays open, since Escape also closes a dialog around it.
   */
  async #close() {
    const isClosed = ({ isOpen }) => !isOpen;
    if (this.kind.isAlwaysOpen || isClosed(await this.#pollState(REACTION_TIMEOUT_MS, isClosed))) return;
    await this.handle._page.keyboard.press(this.progress, "Escape");
  }
}

function missingOptionMessage(wanted, options) {
  const labels = options.slice(0, MAX_LISTED_OPTIONS).map(({ label }) => JSON.stringify(label));
  if (options.length > labels.length) labels.push("…");
  const offered = labels.length ? `It offers ${labels.join(", ")}.` : "It showed no options when it was clicked.";
  return `It has no option ${JSON.stringify(wanted)}. ${offered}`;
}

/**
 * Give files to a drop zone or a button. This uses the file input inside it, or else the file chooser that a click on
 * it opens, or else drops the files on it.
 */
async function upload(progress, handle, files, setFiles) {
  const result = await withElement(progress, handle, ["fileInputIn"], setFiles);
  if (result) return result;
  const page = handle._page;
  const event = page.constructor.Events.FileChooser;
  let chooser;
  const onChooser = (opened) => (chooser = opened);
  page.on(event, onChooser);
  try {
    await page.setFileChooserInterceptedBy(progress, true, onChooser);
    await click(progress, handle);
    await poll(progress, EFFECT_TIMEOUT_MS, () => chooser, Boolean);
  } finally {
    page.off(event, onChooser);
    await page._setFileChooserInterceptedBy(false, onChooser);
  }
  if (chooser) return setFiles(chooser.element());
  return handle._drop(progress, files, [], {}, true).catch((error) => {
    if (!error.message.includes("did not accept the drop")) throw error;
    return failWithoutRetry(handle, "It takes no files: a click on it opened no file chooser, and it refused a drop.");
  });
}

/**
 * Return the `position` at which to point at a line in an SVG drawing, or null for any other element. Playwright
 * measures positions from a box that includes the line's width, which the page cannot see. The root element's box is
 * the same to both, so the page measures the point from there.
 */
async function positionOnStroke(progress, handle) {
  const offset = await callInPage(progress, handle, "offsetOnStroke");
  if (!offset) return null;
  const root = await withElement(progress, handle, ["rootOf"], (element) => element.boundingBox(progress));
  if (!root) return null;
  const box = await handle.boundingBox(progress);
  if (!box) return null;
  return { x: root.x + offset.x - box.x, y: root.y + offset.y - box.y };
}

/** Wrap the actions on `prototype`, which belongs to the driver's element handles, with fallbacks for widgets. */
function extendActions(prototype) {
  const { _fill, _selectOption, _setInputFiles, _performPointerAction } = prototype;

  prototype._fill = async function (progress, text, ...rest) {
    const result = await _fill.call(this, progress, text, ...rest);
    return result === "needskeys" ? fillEditor(progress, this, text) : result;
  };

  prototype._selectOption = function (progress, elements, wanted, ...rest) {
    return _selectOption.call(this, progress, elements, wanted, ...rest).catch(async (error) => {
      if (!error.message.includes("not a <select>") || elements.length) throw error;
      const kind = await callInPage(progress, this, "beginChoosing");
      if (!kind) throw error;
      return new CustomSelect(progress, this, kind).choose(wanted);
    });
  };

  prototype._setInputFiles = function (progress, files, ...rest) {
    const setFiles = (input) => _setInputFiles.call(input, progress, files, ...rest);
    return setFiles(this).catch((error) => {
      if (!error.message.includes("not an HTMLInputElement")) throw error;
      return upload(progress, this, files, setFiles);
    });
  };

  prototype._performPointerAction = async function (progress, action, scrolling, options, ...rest) {
    const perform = (handle, position) =>
      _performPointerAction.call(handle, progress, action, scrolling, { ...options, position }, ...rest);
    const result = await perform(this, options.position);
    const hasMissed = result === "error:notvisible" || result === "error:notinviewport" || result.hitTargetDescription;
    if (!hasMissed || options.position) return result;
    const position = await positionOnStroke(progress, this);
    if (position) return perform(this, position);
    return (await withElement(progress, this, ["handleFor"], perform)) ?? result;
  };
}

module.exports = { extendActions };
