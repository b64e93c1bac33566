// Give elements refs such as `e12`, and refuse an action on a ref whose element has changed since it was shown.
//
// An element keeps its ref for life. But a page that sorts a list again often keeps the elements and rewrites their
// text, so the same element can come to mean something else. To notice that, each snapshot records a control's role and
// name. Many controls share a name, such as "Delete", so it also records the text of the control's row.

const ROW_SELECTOR = "tr, li, article, [role=row], [role=listitem], [role=article]";
const MAX_ROW_TEXTS = 40;
const MAX_ROW_LEVELS = 12;
const MAX_NAME_CHARS = 80;

const refOf = new WeakMap();
const elementOf = new Map();
const lastShown = new WeakMap();
const refCleanup = new FinalizationRegistry((ref) => elementOf.delete(ref));

/** Return an element's ref. If it has none yet, give it one with the number that `nextNumber()` returns. */
function refFor(element, nextNumber) {
  if (!refOf.has(element)) {
    const ref = `${playwright.framePrefix()}e${nextNumber()}`;
    refOf.set(element, ref);
    elementOf.set(ref, new WeakRef(element));
    refCleanup.register(element, ref);
  }
  return refOf.get(element);
}

/** Record what a snapshot showed of each element. `shown` holds the entries from `describeShown`. */
function rememberShown(shown) {
  for (const [element, entry] of shown) lastShown.set(element, entry);
}

/** Return the element that a ref stands for (or its handle, if it has one), or null if it has left the page. */
function resolveRef(ref) {
  const element = elementOf.get(ref)?.deref();
  if (!element?.isConnected) return null;
  if (lastShown.get(element)?.byHandle) return handleOf(element) ?? element;
  return element;
}

/** Return the first pieces of text under `nodes`, leaving out anything that a user can type or select. */
function textsOf(nodes, texts = []) {
  for (const node of nodes) {
    if (texts.length >= MAX_ROW_TEXTS) break;
    let text = "";
    if (node.nodeType === Node.TEXT_NODE) text = cleanText(node.data);
    else if (node.localName === "img") text = cleanText(node.alt);
    if (text) texts.push(text);
    if (!isElement(node) || NEVER_DRAWN_TAGS.has(node.localName)) continue;
    const holdsUserInput = node.isContentEditable || /^(select|textarea)$/.test(node.localName);
    if (!holdsUserInput) textsOf(childrenOf(node), texts);
  }
  return texts;
}

/**
 * Return the role and name by which a control is recognised. A clickable element with no role has no name, so a short
 * text inside it serves as one. With more text than that, it is its own row (`isOwnRow`).
 */
function identityOf(element, role = roleOf(element), name = nameOf(element, role)) {
  if (name || CONTROL_ROLES.has(role) || role === "editable") return { role, name };
  const texts = textsOf([element]);
  const isShort = texts.length === 1 && texts[0].length <= MAX_NAME_CHARS;
  return { role, name: isShort ? texts[0] : "", isOwnRow: !isShort && texts.length > 0 };
}

/**
 * Return the nodes of a control's row: its ancestor `up` levels higher, and the `back` siblings before that. A row is
 * stored as this path, so that it is looked up afresh after the page has changed.
 */
function rowAt(element, { up, back }) {
  const nodes = selfAndAncestors(element).slice(up, up + 1);
  while (nodes.length <= back && nodes[0]?.previousSibling) nodes.unshift(nodes[0].previousSibling);
  return nodes;
}

/**
 * Return the path to the row that tells a control from its `twins`, which are the neighbouring controls with the same
 * role and name. Returns null if there is no such row.
 */
function rowAmongTwins(element, name, twins) {
  const chain = selfAndAncestors(element).slice(0, MAX_ROW_LEVELS);
  const twinChains = twins.map(selfAndAncestors);
  const isShared = (ancestor) => twinChains.some((branch) => branch.includes(ancestor));
  const up = chain.findIndex(isShared) - 1;
  if (up < 0) return null;
  const isAlike = (each) => parentOf(each) === chain[up + 1] && each.localName === chain[up].localName;
  const alike = twinChains.flatMap((branch) => branch.filter(isAlike));
  if (!alike.length) return null;
  if (textsOf([chain[up]]).some((text) => text !== name)) return { up, back: 0 };
  // The branch has no text but the control's name. So the row is a run of siblings, as in a CSS grid.
  let back = 0;
  let sibling = chain[up].previousSibling;
  while (sibling && !alike.includes(sibling) && back < MAX_ROW_TEXTS) {
    sibling = sibling.previousSibling;
    back++;
  }
  return { up, back };
}

