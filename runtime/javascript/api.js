// Define the names that an agent's code finds in scope: `taskSpaces`, `browser`, `page` and `help`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { inspect, types } = require("node:util");

const { DialogHandler } = require("./dialogs");
const { guid, printMessagesBriefly, selector } = require("./internals");
const { redactLogins } = require("./redaction");

const MAX_IMAGE_BYTES = 20_000_000; // The daemon refuses a larger image (see runtime/images.py).
const SPACE_OPTIONS = {
  storageState: null,
  dialogs: null,
  promptText: null,
  elementTimeout: null,
  ignoreHTTPSErrors: false,
  httpCredentials: null,
};
const SNAPSHOT_OPTIONS = { find: null, viewport: false, changes: false, urls: false, settle: true, timeout: null };

/** Return the options with defaults filled in. An unknown name throws, so that a typo is not silently ignored. */
function withDefaults(options, defaults) {
  const names = Object.keys(defaults).join(", ");
  if (typeof options !== "object") throw new TypeError(`Options go in an object: { ${names} }.`);
  for (const name of Object.keys(options ?? {})) {
    if (!Object.hasOwn(defaults, name)) throw new TypeError(`There is no option "${name}". Choose from ${names}.`);
  }
  return { ...defaults, ...options };
}

/**
 * Return the number or id by which the daemon knows a tab. Null or undefined throws: it usually comes from a look-up
 * that found nothing, and the daemon would take it to mean the current tab.
 */
function tabId(tab) {
  if (types.isPromise(tab)) throw new TypeError("The tab is a promise: put `await` before it.");
  const identity = typeof tab === "object" && tab !== null ? (guid(tab) ?? tab.id) : tab;
  if (identity === undefined || identity === null) {
    throw new TypeError(`${inspect(tab)} is no tab. Give an \`id\` from \`browser.listTabs()\`.`);
  }
  return identity;
}

/** Return `[scope, options]` from the arguments of a call whose first argument, the scope, may be left out. */
function scopeAndOptions(first = null, options = {}) {
  const scope = selector(first);
  const isOptionsObject = scope !== null && typeof scope === "object";
  return isOptionsObject ? [null, scope] : [scope, options];
}

/** Convert a snapshot's `find` option to JSON: a string stays, and a RegExp becomes its source and flags. */
function encodeFind(find) {
  if (types.isRegExp(find)) return { source: find.source, flags: find.flags };
  if (find !== null && typeof find !== "string") throw new TypeError("`find` is a text or a RegExp.");
  return find;
}

function requireString(value, what) {
  if (typeof value !== "string" && !(value instanceof URL)) throw new TypeError(`Give the ${what} as a string.`);
  return String(value);
}

/**
 * Puts the API's names into a namespace's variables, and keeps `page` pointing at the current tab.
 *
 * `ask` forwards an API call to the daemon. A `place` is the daemon's description of the selected space and its current
 * tab (see `Space.place` in runtime/space.py).
 */
class Api {
  #dialogs = new Map();
  #timeouts = new Map();
  #tab;

