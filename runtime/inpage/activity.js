// Track whether a document is busy, so that a snapshot can wait for it to settle (see runtime/settling.py). This is the
// main part of the watcher, which runs in the page's own JavaScript world before the page's scripts.
//
// The hard part is timers. A debounce is worth waiting for and a ticking clock is not. The difference is that a clock's
// timer starts again with no input.

const QUIET_MS = 40;
const MAX_TIMER_MS = 1000; // A longer timer is as likely to remove a message as to show one.
// A timer that is set just after typing is waited for up to this long.
const MAX_DEBOUNCE_MS = 1500;
// A repeating timer that is slower than this is a clock, not a job in progress.
const MAX_STEP_MS = 500;
const REACTION_MS = 100;
const MAX_ANIMATION_MS = 1000;
// Anything that keeps going for longer than this is taken to be endless.
const MAX_SERIES_MS = 3000;
const MAX_TRACKED_SERIES = 1000;
const MAX_HEARTBEATS = 20;
const MAX_CURSOR_WIDTH = 3;
const INPUT_EVENTS = "pointerover pointerdown click keydown input change submit drop wheel".split(" ");
const MOTION_PROPERTIES =
  /^(opacity|visibility|transform|translate|scale|clip|left|top|right|bottom|margin|grid)|height|width/i;

// Keep the browser's own versions of these, because the page may replace them later.
const { Map, MutationObserver, Proxy, Reflect, requestAnimationFrame, setTimeout } = window;
const now = performance.now.bind(performance);
const sourceOf = Function.prototype.toString;
const documentStart = now();
const inputs = []; // The times of the latest inputs.
let lastTyping = -Infinity;
let lastActivity = -Infinity;
const lastInput = () => inputs.at(-1) ?? -Infinity;
const isJustAfterInput = () => now() - lastInput() < REACTION_MS;

