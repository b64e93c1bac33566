// Rounds that can be stopped, and the record of what a namespace has left running.
//
// A promise cannot be cancelled. So a stopped round is starved: its timers are cleared, and its calls to the
// browser are aborted and never return.
"use strict";

const { AsyncLocalStorage, createHook } = require("node:async_hooks");
const { setMaxListeners } = require("node:events");

/** Thrown through code that was interrupted, or that asked to exit. Neither is an error to show. */
const INTERRUPTED = Symbol("interrupted");
const LEAVING = Symbol("process.exit()");
const LASTING = /^(PROCESSWRAP|TCP|PIPE|UDP|WORKER|FSEVENTWRAP|STATWATCHER|MESSAGEPORT)/;

const current = new AsyncLocalStorage();
const timers = new Map();
let namespace = new AbortController();
let pruneAt = 1000;
let lasting = false;

const hook = createHook({
  init(id, type, trigger, resource) {
    if (LASTING.test(type)) lasting = true;
    if (type !== "Timeout" && type !== "Immediate") return;
    const round = type === "Timeout" ? current.getStore() : undefined;
    timers.set(resource, { round, clear: type === "Timeout" ? clearTimeout : clearImmediate });
    if (round?.signal.aborted) queueMicrotask(() => clearTimeout(resource));
    if (timers.size < pruneAt) return;
    for (const timer of timers.keys()) if (timer._destroyed) timers.delete(timer);
    pruneAt = 1000 + 2 * timers.size;
  },
});

class Round {
  #stopping = new AbortController();
  #outcome = Promise.withResolvers();
  signal = AbortSignal.any([this.#stopping.signal, namespace.signal]);

  /** The status that `body` returns, or the one that the round is stopped with. */
  play(body) {
    hook.enable();
    setMaxListeners(0, this.signal);
    current.run(this, body).then(this.#outcome.resolve);
    return this.#outcome.promise;
  }

  stop(status) {
    this.#outcome.resolve(status);
    current.exit(() => this.#stopping.abort());
    for (const [timer, { round, clear }] of timers) if (round === this) clear(timer);
  }
}

/** The outcome of `start(signal)`, or none at all once the caller's round has been stopped. */
async function unlessStopped(start) {
  const signal = current.getStore()?.signal;
  try {
    if (!signal?.aborted) return await current.exit(start, signal);
  } finally {
    if (signal?.aborted) await new Promise(() => {});
  }
}

function stopAll() {
  namespace.abort();
  namespace = new AbortController();
}

/** Clear the namespace's timers. False if it opened something that only the process's end will close. */
function sweep() {
  for (const [timer, { clear }] of timers) clear(timer);
  timers.clear();
  hook.disable();
  return !lasting;
}

/** For what no hook sees. */
function noteLasting() {
  lasting = true;
}

module.exports = { INTERRUPTED, LEAVING, Round, noteLasting, stopAll, sweep, unlessStopped };