  constructor(connection, ask, variables, isRunning) {
    this.connection = connection;
    this.ask = ask;
    this.variables = variables;
    this.isRunning = isRunning;
    const askAndFollow = async (method, args) => this.#bindPage(await ask(method, args));
    variables.taskSpaces = {
      async useOrCreate(name, options = {}) {
        const given = withDefaults(options, SPACE_OPTIONS);
        await askAndFollow("use_or_create", {
          name: requireString(name, "space's name"),
          storage_state: given.storageState && path.resolve(given.storageState),
          dialogs: given.dialogs ?? null,
          prompt_text: given.promptText ?? null,
          element_timeout: given.elementTimeout ?? null,
          ignore_https_errors: given.ignoreHTTPSErrors,
          http_credentials: given.httpCredentials,
        });
        return { id: name, name };
      },
      list: () => ask("list_spaces"),
      async close(...given) {
        if (given.length && !given[0]) {
          throw new TypeError(
            `The space's name is ${inspect(given[0])}. Give a name, or nothing for the current space.`,
          );
        }
        await askAndFollow("close_space", { name: given[0] });
      },
    };
    variables.browser = {
      async openOrReuseTab(url, options = {}) {
        const { wait, timeout } = withDefaults(options, { wait: true, timeout: null });
        return askAndFollow("open_or_reuse_tab", { url: requireString(url, "URL"), wait: wait ?? true, timeout });
      },
      listTabs: () => ask("list_tabs"),
      switchTab: async (tab) => askAndFollow("switch_tab", { tab: tabId(tab) }),
      async closeTab(...given) {
        await askAndFollow("close_tab", { tab: given.length ? tabId(given[0]) : null });
      },
      async show(image) {
        if (Buffer.isBuffer(image)) await ask("show", { data: image.toString("base64", 0, MAX_IMAGE_BYTES + 1) });
        else await ask("show", { path: path.resolve(requireString(image, "image's path")) });
      },
      async startTrace() {
        await ask("start_trace");
      },
      async stopTrace(file) {
        await ask("stop_trace", { path: path.resolve(file) });
      },
    };
    variables.help = () => {
      process.stdout.write(fs.readFileSync(path.join(__dirname, "reference.md")));
    };
  }

  async syncWith(place) {
    if (place.tab !== this.#tab) await this.#bindPage(place); // Otherwise `page` stays whatever the code made it.
    for (const context of this.#dialogs.keys()) {
      if (guid(context) === place.context) this.#applySettings(context, place);
    }
  }

  #applySettings(context, place) {
    const dialogs = this.#dialogs.get(context);
    dialogs.policy = place.dialogs;
    dialogs.promptText = place.prompt_text;
    // Set the timeouts only when they change, so that defaults set by the agent's code are not overwritten.
    if (this.#timeouts.get(context) === String(place.timeouts)) return;
    this.#timeouts.set(context, String(place.timeouts));
    const [elementMs, navigationMs] = place.timeouts;
    context.setDefaultTimeout(elementMs);
    context.setDefaultNavigationTimeout(navigationMs);
  }

  async #bindPage(place) {
    const page = await this.#waitForPage(place.tab);
    const context = page.context();
    if (!this.#dialogs.has(context)) this.#dialogs.set(context, new DialogHandler(context, this.isRunning));
    this.#applySettings(context, place);
    this.#tab = place.tab;
    this.variables.page = page;
    Object.assign(Object.getPrototypeOf(page), pageMethods(this.ask));
    printMessagesBriefly(page);
    return page;
  }

  /**
   * Return the page with this Playwright id, waiting for it if need be. The daemon can announce a new tab before this
   * worker's own connection has learnt of it.
   */
  async #waitForPage(tab) {
    for (let attempt = 0; attempt < 5000; attempt++) {
      const pages = this.connection.contexts().flatMap((context) => context.pages());
      const page = pages.find((each) => guid(each) === tab);
      if (page) return page;
      if (!this.connection.isConnected()) {
        throw new Error("This namespace's connection to the browser is closed. Start a new one.");
      }
      await sleep(1);
    }
    throw new Error("The current tab has closed.");
  }
}

/** Return the methods that bimode adds to Playwright's `Page`. */
function pageMethods(ask) {
  return {
    async snapshot(...given) {
      const [scope, options] = scopeAndOptions(...given);
      const view = withDefaults(options, SNAPSHOT_OPTIONS);
      return ask("snapshot", { tab: guid(this), scope, ...view, find: encodeFind(view.find ?? null) });
    },
    async scroll(...given) {
      const [scope, options] = scopeAndOptions(...given);
      return ask("scroll", { tab: guid(this), scope, by: withDefaults(options, { by: null }).by ?? null });
    },
    async settle(options = {}) {
      return ask("settle", { tab: guid(this), ...withDefaults(options, { timeout: null }) });
    },
    async info() {
      return { url: redactLogins(this.url()), title: redactLogins(await this.title()) };
    },
  };
}

module.exports = { Api };
