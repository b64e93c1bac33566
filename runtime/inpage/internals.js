// Every use of the private names of Playwright's script in the page, so that an upgrade has one file to check.

const playwright = {
  injected: null,
  roleOf: (element) => playwright.injected.utils.getAriaRole(element),
  /** Playwright gives no name to what a screen reader would skip, though a person may see it or its label. */
  nameOf(element) {
    const { getElementAccessibleNameText: name } = playwright.injected.utils;
    const isSkipped = () => element.closest("[aria-hidden=true]") || !hasSize(element);
    return name(element, false) || (isSkipped() ? name(element, true) : "");
  },
  nextFrame: () => new Promise((drawn) => playwright.injected.utils.builtins.requestAnimationFrame(drawn)),
  /** Playwright takes a ref with this prefix to its frame. */
  framePrefix: () => (window === window.top ? "" : `f${playwright.injected._frameSeq}`),
};

/**
 * Playwright evaluates a selector engine in its script's constructor, and gives it no way to reach that script.
 * The last property that the constructor sets does. `ready(isIsolated, performance)` is called then.
 */
function whenConstructed(ready) {
  const last = "_isUtilityWorld";
  Reflect.defineProperty(Object.prototype, last, {
    configurable: true,
    set(isUtilityWorld) {
      delete Object.prototype[last];
      this[last] = isUtilityWorld;
      playwright.injected = this;
      ready(isUtilityWorld, this.utils.builtins.performance);
    },
  });
}

/** Make `get_by_ref` find what `find(ref)` gives. */
function resolveRefsWith(find) {
  playwright.injected._engines.set("aria-ref", { queryAll: (root, ref) => [find(ref)].filter(Boolean) });
}

/** Call `check(isByRef)` for each query, and `vet(element)` at each try of a click, a fill or a choice. */
function watchActions(check, vet) {
  const { injected } = playwright;
  const { querySelectorAll, checkElementStates } = injected;
  injected.querySelectorAll = (selector, root) => {
    check(selector.parts[0].name === "aria-ref");
    return querySelectorAll.call(injected, selector, root);
  };
  injected.checkElementStates = async (node, states, ...rest) => {
    const result = await checkElementStates.call(injected, node, states, ...rest);
    if (states.includes("enabled")) vet(node);
    return result;
  };
}

/**
 * Have Playwright's checks and actions see through widgets. `field(element)` takes the keys for an element, and
 * `isSeen(element)` is true of what a person sees although its box is empty.
 */
function teachWidgets({ field, isSeen, isEditor, actions }) {
  const { injected } = playwright;
  const { retarget, focusNode, elementState, fill } = injected;
  injected.bimode = actions;
  injected.retarget = (node, behaviour) =>
    retarget.call(injected, behaviour === "follow-label" ? field(node) : node, behaviour);
  injected.focusNode = (node, ...rest) => focusNode.call(injected, field(node), ...rest);
  injected.elementState = (node, state, isFrameVisible) => {
    const result = elementState.call(injected, node, state, isFrameVisible);
    const isMistaken =
      result.received === "hidden" && isFrameVisible && isElement(node) && node.isConnected && isSeen(node);
    return isMistaken ? { matches: state === "visible", received: "visible" } : result;
  };
  injected.fill = (node, value) => {
    const element = injected.retarget(node, "follow-label");
    if (!element || !isEditor(element)) return fill.call(injected, node, value);
    if (element.isContentEditable) injected.selectText(element);
    else element.focus();
    return "needskeys";
  };
}

function refuse(message) {
  throw playwright.injected.createStacklessError(message);
}

/** Playwright's own snapshot numbers elements from 1, as ours might have. `rename(elements)` gives their refs. */
function shareRefs(rename) {
  const { injected } = playwright;
  const { ariaSnapshotJSON } = injected;
  injected.ariaSnapshotJSON = (root, options) => {
    const result = ariaSnapshotJSON.call(injected, root, options);
    const { info } = injected._lastAriaSnapshotForQuery;
    const ours = rename([...info.values()].map(({ element }) => element));
    const renamed = new Map([...info.keys()].map((ref, index) => [ref, ours[index]]));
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

/** Playwright takes an element that is cut off for one that lies under whatever is drawn there instead. */
function explainMisses(isCutOff) {
  const { injected } = playwright;
  const { expectHitTarget } = injected;
  injected.expectHitTarget = (point, element) => {
    const result = expectHitTarget.call(injected, point, element);
    return result !== "done" && isCutOff(element) ? { hitTargetDescription: "a clip" } : result;
  };
}

/** An error quotes an element's attributes, and some frameworks keep a field's `value` attribute up to date. */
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
