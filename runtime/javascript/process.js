// Make the worker look like a new process started by the caller, and undo the code's changes afterwards.
"use strict";

const { writeSync } = require("node:fs");
const { Readable } = require("node:stream");

const { writeStderr } = require("./errors");
const { EXITING } = require("./rounds");

const exit = process.exit.bind(process);
const STDERR_HEAD_START_MS = 2;

/**
 * Make stdout and stderr write straight to their pipes. A buffered stream that is interrupted in the middle of a write
 * would hold back all later output.
 */
function unbufferOutput() {
  const sleepCell = new Int32Array(new SharedArrayBuffer(4));
  let lastStderrWrite = -Infinity;
  for (const stream of [process.stdout, process.stderr]) {
    stream._handle?.setBlocking(true); // All output must be in the pipe before the round is reported done.
    stream.write = (chunk, ...rest) => {
      const data = Buffer.from(chunk, typeof rest[0] === "string" ? rest[0] : undefined);
      // The daemon reads stdout first, which could reorder the output. Node cannot ask whether stderr has been read, so
      // pause briefly before a write to stdout that follows one to stderr.
      const pauseMs = lastStderrWrite + STDERR_HEAD_START_MS - performance.now();
      if (stream === process.stdout && pauseMs > 0) Atomics.wait(sleepCell, 0, 0, pauseMs);
      let sent = 0;
      while (sent < data.length) sent += writeSync(stream.fd, data, sent);
      if (stream === process.stderr) lastStderrWrite = performance.now();
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
      return true;
    };
  }
}

/**
 * Return a function that restores an object: it removes the properties and listeners that have been added since this
 * call, and resets the properties in `keysToRestore`.
 */
function preserve(object, keysToRestore) {
  const before = Object.getOwnPropertyDescriptors(object);
  const listeners = new Map(object.eventNames?.().map((event) => [event, object.rawListeners(event)]));
  return () => {
    for (const key of Reflect.ownKeys(object)) if (!Object.hasOwn(before, key)) Reflect.deleteProperty(object, key);
    for (const key of keysToRestore) {
      if (Object.hasOwn(before, key)) Object.defineProperty(object, key, before[key]);
    }
    for (const event of object.eventNames?.() ?? []) {
      const added = object.rawListeners(event).filter((listener) => !listeners.get(event)?.includes(listener));
      for (const listener of added) object.off(event, listener);
    }
  };
}

/** Records the process-wide state that an agent's code can change, so that it can be restored. */
class ProcessState {
  #hasAdoptedCaller = false;
  #modules = new Set(Object.keys(require.cache));
  #restorers;

  /** `process.exit` is replaced with a call to `endRound(status)`, because the variables may outlive the round. */
  constructor(endRound) {
    unbufferOutput();
    process.exit = (code = process.exitCode) => {
      if (code) writeStderr(`process.exit(${code})\n`);
      endRound(code ? "error" : "ok");
      throw EXITING;
    };
    const read = () => {
      writeStderr("Error: stdin cannot be read: nobody is there to type. Put the value in the code.\n");
      endRound("error");
    };
    Object.defineProperty(process, "stdin", { get: () => new Readable({ read }), configurable: true });
    this.#restorers = [
      preserve(globalThis, []),
      preserve(process, ["exit", "env", "stdin"]),
      preserve(process.stdout, ["write"]),
      preserve(process.stderr, ["write"]),
    ];
  }

  /**
   * Take on the caller's directory, environment and umask. This happens only in a namespace's first round. A later
   * round finds them as the earlier code left them.
   */
  adoptCaller(cwd, env, umask) {
    if (this.#hasAdoptedCaller) return;
    process.chdir(cwd);
    process.umask(umask);
    for (const name of Object.keys(process.env)) if (!Object.hasOwn(env, name)) delete process.env[name];
    for (const [name, value] of Object.entries(env)) if (process.env[name] !== value) process.env[name] = value;
    this.#hasAdoptedCaller = true;
  }

  restore() {
    this.#hasAdoptedCaller = false;
    for (const restore of this.#restorers) restore();
    process.exitCode = undefined;
    process.chdir("/");
    // Installed modules stay cached. The caller's own may be edited before the next call.
    for (const file of Object.keys(require.cache)) {
      if (!this.#modules.has(file) && !/\/(node_modules|playwright\/driver)\//.test(file)) delete require.cache[file];
    }
  }
}

module.exports = { ProcessState, exit };
