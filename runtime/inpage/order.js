// Put an element's children in the order in which a person reads them.
//
// A page can draw siblings in any order, and by many means. So their boxes are compared, and not their styles.

const FAR_AWAY = 500;

/** The children, with those that are drawn out of turn exchanged among themselves. */
function inReadingOrder(parent, style) {
  const children = childrenOf(parent);
  if (children.length < 2) return children;
  const elements = children.filter(isElement);
  if (elements.length < 2) return children;
  if (elements.every((each, index) => !index || boxOf(each).top >= boxOf(elements[index - 1]).bottom)) return children;
  const isRightToLeft = style.direction === "rtl";
  const boxes = [];
  for (const element of elements) {
    const { top, bottom, left, right } = boxOf(element);
    const [start, end] = isRightToLeft ? [-right, -left] : [left, right];
    if (bottom - top > 1 && end - start > 1) boxes.push({ element, top, bottom, start, end });
  }
  if (isInTurn(boxes) || style.writingMode !== "horizontal-tb") return children;

  const hasText = children.some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim());
  // Text that is put far above its parent is there to be measured, or for screen readers.
  const top = boxOf(parent).top - parent.scrollTop - FAR_AWAY;
  const layers = Map.groupBy(boxes, (box) => layerOf(box.element, box.bottom < top));
  const exchanged = new Map();
  for (const layer of [layers.get("absolute"), !hasText && layers.get("flow")]) {
    if (!layer || isInTurn(layer)) continue;
    byLines(layer).forEach(({ element }, index) => exchanged.set(layer[index].element, element));
  }
  return children.map((child) => exchanged.get(child) ?? child);
}

/** A menu that lies over a text is no part of its order. What moves with scrolling, or wraps, has no one place. */
function layerOf(element, isFarAway) {
  const { position, display } = getComputedStyle(element);
  if (position === "absolute") return isFarAway ? null : "absolute";
  return position === "fixed" || position === "sticky" || display === "inline" ? null : "flow";
}

const isInTurn = (boxes) => boxes.every((box, index) => !index || !comesBefore(box, boxes[index - 1]));

/** What lies higher and further along is the top of the next column, and so comes after. */
function comesBefore(a, b) {
  if (shareLine(a, b)) return a.start < b.start && a.end <= (b.start + b.end) / 2;
  return a.top < b.top && a.start < b.end - 1;
}

function shareLine(a, b) {
  const shared = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  return shared > Math.min(a.bottom - a.top, b.bottom - b.top) / 2;
}

function byLines(boxes) {
  const lines = [];
  for (const box of boxes.toSorted((a, b) => a.top - b.top)) {
    const line = lines.at(-1);
    if (line && shareLine(line, box)) {
      line.boxes.push(box);
      Object.assign(line, { top: box.top, bottom: Math.min(line.bottom, box.bottom) });
    } else {
      lines.push({ top: box.top, bottom: box.bottom, boxes: [box] });
    }
  }
  return lines.flatMap((line) => line.boxes.sort((a, b) => a.start - b.start));
}
