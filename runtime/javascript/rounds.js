// Run rounds of code so that they can be stopped, and track what a namespace has left running.
//
// A promise cannot be cancelled. So a stopped round is kept from making progress: its timers are cleared, and its calls
// to the browser are aborted and never return.
"use strict";

const { AsyncLocalStorage, createHook } = require("node:async_hooks");
const { setMaxListeners } = require("node:events");

/** These two are thrown through code that was interrupted or called `process.exit`. They are not printed as errors. */
const INTERRUPTED = Symbol("interrupted");
const EXITING = Symbol("process.exit()");
/** The kinds of async resource, such as a child process or a socket, that only the worker's exit is sure to close. */
const PERSISTENT_RESOURCES = /^(PROCESSWRAP|TCP|PIPE|UDP|WORKER|FSEVENTWRAP|STATWATCHER|MESSAGEPORT)/;

const currentRound = new AsyncLocalStorage();
const timers = new Map();
let namespaceController = new AbortController();
let pruneAt = 1000;
let needsRestart = false;

/** Records each timer with the round that started it, and notices resources that outlive a namespace. */
const hook = createHook({
  init(id, type, trigger, resource) {
    if (PERSISTENT_RESOURCES.test(type)) needsRestart = true;
    if (type !== "Timeout" && type !== "Immediate") return;
    const round = type === "Timeout" ? currentRound.getStore() : undefined;
    timers.set(resource, { round, clear: type === "Timeout" ? clearTimeout : clearImmediate });
    if (round?.signal.aborted) queueMicrotask(() => clearTimeout(resource));
    if (timers.size < pruneAt) return;
    // Drop the timers that have fired or been cleared, now that the map has grown.
    for (const timer of timers.keys()) if (timer._destroyed) timers.delete(timer);
    pruneAt = 1000 + 2 * timers.size;
  },
});

class Round {
  #controller = new AbortController();
  #outcome = Promise.withResolvers();
  signal = AbortSignal.any([this.#controller.signal, namespaceController.signal]);

  /** Run `body` as this round. Resolves to the status that it returns, or to the one that `stop` is given. */
  run(body) {
    hook.enable();
    setMaxListeners(0, this.signal);
    currentRound.run(this, body).then(this.#outcome.resolve);
    return this.#outcome.promise;
  }

  stop(status) {
    this.#outcome.resolve(status);
    currentRound.exit(() => this.#controller.abort());
    for (const [timer, { round, clear }] of timers) if (round === this) clear(timer);
  }
}

/** Call `start(signal)` and return its result. If the calling round is stopped, the returned promise never settles. */
async function unlessStopped(start) {
  const signal = currentRound.getStore()?.signal;
  try {
    if (!signal?.aborted) return await currentRound.exit(start, signal);
  } finally {
    if (signal?.aborted) await new Promise(() => {});
  }
}

/** Stop every round of the namespace, including the background work of rounds that have ended. */
function stopAll() {
  namespaceController.abort();
  namespaceController = new AbortController();
}

/** Clear all of the namespace's timers, and return whether the worker is clean enough to be reused. */
function cleanUp() {
  for (const [timer, { clear }] of timers) clear(timer);
  timers.clear();
  hook.disable();
  return !needsRestart;
}

/** Record that the worker must not be reused, for a reason that the async hook cannot see. */
function requireRestart() {
  needsRestart = true;
}

module.exports = { INTERRUPTED, EXITING, Round, requireRestart, stopAll, cleanUp, unlessStopped };
