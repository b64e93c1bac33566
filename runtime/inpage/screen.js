// What is on screen now, how much is not, and what scrolls to show more.

/** Tells what is on screen, and counts the rest by the side that it lies on. */
class Screen {
  beyond = {};

  /** `bounds` is the part of a frame that its parent shows. */
  constructor(bounds) {
    this.bounds = bounds ?? EVERYWHERE;
  }

  shows(box, view) {
    return isWiderThan(overlap(overlap(box, view), this.bounds), -0.5) && isWiderThan(view, 0);
  }

  showsText(text, view) {
    if (!text.data.trim()) return true;
    const range = document.createRange();
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    if (this.shows(box, view)) return true;
    this.count(box, view, "words", wordCount(text.data));
    return false;
  }

  count(box, view, things, number = 1) {
    const { top, bottom } = overlap(overlap(isWiderThan(view, 0) ? view : EVERYWHERE, viewport()), this.bounds);
    const side = box.bottom <= top ? "above" : box.top >= bottom ? "below" : "beside";
    this.beyond[side] ??= { controls: 0, words: 0 };
    this.beyond[side][things] += number;
  }

  /** The part of a frame that shows, as the frame's own document sees it. */
  boundsOf(frame, view) {
    const box = frame.getBoundingClientRect();
    const { left, top, right, bottom } = overlap(overlap(box, view), this.bounds);
    return { left: left - box.left, top: top - box.top, right: right - box.left, bottom: bottom - box.top };
  }
}

const wordCount = (text) => text.match(/\S+/g)?.length ?? 0;

function* descendants(root) {
  for (const element of (shadowOf(root) ?? root).querySelectorAll("*")) {
    yield element;
    if (shadowOf(element)) yield* descendants(element);
  }
  if (shadowOf(root)) for (const child of root.children) yield* [child, ...descendants(child)];
}

/** What scrolls in `scope`, or else in the page: each `{ box, size }`, where `size` is the area that is seen. */
function scrollersIn(scope) {
  const found = [];
  const root = scope ?? document.documentElement;
  for (const box of [root, ...descendants(root)]) {
    if (box.scrollHeight <= box.clientHeight + 1 || box === document.scrollingElement) continue;
    if (!/auto|scroll/.test(getComputedStyle(box).overflowY)) continue;
    const seen = scope ? box.getBoundingClientRect() : overlap(box.getBoundingClientRect(), placeOf(box).own.view);
    if (scope || (area(seen) && isInside(topmostAt(...centre(seen)), box))) found.push({ box, size: area(seen) });
  }
  const page = document.scrollingElement;
  const isBehindDialog = found.length && (document.querySelector(":modal") || hasRaisedVeil());
  const isPage = !scope || scope === document.documentElement || scope === document.body;
  if (isPage && page?.scrollHeight > page?.clientHeight + 1 && !isBehindDialog) {
    found.push({ box: page, size: area(viewport()) });
  }
  return found;
}

/** Scroll by `pixels`, or down by what is seen at once. Whether anything moved, or null if nothing here scrolls. */
function scrollWithin(scope, pixels) {
  const found = scrollersIn(scope);
  if (!found.length) return null;
  // A page that holds a tall pane often has a few pixels of its own to scroll, and a sidebar is not meant.
  const largest = Math.max(...found.map(({ size }) => size));
  const room = ({ box }) =>
    pixels < 0 ? Math.abs(box.scrollTop) : box.scrollHeight - box.clientHeight - box.scrollTop;
  const main = found.filter(({ size }) => size >= largest / 3).sort((a, b) => room(b) - room(a));
  // A body can seem to scroll, while its overflow belongs to the page.
  return main.some(({ box }) => {
    const before = box.scrollTop;
    box.scrollBy({ top: pixels ?? Math.min(box.clientHeight, innerHeight), behavior: "instant" });
    return box.scrollTop !== before;
  });
}

function bringToTop(element) {
  const before = element.getBoundingClientRect();
  element.scrollIntoView({ behavior: "instant" });
  const after = element.getBoundingClientRect();
  return before.top !== after.top || before.left !== after.left;
}
