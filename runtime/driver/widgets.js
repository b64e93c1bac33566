// Have `fill`, `selectOption`, `setInputFiles` and the pointer work on widgets that a page has made itself.
//
// Each first tries Playwright's own way, so a native control costs no more than it did. Since every worker's
// calls end here, this holds alike in every language. runtime/inpage/actions.js is the page's side.
"use strict";

const POLL_MS = 25;
const EFFECT_MS = 1000;
const REACTION_MS = 500;
const MOST_NAMED_OPTIONS = 15;

const squeezed = (text) => text.replace(/\s/g, "");

/** The result of one of the page's `widgetActions` for an element. */
async function ask(progress, handle, name, argument) {
  const call = ([injected, node, [name, argument]]) => injected.bimode?.[name](node, argument);
  const result = await progress.race(handle.evaluateInUtility(call, [name, argument]));
  return result === "error:notconnected" ? undefined : result;
}

/** Run `act` on the element that one of them gives, or on the one at `index` of a list. Null if there is none. */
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

/** The first result of `look` that `isEnough`, or the last one once `milliseconds` have passed. */
async function poll(progress, milliseconds, look, isEnough) {
  const deadline = performance.now() + milliseconds;
  while (true) {
    const result = await look();
    if (isEnough(result) || performance.now() > deadline) return result;
    await progress.wait(POLL_MS);
  }
}

const click = (progress, handle) => handle._click(progress, {}, "disabled", true);

/** Playwright tries again after any other kind of error. */
function failure(handle, message) {
  return handle.evaluateInUtility(([injected, , message]) => {
    throw injected.createStacklessError(message);
  }, message);
}

async function fillEditor(progress, handle, text) {
  const { keyboard } = handle._page;
  const read = async () => squeezed((await ask(progress, handle, "textShownBy")) ?? text);
  const before = await read();
  // A long text shows only its end. An emptied editor may show a placeholder, so that is not checked.
  const isDone = (now) => now !== before || !squeezed(text) || (now && squeezed(text).endsWith(now));
  await keyboard.press(progress, "ControlOrMeta+a");
  // An editor would put a lone bracket or quote around the old text, so one character goes in with a second.
  const sent = text.length === 1 ? `${text}x` : text;
  if (sent && !(await ask(progress, handle, "paste", sent))) await keyboard.insertText(progress, sent);
  if (text.length <= 1) await keyboard.press(progress, "Backspace");
  if (!isDone(await poll(progress, EFFECT_MS, read, isDone))) {
    await failure(handle, "The editor's text did not change. It may be read-only.");
  }
  return "done";
}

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

/** A select of a page's own making, worked as a person works it: open it, and click the option. */
class Choosing {
  constructor(progress, handle, kind) {
    Object.assign(this, { progress, handle, kind });
  }

  #look = async () => (await ask(this.progress, this.handle, "describeChoice")) ?? { isOpen: false, options: [] };
  #until = (milliseconds, isEnough) => poll(this.progress, milliseconds, this.#look, isEnough);

  /** Returns the labels of the chosen options. */
  async choose(wanted) {
    const labels = [];
    try {
      for (const each of wanted) labels.push(await this.#chooseOne(each));
      await this.#dropOthers(labels);
    } finally {
      await this.#close();
    }
    return labels;
  }

  async #open() {
    const now = await this.#look();
    if (now.isOpen) return now;
    await click(this.progress, this.handle);
    return this.#until(this.kind.takesText ? REACTION_MS : 2 * EFFECT_MS, ({ isOpen }) => isOpen);
  }

