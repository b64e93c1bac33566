// Run JavaScript in one set of variables, and print the value of its last expression.
//
// The code runs in V8's REPL mode, which allows top-level await and lets a name be declared again. Only the inspector
// offers that mode, so the code is evaluated through an inspector session.
"use strict";

const { Console } = require("node:console");
const { Session } = require("node:inspector");
const { createRequire } = require("node:module");
const path = require("node:path");
const { inspect, promisify, types } = require("node:util");
const { promiseHooks } = require("node:v8");
const vm = require("node:vm");

const { forgetSources, setSyntaxErrorStack, rememberSource } = require("./errors");
const { redactLogins, redactStorageState } = require("./redaction");
const { INTERRUPTED, requireRestart } = require("./rounds");

// Node's defaults print nested data as [Object] and cut arrays at 100. Here the output cap limits the length.
const INSPECT_OPTIONS = { depth: 8, maxArrayLength: null, maxStringLength: null, breakLength: 120 };
const SHARED_CLASSES =
  "Array ArrayBuffer Date Error Function Map Object Promise RangeError RegExp Set SyntaxError TypeError Uint8Array";
const CLOSING_TOKENS = [")", "}", "`", "*/", "catch {}"];

const session = new Session();
session.connect();
const post = promisify(session.post.bind(session));

/** Create a JavaScript context, and return the inspector's `id` for it and its global object as `variables`. */
function createContext() {
  let id;
  session.post("Runtime.enable");
  session.once("Runtime.executionContextCreated", ({ params }) => (id = params.context.id));
  const variables = vm.createContext(vm.constants.DONT_CONTEXTIFY, {
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  });
  session.post("Runtime.disable");
  return { id, variables };
}

// Node crashes if the promise of an unfinished evaluation is garbage-collected, so each is held until it settles.
const pendingEvaluations = new Set();
const scratchContext = createContext();
const callStart = new vm.Script("start()");

/** Return the message and position of the code's syntax error, or undefined if it has none. The code is not run. */
async function syntaxError(source) {
  const expression = `throw 0;\n${source}`; // Parsing covers all of it, but running stops at the `throw`.
  const request = { expression, contextId: scratchContext.id, replMode: true, objectGroup: "parsing" };
  const { exception, lineNumber, columnNumber } = (await post("Runtime.evaluate", request)).exceptionDetails;
  await post("Runtime.releaseObjectGroup", { objectGroup: "parsing" });
  if (!exception.description?.startsWith("SyntaxError")) return undefined;
  const [message] = exception.description.split("\n", 1);
  return `${message} ${lineNumber}:${columnNumber}`;
}

/**
 * Return whether the code needs no further lines. It is unfinished if appending a closing token changes its syntax
 * error. Code with a real syntax error counts as whole, because running it is what shows the user the error.
 */
async function isWhole(source) {
  const error = await syntaxError(`${await asExpression(source)}\n`);
  if (!error) return true;
  if (error.includes("Unexpected end of input")) return false;
  for (const closer of CLOSING_TOKENS) {
    if ((await syntaxError(`${source}\n${closer}`)) !== error) return false;
  }
  return true;
}

