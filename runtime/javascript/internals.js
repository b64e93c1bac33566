// Every use of Playwright's private names, so that an upgrade has one file to check.
"use strict";

const { inspect } = require("node:util");

const CALLS = require("../calls.json");
const { unlessStopped } = require("./rounds");

const methods = (kind) => new Set(CALLS[kind].methods.split(" "));
const [ASKING, ACTING, STIRRING] = ["asking", "acting", "stirring"].map(methods);

/** The identity of a page or a context, which is the same on every connection to the browser. */
const guid = (thing) => thing._guid;

/** A locator's selector. Anything else is taken to be a selector or a ref already. */
const selector = (scope) => scope?._selector ?? scope;

/** Playwright waits out its timeout for a ref that is gone, though such a ref never comes back. */
async function vetRef(send, frame, method, fullSelector) {
  const ref = fullSelector.split(" >> ")[0].slice("aria-ref=".length);
  const query = `aria-ref=${ref}${ACTING.has(method) ? ` >> bimode=vet-${ref}` : ""}`;
  const found = await send(frame, "queryCount", { selector: query }, { internal: true, timeout: 0 }).catch((error) => {
    if (!error.message.includes("aria-ref")) throw error; // It names the selector if the ref's frame has gone.
  });
  if (!found?.value) throw new Error(`Ref ${ref} is stale: this tab has no such element now. Take a new snapshot.`);
}

function tabOf(target) {
  if (target._type === "Page") return target._guid;
  return (target._type === "ElementHandle" ? target._frame : target)._page?._guid ?? null;
}

/**
 * Stand between the code and its connection: end calls with their round, vet refs, and have failures explained.
 * The result's `actedOn` is the tab that was last acted on.
 */
function guardCalls(browser, explain) {
  const guard = { actedOn: null };
  const connection = browser._connection;
  const send = connection.sendMessageToServer.bind(connection);
  connection.sendMessageToServer = (target, method, params, options) =>
    unlessStopped(async (stopped) => {
      if (ACTING.has(method) || STIRRING.has(method)) guard.actedOn = tabOf(target);
      try {
        if (target._type === "Frame" && params?.selector?.startsWith("aria-ref=") && !ASKING.has(method)) {
          await vetRef(send, target, method, params.selector);
        }
        const signal = stopped && options.signal ? AbortSignal.any([stopped, options.signal]) : stopped;
        return await send(target, method, params, { ...options, signal: signal ?? options.signal });
      } catch (error) {
        // An assertion words its own failure.
        if (
          method !== "expect" &&
          !stopped?.aborted &&
          /Call log:|^Error: Ref |at UtilityScript\./.test(error.message)
        ) {
          error.message = await explain(error.message, tabOf(target)).catch(() => error.message);
          delete error.log;
        }
        throw error;
      }
    });
  printBriefly(Object.getPrototypeOf(Object.getPrototypeOf(browser)));
  return guard;
}

/** A console message would print with all of its page. */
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

/** A page or a response would otherwise print as hundreds of lines of Playwright's own state. */
function printBriefly(channelOwner) {
  channelOwner[inspect.custom] = function () {
    return typeof this.url === "function" ? `${this._type} { url: ${inspect(this.url())} }` : `${this._type} {}`;
  };
}

module.exports = { guardCalls, guid, printMessagesBriefly, selector };
