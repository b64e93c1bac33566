// This file holds the worker's every use of Playwright's private API, so that an upgrade has one file to check.
"use strict";

const { inspect } = require("node:util");

const CALLS = require("../calls.json");
const { unlessStopped } = require("./rounds");

const methodsOf = (kind) => new Set(CALLS[kind].methods.split(" "));
const QUERYING = methodsOf("querying");
const ACTING = methodsOf("acting");
const ACTING_ON_PAGE = methodsOf("acting_on_page");
const LONG_ERROR = /Call log:|^Error: Ref |at UtilityScript\./;

/** Return Playwright's id for a page or a context, which is the same on every connection to the browser. */
const guid = (target) => target._guid;

/** Return a locator's selector. Any other value is returned unchanged, as it may be a selector or a ref. */
const selector = (scope) => scope?._selector ?? scope;

/**
 * Throw if the ref in a selector is stale, or if `method` would act on an element that has changed since it was shown.
 * Playwright would wait for its whole timeout, although a ref that is gone never comes back.
 */
async function checkRef(send, frame, method, fullSelector) {
  const ref = fullSelector.split(" >> ")[0].slice("aria-ref=".length);
  const query = `aria-ref=${ref}${ACTING.has(method) ? ` >> bimode=vet-${ref}` : ""}`;
  const found = await send(frame, "queryCount", { selector: query }, { internal: true, timeout: 0 }).catch((error) => {
    // An error that quotes the selector only means that the ref's frame has gone.
    if (!error.message.includes("aria-ref")) throw error;
  });
  if (!found?.value) throw new Error(`Ref ${ref} is stale: this tab has no such element now. Take a new snapshot.`);
}

function tabOf(target) {
  if (target._type === "Page") return target._guid;
  const frame = target._type === "ElementHandle" ? target._frame : target;
  return frame._page?._guid ?? null;
}

/**
 * Intercept every Playwright call that the agent's code makes on one browser connection. A call is aborted when its
 * round is stopped, a ref is checked before it is used, and errors are shortened with `explain(message, tab)`.
 *
 * Returns an object whose `actedOn` is the id of the tab that the code last acted on.
 */
function interceptCalls(browser, explain) {
  const record = { actedOn: null };
  const connection = browser._connection;
  const send = connection.sendMessageToServer.bind(connection);
  connection.sendMessageToServer = (target, method, params, options) =>
    unlessStopped(async (roundSignal) => {
      if (ACTING.has(method) || ACTING_ON_PAGE.has(method)) record.actedOn = tabOf(target);
      try {
        if (target._type === "Frame" && params?.selector?.startsWith("aria-ref=") && !QUERYING.has(method)) {
          await checkRef(send, target, method, params.selector);
        }
        let signal = roundSignal ?? options.signal;
        if (roundSignal && options.signal) signal = AbortSignal.any([roundSignal, options.signal]);
        return await send(target, method, params, { ...options, signal });
      } catch (error) {
        const isAssertion = method === "expect"; // An assertion writes its own error message.
        if (!isAssertion && !roundSignal?.aborted && LONG_ERROR.test(error.message)) {
          error.message = await explain(error.message, tabOf(target)).catch(() => error.message);
          delete error.log;
        }
        throw error;
      }
    });
  printBriefly(Object.getPrototypeOf(Object.getPrototypeOf(browser)));
  return record;
}

/** Make the results of `page.consoleMessages()` print as one line each, and not with their whole page object. */
function printMessagesBriefly(page) {
  const prototype = Object.getPrototypeOf(page);
  const { consoleMessages } = prototype;
  if (consoleMessages.printsBriefly) return;
  prototype.consoleMessages = async function (...given) {
    const messages = await consoleMessages.apply(this, given);
    for (const message of messages) message[inspect.custom] = () => `${message.type()}: ${inspect(message.text())}`;
    return messages;
  };
  prototype.consoleMessages.printsBriefly = true;
}

/** Make every Playwright object, such as a page or a response, print as one line and not as its internal state. */
function printBriefly(channelOwner) {
  channelOwner[inspect.custom] = function () {
    return typeof this.url === "function" ? `${this._type} { url: ${inspect(this.url())} }` : `${this._type} {}`;
  };
}

module.exports = { interceptCalls, guid, printMessagesBriefly, selector };
