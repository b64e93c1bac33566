// Make the worker look like a fresh process of the caller's, and undo what the code did to it.
"use strict";

const { writeSync } = require("node:fs");
const { Readable } = require("node:stream");

const { say } = require("./errors");
const { LEAVING } = require("./rounds");

const exit = process.exit.bind(process);
const SWITCH_PAUSE_MS = 2;

/** Write straight to the pipes. A stream that is interrupted in mid-write would hold back all later output. */
function unbuffer() {
  const clock = new Int32Array(new SharedArrayBuffer(4));
  let lastError = -Infinity;
  for (const stream of [process.stdout, process.stderr]) {
    stream._handle?.setBlocking(true); // All output must be in the pipe before the round is reported done.
    stream.write = (chunk, ...rest) => {
      const data = Buffer.from(chunk, typeof rest[0] === "string" ? rest[0] : undefined);
      // The daemon reads stdout first. Node cannot ask whether stderr has been read, so it allows a moment.
      const left = lastError + SWITCH_PAUSE_MS - performance.now();
      if (stream === process.stdout && left > 0) Atomics.wait(clock, 0, 0, left);
      for (let sent = 0; sent < data.length; ) sent += writeSync(stream.fd, data, sent);
      if (stream === process.stderr) lastError = performance.now();
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
      return true;
    };
  }
}

/** Returns a function that puts the object's properties and listeners back as they are now. */
function preserve(object, mayChange) {
  const before = Object.getOwnPropertyDescriptors(object);
  const listeners = new Map(object.eventNames?.().map((event) => [event, object.rawListeners(event)]));
  return () => {
    for (const key of Reflect.ownKeys(object)) if (!Object.hasOwn(before, key)) Reflect.deleteProperty(object, key);
    for (const key of mayChange) {
      if (Object.hasOwn(before, key)) Object.defineProperty(object, key, before[key]);
    }
    for (const event of object.eventNames?.() ?? []) {
      const added = object.rawListeners(event).filter((listener) => !listeners.get(event)?.includes(listener));
      for (const listener of added) object.off(event, listener);
    }
  };
}

class ProcessState {
  #entered = false;
  #modules = new Set(Object.keys(require.cache));
  #restorers;

  /** `endRound(status)` is how the code's own wish to exit is met, since the namespace may outlive it. */
  constructor(endRound) {
    unbuffer();
    process.exit = (code = process.exitCode) => {
      if (code) say(`process.exit(${code})\n`);
      endRound(code ? "error" : "ok");
      throw LEAVING;
    };
    const read = () => {
      say("Error: stdin cannot be read: nobody is there to type. Put the value in the code.\n");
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

  /** Only a namespace's first round does this; a later one finds things as the code left them. */
  become(cwd, env, umask) {
    if (this.#entered) return;
    process.chdir(cwd);
    process.umask(umask);
    for (const name of Object.keys(process.env)) if (!Object.hasOwn(env, name)) delete process.env[name];
    for (const [name, value] of Object.entries(env)) if (process.env[name] !== value) process.env[name] = value;
    this.#entered = true;
  }

  restore() {
    this.#entered = false;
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
