// Keep passwords out of what the worker prints of its own accord, as runtime/masking.py does.
"use strict";

const MASK = "***";
const HARMLESS = new Set(
  "cookies origins origin localStorage name domain path expires httpOnly secure sameSite".split(" "),
);

const withoutLogins = (text) => text.replace(/(?<=:\/\/)[^\s/?#@'"]+@/g, `${MASK}@`);

function masked(part) {
  if (Array.isArray(part)) return part.map(masked);
  if (typeof part !== "object" || part === null) return part;
  return Object.fromEntries(Object.entries(part).map(([key, each]) => [key, HARMLESS.has(key) ? masked(each) : MASK]));
}

/** `storageState` returns every cookie even when it is asked to save them. */
const withoutSession = (value) => (Array.isArray(value?.cookies) && Array.isArray(value.origins) ? masked(value) : value);

module.exports = { withoutLogins, withoutSession };