  async #chooseOne(wanted) {
    const text = wanted.valueOrLabel ?? wanted.label ?? wanted.value;
    const hasIt = ({ options }) => indexOf(options, wanted) >= 0;
    const opened = await this.#open();
    let now = opened;
    if (!hasIt(now) && this.kind.takesText && text) await this.handle._fill(this.progress, text, {}, true);
    now = await this.#until(Math.max(3 * EFFECT_MS, this.progress.timeout / 2), hasIt);
    const option = now.options[indexOf(now.options, wanted)];
    if (!option) {
      if (this.kind.takesText) await this.handle._fill(this.progress, this.kind.typed, {}, true);
      await failure(this.handle, missing(text ?? wanted.index, opened.options));
    }
    if (option.isDisabled) await failure(this.handle, `The option ${JSON.stringify(option.label)} is disabled.`);
    if (!(now.isMultiple && option.isChosen)) await this.#click(now, option);
    return option.label;
  }

  /** As with a native select, what was not named is not left chosen. */
  async #dropOthers(labels) {
    const isOther = ({ isChosen, label }) => isChosen && !labels.includes(label);
    const { isOpen, isMultiple, options } = await this.#look();
    if (!(isOpen && isMultiple)) return;
    for (const { label } of options.filter(isOther)) {
      const now = await this.#look();
      await this.#click(now, now.options[indexOf(now.options, { label })]);
    }
  }

  async #click(before, option) {
    const found = ["optionsOf", before.options.indexOf(option)];
    await withElement(this.progress, this.handle, found, (element) => click(this.progress, element));
    const hasReacted = (now) => JSON.stringify(now) !== JSON.stringify(before);
    if (!option.isChosen && !hasReacted(await this.#until(EFFECT_MS, hasReacted))) {
      await failure(this.handle, `A click on the option ${JSON.stringify(option.label)} had no effect.`);
    }
  }

  /** Escape would close a dialog around it too, so it is pressed only if the list stays open. */
  async #close() {
    const isClosed = ({ isOpen }) => !isOpen;
    if (this.kind.isAlwaysOpen || isClosed(await this.#until(REACTION_MS, isClosed))) return;
    await this.handle._page.keyboard.press(this.progress, "Escape");
  }
}

function missing(wanted, options) {
  const labels = options.slice(0, MOST_NAMED_OPTIONS).map(({ label }) => JSON.stringify(label));
  if (options.length > labels.length) labels.push("…");
  const offered = labels.length ? `It offers ${labels.join(", ")}.` : "It showed no options when it was clicked.";
  return `It has no option ${JSON.stringify(wanted)}. ${offered}`;
}

/** Give files to a drop zone or a button: to the input that it holds or opens, or else by dropping them on it. */
async function upload(progress, handle, files, setFiles) {
  const held = await withElement(progress, handle, ["fileInputIn"], setFiles);
  if (held) return held;
  const page = handle._page;
  const event = page.constructor.Events.FileChooser;
  let chooser;
  const hear = (opened) => (chooser = opened);
  page.on(event, hear);
  try {
    await page.setFileChooserInterceptedBy(progress, true, hear);
    await click(progress, handle);
    await poll(progress, EFFECT_MS, () => chooser, Boolean);
  } finally {
    page.off(event, hear);
    await page._setFileChooserInterceptedBy(false, hear);
  }
  if (chooser) return setFiles(chooser.element());
  return handle._drop(progress, files, [], {}, true).catch((error) => {
    if (!error.message.includes("did not accept the drop")) throw error;
    return failure(handle, "It takes no files: a click on it opened no file chooser, and it refused a drop.");
  });
}

/** Playwright measures from a box that takes in the line's width, which a page cannot see. The root's has none. */
async function positionOnStroke(progress, handle) {
  const offset = await ask(progress, handle, "offsetOnStroke");
  const root = offset && (await withElement(progress, handle, ["rootOf"], (element) => element.boundingBox(progress)));
  const box = root && (await handle.boundingBox(progress));
  return box && { x: root.x + offset.x - box.x, y: root.y + offset.y - box.y };
}

/** `prototype` is that of the driver's element handles. */
function extendActions(prototype) {
  const { _fill, _selectOption, _setInputFiles, _performPointerAction } = prototype;

  prototype._fill = async function (progress, text, ...rest) {
    const result = await _fill.call(this, progress, text, ...rest);
    return result === "needskeys" ? fillEditor(progress, this, text) : result;
  };

  prototype._selectOption = function (progress, elements, wanted, ...rest) {
    return _selectOption.call(this, progress, elements, wanted, ...rest).catch(async (error) => {
      const kind =
        error.message.includes("not a <select>") && !elements.length && (await ask(progress, this, "beginChoosing"));
      if (!kind) throw error;
      return new Choosing(progress, this, kind).choose(wanted);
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
