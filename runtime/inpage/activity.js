// Know whether a document is in the middle of something. This runs in the page's own world, before its scripts.
//
// A debounce and a clock are both timers. What tells them apart is that a clock starts again with no input.

const QUIET_MS = 40;
const LONGEST_TIMER_MS = 1000; // Later ones take away a message as often as they bring one.
const LONGEST_DEBOUNCE_MS = 1500;
const LONGEST_STEP_MS = 500;
const REACTION_MS = 100;
const LONGEST_MOTION_MS = 1000;
const LONGEST_SERIES_MS = 3000;
const MOST_RUNS = 1000;
const MOST_BEATS = 20;
const WIDEST_CURSOR = 3;
const INPUTS = "pointerover pointerdown click keydown input change submit drop wheel".split(" ");
const MOVING = /^(opacity|visibility|transform|translate|scale|clip|left|top|right|bottom|margin|grid)|height|width/i;

// A page may replace these later.
const { Map, MutationObserver, Proxy, Reflect, requestAnimationFrame, setTimeout } = window;
const now = performance.now.bind(performance);
const sourceOf = Function.prototype.toString;
const born = now();
const inputs = [];
let lastTyping = -Infinity;
let lastStir = -Infinity;
const lastInput = () => inputs.at(-1) ?? -Infinity;
const reacting = () => now() - lastInput() < REACTION_MS;

/** A proxy, so that the function still reads as the browser's own. */
function intercept(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

// Input

function noteInput({ type }) {
  if (now() - lastInput() < 2) inputs.pop();
  if (inputs.push((lastStir = now())) > 100) inputs.shift();
  if (type === "input" || type === "keydown") lastTyping = lastStir;
}

let lastScroll = -Infinity;
function noteScroll(event) {
  if (now() - lastScroll > 2 * REACTION_MS) noteInput(event); // A ticker scrolls by itself, and never stops.
  lastScroll = now();
}

// Changes to the DOM

const changes = { first: -Infinity, last: -Infinity, lastGrowth: -Infinity };
let lastRun; // Of the timer that fired last, to which a change just after is put down.
const observer = new MutationObserver(noteChanges);

function noteChanges(records) {
  if (records.every(isBlink)) return;
  if (now() - changes.last > 2 * REACTION_MS) changes.first = now();
  changes.last = now();
  const grew = records.some(addsElement);
  if (grew) changes.lastGrowth = changes.last;
  if (now() - lastRun?.tickedAt < QUIET_MS) Object.assign(lastRun, { changed: true, grew: lastRun.grew || grew });
}

/** An editor's cursor blinks for as long as it has the focus. */
function isBlink({ attributeName, target }) {
  return (
    attributeName === "style" &&
    Boolean(target.style?.visibility || target.style?.opacity) &&
    target.offsetWidth <= WIDEST_CURSOR
  );
}

function addsElement({ addedNodes, removedNodes }) {
  if (addedNodes.length <= removedNodes.length) return false;
  return Array.prototype.some.call(addedNodes, (node) => node.nodeType === Node.ELEMENT_NODE);
}

function observe(root) {
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
}

/** Content that keeps arriving is worth more patience than what changes in place. */
function isChanging() {
  const patience = now() - changes.lastGrowth < REACTION_MS ? LONGEST_SERIES_MS : LONGEST_STEP_MS;
  return now() - changes.last < QUIET_MS && (now() - changes.first < patience || reacting());
}

// Timers

const pending = new Map(); // By a timer's id: its `run`, its `delay`, when it is `due`, and whether it `isFirst`.
const runs = new Map(); // By what a timer calls: since when it has been called with no input, and to what effect.
const beats = [];
let inRepeat = false;

/** A timer that repeats is worth waiting for while it looks like a job that will end, such as a progress bar. */
function isAwaited({ run, delay, isFirst }) {
  const isYoung = now() - run.since < LONGEST_SERIES_MS;
  return isFirst || (isYoung && delay <= LONGEST_STEP_MS && (run.grew || (run.prompted && run.changed)));
}

function startTimer(start, self, [callback, wait, ...rest], isInterval) {
  const delay = typeof wait === "number" || typeof wait === "string" ? Number(wait) || 0 : 0;
  if (typeof callback !== "function") return Reflect.apply(start, self, [callback, wait, ...rest]);
  if (delay > LONGEST_DEBOUNCE_MS)
    return Reflect.apply(start, self, [isInterval ? beating(callback) : callback, wait, ...rest]);
  const source = sourceOf.call(callback).slice(0, 200);
  const key = source.includes("[native code]") ? delay : source;
  const [input, prompted] = [lastInput(), reacting() && !inRepeat];
  let run = isInterval || prompted ? undefined : runs.get(key);
  if (run?.input === input) run.repeats = true;
  if (!run?.repeats) run = { since: now(), prompted, input };

  const id = Reflect.apply(start, self, [tick, wait, ...rest]);
  const longest = now() - lastTyping < REACTION_MS ? LONGEST_DEBOUNCE_MS : LONGEST_TIMER_MS;
  const isFirst = !run.repeats && delay <= (isInterval ? LONGEST_STEP_MS : longest);
  pending.set(id, { run, delay, due: now() + delay, isFirst });
  return id;

  function tick(...values) {
    const wasAwaited = pending.has(id) && isAwaited(pending.get(id));
    if (isInterval) pending.set(id, { run, delay, due: now() + delay, isFirst: false });
    else pending.delete(id);
    const earlier = runs.get(key);
    if (runs.size > MOST_RUNS) runs.clear();
    // An endless loop that happens to sleep just after an input is still the same loop.
    const isAlive = earlier?.repeats && now() - earlier.tickedAt < delay + 2 * REACTION_MS;
    if (isAlive) earlier.tickedAt = now();
    else if (!isInterval) runs.set(key, run);
    lastRun = Object.assign(run, { tickedAt: now(), changed: false, grew: false });
    inRepeat = Boolean(isInterval || run.repeats);
    try {
      return Reflect.apply(callback, this, values);
    } finally {
      inRepeat = false;
      if (wasAwaited) lastStir = now();
    }
  }
}

/** A slow interval is a page's heartbeat, and the daemon does not wait for the requests that it repeats. */
function beating(callback) {
  return function (...values) {
    if (beats.push(now()) > MOST_BEATS) beats.shift();
    return Reflect.apply(callback, this, values);
  };
}

/** A timer that is long overdue was cleared in a way that we did not see. */
function awaitsTimer() {
  for (const [id, timer] of pending) {
    if (now() - timer.due > LONGEST_SERIES_MS) pending.delete(id);
    else if (isAwaited(timer)) return true;
  }
  return false;
}

// What else an input starts

let replyDue = -Infinity;
function noteSent(socket) {
  if (!reacting()) return;
  replyDue = now() + LONGEST_TIMER_MS;
  socket.addEventListener("message", () => (replyDue = now() + QUIET_MS), { once: true });
}

/** A menu that slides or fades in. What has been moving since before the input is decoration. */
function isMoving() {
  if (now() - lastInput() > LONGEST_MOTION_MS) return false;
  return document
    .getAnimations()
    .some(
      ({ playState, startTime, effect }) =>
        playState === "running" &&
        (startTime ?? now()) > lastInput() - REACTION_MS &&
        effect.getComputedTiming().endTime <= LONGEST_MOTION_MS &&
        effect.getKeyframes().some((frame) => Object.keys(frame).some((name) => MOVING.test(name))),
    );
}

let departure = null;
function noteDeparture(kind) {
  departure = { kind, at: now() };
}

function noteNewTab(event) {
  const source = event.composedPath().find((node) => node.matches?.(event.type === "click" ? "a[href]" : "form"));
  const modified = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!source || !(modified || source.getAttribute("target") === "_blank")) return;
  noteDeparture("tab");
  departure.event = event;
}

