// Work out what a person can see and reach: what clips an element, what hides it, and what covers it.
//
// A box here is any object with `left`, `top`, `right` and `bottom`. A control's handle is the element that a person
// points at to operate it, such as the label of a hidden checkbox.

const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
const MAX_HIT_TESTS = 400;

function overlap(a, b) {
  return {
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  };
}

/** Return whether both the width and the height of a box exceed `pixels`. */
const isLargerThan = (box, pixels) => box.right - box.left > pixels && box.bottom - box.top > pixels;
const area = (box) => (isLargerThan(box, 0) ? (box.right - box.left) * (box.bottom - box.top) : 0);
const centre = (box) => [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
const viewport = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

let boxCache = null;

/** Return an element's bounding box. Inside `withBoxCache`, the browser is asked only once for each element. */
function boxOf(element) {
  let box = boxCache?.get(element);
  if (!box) {
    const { left, top, width, height } = element.getBoundingClientRect();
    box = { left, top, width, height, right: left + width, bottom: top + height };
    boxCache?.set(element, box);
  }
  return box;
}

/** Run `action` with the results of `boxOf` cached. This is safe because nothing moves while a script runs. */
function withBoxCache(action) {
  boxCache = new Map();
  try {
    return action();
  } finally {
    boxCache = null;
  }
}

/**
 * Return the layout that the root element inherits.
 *
 * An element's layout holds what it inherits from its ancestors, such as being transparent or inert, and two sets
 * of bounds: `own` limits the element itself, and `flow` limits its descendants. Each set has these properties:
 *   view          the box that is on screen now
 *   reach         the box that scrolling can bring on screen
 *   isCollapsed   true if an ancestor with no width or height hides everything
 */
function rootLayout() {
  const rightToLeft = getComputedStyle(document.body ?? document.documentElement).direction === "rtl";
  const reach = { ...EVERYWHERE, left: rightToLeft ? -Infinity : -scrollX, top: -scrollY };
  return { flow: { view: viewport(), reach, isCollapsed: false }, layer: null };
}

/** Return the layout of an element, given the layout of its parent (`outer`) and its own computed style. */
function childLayout(outer, element, style) {
  const { position } = style;
  const isOutOfFlow = position === "fixed" || position === "absolute";
  if (isOutOfFlow && element.matches(":modal, :popover-open")) outer = rootLayout();
  let own = isOutOfFlow ? boundsOutOfFlow(outer, position) : outer.flow;
  if (isClippedAway(style, isOutOfFlow)) {
    own = { ...own, reach: { left: 0, top: 0, right: 0, bottom: 0 } };
  }
  return {
    outer,
    style,
    position,
    own,
    flow: boundsInside(own, element, style),
    layer: position === "fixed" ? element : outer.layer,
    transparent: outer.transparent || (style.opacity === "0" && !isFadingIn(element)),
    inert: outer.inert || element.hasAttribute("inert"),
    disabled: outer.disabled || element.getAttribute("aria-disabled") === "true",
  };
}

/**
 * Return the bounds on an absolute or fixed element, which only its containing block and that block's ancestors clip.
 */
function boundsOutOfFlow(layout, position) {
  if (!layout.outer) return position === "fixed" ? { ...layout.flow, reach: viewport() } : layout.flow;
  const contains = (position === "absolute" && layout.position !== "static") || layout.style.transform !== "none";
  return contains ? layout.flow : boundsOutOfFlow(layout.outer, position);
}

/**
 * Return whether `clip` or `clip-path` hides an element completely, as is done to text for screen readers. `clip`
 * applies only to absolute and fixed elements.
 */
function isClippedAway(style, isOutOfFlow = /absolute|fixed/.test(style.position)) {
  return (isOutOfFlow && isCutToNothing(style.clip)) || /^inset\((50|100)%/.test(style.clipPath);
}

/** Return whether a CSS `clip` rectangle is at most one pixel wide or high. */
function isCutToNothing(clip) {
  const [top, right, bottom, left] = clip.match(/-?[\d.]+(?=px)/g) ?? [];
  return right - left <= 1 || bottom - top <= 1;
}

function isFadingIn(element) {
  const running = element.getAnimations().filter(({ playState }) => playState === "running");
  return running.some(({ effect }) => Number(effect.getKeyframes().at(-1)?.opacity));
}

/** Return whether an element is collapsed, or is both transparent and unclickable, as a closed menu often is. */
const isGone = (layout, style) => layout.own.isCollapsed || (layout.transparent && style.pointerEvents === "none");

/** Return the bounds on an element's descendants: the element's own bounds, narrowed by its `overflow`. */
function boundsInside(bounds, element, style) {
  // The overflow of the root and the body belongs to the viewport.
  if (style.overflow === "visible" || isRootOrBody(element)) return bounds;
  if (style.display === "inline" || style.display === "contents") return bounds;
  const box = boxOf(element);
  const view = { ...bounds.view };
  const reach = { ...bounds.reach };
  const isReached = isLargerThan(overlap(box, reach), 1);
  let { isCollapsed } = bounds;
  for (const [overflow, start, end] of [
    [style.overflowX, "left", "right"],
    [style.overflowY, "top", "bottom"],
  ]) {
    if (overflow === "visible") continue;
    isCollapsed ||= box[end] - box[start] === 0;
    for (const each of [view, reach]) {
      each[start] = Math.max(each[start], box[start]);
      each[end] = Math.min(each[end], box[end]);
    }
    if (isReached && /auto|scroll/.test(overflow)) {
      [reach[start], reach[end]] = scrolledExtent(element, style, box, start);
    }
  }
  return { view, reach, isCollapsed };
}

/**
 * Return the `[start, end]` that scrolling can reach along one axis of a scrollable element. Nothing before the start
 * of its content can be reached. In a reversed box the content starts at the far side, so no limit is set.
 */
function scrolledExtent(element, style, box, side) {
  const isReversed = /reverse/.test(style.flexDirection + style.flexWrap) || style.writingMode !== "horizontal-tb";
  if (isReversed || (side === "left" && style.direction === "rtl")) return [-Infinity, Infinity];
  return [box[side] - (side === "top" ? element.scrollTop : element.scrollLeft), Infinity];
}

/** Return the layout of any element, by working down from the root. */
function layoutOf(element) {
  return selfAndAncestors(element).reduceRight(
    (outer, each) => childLayout(outer, each, getComputedStyle(each)),
    rootLayout(),
  );
}

function isScrollable(element, style) {
  if (!/auto|scroll/.test(style.overflowY) || element.scrollHeight <= element.clientHeight + 1) return false;
  return !isRootOrBody(element);
}

function hasSize(element) {
  return isLargerThan(boxOf(element), 1) && element.checkVisibility({ visibilityProperty: true });
}

/**
 * Return the element that a person points at to operate a control: the control itself, or whatever is drawn in its
 * place. Returns null if there is nothing to point at.
 */
function handleOf(element) {
  if (isOperatedByLabel(element) && !takesClicksItself(element)) {
    const label = [...element.labels].find(hasSize);
    if (label) return partWithoutLinks(label) ?? (hasSize(element) ? element : label);
  }
  if (isHiddenField(element)) return widgetOf(element)?.handle ?? element;
  if (area(boxOf(element)) || isStroke(element)) return element;
  return Array.prototype.find.call(element.querySelectorAll("*"), (each) => hasSize(each) || isStroke(each)) ?? null;
}

/**
 * Return the box in which the pointer can hit a handle. An SVG line or a hidden field may have an empty box, so it gets
 * a small one around a point.
 */
function targetBox(handle, box = boxOf(handle)) {
  const isLine = isStroke(handle);
  if (!isLine && (isLargerThan(box, 1) || !isHiddenField(handle))) return box;
  const { x, y } = isLine ? pointOnStroke(handle) : { x: box.left, y: box.top };
  return { left: x - 2, top: y - 2, right: x + 2, bottom: y + 2 };
}

/**
 * Return whether an input can be clicked directly, without its label. A styled checkbox is often a transparent input
 * that lies over its picture and takes the click itself.
 */
function takesClicksItself(input) {
  const style = getComputedStyle(input);
  const box = boxOf(input);
  if (!hasSize(input) || isCutToNothing(style.clip) || style.pointerEvents === "none") return false;
  if (box.right + scrollX <= 0 || box.bottom + scrollY <= 0) return false;
  if (style.opacity !== "0") return true;
  return style.position !== "static" && Number(style.zIndex) > 0;
}

/** Return a label, or a part of it that is safe to click: the middle of "I accept the terms" may be a link. */
function partWithoutLinks(label) {
  const links = "a[href], button";
  if (!label.querySelector(links)) return label;
  return [...label.children].find((child) => hasSize(child) && !child.matches(links) && !child.querySelector(links));
}

/** Return the element that a click at this point would hit, looking inside shadow roots. */
function topmostAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  while (hit) {
    const inner = shadowOf(hit)?.elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

/** Return the backdrop that `hit` is part of, if any. A backdrop is a fixed element that fills the screen. */
function backdropAround(hit) {
  const fills = (each) => area(overlap(boxOf(each), viewport())) > 0.9 * area(viewport());
  return selfAndAncestors(hit).find((each) => getComputedStyle(each).position === "fixed" && fills(each));
}

/**
 * Return whether a dialog's backdrop covers the page. This is for when no control is on screen to test. A wallpaper is
 * also fixed and fills the screen, but it has no positive z-index.
 */
function hasDialogBackdrop() {
  const stack = document.elementsFromPoint(...centre(viewport()));
  return stack.some((each) => backdropAround(each) === each && getComputedStyle(each).zIndex > 0);
}

/**
 * Return the set of controls that cannot be clicked because something covers them. Each control is `{ element, handle,
 * layout, isField }`. Only the controls on screen can be hit-tested. The others count as covered if a backdrop would
 * still be over them after scrolling.
 */
function coveredAmong(controls) {
  if (!controls.length) return new Set();
  const dialog = selfAndAncestors(topmostAt(...centre(viewport()))).find((each) => each.matches(":modal"));
  const covered = new Set(dialog ? controls.filter(({ handle }) => !isInside(handle, dialog)) : []);
  // A layer is the fixed element that a control is in, or null for the page itself.
  const layersBehindBackdrop = new Set();
  const layersInFront = new Set();
  const untested = [];
  let tests = 0;
  for (const control of controls.filter((each) => !covered.has(each))) {
    const { element, handle, layout, isField } = control;
    const shown = visiblePartOf(handle, layout.own.view);
    if (!shown || tests >= MAX_HIT_TESTS) {
      untested.push(control);
      continue;
    }
    tests++;
    const hit = topmostAt(...centre(shown));
    const isUncovered =
      !hit || isInside(hit, handle) || isInside(handle, hit) || hit.closest("label")?.control === element;
    const backdrop = isUncovered ? null : backdropAround(hit);
    if (backdrop && !isInside(handle, backdrop)) {
      covered.add(control);
      layersBehindBackdrop.add(layout.layer);
    } else {
      layersInFront.add(layout.layer);
      // A sticky bar does not count, as scrolling brings the control out. Nor does a placeholder over a field.
      if (!isUncovered && !isField && !isUnderStickyBar(hit, handle)) covered.add(control);
    }
  }
  if (untested.length && hasDialogBackdrop()) layersBehindBackdrop.add(null);
  for (const control of untested) {
    const { layer } = control.layout;
    if (layersBehindBackdrop.has(layer) && !layersInFront.has(layer)) covered.add(control);
  }
  return covered;
}

/**
 * Return the part of a handle that is within `view`, or null if none is. Of a link that wraps, this takes only the
 * first line, because the middle of its whole box may be other text.
 */
function visiblePartOf(handle, view) {
  if (!isLargerThan(overlap(boxOf(handle), view), -1)) return null;
  const firstLine = handle.getClientRects()[0];
  if (!firstLine) return null;
  const part = overlap(targetBox(handle, firstLine), view);
  return isLargerThan(part, 1) ? part : null;
}

/** Return whether `hit` is part of a fixed or sticky element, such as a header, that the handle is not in. */
function isUnderStickyBar(hit, handle) {
  const stays = (each) => /fixed|sticky/.test(getComputedStyle(each).position) && !isInside(handle, each);
  return selfAndAncestors(hit).some(stays);
}
