// Show errors with the agent's own lines, and none of ours or of a library's.
"use strict";

const { inspect, stripVTControlCharacters, types } = require("node:util");

const { withoutLogins } = require("./masking");
const { LEAVING } = require("./rounds");

const LONGEST_LINE = 200;
const MOST_FRAMES = 10;
const HINTS = [
  [/Cannot use import statement/, 'Write `const fs = require("node:fs")`, or `await import(...)`.'],
  [/(document|window) is not defined/, "The code runs in Node. `page.evaluate` runs a function in the page."],
  [/has already been declared/, "A name can be declared again only with the keyword that it had."],
];

/** The lines of each piece of code in this namespace, by its name in stack traces. */
const sources = new Map();

function remember(source) {
  const name = `code-${sources.size + 1}`;
  sources.set(name, source.split("\n"));
  return name;
}

function say(text) {
  process.stderr.write(text);
}

function frame(name, line, column) {
  const text = sources.get(name)?.[line - 1] ?? "";
  const start = text.length > LONGEST_LINE ? Math.max(0, column - LONGEST_LINE / 2) : 0;
  return `    at ${name}:${line}:${column}  ${text.slice(start, start + LONGEST_LINE).trim()}`.trimEnd() + "\n";
}

/** A syntax error has no stack, so it is given one: the place that the parser named. */
function locate(error, name, line, column) {
  error.stack = `\n    at ${name}:${Math.min(line, sources.get(name).length)}:${column}`;
}

function describe(error, depth = 0) {
  if (!types.isNativeError(error) && !(error instanceof Error)) return `Uncaught ${inspect(error)}\n`;
  const places = [...String(error.stack).matchAll(/^ +at .*\b(code-\d+):(\d+):(\d+)\)?$/gm)];
  const frames = places.slice(0, MOST_FRAMES).map(([, name, line, column]) => frame(name, line, column));
  const cause = error.cause !== undefined && depth < 3 ? `Caused by ${describe(error.cause, depth + 1)}` : "";
  return `${error.name}: ${String(error.message).trimEnd()}\n${frames.join("")}${cause}`;
}

function show(error, heading = "") {
  if (error === LEAVING) return;
  const text = withoutLogins(stripVTControlCharacters(describe(error)));
  const hints = HINTS.filter(([sign]) => sign.test(text.split("\n", 1)[0])).map(([, hint]) => `Hint: ${hint}\n`);
  say(heading + text + hints.join(""));
}

module.exports = { forgetSources: () => sources.clear(), locate, remember, say, show };
