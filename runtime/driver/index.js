// Patch the daemon's Playwright driver, which serves every worker, to be faster, to handle custom widgets and to let
// an input close its tab. Node loads this file before the driver itself. It uses Playwright's private API.
"use strict";

const path = require("node:path");

const { allowInputsToCloseTabs } = require("./closing");
const { extendActions } = require("./widgets");

const bundle = path.join(path.dirname(process.argv[1]), "lib", "coreBundle.js");
const { Browser, BrowserContext, Page } = require(bundle).server;

// By default a locator that finds nothing retries after 20, 50, 100 and 100 ms, and from then on every 500 ms, so an
// element that appears after 300 ms is found at 770. These pauses change how often it retries, and nothing else.
const RETRY_PAUSES_MS = [...Array(50).fill(15), 100];
const { mainFrame } = Page.prototype;
Page.prototype.mainFrame = function () {
  const frame = mainFrame.call(this);
  if (frame) {
    // Playwright does not export its Frame, Mouse and Keyboard classes, so take their prototypes from the first tab.
    Page.prototype.mainFrame = mainFrame;
    speedUpFrames(Object.getPrototypeOf(frame));
    allowInputsToCloseTabs(this);
  }
  return frame;
};

function speedUpFrames(framePrototype) {
  framePrototype.retryWithProgressAndBackoff = function (progress, action) {
    return this.retryWithProgressAndTimeouts(progress, RETRY_PAUSES_MS, action);
  };
  // The first locator in a document has to wait while Playwright's script is compiled there. Start that early, while
  // the tab is waiting for its own scripts and styles anyway. The tabs of an attached browser are left alone.
  if (process.env.BIMODE_ATTACH) return;
  const { contextCreated } = framePrototype;
  framePrototype.contextCreated = function (world, context) {
    contextCreated.call(this, world, context);
    if (world === "utility" && !this.parentFrame() && this.url().startsWith("http"))
      context.injectedScript().catch(() => {});
  };
}

/**
 * Stop the element handles that an action creates for itself from asking the page for a preview that is never printed.
 */
function skipUnusedPreviews(handlePrototype) {
  const { _initializePreview } = handlePrototype;
  handlePrototype._initializePreview = async function () {
    if (this._context.world !== "utility") await _initializePreview.call(this);
  };
}

// The ElementHandle class is not exported either. Its constructor sets this property, so a temporary setter on
// Object.prototype catches the first handle that is created.
const HANDLE_MARKER = "__elementhandle";
Reflect.defineProperty(Object.prototype, HANDLE_MARKER, {
  configurable: true,
  set(value) {
    delete Object.prototype[HANDLE_MARKER];
    this[HANDLE_MARKER] = value;
    extendActions(Object.getPrototypeOf(this));
    skipUnusedPreviews(Object.getPrototypeOf(this));
  },
});

// Many sites keep a login in IndexedDB, which Playwright saves only when it is asked to.
const { storageState } = BrowserContext.prototype;
BrowserContext.prototype.storageState = function (progress, options = {}) {
  return storageState.call(this, progress, { ...options, indexedDB: options.indexedDB ?? true });
};

// Each connection leaves a listener on the browser for good, which leaks 10 KB, and every heredoc is a connection. The
// listener only closes its connection when the browser ends, and the socket's server does that too, so skip it.
const { on } = Browser.prototype;
Browser.prototype.on = function (event, listener) {
  const wouldLeak = event === "disconnected" && String(listener).includes('reason: "Browser closed"');
  return wouldLeak ? this : on.call(this, event, listener);
};
