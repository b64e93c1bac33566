// Loaded into the daemon's Playwright driver, which serves every worker. It reaches past the public API.
"use strict";

const path = require("node:path");

const { extendActions } = require("./widgets");

const bundle = path.join(path.dirname(process.argv[1]), "lib", "coreBundle.js");
const { Browser, BrowserContext, Page } = require(bundle).server;

// A locator that finds nothing looks again after 20, 50, 100 and 100 ms, and from then on every 500 ms. So what
// arrives in 300 ms is seen at 770. This changes how often it looks, and nothing about what it waits for.
const PAUSES_MS = [...Array(50).fill(15), 100];
const { mainFrame } = Page.prototype;
Page.prototype.mainFrame = function () {
  const frame = mainFrame.call(this);
  if (frame) {
    Page.prototype.mainFrame = mainFrame; // The class of frames is not exported, so it is taken from the first.
    hurryFrames(Object.getPrototypeOf(frame));
  }
  return frame;
};

function hurryFrames(frames) {
  frames.retryWithProgressAndBackoff = function (progress, action) {
    return this.retryWithProgressAndTimeouts(progress, PAUSES_MS, action);
  };
  // The first locator in a document waits for Playwright's script to be compiled there. A tab can do that while
  // it waits for its own scripts and styles. The tabs of an attached browser are left alone.
  if (process.env.BIMODE_ATTACH) return;
  const { contextCreated } = frames;
  frames.contextCreated = function (world, context) {
    contextCreated.call(this, world, context);
    if (world === "utility" && !this.parentFrame() && this.url().startsWith("http"))
      context.injectedScript().catch(() => {});
  };
}

/** Each handle asks the page how to print it, though one that an action makes for itself is never printed. */
function hurryHandles(handles) {
  const { _initializePreview } = handles;
  handles._initializePreview = async function () {
    if (this._context.world !== "utility") await _initializePreview.call(this);
  };
}

// Nor is the class of element handles. It is taken from the first one, as its constructor sets this property.
const OF_HANDLES = "__elementhandle";
Reflect.defineProperty(Object.prototype, OF_HANDLES, {
  configurable: true,
  set(value) {
    delete Object.prototype[OF_HANDLES];
    this[OF_HANDLES] = value;
    extendActions(Object.getPrototypeOf(this));
    hurryHandles(Object.getPrototypeOf(this));
  },
});

// Many sites keep a login in IndexedDB, which Playwright saves only when it is asked to.
const { storageState } = BrowserContext.prototype;
BrowserContext.prototype.storageState = function (progress, options = {}) {
  return storageState.call(this, progress, { ...options, indexedDB: options.indexedDB ?? true });
};

// Each connection leaves a listener on the browser for good, and with it 10 KB; and a heredoc is a connection.
// The listener closes its connection when the browser ends, which the socket's server does as well.
const { on } = Browser.prototype;
Browser.prototype.on = function (event, listener) {
  const isLeftBehind = event === "disconnected" && String(listener).includes('reason: "Browser closed"');
  return isLeftBehind ? this : on.call(this, event, listener);
};
