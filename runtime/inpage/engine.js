// Define the selector engine `bimode`, through which the daemon calls into Playwright's isolated world.
//
// A selector is the only public way into that world. The body of the selector is the request, and the element that it
// "finds" holds the reply as its text.

const NAVIGATED = "The page navigated during the snapshot.";
const MAX_HELD = 16;
const WALK_SHARE_OF_TIME = 0.4; // The rest of the time is for sending the tree and writing it out.

/** Maps a snapshot's token to the elements in its scope, and later to what was gathered from them. */
const held = new Map();
/** The `ref` and the `element` of the action in progress, if it was given a ref. */
let currentAction = null;
let eventBus;

const requests = {
  /** Add an element to a snapshot's scope. Playwright calls this for each element that the scope's selector matches. */
  hold({ token }, root) {
    holdUnder(token, (held.get(token) ?? new Set()).add(root));
  },

  /** Walk the scope and return its tree. `GatherOptions` in runtime/snapshot/gather.py explains the options. */
  gather({ token, isScoped, milliseconds, mostElements: maxElements, unfolds, onScreen, bounds, skipped }) {
    const scopes = scopesOf(token, isScoped);
    const deadline = performance.now() + milliseconds;
    survey(scopes);
    // Force a layout before budgeting the walk's time. On a long new page, layout can take most of the time.
    scopes[0].getBoundingClientRect();
    const gather = () => {
      const walkDeadline = performance.now() + WALK_SHARE_OF_TIME * (deadline - performance.now());
      const screen = onScreen ? new ViewportFilter(bounds) : null;
      const walk = new TreeWalk(scopes, {
        maxElements: maxElements ?? Infinity,
        deadline: walkDeadline,
        listsAllOptions: unfolds,
        screen,
        skipped: skipped.map(resolveRef),
      });
      const nodes = walk.run();
      const reachable = walk.controls.filter(({ node }) => node.mark !== "offscreen");
      for (const { node } of coveredAmong(reachable)) node.mark = "covered";
      const elements = [];
      pack(nodes, elements);
      const shown = describeShown(walk.controls.filter(({ role }) => role !== "iframe"));
      holdUnder(token, { elements, shown });
      return {
        nodes,
        unnamed: elements.filter((element) => !refOf.has(element)).length, // This many new refs are needed.
        outside: isScoped ? countElements(document) - scopes.reduce((sum, scope) => sum + countElements(scope), 0) : 0,
        cut: walk.isCut,
        beyond: screen?.beyond ?? {},
        title: document.title,
        type: document.contentType,
        document: performance.timeOrigin,
      };
    };
    return withIndexedLabels(() => withBoxCache(gather));
  },

  /**
   * Return the refs of a gathered tree's elements, numbering the new ones from `first`. `isShown` says that the agent
   * will see the whole tree. Otherwise a `show` request follows.
   */
  number({ token, first, isShown }) {
    const { elements, shown } = held.get(token) ?? fail(NAVIGATED);
    if (isShown) held.delete(token);
    rememberShown([...shown].filter(([element]) => isShown || !lastShown.has(element)));
    return elements.map((element) => refFor(element, () => first++));
  },

  /**
   * Record that the agent saw only these refs of a tree. The others keep the description from when they were last
   * shown.
   */
  show({ token, refs }) {
    const shown = held.get(token)?.shown ?? [];
    const wanted = new Set(refs);
    held.delete(token);
    rememberShown([...shown].filter(([element]) => wanted.has(refOf.get(element))));
    return null;
  },

  /** Scroll the scope. Return whether anything moved, or null if nothing in the scope can scroll. */
  scroll({ token, isScoped, pixels }) {
    const [scope] = scopesOf(token, isScoped);
    held.delete(token);
    if (isScoped && pixels === null) return bringToTop(scope);
    survey([scope]);
    return scrollWithin(isScoped ? scope : null, pixels);
  },
};

