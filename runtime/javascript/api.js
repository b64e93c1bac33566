// The names that an agent's code finds in scope: `taskSpaces`, `browser`, `page` and `help`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { types } = require("node:util");

const { Dialogs } = require("./dialogs");
const { guid, selector } = require("./internals");
const { withoutLogins } = require("./masking");

const MOST_IMAGE_BYTES = 20_000_000; // The daemon refuses more, as runtime/images.py says.
const SPACE_OPTIONS = { storageState: null, dialogs: null, ignoreHTTPSErrors: false, httpCredentials: null };

/** JavaScript would pass over a misspelt option in silence. */
function known(options, defaults) {
  const names = Object.keys(defaults).join(", ");
  if (typeof options !== "object") throw new TypeError(`Options go in an object: { ${names} }.`);
  for (const name of Object.keys(options ?? {})) {
    if (!Object.hasOwn(defaults, name)) throw new TypeError(`There is no option "${name}". Choose from ${names}.`);
  }
  return { ...defaults, ...options };
}

function identify(tab) {
  if (types.isPromise(tab)) throw new TypeError("The tab is a promise: put `await` before it.");
  return typeof tab === "object" && tab !== null ? (guid(tab) ?? tab.id) : (tab ?? null);
}

function text(value, what) {
  if (typeof value !== "string" && !(value instanceof URL)) throw new TypeError(`Give the ${what} as a string.`);
  return String(value);
}

/** Keeps `page` pointing at the current tab, on this namespace's own connection. */
class Api {
  #dialogs = new Map();
  #tab;

  constructor(connection, ask, variables, isRunning) {
    Object.assign(this, { connection, ask, variables, isRunning });
    const move = async (method, args) => this.#follow(await ask(method, args));
    variables.taskSpaces = {
      async useOrCreate(name, options = {}) {
        const given = known(options, SPACE_OPTIONS);
        await move("use_or_create", {
          name: text(name, "space's name"),
          storage_state: given.storageState && path.resolve(given.storageState),
          dialogs: given.dialogs,
          ignore_https_errors: given.ignoreHTTPSErrors,
          http_credentials: given.httpCredentials,
        });
        return { id: name, name };
      },
      list: () => ask("list_spaces"),
      close: async (name) => void (await move("close_space", { name })),
    };
    variables.browser = {
      async openOrReuseTab(url, options = {}) {
        const { wait, timeout } = known(options, { wait: true, timeout: null });
        return move("open_or_reuse_tab", { url: text(url, "URL"), wait: wait ?? true, timeout });
      },
      listTabs: () => ask("list_tabs"),
      switchTab: async (tab) => move("switch_tab", { tab: identify(tab) }),
      closeTab: async (tab) => void (await move("close_tab", { tab: identify(tab) })),
      async show(image) {
        const data = Buffer.isBuffer(image) && image.toString("base64", 0, MOST_IMAGE_BYTES + 1);
        await ask("show", data === false ? { path: path.resolve(text(image, "image's path")) } : { data });
      },
      startTrace: async () => void (await ask("start_trace")),
      stopTrace: async (file) => void (await ask("stop_trace", { path: path.resolve(file) })),
    };
    variables.help = () => void process.stdout.write(fs.readFileSync(path.join(__dirname, "reference.md")));
  }

  async beginRound(place) {
    if (place.tab !== this.#tab) await this.#follow(place); // Otherwise `page` stays whatever the code made it.
    for (const [context, dialogs] of this.#dialogs) {
      if (guid(context) === place.context) dialogs.policy = place.dialogs;
    }
  }

  async #follow(place) {
    const page = await this.#find(place.tab);
    const context = page.context();
    if (!this.#dialogs.has(context)) {
      this.#dialogs.set(context, new Dialogs(context, this.isRunning));
      context.setDefaultTimeout(place.timeouts[0]);
      context.setDefaultNavigationTimeout(place.timeouts[1]);
    }
    this.#dialogs.get(context).policy = place.dialogs;
    this.#tab = place.tab;
    this.variables.page = page;
    Object.assign(Object.getPrototypeOf(page), pageMethods(this.ask));
    return page;
  }

  /** The daemon's word about a new tab can arrive before Playwright's own. */
  async #find(tab) {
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

/** What bimode adds to Playwright's `Page`. */
function pageMethods(ask) {
  return {
    async snapshot(scope = null, options = {}) {
      scope = selector(scope);
      if (scope !== null && typeof scope === "object") [scope, options] = [null, scope];
      const view = known(options, { changes: false, urls: false, settle: true, timeout: null });
      return ask("snapshot", { tab: guid(this), scope, ...view });
    },
    async settle(options = {}) {
      return ask("settle", { tab: guid(this), ...known(options, { timeout: null }) });
    },
    async info() {
      return { url: withoutLogins(this.url()), title: withoutLogins(await this.title()) };
    },
  };
}

module.exports = { Api };
