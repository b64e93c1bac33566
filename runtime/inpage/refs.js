// Refs: an element keeps its ref for life, and the ref acts only while the element is what was last shown.
//
// A page that re-sorts a list often keeps the elements and rewrites their text. So what was shown is a control's
// role and name and, since many are named "Delete", the text of the row that it is in.

const ROWS = "tr, li, article, [role=row], [role=listitem], [role=article]";
const MOST_ROW_TEXTS = 40;
const MOST_ROW_LEVELS = 12;
const LONGEST_NAME = 80;

const refOf = new WeakMap();
const elementOf = new Map();
const lastShown = new WeakMap();
const forgetting = new FinalizationRegistry((ref) => elementOf.delete(ref));

/** Gives the next free number to an element that has no ref. */
function refFor(element, nextNumber) {
  if (!refOf.has(element)) {
    const ref = `${playwright.framePrefix()}e${nextNumber()}`;
    refOf.set(element, ref);
    elementOf.set(ref, new WeakRef(element));
    forgetting.register(element, ref);
  }
  return refOf.get(element);
}

function remember(shown) {
  for (const [element, entry] of shown) lastShown.set(element, entry);
}

/** The element to point at for a ref, if it is still in the page. */
function resolve(ref) {
  const element = elementOf.get(ref)?.deref();
  if (!element?.isConnected) return null;
  return lastShown.get(element)?.byHandle ? (handleOf(element) ?? element) : element;
}

/** The first texts under `nodes`, without what can be typed or chosen. */
function textsOf(nodes, texts = []) {
  for (const node of nodes) {
    if (texts.length >= MOST_ROW_TEXTS) break;
    const text = tidy(node.nodeType === Node.TEXT_NODE ? node.data : node.localName === "img" ? node.alt : "");
    if (text) texts.push(text);
    const isOpen = isElement(node) && !NEVER_DRAWN.has(node.localName) && !node.isContentEditable;
    if (isOpen && !/^(select|textarea)$/.test(node.localName)) textsOf(childrenOf(node), texts);
  }
  return texts;
}

/** An element with no role has no name, so a short text stands for one. */
function identityOf(element, role = roleOf(element), name = nameOf(element, role)) {
  if (name || CONTROLS.has(role) || role === "editable") return { role, name };
  const texts = textsOf([element]);
  const isShort = texts.length === 1 && texts[0].length <= LONGEST_NAME;
  return { role, name: isShort ? texts[0] : "", isOwnRow: !isShort && texts.length > 0 };
}

/** A row is found afresh from its control: `up` levels higher, and with `back` earlier siblings. */
function rowAt(element, { up, back }) {
  const nodes = lineage(element).slice(up, up + 1);
  while (nodes.length <= back && nodes[0]?.previousSibling) nodes.unshift(nodes[0].previousSibling);
  return nodes;
}

/** The row that sets a control apart from its neighbours of the same name. */
function rowAmongTwins(element, name, twins) {
  const line = lineage(element).slice(0, MOST_ROW_LEVELS);
  const branches = twins.map(lineage);
  const isShared = (ancestor) => branches.some((branch) => branch.includes(ancestor));
  const up = line.findIndex(isShared) - 1;
  if (up < 0) return null;
  const isAlike = (each) => parentOf(each) === line[up + 1] && each.localName === line[up].localName;
  const alike = branches.flatMap((branch) => branch.filter(isAlike));
  if (!alike.length) return null;
  if (textsOf([line[up]]).some((text) => text !== name)) return { up, back: 0 };
  let back = 0; // As in a grid, where a row is a run of siblings.
  for (let each = line[up].previousSibling; each && !alike.includes(each) && back < MOST_ROW_TEXTS; back++) {
    each = each.previousSibling;
  }
  return { up, back };
}

function rowOfItsOwn(element, name) {
  const isRow = (each, up) =>
    up > 0 && (each.matches(ROWS) || isRepeated(each)) && textsOf([each]).some((text) => !name.includes(text));
  const up = lineage(element)
    .slice(0, MOST_ROW_LEVELS / 2)
    .findIndex(isRow);
  return up < 0 ? null : { up, back: 0 };
}

const letters = (text) => text.replace(/\P{L}/gu, "");

/** What to hold each of the controls to, as a map by element. */
function describeShown(controls) {
  const shown = new Map();
  for (const { element, role, name, handle } of controls) {
    shown.set(element, { ...identityOf(element, role, name), byHandle: handle !== element });
  }
  const likeness = (element) => `${shown.get(element).role} ${shown.get(element).name}`;
  for (const twins of Map.groupBy(shown.keys(), likeness).values()) {
    const counts = new Map();
    twins.forEach((element, index) => {
      const entry = shown.get(element);
      const neighbours = [twins[index - 1], twins[index + 1]].filter(Boolean);
      entry.row = entry.isOwnRow ? { up: 0, back: 0 } : rowAmongTwins(element, entry.name, neighbours);
      if (entry.row) {
        Object.assign(entry, { texts: textsOf(rowAt(element, entry.row)), counts, position: index });
        for (const text of new Set(entry.texts)) counts.set(text, (counts.get(text) ?? 0) + 1);
      } else if (!FIELDS.has(entry.role) && (entry.row = rowOfItsOwn(element, entry.name))) {
        // With no twin to compare, the row's opening words are taken for its subject.
        const texts = textsOf(rowAt(element, entry.row)).filter((text) => !entry.name.includes(text));
        entry.texts = [texts[0], texts.find(letters)].filter(Boolean);
      }
    });
  }
  return shown;
}

/** A row may gain text, and its figures and common words may change, while words that are its alone stay. */
function isSameRow({ texts, counts, position }, now) {
  const lost = texts.filter((text) => !now.includes(text));
  if (!lost.length || !counts) return !lost.length;
  const isUnique = (text) => counts.get(text) === 1;
  const countsRows = (text) => [position, position + 1].includes(Number(text.match(/\d+/)?.[0]));
  const isAnchored = texts.some((text) => isUnique(text) && letters(text) && !countsRows(text) && now.includes(text));
  const tookAnothers = now.some((text) => text.length > 2 && isUnique(text) && !texts.includes(text));
  const shapes = new Set(now.map(letters));
  return isAnchored && !tookAnothers && lost.every((text) => !isUnique(text) || shapes.has(letters(text)));
}

/** Why the ref must not act now, or null if it may. */
function objection(ref) {
  const element = elementOf.get(ref)?.deref();
  const before = element && lastShown.get(element);
  if (!before) return null;
  const quote = (text) => JSON.stringify(text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME)}…` : text);
  const changed = (was, is) => `Ref ${ref} has changed: it was ${was}, and is now ${is}. Take a new snapshot.`;
  const now = identityOf(element);
  // A field's label often takes in its error message.
  const grew =
    FIELDS.has(now.role) && (now.name.startsWith(`${before.name} `) || before.name.startsWith(`${now.name} `));
  // An editor's may say where its cursor is.
  const moved = isEditor(element) && isUnseenField(element) && letters(now.name) === letters(before.name);
  if (now.role !== before.role || (now.name !== before.name && !grew && !moved)) {
    return changed(...[before, now].map(({ role, name }) => `${role.replace("generic", "clickable")} ${quote(name)}`));
  }
  const texts = before.row && textsOf(rowAt(element, before.row));
  if (!texts || isSameRow(before, texts)) return null;
  return changed(`beside ${quote(before.texts.join(" "))}`, `beside ${quote(texts.join(" "))}`);
}