/** Return the elements to walk for a token: those that its selector matched, except any that is inside another. */
function scopesOf(token, isScoped) {
  const matches = isScoped ? held.get(token) : new Set([document.body ?? document.documentElement]);
  if (!matches || matches.has(null)) fail(NAVIGATED);
  return [...matches].filter((each) => !selfAndAncestors(parentOf(each)).some((outer) => matches.has(outer)));
}

const countElements = (root) => root.getElementsByTagName("*").length;

function holdUnder(token, value) {
  held.set(token, value);
  if (held.size > MAX_HELD) {
    const [oldestToken] = held.keys(); // Its caller must have given up.
    held.delete(oldestToken);
  }
}

/** Prepare a tree for JSON: replace each node's DOM element with its index in `elements`, and drop empty fields. */
function pack(nodes, elements) {
  for (const node of nodes.filter((each) => typeof each !== "string")) {
    const { element } = node;
    delete node.element;
    if (node.cell) node.cell = true;
    for (const [key, value] of Object.entries(node)) {
      if (!value || value.length === 0) delete node[key];
    }
    if (element) {
      node.ref = elements.length;
      elements.push(element);
    }
    pack(node.children ?? [], elements);
  }
}

/** Throw if the element of a ref has changed since a snapshot last showed it. */
function checkRef(ref) {
  const reason = whyRefChanged(ref);
  if (reason) fail(reason);
}

function serveIsolatedWorld() {
  receiveSurveyResults();
  resolveRefsWith(resolveRef);
  // The page can change while an action waits for its element, so the ref is checked again at each attempt.
  watchActions({
    onQuery(isByRef) {
      if (!isByRef) currentAction = null;
    },
    onAttempt(element) {
      if (element === currentAction?.element) checkRef(currentAction.ref);
    },
  });
  reportClipping((element) => !isLargerThan(overlap(targetBox(element), layoutOf(element).own.reach), 1));
  const isSeen = (element) => isStroke(element) || isHiddenField(element);
  supportWidgets({ field: fieldOf, isSeen, isEditor, actions: widgetActions });
  // Refs for Playwright's own snapshots have a leading zero, so that they cannot clash with the daemon's numbers.
  let playwrightRefCount = 0;
  shareRefs((elements) => {
    const described = elements.map((element) => ({ element, handle: element, role: roleOf(element) }));
    rememberShown(withIndexedLabels(() => describeShown(described.filter(({ role }) => CONTROL_ROLES.has(role)))));
    return elements.map((element) => refFor(element, () => `0${++playwrightRefCount}`));
  });
  eventBus.addEventListener("bimode:resolve", ({ detail }) => {
    eventBus.dispatchEvent(new FocusEvent("bimode:resolved", { relatedTarget: resolveRef(detail) }));
  });
}

/**
 * Resolve refs in the page's own world by asking the isolated world, which stores them. Playwright runs `evaluate_all`
 * and similar calls in the page's world.
 */
function servePageWorld() {
  let found = null;
  eventBus.addEventListener("bimode:resolved", (event) => (found = event.relatedTarget));
  resolveRefsWith((ref) => {
    found = null;
    eventBus.dispatchEvent(new CustomEvent("bimode:resolve", { detail: ref }));
    return found;
  });
}

whenConstructed((isIsolated, performance) => {
  eventBus = performance;
  maskPreviews();
  if (isIsolated) serveIsolatedWorld();
  else servePageWorld();
});

return {
  queryAll(root, body) {
    if (body.startsWith("vet-")) {
      // A worker sends this query for a ref's element just before it acts on the element.
      currentAction = { ref: body.slice("vet-".length), element: root };
      checkRef(currentAction.ref);
      return [root];
    }
    const request = JSON.parse(decodeURIComponent(body));
    const reply = requests[request.op](request, root);
    if (reply === undefined) return [root];
    return [Object.assign(document.createElementNS(null, "reply"), { textContent: JSON.stringify(reply) })];
  },
};
