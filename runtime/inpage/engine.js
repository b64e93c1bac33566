// The selector engine `bimode`, through which the daemon calls into Playwright's isolated world.
//
// A selector is the only public way in. Its body is the request, and the element that it "finds" holds the reply.

const NAVIGATED = "The page navigated during the snapshot.";
const MOST_HELD = 16;
const WALKING_SHARE = 0.4; // The rest of the time is for sending the tree and writing it out.

const held = new Map(); // By a snapshot's token: its scopes, and then what it gathered.
let acting = null;
let carrier;

const requests = {
  /** Called for each element that a snapshot's scope matches. */
  hold({ token }, root) {
    keep(token, (held.get(token) ?? new Set()).add(root));
  },

  gather({ token, isScoped, milliseconds, mostElements, unfolds, onScreen, bounds, skipped }) {
    const scopes = scopesOf(token, isScoped);
    const deadline = performance.now() + milliseconds;
    survey(scopes);
    scopes[0].getBoundingClientRect(); // Laying out a long page that has just loaded can take most of the time.
    const gather = () => {
      const until = performance.now() + WALKING_SHARE * (deadline - performance.now());
      const screen = onScreen ? new Screen(bounds) : null;
      const limits = { mostElements: mostElements ?? Infinity, deadline: until };
      const walk = new Walk(scopes, { ...limits, unfolds, screen, skipped: skipped.map(resolve) });
      const nodes = walk.run();
      const reachable = walk.controls.filter(({ node }) => node.mark !== "offscreen");
      for (const { node } of coveredAmong(reachable)) node.mark = "covered";
      const elements = [];
      pack(nodes, elements);
      const shown = describeShown(walk.controls.filter(({ role }) => role !== "iframe"));
      keep(token, { elements, shown });
      const unnamed = elements.filter((element) => !refOf.has(element)).length;
      const outside = isScoped ? size(document) - scopes.reduce((sum, scope) => sum + size(scope), 0) : 0;
      return { nodes, unnamed, outside, cut: walk.isCut, beyond: screen?.beyond ?? {}, ...about() };
    };
    return withIndexedLabels(() => measuringOnce(gather));
  },

  /** Give refs to a gathered tree, whose new elements are numbered from `first`. With `isShown`, all of it is. */
  number({ token, first, isShown }) {
    const { elements, shown } = held.get(token) ?? refuse(NAVIGATED);
    if (isShown) held.delete(token);
    remember([...shown].filter(([element]) => isShown || !lastShown.has(element)));
    return elements.map((element) => refFor(element, () => first++));
  },

  /** Only these refs of a numbered tree were shown. The others still stand for what they were when last shown. */
  show({ token, refs }) {
    const [shown, wanted] = [held.get(token)?.shown ?? [], new Set(refs)];
    held.delete(token);
    remember([...shown].filter(([element]) => wanted.has(refOf.get(element))));
    return null;
  },

  scroll({ token, isScoped, pixels }) {
    const [scope] = scopesOf(token, isScoped);
    held.delete(token);
    if (isScoped && pixels === null) return bringToTop(scope);
    survey([scope]);
    return scrollWithin(isScoped ? scope : null, pixels);
  },
};

function scopesOf(token, isScoped) {
  const matches = isScoped ? held.get(token) : new Set([document.body ?? document.documentElement]);
  if (!matches || matches.has(null)) refuse(NAVIGATED);
  return [...matches].filter((each) => !lineage(parentOf(each)).some((outer) => matches.has(outer)));
}

const size = (root) => root.getElementsByTagName("*").length;

function keep(token, value) {
  held.set(token, value);
  if (held.size > MOST_HELD) held.delete(held.keys().next().value); // Its caller gave up.
}

const about = () => ({ title: document.title, type: document.contentType, document: performance.timeOrigin });

/** Replace each node's element with its index in `elements`, and drop what is empty. */
function pack(nodes, elements) {
  for (const node of nodes.filter((each) => typeof each !== "string")) {
    const { element } = node;
    delete node.element;
    node.cell &&= true;
    for (const [key, value] of Object.entries(node)) if (!value || value.length === 0) delete node[key];
    if (element) node.ref = elements.push(element) - 1;
    pack(node.children ?? [], elements);
  }
}

function vet(ref) {
  const reason = objection(ref);
  if (reason) refuse(reason);
}

function serveIsolatedWorld() {
  hearSurveys();
  resolveRefsWith(resolve);
  // The page can change while an action waits for its element, so each try is vetted again.
  watchActions(
    (isByRef) => isByRef || (acting = null),
    (element) => element === acting?.element && vet(acting.ref),
  );
  explainMisses((element) => !isWiderThan(overlap(targetBox(element), placeOf(element).own.reach), 1));
  const isSeen = (element) => isStroke(element) || isUnseenField(element);
  teachWidgets({ field: fieldOf, isSeen, isEditor, actions: widgetActions });
  // A leading zero keeps these apart from the daemon's numbers.
  let borrowed = 0;
  shareRefs((elements) => {
    const described = elements.map((element) => ({ element, handle: element, role: roleOf(element) }));
    remember(withIndexedLabels(() => describeShown(described.filter(({ role }) => CONTROLS.has(role)))));
    return elements.map((element) => refFor(element, () => `0${++borrowed}`));
  });
  carrier.addEventListener("bimode:resolve", ({ detail }) => {
    carrier.dispatchEvent(new FocusEvent("bimode:resolved", { relatedTarget: resolve(detail) }));
  });
}

/** Playwright runs `evaluate_all` and its kin in the page's own world, which has to ask ours. */
function servePagesWorld() {
  let found = null;
  carrier.addEventListener("bimode:resolved", (event) => (found = event.relatedTarget));
  resolveRefsWith((ref) => {
    found = null;
    carrier.dispatchEvent(new CustomEvent("bimode:resolve", { detail: ref }));
    return found;
  });
}

whenConstructed((isIsolated, performance) => {
  carrier = performance;
  maskPreviews();
  if (isIsolated) serveIsolatedWorld();
  else servePagesWorld();
});

return {
  queryAll(root, body) {
    if (body.startsWith("vet-")) {
      // A worker asks this of a ref's element before it acts.
      acting = { ref: body.slice("vet-".length), element: root };
      vet(acting.ref);
      return [root];
    }
    const request = JSON.parse(decodeURIComponent(body));
    const reply = requests[request.op](request, root);
    if (reply === undefined) return [root];
    return [Object.assign(document.createElementNS(null, "reply"), { textContent: JSON.stringify(reply) })];
  },
};