/** Wrap the function `owner[name]` with `apply`. The wrapper is a proxy, so the function still looks native. */
function intercept(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

// Input

function noteInput({ type }) {
  if (now() - lastInput() < 2) inputs.pop(); // One action fires several events, which count as one input.
  lastActivity = now();
  inputs.push(lastActivity);
  if (inputs.length > 100) inputs.shift();
  if (type === "input" || type === "keydown") lastTyping = lastActivity;
}

let lastScroll = -Infinity;
function noteScroll(event) {
  // Only the start of a scroll counts as an input, because a ticker scrolls by itself and never stops.
  if (now() - lastScroll > 2 * REACTION_MS) noteInput(event);
  lastScroll = now();
}

// Changes to the DOM

const changes = { first: -Infinity, last: -Infinity, lastGrowth: -Infinity };
// The series of the timer that fired last. A change to the DOM just afterwards is attributed to it.
let lastFiredSeries;
const observer = new MutationObserver(noteChanges);

function noteChanges(records) {
  if (records.every(isCursorBlink)) return;
  if (now() - changes.last > 2 * REACTION_MS) changes.first = now();
  changes.last = now();
  const grew = records.some(addsElement);
  if (grew) changes.lastGrowth = changes.last;
  if (lastFiredSeries && now() - lastFiredSeries.firedAt < QUIET_MS) {
    lastFiredSeries.changed = true;
    lastFiredSeries.grew ||= grew;
  }
}

/** Return whether a mutation is only the blinking of an editor's cursor, which never stops while it has the focus. */
function isCursorBlink({ attributeName, target }) {
  return (
    attributeName === "style" &&
    Boolean(target.style?.visibility || target.style?.opacity) &&
    target.offsetWidth <= MAX_CURSOR_WIDTH
  );
}

function addsElement({ addedNodes, removedNodes }) {
  if (addedNodes.length <= removedNodes.length) return false;
  return Array.prototype.some.call(addedNodes, (node) => node.nodeType === Node.ELEMENT_NODE);
}

function observe(root) {
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
}

/** Return whether the DOM is still changing. New content is waited for longer than content that changes in place. */
function isChanging() {
  const maxDuration = now() - changes.lastGrowth < REACTION_MS ? MAX_SERIES_MS : MAX_STEP_MS;
  return now() - changes.last < QUIET_MS && (now() - changes.first < maxDuration || isJustAfterInput());
}

// Timers

// A series is a run of timers that call the same function with no input between them. It has these properties:
//   since          when its first timer was set
//   input          the time of the last input before that
//   followsInput   whether that first timer was set in reaction to the input
//   repeats        whether the timer has been set again since
//   firedAt        when it last fired
//   changed, grew  whether that firing changed the DOM, and whether it added an element

/** Maps each pending timer's id to its `series`, its `delay`, when it is `due`, and whether it `isFirst`. */
const pending = new Map();
const seriesByCallback = new Map();
const heartbeats = []; // The times at which a slow interval timer fired.
let isInRepeatingTimer = false;

/**
 * Return whether a pending timer is worth waiting for. The first of a series is. A repeat is only while the series
 * looks like a job that will end, such as a progress bar.
 */
function isAwaited({ series, delay, isFirst }) {
  if (isFirst) return true;
  const isYoung = now() - series.since < MAX_SERIES_MS;
  const makesProgress = series.grew || (series.followsInput && series.changed);
  return isYoung && delay <= MAX_STEP_MS && makesProgress;
}

/** Call `start`, which is the real setTimeout or setInterval, and track the timer that it creates. */
function startTimer(start, self, [callback, wait, ...rest], isInterval) {
  const isNumberOrString = typeof wait === "number" || typeof wait === "string";
  const delay = isNumberOrString ? Number(wait) || 0 : 0;
  if (typeof callback !== "function") return Reflect.apply(start, self, [callback, wait, ...rest]);
  if (delay > MAX_DEBOUNCE_MS) {
    return Reflect.apply(start, self, [isInterval ? recordingHeartbeats(callback) : callback, wait, ...rest]);
  }
  // A callback is identified by its source. A bound function has none, so its delay has to do.
  const source = sourceOf.call(callback).slice(0, 200);
  const key = source.includes("[native code]") ? delay : source;
  const input = lastInput();
  const followsInput = isJustAfterInput() && !isInRepeatingTimer;
  let series = isInterval || followsInput ? undefined : seriesByCallback.get(key);
  if (series?.input === input) series.repeats = true;
  if (!series?.repeats) series = { since: now(), followsInput, input };

  const id = Reflect.apply(start, self, [tick, wait, ...rest]);
  const maxDelay = now() - lastTyping < REACTION_MS ? MAX_DEBOUNCE_MS : MAX_TIMER_MS;
  const isFirst = !series.repeats && delay <= (isInterval ? MAX_STEP_MS : maxDelay);
  pending.set(id, { series, delay, due: now() + delay, isFirst });
  return id;

  function tick(...values) {
    const wasAwaited = pending.has(id) && isAwaited(pending.get(id));
    if (isInterval) pending.set(id, { series, delay, due: now() + delay, isFirst: false });
    else pending.delete(id);
    const earlier = seriesByCallback.get(key);
    if (seriesByCallback.size > MAX_TRACKED_SERIES) seriesByCallback.clear();
    // An endless loop that happens to sleep just after an input is still the same loop.
    const isAlive = earlier?.repeats && now() - earlier.firedAt < delay + 2 * REACTION_MS;
    if (isAlive) earlier.firedAt = now();
    else if (!isInterval) seriesByCallback.set(key, series);
    series.firedAt = now();
    series.changed = false;
    series.grew = false;
    lastFiredSeries = series;
    isInRepeatingTimer = Boolean(isInterval || series.repeats);
    try {
      return Reflect.apply(callback, this, values);
    } finally {
      isInRepeatingTimer = false;
      if (wasAwaited) lastActivity = now();
    }
  }
}

/**
 * Wrap the callback of a slow interval timer so that each firing is recorded as a heartbeat. The daemon does not wait
 * for the requests that a heartbeat repeats.
 */
function recordingHeartbeats(callback) {
  return function (...values) {
    heartbeats.push(now());
    if (heartbeats.length > MAX_HEARTBEATS) heartbeats.shift();
    return Reflect.apply(callback, this, values);
  };
}

/**
 * Return whether any pending timer is worth waiting for. One that is long overdue was cleared unseen, and is dropped.
 */
function awaitsTimer() {
  for (const [id, timer] of pending) {
    if (now() - timer.due > MAX_SERIES_MS) pending.delete(id);
    else if (isAwaited(timer)) return true;
  }
  return false;
}

// Other effects of an input

let replyDue = -Infinity;
/** Expect a reply to a WebSocket message that was sent in reaction to an input. */
function noteSocketSend(socket) {
  if (!isJustAfterInput()) return;
  replyDue = now() + MAX_TIMER_MS;
  socket.addEventListener("message", () => (replyDue = now() + QUIET_MS), { once: true });
}

/**
 * Return whether a short animation that the last input started is still running, as when a menu slides or fades in.
 * An animation that began before the input is only decoration.
 */
function isAnimating() {
  if (now() - lastInput() > MAX_ANIMATION_MS) return false;
  const movesSomething = (keyframe) => Object.keys(keyframe).some((property) => MOTION_PROPERTIES.test(property));
  return document.getAnimations().some(({ playState, startTime, effect }) => {
    const isNew = (startTime ?? now()) > lastInput() - REACTION_MS;
    if (playState !== "running" || !isNew) return false;
    return effect.getComputedTiming().endTime <= MAX_ANIMATION_MS && effect.getKeyframes().some(movesSomething);
  });
}

/** The last effect that the daemon should wait for or report: a new "tab", a "navigation" or an "idle wheel". */
let lastEffect = null;

/** Record an effect. If it comes with an `event`, it counts only if the page does not prevent that event's default. */
function noteEffect(kind, event) {
  lastEffect = { kind, at: now(), event };
}

function noteNewTab(event) {
  const selector = event.type === "click" ? "a[href]" : "form";
  const source = event.composedPath().find((node) => node.matches?.(selector));
  const hasModifier = event.ctrlKey || event.metaKey || event.shiftKey;
  if (source && (hasModifier || source.getAttribute("target") === "_blank")) noteEffect("tab", event);
}

/** Record a turn of the mouse wheel over something that cannot scroll, which is often where the pointer was left. */
function noteWheel(event) {
  const overflows = (box) => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1;
  const mayScroll = (box) => box === document.scrollingElement || /auto|scroll/.test(getComputedStyle(box).overflow);
  if (event.composedPath().some((node) => node instanceof Element && overflows(node) && mayScroll(node))) return;
  noteEffect("idle wheel", event); // A page that handles the wheel itself prevents the event's default.
}

// Installing the watcher

function listen() {
  for (const type of INPUT_EVENTS) addEventListener(type, noteInput, { capture: true, passive: true });
  addEventListener("scroll", noteScroll, { capture: true, passive: true });
  for (const type of ["click", "submit"]) addEventListener(type, noteNewTab, true);
  // A passive wheel listener would be called too late.
  addEventListener("wheel", noteWheel, { capture: true, passive: false });
  // Observing the parser would slow a long page's load, which counts as busy anyway.
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", () => observe(document), true);
  else observe(document);
}

listen();
intercept(Document.prototype, "open", (open, self, values) => {
  const result = Reflect.apply(open, self, values);
  observer.disconnect();
  listen(); // Opening a document drops its listeners.
  return result;
});
intercept(window, "setTimeout", (start, self, values) => startTimer(start, self, values, false));
intercept(window, "setInterval", (start, self, values) => startTimer(start, self, values, true));
for (const name of ["clearTimeout", "clearInterval"]) {
  intercept(window, name, (clear, self, values) => {
    pending.delete(values[0]);
    return Reflect.apply(clear, self, values);
  });
}
intercept(WebSocket.prototype, "send", (send, self, values) => {
  noteSocketSend(self);
  return Reflect.apply(send, self, values);
});
intercept(window, "open", (open, self, values) => {
  noteEffect("tab");
  return Reflect.apply(open, self, values);
});
window.navigation?.addEventListener("navigate", (event) => {
  if (!event.destination.sameDocument || event.downloadRequest !== null) noteEffect("navigation");
});

const ago = (times) => times.map((at) => now() - at);

/** Return the reason why the document is busy, or null if it has settled. */
function whyBusy() {
  // A frame that a script writes into often stays "loading" for good, so a frame is waited for only while it is new.
  if (document.readyState === "loading" && window === top) return "it is loading";
  if (document.readyState !== "complete" && now() - documentStart < MAX_SERIES_MS) return "it is loading";
  if (isChanging() || isAnimating()) return "it is changing";
  if (awaitsTimer() || now() < replyDue || now() - lastActivity < QUIET_MS) return "its scripts are at work";
  return null;
}

Object.defineProperty(window, Symbol.for("bimode"), {
  value: Object.freeze({
    /** Wait for an animation frame, because the browser delivers scroll events and observers only when it draws. */
    nextFrame: () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))),
    /** Report the document's state. Times are in milliseconds ago, since the daemon may have another clock. */
    report: () => ({ busy: whyBusy(), born: now() - documentStart, inputs: ago(inputs), beats: ago(heartbeats) }),
    /** Return and forget the last effect, such as a new tab, which the daemon may not have heard of yet. */
    departure() {
      const effect = lastEffect;
      lastEffect = null;
      if (window.closed) return { kind: "closing", ago: 0 };
      if (!effect || effect.event?.defaultPrevented) return null;
      return { kind: effect.kind, ago: now() - effect.at };
    },
  }),
});
