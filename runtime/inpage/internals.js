// This file holds every use of the private API of Playwright's in-page script, so that an upgrade has one file to
// check.

const playwright = {
  injected: null,
  roleOf: (element) => playwright.injected.utils.getAriaRole(element),
  /**
   * Return the accessible name, even for an element that screen readers skip, since a person may see it or its label.
   */
  nameOf(element) {
    const { getElementAccessibleNameText: name } = playwright.injected.utils;
    const isSkipped = () => element.closest("[aria-hidden=true]") || !hasSize(element);
    return name(element, false) || (isSkipped() ? name(element, true) : "");
  },
  nextFrame: () => new Promise((drawn) => playwright.injected.utils.builtins.requestAnimationFrame(drawn)),
  /** Return the prefix by which Playwright routes a ref to this frame. */
  framePrefix: () => (window === window.top ? "" : `f${playwright.injected._frameSeq}`),
};

/**
 * Call `ready(isIsolated, performance)` once Playwright's in-page script is constructed. Playwright evaluates a
 * selector engine inside that script's constructor, and gives the engine no way to reach the script. So a temporary
 * setter on Object.prototype catches the last property that the constructor sets.
 */
function whenConstructed(ready) {
  const lastProperty = "_isUtilityWorld";
  Reflect.defineProperty(Object.prototype, lastProperty, {
    configurable: true,
    set(isUtilityWorld) {
      delete Object.prototype[lastProperty];
      this[lastProperty] = isUtilityWorld;
      playwright.injected = this;
      ready(isUtilityWorld, this.utils.builtins.performance);
    },
  });
}

/** Make `get_by_ref` return the element that `find(ref)` returns. */
function resolveRefsWith(find) {
  playwright.injected._engines.set("aria-ref", { queryAll: (root, ref) => [find(ref)].filter(Boolean) });
}

/** Call `onQuery(isByRef)` for each selector query, and `onAttempt(element)` at each try to click, fill or select. */
function watchActions({ onQuery, onAttempt }) {
  const { injected } = playwright;
  const { querySelectorAll, checkElementStates } = injected;
  injected.querySelectorAll = (selector, root) => {
    onQuery(selector.parts[0].name === "aria-ref");
    return querySelectorAll.call(injected, selector, root);
  };
  injected.checkElementStates = async (node, states, ...rest) => {
    const result = await checkElementStates.call(injected, node, states, ...rest);
    if (states.includes("enabled")) onAttempt(node);
    return result;
  };
}

/**
 * Make Playwright's visibility checks and actions work on custom widgets. `field(element)` returns the field that
 * receives the keys for an element. `isSeen(element)` is true if a person can see the element although its box is
 * empty.
 */
function supportWidgets({ field, isSeen, isEditor, actions }) {
  const { injected } = playwright;
  const { retarget, focusNode, elementState, fill } = injected;
  injected.bimode = actions;
  injected.retarget = (node, behaviour) =>
    retarget.call(injected, behaviour === "follow-label" ? field(node) : node, behaviour);
  injected.focusNode = (node, ...rest) => focusNode.call(injected, field(node), ...rest);
  injected.elementState = (node, state, isFrameVisible) => {
    const result = elementState.call(injected, node, state, isFrameVisible);
    const isVisibleAfterAll =
      result.received === "hidden" && isFrameVisible && isElement(node) && node.isConnected && isSeen(node);
    return isVisibleAfterAll ? { matches: state === "visible", received: "visible" } : result;
  };
  injected.fill = (node, value) => {
    const element = injected.retarget(node, "follow-label");
    if (!element || !isEditor(element)) return fill.call(injected, node, value);
    if (element.isContentEditable) injected.selectText(element);
    else element.focus();
    // runtime/driver/widgets.js then fills the editor with the keyboard.
    return "needskeys";
  };
}

/** Fail the current Playwright call with this message and no stack trace. */
function fail(message) {
  throw playwright.injected.createStacklessError(message);
}

/**
 * Make Playwright's own ARIA snapshot use bimode's refs, which `rename(elements)` returns. Otherwise it would number
 * its elements from 1, and those refs would clash with bimode's.
 */
function shareRefs(rename) {
  const { injected } = playwright;
  const { ariaSnapshotJSON } = injected;
  injected.ariaSnapshotJSON = (root, options) => {
    const result = ariaSnapshotJSON.call(injected, root, options);
    const { info } = injected._lastAriaSnapshotForQuery;
    const newRefs = rename([...info.values()].map(({ element }) => element));
    const renamed = new Map([...info.keys()].map((ref, index) => [ref, newRefs[index]]));
    const visit = (node) => {
      if (node.ref && node.text && isPassword(info.get(node.ref).element)) node.text = MASK;
      if (node.ref) node.ref = renamed.get(node.ref);
      node.children?.forEach(visit);
    };
    result.json.forEach(visit);
    result.iframeRefs = result.iframeRefs.map((ref) => renamed.get(ref));
    const depths = Object.entries(result.iframeDepths);
    result.iframeDepths = Object.fromEntries(depths.map(([ref, depth]) => [renamed.get(ref), depth]));
    return result;
  };
}

/**
 * Make a click on a clipped element report the clipping. Playwright would report that the element is covered by
 * whatever is drawn at that point.
 */
function reportClipping(isCutOff) {
  const { injected } = playwright;
  const { expectHitTarget } = injected;
  injected.expectHitTarget = (point, element) => {
    const result = expectHitTarget.call(injected, point, element);
    return result !== "done" && isCutOff(element) ? { hitTargetDescription: "a clip" } : result;
  };
}

/**
 * Mask passwords in the HTML that error messages quote. Some frameworks copy what is typed into the `value` attribute.
 */
function maskPreviews() {
  const { injected } = playwright;
  const { previewNode } = injected;
  injected.previewNode = (node) => {
    if (!isPassword(node) || !node.hasAttribute("value")) return previewNode.call(injected, node);
    const copy = node.cloneNode();
    copy.setAttribute("value", MASK);
    return previewNode.call(injected, copy);
  };
}
