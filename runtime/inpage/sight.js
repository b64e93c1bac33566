// What a person can see and reach: what clips an element, what hides it, and what lies over it.

const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
const MOST_HIT_TESTS = 400;

function overlap(a, b) {
  const [left, top] = [Math.max(a.left, b.left), Math.max(a.top, b.top)];
  return { left, top, right: Math.min(a.right, b.right), bottom: Math.min(a.bottom, b.bottom) };
}

const isWiderThan = (box, least) => box.right - box.left > least && box.bottom - box.top > least;
const area = (box) => (isWiderThan(box, 0) ? (box.right - box.left) * (box.bottom - box.top) : 0);
const centre = (box) => [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
const viewport = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

let measured = null;

/** An element's box. Within `measuringOnce`, where nothing can move, the browser is asked only once for each. */
function boxOf(element) {
  let box = measured?.get(element);
  if (!box) {
    const { left, top, width, height } = element.getBoundingClientRect();
    box = { left, top, width, height, right: left + width, bottom: top + height };
    measured?.set(element, box);
  }
  return box;
}

function measuringOnce(action) {
  measured = new Map();
  try {
    return action();
  } finally {
    measured = null;
  }
}

/**
 * A place is what an element inherits from its ancestors. Its `flow` is the bounds on its descendants: `view` is
 * on screen now, `reach` can be scrolled to, and `shut` means that nothing shows.
 */
function outermostPlace() {
  const rightToLeft = getComputedStyle(document.body ?? document.documentElement).direction === "rtl";
  const reach = { ...EVERYWHERE, left: rightToLeft ? -Infinity : -scrollX, top: -scrollY };
  return { flow: { view: viewport(), reach, shut: false }, layer: null };
}

/** The place of the element's children. Its `own` is the bounds on the element itself. */
function enter(outer, element, style) {
  const { position } = style;
  const isLifted = position === "fixed" || position === "absolute";
  if (isLifted && element.matches(":modal, :popover-open")) outer = outermostPlace();
  let own = isLifted ? boundsOnLifted(outer, position) : outer.flow;
  if (isClippedAway(style, isLifted)) {
    own = { ...own, reach: { left: 0, top: 0, right: 0, bottom: 0 } };
  }
  return {
    outer,
    style,
    position,
    own,
    flow: clipped(own, element, style),
    layer: position === "fixed" ? element : outer.layer,
    transparent: outer.transparent || (style.opacity === "0" && !isFadingIn(element)),
    inert: outer.inert || element.hasAttribute("inert"),
    disabled: outer.disabled || element.getAttribute("aria-disabled") === "true",
  };
}

/** What is absolute or fixed is clipped only from its containing block upwards. */
function boundsOnLifted(place, position) {
  if (!place.outer) return position === "fixed" ? { ...place.flow, reach: viewport() } : place.flow;
  const contains = (position === "absolute" && place.position !== "static") || place.style.transform !== "none";
  return contains ? place.flow : boundsOnLifted(place.outer, position);
}

/** As text for screen readers is. `clip` applies only to what is lifted out of the flow. */
function isClippedAway(style, isLifted = /absolute|fixed/.test(style.position)) {
  return (isLifted && isCutToNothing(style.clip)) || /^inset\((50|100)%/.test(style.clipPath);
}

function isCutToNothing(clip) {
  const [top, right, bottom, left] = clip.match(/-?[\d.]+(?=px)/g) ?? [];
  return right - left <= 1 || bottom - top <= 1;
}

function isFadingIn(element) {
  const running = element.getAnimations().filter(({ playState }) => playState === "running");
  return running.some(({ effect }) => Number(effect.getKeyframes().at(-1)?.opacity));
}

/** Not drawn, or neither seen nor felt, as a closed menu is. */
const isGone = (place, style) => place.own.shut || (place.transparent && style.pointerEvents === "none");

function clipped(bounds, element, style) {
  // The overflow of the root and the body belongs to the viewport.
  if (style.overflow === "visible" || element === document.documentElement || element === document.body) return bounds;
  if (style.display === "inline" || style.display === "contents") return bounds;
  const box = boxOf(element);
  const [view, reach] = [{ ...bounds.view }, { ...bounds.reach }];
  const isReached = isWiderThan(overlap(box, reach), 1);
  let { shut } = bounds;
  for (const [overflow, start, end] of [
    [style.overflowX, "left", "right"],
    [style.overflowY, "top", "bottom"],
  ]) {
    if (overflow === "visible") continue;
    shut ||= box[end] - box[start] === 0;
    for (const each of [view, reach]) {
      each[start] = Math.max(each[start], box[start]);
      each[end] = Math.min(each[end], box[end]);
    }
    if (isReached && /auto|scroll/.test(overflow))
      [reach[start], reach[end]] = scrolledExtent(element, style, box, start);
  }
  return { view, reach, shut };
}

/** No scrolling reaches what lies before the start of a box's content. In a reversed box, that is its far side. */
function scrolledExtent(element, style, box, side) {
  const isReversed = /reverse/.test(style.flexDirection + style.flexWrap) || style.writingMode !== "horizontal-tb";
  if (isReversed || (side === "left" && style.direction === "rtl")) return [-Infinity, Infinity];
  return [box[side] - (side === "top" ? element.scrollTop : element.scrollLeft), Infinity];
}

function placeOf(element) {
  return lineage(element).reduceRight((outer, each) => enter(outer, each, getComputedStyle(each)), outermostPlace());
}

function scrolls(element, style) {
  if (!/auto|scroll/.test(style.overflowY) || element.scrollHeight <= element.clientHeight + 1) return false;
  return element !== document.documentElement && element !== document.body;
}

function hasSize(element) {
  return isWiderThan(boxOf(element), 1) && element.checkVisibility({ visibilityProperty: true });
}

/** What a person points at to work a control: itself, or what is drawn in its place. Null if there is nothing. */
function handleOf(element) {
  if (isWorkedByLabel(element)) {
    const label = isExposed(element) ? null : [...element.labels].find(hasSize);
    if (label) return withoutLinks(label) ?? (hasSize(element) ? element : label);
  }
  if (isUnseenField(element)) return widgetOf(element)?.handle ?? element;
  if (area(boxOf(element)) || isStroke(element)) return element;
  return Array.prototype.find.call(element.querySelectorAll("*"), (each) => hasSize(each) || isStroke(each)) ?? null;
}

/** The box in which a pointer can meet a handle. A level line or an unseen field has none of its own. */
function targetBox(handle, box = boxOf(handle)) {
  const isLine = isStroke(handle);
  if (!isLine && (isWiderThan(box, 1) || !isUnseenField(handle))) return box;
  const { x, y } = isLine ? pointOnStroke(handle) : { x: box.left, y: box.top };
  return { left: x - 2, top: y - 2, right: x + 2, bottom: y + 2 };
}

/** A styled checkbox is often a transparent one that lies over its picture, and takes the click itself. */
function isExposed(input) {
  const [style, box] = [getComputedStyle(input), boxOf(input)];
  if (!hasSize(input) || isCutToNothing(style.clip) || style.pointerEvents === "none") return false;
  if (box.right + scrollX <= 0 || box.bottom + scrollY <= 0) return false;
  if (style.opacity !== "0") return true;
  return style.position !== "static" && Number(style.zIndex) > 0;
}

/** The middle of "I accept the terms" may be a link. */
function withoutLinks(label) {
  const links = "a[href], button";
  if (!label.querySelector(links)) return label;
  return [...label.children].find((child) => hasSize(child) && !child.matches(links) && !child.querySelector(links));
}

function topmostAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; (inner = hit && shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
  return hit;
}

/** The fixed element that `hit` is part of, if it fills the screen as a dialog's backdrop does. */
function veilAround(hit) {
  const fills = (each) => area(overlap(boxOf(each), viewport())) > 0.9 * area(viewport());
  return lineage(hit).find((each) => getComputedStyle(each).position === "fixed" && fills(each));
}

/** For a page with no control on screen to test. A wallpaper is fixed and fills the screen too, but is not raised. */
function hasRaisedVeil() {
  const stack = document.elementsFromPoint(...centre(viewport()));
  return stack.some((each) => veilAround(each) === each && getComputedStyle(each).zIndex > 0);
}

/**
 * Which of the controls, each `{ element, handle, place, isField }`, cannot be pointed at for what lies over them.
 * Only those on screen can be tested. The rest are covered if a veil would still be over them after scrolling.
 */
function coveredAmong(controls) {
  if (!controls.length) return new Set();
  const dialog = lineage(topmostAt(...centre(viewport()))).find((each) => each.matches(":modal"));
  const covered = new Set(dialog ? controls.filter(({ handle }) => !isInside(handle, dialog)) : []);
  const [veiled, clear, untested] = [new Set(), new Set(), []];
  let tests = 0;
  for (const control of controls.filter((each) => !covered.has(each))) {
    const { element, handle, place, isField } = control;
    // The first line of a link that wraps is tested, since the middle of its box may be other text.
    const box = isWiderThan(overlap(boxOf(handle), place.own.view), -1) && handle.getClientRects()[0];
    const shown = box && overlap(targetBox(handle, box), place.own.view);
    if (!shown || !isWiderThan(shown, 1) || ++tests > MOST_HIT_TESTS) {
      untested.push(control);
      continue;
    }
    const hit = topmostAt(...centre(shown));
    const isFree = !hit || isInside(hit, handle) || isInside(handle, hit) || hit.closest("label")?.control === element;
    const veil = !isFree && veilAround(hit);
    if (veil && !isInside(handle, veil)) {
      covered.add(control);
      veiled.add(place.layer);
    } else {
      clear.add(place.layer);
      // Scrolling brings a control out from under a bar, and a field takes text under its own placeholder.
      if (!isFree && !isField && !isInBar(hit, handle)) covered.add(control);
    }
  }
  if (untested.length && hasRaisedVeil()) veiled.add(null);
  for (const control of untested) {
    const { layer } = control.place;
    if (veiled.has(layer) && !clear.has(layer)) covered.add(control);
  }
  return covered;
}

function isInBar(hit, handle) {
  const stays = (each) => /fixed|sticky/.test(getComputedStyle(each).position) && !isInside(handle, each);
  return lineage(hit).some(stays);
}
