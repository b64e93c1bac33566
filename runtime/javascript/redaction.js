// Redact logins and cookies in what the worker prints by itself, as runtime/redaction.py does for Python.
"use strict";

const MASK = "***";
const NON_SECRET_KEYS = new Set(
  "cookies origins origin localStorage name domain path expires httpOnly secure sameSite".split(" "),
);

/** Replace the login in each URL, so that `https://user:password@host` becomes `https://***@host`. */
const redactLogins = (text) => text.replace(/(?<=:\/\/)[^\s/?#@'"]+@/g, `${MASK}@`);

function redactValues(part) {
  if (Array.isArray(part)) return part.map(redactValues);
  if (typeof part !== "object" || part === null) return part;
  const entries = Object.entries(part).map(([key, value]) => [
    key,
    NON_SECRET_KEYS.has(key) ? redactValues(value) : MASK,
  ]);
  return Object.fromEntries(entries);
}

/**
 * Redact the secrets in a result of Playwright's `storageState`, which returns every cookie even when it is only
 * asked to save them to a file. Any other value is returned unchanged.
 */
function redactStorageState(value) {
  const isStorageState = Array.isArray(value?.cookies) && Array.isArray(value.origins);
  return isStorageState ? redactValues(value) : value;
}

module.exports = { redactLogins, redactStorageState };
