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
const INPUTS = "pointerover pointerdown click keydown input change submit drop wheel".split(" ");
const MOVING = /^(opacity|visibility|transform|translate|scale|clip|left|top|right|bottom|margin|grid)|height|width/i;

const { MutationObserver, Proxy, Reflect, requestAnimationFrame, setTimeout } = window;
const now = performance.now.bind(performance);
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
const observer = new MutationObserver(noteChanges);

function noteChanges(records) {
  if (!records.length) return;
  if (now() - changes.last > 2 * REACTION_MS) changes.first = now();
  changes.last = now();
  if (records.some(addsElement)) changes.lastGrowth = changes.last;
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

const awaited = new Map(); // By a timer's id, when it is due.
const series = new Map(); // By what a timer runs: since when it has run with no input, and to what effect.
let inSeries = false;

/** Whether a series of timers is a job that will end, such as a progress bar, and not a clock or a poll. */
function isProgressing({ since, prompted, changed, grew }, delay) {
  return delay <= LONGEST_STEP_MS && (grew || (prompted && changed)) && now() - since < LONGEST_SERIES_MS;
}

function startTimer(start, self, [callback, wait, ...rest], repeats) {
  const delay = Number(wait) || 0;
  if (typeof callback !== "function" || delay > LONGEST_DEBOUNCE_MS) {
    return Reflect.apply(start, self, [callback, wait, ...rest]);
  }
  const source = Function.prototype.toString.call(callback).slice(0, 200);
  const key = source.includes("[native code]") ? delay : source;
  const [inputAtStart, prompted] = [lastInput(), reacting() && !inSeries];
  let run = repeats || prompted ? undefined : series.get(key);
  if (run && run.input === inputAtStart) run.recurs = true;
  if (!run?.recurs) run = { since: now(), prompted };

  const id = Reflect.apply(start, self, [tick, wait, ...rest]);
  const longest = now() - lastTyping < REACTION_MS ? LONGEST_DEBOUNCE_MS : LONGEST_TIMER_MS;
  if (run.recurs ? isProgressing(run, delay) : delay <= (repeats ? LONGEST_STEP_MS : longest)) {
    awaited.set(id, now() + delay);
  }
  return id;

  function tick(...values) {
    const wasAwaited = awaited.has(id);
    if (series.size > 1000) series.clear();
    if (!repeats && !series.get(key)?.recurs) series.set(key, Object.assign(run, { input: inputAtStart }));
    inSeries = Boolean(repeats || run.recurs);
    try {
      return Reflect.apply(callback, this, values);
    } finally {
      inSeries = false;
      const records = observer.takeRecords();
      noteChanges(records);
      Object.assign(run, { changed: records.length > 0, grew: records.some(addsElement) });
      if (wasAwaited) lastStir = now();
      if (repeats && awaited.has(id) && isProgressing(run, delay)) awaited.set(id, now() + delay);
      else awaited.delete(id);
    }
  }
}

/** A timer that is long overdue was cleared in a way that we did not see. */
function awaitsTimer() {
  for (const [id, due] of awaited) if (now() - due > LONGEST_TIMER_MS) awaited.delete(id);
  return awaited.size > 0;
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
  return document.getAnimations().some(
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

// Setting it all up

function listen() {
  for (const type of INPUTS) addEventListener(type, noteInput, { capture: true, passive: true });
  addEventListener("scroll", noteScroll, { capture: true, passive: true });
  for (const type of ["click", "submit"]) addEventListener(type, noteNewTab, true);
  observe(document);
}

listen();
intercept(Document.prototype, "open", (open, self, values) => {
  const result = Reflect.apply(open, self, values);
  listen(); // Opening a document drops its listeners.
  return result;
});
intercept(window, "setTimeout", (start, self, values) => startTimer(start, self, values, false));
intercept(window, "setInterval", (start, self, values) => startTimer(start, self, values, true));
for (const name of ["clearTimeout", "clearInterval"]) {
  intercept(window, name, (clear, self, values) => {
    awaited.delete(values[0]);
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

function whyBusy() {
  if (document.readyState === "loading") return "it is loading";
  if (document.readyState !== "complete" && now() - born < LONGEST_SERIES_MS) return "it is loading";
  if (isChanging() || isMoving()) return "it is changing";
  if (awaitsTimer() || now() < replyDue || now() - lastStir < QUIET_MS) return "its scripts are at work";
  return null;
}

Object.defineProperty(window, Symbol.for("bimode"), {
  value: {
    /** Scroll events and observers are served only when a frame is drawn. */
    nextFrame: () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))),
    /** Times are in milliseconds ago, since the browser's clock may not be the daemon's. */
    report: () => ({ busy: whyBusy(), born: now() - born, inputs: inputs.map((at) => now() - at) }),
    /** What the page has just set off that the daemon may not have heard of yet. */
    departure() {
      const last = departure;
      departure = null;
      if (window.closed) return { kind: "closing", ago: 0 };
      return last && !last.event?.defaultPrevented ? { kind: last.kind, ago: now() - last.at } : null;
    },
  },
});