/** Return the path to the nearest row or card around a control that has no twin, or null if there is none. */
function enclosingRow(element, name) {
  const isRow = (each, up) =>
    up > 0 && (each.matches(ROW_SELECTOR) || isRepeated(each)) && textsOf([each]).some((text) => !name.includes(text));
  const nearAncestors = selfAndAncestors(element).slice(0, MAX_ROW_LEVELS / 2);
  const up = nearAncestors.findIndex(isRow);
  return up < 0 ? null : { up, back: 0 };
}

const letters = (text) => text.replace(/\P{L}/gu, "");

/**
 * Return a map from each control's element to its description: its role, its name and the texts of its row.
 * `whyRefChanged` later compares the element with that description.
 */
function describeShown(controls) {
  const shown = new Map();
  for (const { element, role, name, handle } of controls) {
    shown.set(element, { ...identityOf(element, role, name), byHandle: handle !== element });
  }
  const roleAndName = (element) => `${shown.get(element).role} ${shown.get(element).name}`;
  for (const twins of Map.groupBy(shown.keys(), roleAndName).values()) {
    const counts = new Map(); // For each text, the number of the twins' rows that contain it.
    twins.forEach((element, index) => {
      const entry = shown.get(element);
      const neighbours = [twins[index - 1], twins[index + 1]].filter(Boolean);
      entry.row = entry.isOwnRow ? { up: 0, back: 0 } : rowAmongTwins(element, entry.name, neighbours);
      if (entry.row) {
        Object.assign(entry, { texts: textsOf(rowAt(element, entry.row)), counts, position: index });
        for (const text of new Set(entry.texts)) counts.set(text, (counts.get(text) ?? 0) + 1);
        return;
      }
      if (FIELD_ROLES.has(entry.role)) return;
      entry.row = enclosingRow(element, entry.name);
      if (entry.row) {
        // With no twin to compare with, the first words of the row are taken to identify it.
        const texts = textsOf(rowAt(element, entry.row)).filter((text) => !entry.name.includes(text));
        entry.texts = [texts[0], texts.find(letters)].filter(Boolean);
      }
    });
  }
  return shown;
}

/**
 * Return whether a row whose texts are `current` is still the row that was shown. It may gain text, and its numbers and
 * the words that it shares with other rows may change. The words that only this row had must stay.
 */
function isSameRow({ texts, counts, position }, current) {
  const lost = texts.filter((text) => !current.includes(text));
  if (!lost.length) return true;
  if (!counts) return false;
  const isUnique = (text) => counts.get(text) === 1;
  const isRowNumber = (text) => [position, position + 1].includes(Number(text.match(/\d+/)?.[0]));
  const keepsUniqueText = texts.some(
    (text) => isUnique(text) && letters(text) && !isRowNumber(text) && current.includes(text),
  );
  const hasAnotherRowsText = current.some((text) => text.length > 2 && isUnique(text) && !texts.includes(text));
  const shapes = new Set(current.map(letters));
  return keepsUniqueText && !hasAnotherRowsText && lost.every((text) => !isUnique(text) || shapes.has(letters(text)));
}

/** Return the error message for a ref whose element has changed since it was shown, or null if it has not. */
function whyRefChanged(ref) {
  const element = elementOf.get(ref)?.deref();
  const before = element && lastShown.get(element);
  if (!before) return null;
  const quote = (text) => JSON.stringify(truncate(text, MAX_NAME_CHARS));
  const changed = (was, is) => `Ref ${ref} has changed: it was ${was}, and is now ${is}. Take a new snapshot.`;
  const current = identityOf(element);
  if (current.role !== before.role || !isSameName(element, current.role, before.name, current.name)) {
    const describe = ({ role, name }) => `${role.replace("generic", "clickable")} ${quote(name)}`;
    return changed(describe(before), describe(current));
  }
  if (!before.row) return null;
  const texts = textsOf(rowAt(element, before.row));
  if (isSameRow(before, texts)) return null;
  return changed(`beside ${quote(before.texts.join(" "))}`, `beside ${quote(texts.join(" "))}`);
}

/** Return whether two names that an element has had are the same, apart from changes that do not alter its meaning. */
function isSameName(element, role, oldName, newName) {
  if (oldName === newName) return true;
  // A field's label often gains or loses an error message at its end.
  if (FIELD_ROLES.has(role) && (newName.startsWith(`${oldName} `) || oldName.startsWith(`${newName} `))) return true;
  // An editor's name may include the position of its cursor.
  return isEditor(element) && isHiddenField(element) && letters(newName) === letters(oldName);
}
