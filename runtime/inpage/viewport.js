// Work out what is on screen for `snapshot(viewport=True)`, and scroll the page for `page.scroll`.

/**
 * Decides what is on screen, and counts the controls and words that are not. A `view` argument is the part of the
 * screen that an element's ancestors leave visible.
 */
class ViewportFilter {
  /** Maps "above", "below" and "beside" to the number of `controls` and `words` that are off screen there. */
  beyond = {};

  /** In a frame, `bounds` is the part of the frame that its parent has on screen. */
  constructor(bounds) {
    this.bounds = bounds ?? EVERYWHERE;
  }

  shows(box, view) {
    return isLargerThan(overlap(overlap(box, view), this.bounds), -0.5) && isLargerThan(view, 0);
  }

  /** Return whether a text node is on screen. If it is not, its words are counted as left out. */
  showsText(text, view) {
    if (!text.data.trim()) return true;
    const range = document.createRange();
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    if (this.shows(box, view)) return true;
    this.count(box, view, "words", wordCount(text.data));
    return false;
  }

  /** Count something that is off screen. `kind` is "controls" or "words". */
  count(box, view, kind, number = 1) {
    const { top, bottom } = overlap(overlap(isLargerThan(view, 0) ? view : EVERYWHERE, viewport()), this.bounds);
    let side = "beside";
    if (box.bottom <= top) side = "above";
    else if (box.top >= bottom) side = "below";
    this.beyond[side] ??= { controls: 0, words: 0 };
    this.beyond[side][kind] += number;
  }

  /** Return the part of an iframe that is on screen, in the coordinates of the iframe's own document. */
  boundsOf(frame, view) {
    const box = frame.getBoundingClientRect();
    const { left, top, right, bottom } = overlap(overlap(box, view), this.bounds);
    return { left: left - box.left, top: top - box.top, right: right - box.left, bottom: bottom - box.top };
  }
}

const wordCount = (text) => text.match(/\S+/g)?.length ?? 0;

/** Yield every element under `root`, including those in shadow roots. */
function* descendants(root) {
  for (const element of (shadowOf(root) ?? root).querySelectorAll("*")) {
    yield element;
    if (shadowOf(element)) yield* descendants(element);
  }
  if (shadowOf(root)) for (const child of root.children) yield* [child, ...descendants(child)];
}

/**
 * Return each scrollable element in `scope`, or in the page if `scope` is null, as `{ box, size }`. `box` is the
 * element and `size` is its visible area.
 */
function scrollersIn(scope) {
  const found = [];
  const root = scope ?? document.documentElement;
  for (const box of [root, ...descendants(root)]) {
    if (box.scrollHeight <= box.clientHeight + 1 || box === document.scrollingElement) continue;
    if (!/auto|scroll/.test(getComputedStyle(box).overflowY)) continue;
    const seen = scope ? box.getBoundingClientRect() : overlap(box.getBoundingClientRect(), layoutOf(box).own.view);
    if (scope || (area(seen) && isInside(topmostAt(...centre(seen)), box))) found.push({ box, size: area(seen) });
  }
  const page = document.scrollingElement;
  const isBehindDialog = found.length && (document.querySelector(":modal") || hasDialogBackdrop());
  const isPage = !scope || isRootOrBody(scope);
  if (isPage && page?.scrollHeight > page?.clientHeight + 1 && !isBehindDialog) {
    found.push({ box: page, size: area(viewport()) });
  }
  return found;
}

/**
 * Scroll the main scrollable area in `scope` by `pixels`, or down by one screenful if `pixels` is null. Return whether
 * anything moved, or null if nothing there can scroll.
 */
function scrollWithin(scope, pixels) {
  const found = scrollersIn(scope);
  if (!found.length) return null;
  // Skip small areas such as a sidebar. Of the rest, prefer the one with the most room to scroll, because a page that
  // holds a tall pane often has a few pixels of its own to scroll.
  const largest = Math.max(...found.map(({ size }) => size));
  const room = ({ box }) =>
    pixels < 0 ? Math.abs(box.scrollTop) : box.scrollHeight - box.clientHeight - box.scrollTop;
  const main = found.filter(({ size }) => size >= largest / 3).sort((a, b) => room(b) - room(a));
  // Try each in turn, because a body can seem scrollable when its overflow really belongs to the viewport.
  return main.some(({ box }) => {
    const before = box.scrollTop;
    box.scrollBy({ top: pixels ?? Math.min(box.clientHeight, innerHeight), behavior: "instant" });
    return box.scrollTop !== before;
  });
}

/** Scroll an element to the top of the screen, and return whether it moved. */
function bringToTop(element) {
  const before = element.getBoundingClientRect();
  element.scrollIntoView({ behavior: "instant" });
  const after = element.getBoundingClientRect();
  return before.top !== after.top || before.left !== after.left;
}
