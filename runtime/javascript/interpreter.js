// Run JavaScript in one set of variables, and print its last value.
//
// V8's REPL mode, which only the inspector offers, gives top-level await and lets a name be declared again.
"use strict";

const { Console } = require("node:console");
const { Session } = require("node:inspector");
const { createRequire } = require("node:module");
const path = require("node:path");
const { inspect, promisify, types } = require("node:util");
const { promiseHooks } = require("node:v8");
const vm = require("node:vm");

const { forgetSources, locate, remember } = require("./errors");
const { withoutLogins, withoutSession } = require("./masking");
const { INTERRUPTED, noteLasting } = require("./rounds");

// Node's defaults hide nested data as [Object] and cut arrays at 100. The output cap does the cutting here.
const PRINTING = { depth: 8, maxArrayLength: null, maxStringLength: null, breakLength: 120 };
const SHARED_CLASSES =
  "Array ArrayBuffer Date Error Function Map Object Promise RangeError RegExp Set SyntaxError TypeError Uint8Array";
const CLOSERS = [")", "}", "`", "*/", "catch {}"];

const session = new Session();
session.connect();
const post = promisify(session.post.bind(session));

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

// Node crashes if the promise of an unfinished evaluation is collected, so each is held until it settles.
const unfinished = new Set();
const parsing = createContext();
const caller = new vm.Script("start()");

/** The message and place of the code's syntax error, if it has one. The `throw` keeps it from running. */
async function syntaxError(source) {
  const request = { expression: `throw 0;\n${source}`, contextId: parsing.id, replMode: true, objectGroup: "parsing" };
  const { exception, lineNumber, columnNumber } = (await post("Runtime.evaluate", request)).exceptionDetails;
  await post("Runtime.releaseObjectGroup", { objectGroup: "parsing" });
  return exception.description?.startsWith("SyntaxError")
    ? `${exception.description.split("\n", 1)[0]} ${lineNumber}:${columnNumber}`
    : undefined;
}

/** Code is unfinished if more text could change its error. A real mistake is whole: running it shows it. */
async function isWhole(source) {
  const error = await syntaxError(`${await asExpression(source)}\n`);
  if (!error) return true;
  if (error.includes("Unexpected end of input")) return false;
  for (const closer of CLOSERS) if ((await syntaxError(`${source}\n${closer}`)) !== error) return false;
  return true;
}

/** As at Node's own prompt, `{ a: 1 }` alone is an object and not a block. */
async function asExpression(source) {
  const wrapped = `(${source}\n)`;
  return /^\s*\{/.test(source) && source.trimEnd().endsWith("}") && !(await syntaxError(wrapped)) ? wrapped : source;
}

/** Give a bare context what Node adds to the language. */
function furnish(variables) {
  for (const name of Object.getOwnPropertyNames(globalThis).filter((name) => !(name in variables))) {
    const set = (value) => Object.defineProperty(variables, name, { value, writable: true, configurable: true });
    Object.defineProperty(variables, name, { get: () => globalThis[name], set, configurable: true });
  }
  variables.global = variables;
  const { stdout, stderr } = process;
  variables.console = new Console({ stdout, stderr, ignoreErrors: false, inspectOptions: PRINTING });
  variables.require = (name) => {
    if (/^(node:)?child_process$/.test(name)) noteLasting(); // `execSync` can leave a process behind, unseen.
    return createRequire(path.join(process.cwd(), "-"))(name);
  };
  // Playwright's values come from the main context, whose Array and Error are not this one's.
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
  #id;
  #inbox = [];
  #inboxId;

  constructor() {
    ({ id: this.#id, variables: this.variables } = createContext());
    furnish(this.variables);
    this.variables.inbox = this.#inbox;
    const request = { expression: "inbox", contextId: this.#id, objectGroup: "namespace" };
    session.post("Runtime.evaluate", request, (error, { result }) => (this.#inboxId = result.objectId));
    delete this.variables.inbox;
  }

  /** The value itself, for the inspector's description of it. It comes in a list, lest it be awaited. */
  async #fetch({ objectId, value, unserializableValue }) {
    await post("Runtime.callFunctionOn", {
      objectId: this.#inboxId,
      functionDeclaration: "function (value) { this.push(value); }",
      arguments: [{ objectId, value, unserializableValue }],
    });
    await post("Runtime.releaseObjectGroup", { objectGroup: "round" });
    return this.#inbox.splice(0);
  }

  #evaluate(expression) {
    const request = { expression, contextId: this.#id, replMode: true, awaitPromise: true, objectGroup: "round" };
    return new Promise((resolve, reject) => {
      const held = [];
      unfinished.add(held);
      const stopHolding = promiseHooks.onInit((promise) => held.length || held.push(promise));
      parsing.variables.start = () =>
        session.post("Runtime.evaluate", request, (error, reply) => {
          unfinished.delete(held);
          // An interrupt ends the evaluation with an error of its own, which must not come first.
          if (error) setImmediate(reject, error);
          else resolve(reply);
        });
      try {
        // No signal listener runs during an endless loop, but this breaks one before the first `await`.
        caller.runInContext(parsing.variables, { breakOnSigint: true });
      } catch (error) {
        reject(error.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED" ? INTERRUPTED : error);
      } finally {
        stopHolding();
      }
    });
  }

  async run(code) {
    const source = code.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
    const name = remember(source.trimEnd());
    // The ES module loader never forgets a file, which may be edited before the next call.
    if (/\bimport\s*\((?!\s*["'](node:)?(fs|fs\/promises|path|os|url|util)["'])/.test(source)) noteLasting();
    const reply = await this.#evaluate(`${await asExpression(source)}\n//# sourceURL=${name}`);
    const failure = reply.exceptionDetails;
    const [result] = await this.#fetch(failure?.exception ?? reply.result);
    if (failure) {
      if (types.isNativeError(result) && result.name === "SyntaxError" && !/\bcode-\d+:/.test(result.stack)) {
        locate(result, name, failure.lineNumber + 1, failure.columnNumber + 1);
      }
      throw result;
    }
    const value = await result; // As Node would, wait for a program that ends in `main()`.
    if (value === undefined) return;
    // Text of several lines, such as a snapshot, is for reading; quoted, it would be full of escapes.
    const isText = typeof value === "string" && value.includes("\n");
    process.stdout.write(`${withoutLogins(isText ? value : inspect(withoutSession(value), PRINTING))}\n`);
    this.variables._ = value;
  }

  async complete(text) {
    const cut = text.lastIndexOf(".");
    const names = cut < 0 ? (await post("Runtime.globalLexicalScopeNames", { executionContextId: this.#id })).names : [];
    let owner = this.variables;
    if (cut >= 0) {
      const expression = text.slice(0, cut);
      const reply = await post("Runtime.evaluate", { expression, contextId: this.#id, throwOnSideEffect: true });
      [owner] = reply.exceptionDetails ? [] : await this.#fetch(reply.result);
    }
    for (; owner !== null && owner !== undefined; owner = Object.getPrototypeOf(owner)) {
      names.push(...Object.getOwnPropertyNames(owner).filter((name) => /^[a-z$][\w$]*$/i.test(name)));
    }
    const matches = names.filter((name) => name.startsWith(text.slice(cut + 1)));
    return [...new Set(matches)].sort().map((name) => text.slice(0, cut + 1) + name);
  }

  forget() {
    session.post("Runtime.releaseObjectGroup", { objectGroup: "namespace" });
    forgetSources();
    if (unfinished.size) noteLasting();
  }
}

module.exports = { Interpreter, isWhole };