/** Put parentheses around code such as `{ a: 1 }`, so that it is an object and not a block, as at Node's own prompt. */
async function asExpression(source) {
  const isInBraces = /^\s*\{/.test(source) && source.trimEnd().endsWith("}");
  if (!isInBraces) return source;
  const wrapped = `(${source}\n)`;
  return (await syntaxError(wrapped)) ? source : wrapped;
}

/** Add Node's globals, such as `process`, `console` and `require`, to a new context's global object. */
function addNodeGlobals(variables) {
  for (const name of Object.getOwnPropertyNames(globalThis).filter((name) => !(name in variables))) {
    const set = (value) => Object.defineProperty(variables, name, { value, writable: true, configurable: true });
    Object.defineProperty(variables, name, { get: () => globalThis[name], set, configurable: true });
  }
  variables.global = variables;
  const { stdout, stderr } = process;
  variables.console = new Console({ stdout, stderr, ignoreErrors: false, inspectOptions: INSPECT_OPTIONS });
  variables.require = (name) => {
    // `execSync` can leave a process behind without the async hook in rounds.js seeing it.
    if (/^(node:)?child_process$/.test(name)) requireRestart();
    return createRequire(path.join(process.cwd(), "-"))(name);
  };
  // Playwright's values come from the main context, which has its own Array, Error and so on. Make `instanceof` accept
  // values from either context.
  for (const name of SHARED_CLASSES.split(" ")) {
    const own = variables[name];
    Object.defineProperty(own, Symbol.hasInstance, {
      value(thing) {
        const is = (kind) => Function.prototype[Symbol.hasInstance].call(kind, thing);
        return is(this) || (this === own && is(globalThis[name]));
      },
    });
  }
}

class Interpreter {
  #contextId;
  #inbox = [];
  #inboxId;

  constructor() {
    const { id, variables } = createContext();
    this.#contextId = id;
    this.variables = variables;
    addNodeGlobals(this.variables);
    // The inbox is an array that both this class and the inspector can reach. It is a global only for a moment.
    this.variables.inbox = this.#inbox;
    const request = { expression: "inbox", contextId: this.#contextId, objectGroup: "namespace" };
    session.post("Runtime.evaluate", request, (error, { result }) => (this.#inboxId = result.objectId));
    delete this.variables.inbox;
  }

  /**
   * Return the real value that the inspector's remote object describes. The value comes in a list of one, so that a
   * promise is not awaited on the way.
   */
  async #toLocalValue({ objectId, value, unserializableValue }) {
    await post("Runtime.callFunctionOn", {
      objectId: this.#inboxId,
      functionDeclaration: "function (value) { this.push(value); }",
      arguments: [{ objectId, value, unserializableValue }],
    });
    await post("Runtime.releaseObjectGroup", { objectGroup: "round" });
    return this.#inbox.splice(0);
  }

  /** Evaluate code in this context, and resolve to the inspector's reply. Rejects with INTERRUPTED on SIGINT. */
  #evaluate(expression) {
    const request = {
      expression,
      contextId: this.#contextId,
      replMode: true,
      awaitPromise: true,
      objectGroup: "round",
    };
    return new Promise((resolve, reject) => {
      const held = [];
      pendingEvaluations.add(held);
      const stopHolding = promiseHooks.onInit((promise) => {
        if (!held.length) held.push(promise); // The first promise to be created is the evaluation's own.
      });
      scratchContext.variables.start = () =>
        session.post("Runtime.evaluate", request, (error, reply) => {
          pendingEvaluations.delete(held);
          // An interrupt also makes the evaluation fail. Delay that error, so that INTERRUPTED below comes first.
          if (error) setImmediate(reject, error);
          else resolve(reply);
        });
      try {
        // No signal listener can run during an endless loop. `breakOnSigint` stops a loop before the first `await`.
        callStart.runInContext(scratchContext.variables, { breakOnSigint: true });
      } catch (error) {
        reject(error.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED" ? INTERRUPTED : error);
      } finally {
        stopHolding();
      }
    });
  }

  async run(code) {
    const source = code.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
    const name = rememberSource(source.trimEnd());
    // The ES module loader caches a file for good, but the file may be edited before the next call. So a worker that
    // has imported anything but a few built-in modules is not reused.
    if (/\bimport\s*\((?!\s*["'](node:)?(fs|fs\/promises|path|os|url|util)["'])/.test(source)) requireRestart();
    const reply = await this.#evaluate(`${await asExpression(source)}\n//# sourceURL=${name}`);
    const failure = reply.exceptionDetails;
    const [result] = await this.#toLocalValue(failure?.exception ?? reply.result);
    if (failure) {
      if (types.isNativeError(result) && result.name === "SyntaxError" && !/\bcode-\d+:/.test(result.stack)) {
        setSyntaxErrorStack(result, name, failure.lineNumber + 1, failure.columnNumber + 1);
      }
      throw result;
    }
    const value = await result; // As Node would, wait for a program that ends in `main()`.
    if (value === undefined) return;
    // Print text of several lines, such as a snapshot, as it is. In quotes it would be full of escapes.
    const isText = typeof value === "string" && value.includes("\n");
    process.stdout.write(`${redactLogins(isText ? value : inspect(redactStorageState(value), INSPECT_OPTIONS))}\n`);
    this.variables._ = value;
  }

  /** Return the names that complete `text`, for the REPL's Tab key. */
  async complete(text) {
    const lastDot = text.lastIndexOf(".");
    const names = [];
    let owner;
    if (lastDot < 0) {
      const lexical = await post("Runtime.globalLexicalScopeNames", { executionContextId: this.#contextId });
      names.push(...lexical.names);
      owner = this.variables;
    } else {
      const expression = text.slice(0, lastDot);
      const reply = await post("Runtime.evaluate", { expression, contextId: this.#contextId, throwOnSideEffect: true });
      if (!reply.exceptionDetails) [owner] = await this.#toLocalValue(reply.result);
    }
    while (owner !== null && owner !== undefined) {
      names.push(...Object.getOwnPropertyNames(owner).filter((name) => /^[a-z$][\w$]*$/i.test(name)));
      owner = Object.getPrototypeOf(owner);
    }
    const prefix = text.slice(0, lastDot + 1);
    const partialName = text.slice(lastDot + 1);
    const matches = names.filter((name) => name.startsWith(partialName));
    return [...new Set(matches)].sort().map((name) => prefix + name);
  }

  forget() {
    session.post("Runtime.releaseObjectGroup", { objectGroup: "namespace" });
    forgetSources();
    if (pendingEvaluations.size) requireRestart();
  }
}

module.exports = { Interpreter, isWhole };
