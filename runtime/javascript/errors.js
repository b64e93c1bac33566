// Print errors with only the agent's own lines in the stack trace, and none from bimode or a library.
"use strict";

const { inspect, stripVTControlCharacters, types } = require("node:util");

const { redactLogins } = require("./redaction");
const { EXITING } = require("./rounds");

const MAX_LINE_CHARS = 200;
const MAX_FRAMES = 10;
const HINTS = [
  [/Cannot use import statement/, 'Write `const fs = require("node:fs")`, or `await import(...)`.'],
  [/(document|window) is not defined/, "The code runs in Node. `page.evaluate` runs a function in the page."],
  [/has already been declared/, "A name can be declared again only with the keyword that it had."],
];

/** Maps the name that each piece of code has in stack traces, such as `code-1`, to its lines. */
const sources = new Map();

/** Store a piece of code so that stack traces can quote it, and return the name to run it under. */
function rememberSource(source) {
  const name = `code-${sources.size + 1}`;
  sources.set(name, source.split("\n"));
  return name;
}

function writeStderr(text) {
  process.stderr.write(text);
}

function formatFrame(name, line, column) {
  const text = sources.get(name)?.[line - 1] ?? "";
  const start = text.length > MAX_LINE_CHARS ? Math.max(0, column - MAX_LINE_CHARS / 2) : 0;
  return `    at ${name}:${line}:${column}  ${text.slice(start, start + MAX_LINE_CHARS).trim()}`.trimEnd() + "\n";
}

/** Give a syntax error a stack that points at the position the parser reported, since it has none of its own. */
function setSyntaxErrorStack(error, name, line, column) {
  error.stack = `\n    at ${name}:${Math.min(line, sources.get(name).length)}:${column}`;
}

function describe(error, depth = 0) {
  if (!types.isNativeError(error) && !(error instanceof Error)) return `Uncaught ${inspect(error)}\n`;
  const locations = [...String(error.stack).matchAll(/^ +at .*\b(code-\d+):(\d+):(\d+)\)?$/gm)];
  const frames = locations.slice(0, MAX_FRAMES).map(([, name, line, column]) => formatFrame(name, line, column));
  const cause = error.cause !== undefined && depth < 3 ? `Caused by ${describe(error.cause, depth + 1)}` : "";
  return `${error.name}: ${String(error.message).trimEnd()}\n${frames.join("")}${cause}`;
}

function printError(error, heading = "") {
  if (error === EXITING) return;
  const text = redactLogins(stripVTControlCharacters(describe(error)));
  const [firstLine] = text.split("\n", 1);
  const hints = HINTS.filter(([pattern]) => pattern.test(firstLine)).map(([, hint]) => `Hint: ${hint}\n`);
  writeStderr(heading + text + hints.join(""));
}

module.exports = { forgetSources: () => sources.clear(), setSyntaxErrorStack, rememberSource, writeStderr, printError };
