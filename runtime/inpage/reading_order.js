// Put an element's children in the order in which a person reads them.
//
// A page can draw siblings in any order, and by many means, so this compares their positions and not their styles.

const FAR_ABOVE_PIXELS = 500;

/** Return a parent's child nodes, with the elements that are drawn out of order swapped among themselves. */
function inReadingOrder(parent, style) {
  const children = childrenOf(parent);
  if (children.length < 2) return children;
  const elements = children.filter(isElement);
  if (elements.length < 2) return children;
  const isBelowPrevious = (each, index) => index === 0 || boxOf(each).top >= boxOf(elements[index - 1]).bottom;
  if (elements.every(isBelowPrevious)) return children;
  const isRightToLeft = style.direction === "rtl";
  const boxes = [];
  for (const element of elements) {
    const { top, bottom, left, right } = boxOf(element);
    const start = isRightToLeft ? -right : left;
    const end = isRightToLeft ? -left : right;
    if (bottom - top > 1 && end - start > 1) boxes.push({ element, top, bottom, start, end });
  }
  if (isInOrder(boxes) || style.writingMode !== "horizontal-tb") return children;

  const hasText = children.some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim());
  // Text that is put far above its parent is there to be measured, or for screen readers.
  const top = boxOf(parent).top - parent.scrollTop - FAR_ABOVE_PIXELS;
  const layers = Map.groupBy(boxes, (box) => layerOf(box.element, box.bottom < top));
  const replacements = new Map();
  // Elements that are mixed with text keep their places in it.
  for (const name of hasText ? ["absolute"] : ["absolute", "flow"]) {
    const layer = layers.get(name);
    if (!layer || isInOrder(layer)) continue;
    sortByLines(layer).forEach(({ element }, index) => replacements.set(layer[index].element, element));
  }
  return children.map((child) => replacements.get(child) ?? child);
}

/**
 * Return the group within which an element may be reordered, or null if it must stay in place. Absolute elements are a
 * separate group, since a menu that lies over a text is not part of the text's order. Fixed, sticky and inline elements
 * stay, because they move with scrolling or wrap, and so have no single position.
 */
function layerOf(element, isFarAbove) {
  const { position, display } = getComputedStyle(element);
  if (position === "absolute") return isFarAbove ? null : "absolute";
  return position === "fixed" || position === "sticky" || display === "inline" ? null : "flow";
}

const isInOrder = (boxes) => boxes.every((box, index) => index === 0 || !comesBefore(box, boxes[index - 1]));

/** Return whether box `a` is read before box `b`. A box that is higher but further along starts the next column. */
function comesBefore(a, b) {
  if (shareLine(a, b)) return a.start < b.start && a.end <= (b.start + b.end) / 2;
  return a.top < b.top && a.start < b.end - 1;
}

function shareLine(a, b) {
  const shared = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  return shared > Math.min(a.bottom - a.top, b.bottom - b.top) / 2;
}

function sortByLines(boxes) {
  const lines = [];
  for (const box of boxes.toSorted((a, b) => a.top - b.top)) {
    const line = lines.at(-1);
    if (line && shareLine(line, box)) {
      line.boxes.push(box);
      line.top = box.top;
      line.bottom = Math.min(line.bottom, box.bottom);
    } else {
      lines.push({ top: box.top, bottom: box.bottom, boxes: [box] });
    }
  }
  return lines.flatMap((line) => line.boxes.sort((a, b) => a.start - b.start));
}
