// The names that an agent's code finds in scope: `taskSpaces`, `browser`, `page` and `help`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { inspect, types } = require("node:util");

const { Dialogs } = require("./dialogs");
const { guid, printMessagesBriefly, selector } = require("./internals");
const { withoutLogins } = require("./masking");

const MOST_IMAGE_BYTES = 20_000_000; // The daemon refuses more, as runtime/images.py says.
const SPACE_OPTIONS = {
  storageState: null,
  dialogs: null,
  promptText: null,
  elementTimeout: null,
  ignoreHTTPSErrors: false,
  httpCredentials: null,
};
const VIEW_OPTIONS = { find: null, viewport: false, changes: false, urls: false, settle: true, timeout: null };

/** JavaScript would pass over a misspelt option in silence. */
function known(options, defaults) {
  const names = Object.keys(defaults).join(", ");
  if (typeof options !== "object") throw new TypeError(`Options go in an object: { ${names} }.`);
  for (const name of Object.keys(options ?? {})) {
    if (!Object.hasOwn(defaults, name)) throw new TypeError(`There is no option "${name}". Choose from ${names}.`);
  }
  return { ...defaults, ...options };
}

/** A look-up that found nothing must not be taken to mean the current tab. */
function identify(tab) {
  if (types.isPromise(tab)) throw new TypeError("The tab is a promise: put `await` before it.");
  const identity = typeof tab === "object" && tab !== null ? (guid(tab) ?? tab.id) : tab;
  if (identity === undefined || identity === null) {
    throw new TypeError(`${inspect(tab)} is no tab. Give an \`id\` from \`browser.listTabs()\`.`);
  }
  return identity;
}

/** The scope may be left out before the options. */
function scopeAndOptions(scope = null, options = {}) {
  scope = selector(scope);
  return scope !== null && typeof scope === "object" ? [null, scope] : [scope, options];
}

function wanted(find) {
  if (types.isRegExp(find)) return { source: find.source, flags: find.flags };
  if (find !== null && typeof find !== "string") throw new TypeError("`find` is a text or a RegExp.");
  return find;
}

function text(value, what) {
  if (typeof value !== "string" && !(value instanceof URL)) throw new TypeError(`Give the ${what} as a string.`);
  return String(value);
}

/** Keeps `page` pointing at the current tab, on this namespace's own connection. */
class Api {
  #dialogs = new Map();
  #timeouts = new Map();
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
        await move("close_space", { name: given[0] });
      },
    };
    variables.browser = {
      async openOrReuseTab(url, options = {}) {
        const { wait, timeout } = known(options, { wait: true, timeout: null });
        return move("open_or_reuse_tab", { url: text(url, "URL"), wait: wait ?? true, timeout });
      },
      listTabs: () => ask("list_tabs"),
      switchTab: async (tab) => move("switch_tab", { tab: identify(tab) }),
      closeTab: async (...given) => void (await move("close_tab", { tab: given.length ? identify(given[0]) : null })),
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
    for (const context of this.#dialogs.keys()) {
      if (guid(context) === place.context) this.#applySettings(context, place);
    }
  }

  #applySettings(context, place) {
    Object.assign(this.#dialogs.get(context), { policy: place.dialogs, promptText: place.prompt_text });
    if (this.#timeouts.get(context) === String(place.timeouts)) return; // The code's own defaults stay.
    this.#timeouts.set(context, String(place.timeouts));
    context.setDefaultTimeout(place.timeouts[0]);
    context.setDefaultNavigationTimeout(place.timeouts[1]);
  }

  async #follow(place) {
    const page = await this.#find(place.tab);
    const context = page.context();
    if (!this.#dialogs.has(context)) this.#dialogs.set(context, new Dialogs(context, this.isRunning));
    this.#applySettings(context, place);
    this.#tab = place.tab;
    this.variables.page = page;
    Object.assign(Object.getPrototypeOf(page), pageMethods(this.ask));
    printMessagesBriefly(page);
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
    async snapshot(...given) {
      const [scope, options] = scopeAndOptions(...given);
      const view = known(options, VIEW_OPTIONS);
      return ask("snapshot", { tab: guid(this), scope, ...view, find: wanted(view.find ?? null) });
    },
    async scroll(...given) {
      const [scope, options] = scopeAndOptions(...given);
      return ask("scroll", { tab: guid(this), scope, by: known(options, { by: null }).by ?? null });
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