/** The wheel turns over whatever the pointer was left on, which is often something that does not scroll. */
function noteWheel(event) {
  const overflows = (box) => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1;
  const mayScroll = (box) => box === document.scrollingElement || /auto|scroll/.test(getComputedStyle(box).overflow);
  if (event.composedPath().some((node) => node instanceof Element && overflows(node) && mayScroll(node))) return;
  noteDeparture("idle wheel");
  departure.event = event; // A page that works the wheel itself prevents its default.
}

// Setting it all up

function listen() {
  for (const type of INPUTS) addEventListener(type, noteInput, { capture: true, passive: true });
  addEventListener("scroll", noteScroll, { capture: true, passive: true });
  for (const type of ["click", "submit"]) addEventListener(type, noteNewTab, true);
  addEventListener("wheel", noteWheel, { capture: true, passive: false }); // A passive one would hear of it too late.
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
  noteSent(self);
  return Reflect.apply(send, self, values);
});
intercept(window, "open", (open, self, values) => {
  noteDeparture("tab");
  return Reflect.apply(open, self, values);
});
window.navigation?.addEventListener("navigate", (event) => {
  if (!event.destination.sameDocument || event.downloadRequest !== null) noteDeparture("navigation");
});

const ago = (times) => times.map((at) => now() - at);

function whyBusy() {
  // A frame that a script writes is often never closed.
  if (document.readyState === "loading" && window === top) return "it is loading";
  if (document.readyState !== "complete" && now() - born < LONGEST_SERIES_MS) return "it is loading";
  if (isChanging() || isMoving()) return "it is changing";
  if (awaitsTimer() || now() < replyDue || now() - lastStir < QUIET_MS) return "its scripts are at work";
  return null;
}

Object.defineProperty(window, Symbol.for("bimode"), {
  value: Object.freeze({
    /** Scroll events and observers are served only when a frame is drawn. */
    nextFrame: () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))),
    /** Times are in milliseconds ago, since the browser's clock may not be the daemon's. */
    report: () => ({ busy: whyBusy(), born: now() - born, inputs: ago(inputs), beats: ago(beats) }),
    /** What the page has just set off that the daemon may not have heard of yet. */
    departure() {
      const last = departure;
      departure = null;
      if (window.closed) return { kind: "closing", ago: 0 };
      return last && !last.event?.defaultPrevented ? { kind: last.kind, ago: now() - last.at } : null;
    },
  }),
});
