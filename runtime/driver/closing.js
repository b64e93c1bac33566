// Let a click or a key press succeed when the page answers it by closing its own tab, as a pop-up for a login does.
//
// Playwright fails the action if the tab closes before Chromium has acknowledged the last event. So the machine's load
// would decide whether an agent sees an error.
"use strict";

/** The tabs that a call has asked to close. An input that is cut short by that still fails. */
const closedByCall = new WeakSet();

function hasClosedItself(page) {
  const context = page.browserContext;
  return page.isClosed() && !closedByCall.has(page) && !context.isClosingOrClosed() && context._browser.isConnected();
}

/** Wrap the method `name` of the prototype of a mouse or a keyboard. */
function allowClosing(prototype, name) {
  const send = prototype[name];
  prototype[name] = async function (...values) {
    const wasOpen = !this._page.isClosed();
    try {
      await send.apply(this, values);
    } catch (error) {
      if (!(wasOpen && hasClosedItself(this._page))) throw error;
    }
  };
}

/** Patch the classes of `page`, of its mouse and of its keyboard. */
function allowInputsToCloseTabs(page) {
  allowClosing(Object.getPrototypeOf(page.mouse), "click");
  allowClosing(Object.getPrototypeOf(page.keyboard), "press");
  const pagePrototype = Object.getPrototypeOf(page);
  const { _close } = pagePrototype;
  pagePrototype._close = function (...values) {
    closedByCall.add(this);
    return _close.apply(this, values);
  };
}

module.exports = { allowInputsToCloseTabs };
