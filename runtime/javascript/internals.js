// Every use of Playwright's private names, so that an upgrade has one file to check.
"use strict";

const { inspect } = require("node:util");

const { unlessStopped } = require("./rounds");

// These ask whether an element is there, so a missing one is their answer and not a mistake.
const ASKING = new Set(
  "queryCount querySelector querySelectorAll evalOnSelectorAll isVisible isHidden waitForSelector expect".split(" "),
);

/** The identity of a page or a context, which is the same on every connection to the browser. */
const guid = (thing) => thing._guid;

/** A locator's selector. Anything else is taken to be a selector or a ref already. */
const selector = (scope) => scope?._selector ?? scope;

/** Playwright waits out its timeout for a ref that is gone, though such a ref never comes back. */
async function checkRef(send, frame, fullSelector) {
  const ref = fullSelector.split(" >> ")[0];
  const found = await send(frame, "queryCount", { selector: ref }, { internal: true, timeout: 0 }).catch((error) => {
    if (!error.message.includes("aria-ref")) throw error; // It names the selector if the ref's frame has gone.
  });
  if (found?.value) return;
  const name = ref.slice("aria-ref=".length);
  throw new Error(`Ref ${name} is stale: the page has no such element now. Take a new snapshot.`);
}

/** Make the connection's calls end with their round, and fail at once on a stale ref. */
function guardCalls(browser) {
  const connection = browser._connection;
  const send = connection.sendMessageToServer.bind(connection);
  connection.sendMessageToServer = (target, method, params, options) =>
    unlessStopped(async (stopped) => {
      if (target._type === "Frame" && params?.selector?.startsWith("aria-ref=") && !ASKING.has(method)) {
        await checkRef(send, target, params.selector);
      }
      const signal = stopped && options.signal ? AbortSignal.any([stopped, options.signal]) : stopped;
      return send(target, method, params, { ...options, signal: signal ?? options.signal });
    });
  printBriefly(Object.getPrototypeOf(Object.getPrototypeOf(browser)));
}

/** A page or a response would otherwise print as hundreds of lines of Playwright's own state. */
function printBriefly(channelOwner) {
  channelOwner[inspect.custom] = function () {
    return typeof this.url === "function" ? `${this._type} { url: ${inspect(this.url())} }` : `${this._type} {}`;
  };
}

module.exports = { guardCalls, guid, selector };
