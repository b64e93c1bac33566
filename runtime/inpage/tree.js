// Walk what is drawn, once, into a tree of roles and lines of text. runtime/snapshot/render.py writes it out.

// These say nothing unless they have a name, so their children take their place.
const WRAPPERS = words(
  "generic paragraph list rowgroup group strong emphasis code time subscript superscript separator img image " +
    "figure term definition mark caption document",
);
// Their refs let a later snapshot be scoped to them.
const REGIONS = words("main form dialog alertdialog table grid treegrid iframe region feed search tabpanel");
// A listener inside one of these is part of its workings. In a tab or a card, it may be a button of its own.
const WHOLES = words("button link textbox editable");
const UNWRAPPED = Symbol("only its children count");
const LEFT_OUT = Symbol("nothing of it counts");
const DEEPEST = 80;
const MOST_OPTIONS = 25;
const FIRST_OPTIONS = 10;
const MOST_REPEATED_OPTIONS = 3;
const MOST_CONTROLS_IN_ONE = 4;
const WIDEST_EDGE = 10;

class Walk {
  /** Each `{ element, handle, role, name, place, node }` that a person can operate. */
  controls = [];
  /** Whether it stopped before the end. */
  isCut = false;
  #visited = 0;
  #optionLists = new Set();
  #toggleHints = new Set();
  #layouts = new Map();
  #widgets = new Widgets();

  /** runtime/snapshot/gather.py has the meaning of the options. With a `screen`, only what is on it is kept. */
  constructor(scopes, { mostElements = Infinity, deadline = Infinity, unfolds, screen, skipped = [] } = {}) {
    Object.assign(this, { mostElements, deadline, unfolds, screen, skipped });
    this.scopes = scopes.map((scope) => widgetOf(scope)?.handle ?? scope);
  }

  run() {
    const flow = new Flow();
    for (const scope of this.scopes) if (!this.isCut) this.#from(scope, flow);
    if (this.isCut && this.scopes[0] === document.body) {
      // Dialogs are put at the end of a page, and matter most.
      const { last } = this;
      Object.assign(this, { isCut: false, mostElements: this.#visited + 2000, deadline: Infinity });
      for (const dialog of document.querySelectorAll("dialog[open], [role=dialog], [role=alertdialog]")) {
        if (last.compareDocumentPosition(dialog) & Node.DOCUMENT_POSITION_FOLLOWING) this.#from(dialog, flow);
      }
      this.isCut = true;
    }
    return flow.nodes;
  }

  #from(element, flow) {
    const parent = parentOf(element);
    const cursor = parent ? getComputedStyle(parent).cursor : "auto";
    if (isInHidden(element)) return;
    this.#widgets.findIn(element);
    this.#element(element, flow, { place: placeOf(parent), cursor, depth: 0, screen: this.screen });
    flow.endLine();
  }

  /** `outer` is what the element's parent passes down: its `place`, its `cursor`, and what it is inside. */
  #element(element, flow, outer) {
    if (NEVER_DRAWN.has(element.localName) || this.#widgets.isWorkings(element, outer.face)) return;
    if (++this.#visited > this.mostElements || (this.#visited % 64 === 0 && performance.now() > this.deadline)) {
      this.isCut = true;
      return;
    }
    this.last = element;
    if (element.localName === "br") return flow.breakLine(outer.keepsLines);
    const style = getComputedStyle(element);
    // A group in a drawing is one thing, such as a box with its label, and no part of a line of text.
    const display = element.localName === "g" && style.display === "inline" ? "block" : style.display;
    const mayHaveLabel = element.localName === "input";
    if (display === "none" && !mayHaveLabel) return;
    const place = enter(outer.place, element, style);
    const isShown = display !== "none" && style.visibility === "visible" && !isGone(place, style);
    const face = this.#widgets.faceOfEditor(element) ?? outer.face;
    const keepsLines = /^(preserve|break-spaces)/.test(style.whiteSpaceCollapse);
    const inner = { ...outer, place, cursor: style.cursor, isShown, face, keepsLines, delegates: false };
    if (isShown && isOnlySignOfItsControl(element)) this.#element(element.control, flow, inner);
    if (!isShown && outer.isShown && outer.inRow && display === "table-cell") return flow.add(emptyCell());
    const node = isShown || mayHaveLabel ? this.#node(element, style, inner, outer) : UNWRAPPED;
    if (node === LEFT_OUT) return;
    if (node !== UNWRAPPED) return flow.add(node);
    if (FRAMES.has(element.localName) || isNativeField(element)) return;
    flow.part(display);
    const start = flow.nodes.length;
    this.#children(element, style, flow, inner);
    flow.part(display);
    if (isInLine(display)) return;
    if (flow.isEditor) {
      if (flow.nodes.length === start && isEmptyLine(element, style)) flow.nodes.push("");
    } else if (flow.nodes.length - start > 1) {
      if (keepsLines) flow.group(start, "lines");
      else if (isRepeated(element)) flow.group(start, "item");
    }
  }

  /** `drawn` is the element that the walk has reached. Its node is that of the field, if it is a widget's face. */
  #node(drawn, style, inner, outer) {
    const element = this.#widgets.fieldShownBy(drawn) ?? drawn;
    const role = roleOf(element);
    const name = nameOf(element, role);
    if (role === "iframe" || OPAQUE.has(element.localName)) {
      const node = { role, name, bounds: role === "iframe" && inner.screen?.boundsOf(element, inner.place.own.view) };
      const isThere = hasSize(element) && !this.#isOffScreen(element, inner, "controls");
      return isThere && this.#offer(element, node, style, inner) ? node : LEFT_OUT;
    }
    if (role === "generic" && listens(element) && isColumnEdge(element)) return LEFT_OUT;
    const isControl = CONTROLS.has(role) || role === "editable" || role === "summary";
    const isCell = CELL_ROLES.has(role) || (outer.inRow && /^t[dh]$/.test(element.localName));
    let acts = isControl || this.#seemsToAct(element, role, inner, outer);
    const isListener = !acts && !outer.inWhole && !inner.face && listens(element) && !isPageOrLabel(element);
    const part = (isListener || (acts && !isControl)) && delegatedPart(element);
    if (part) [acts, inner.delegatesTo] = [false, part];
    inner.delegates = isListener && !part && isList(element);
    const mayAct = isListener && !part && !inner.delegates;
    const clips = inner.place.flow !== inner.place.own;
    const scrollable = clips && !acts && !inner.face && scrolls(element, style);
    const isPlain = (WRAPPERS.has(role) && !name && !isCell) || outer.depth > DEEPEST;
    if (isPlain && !acts && !mayAct && !scrollable) return UNWRAPPED;

    const node = { role, name, scrollable, ...statesOf(element, role), ...detailsOf(element, role, name) };
    const first = this.controls.length;
    // A row is on screen whole or not at all, so that its cells keep their columns.
    const isLine = role === "row" && inner.screen && boxOf(element).height <= innerHeight;
    const isAllOrNothing = isLine || (isControl && (role !== "listbox" || isNativeField(element)));
    const isOffScreen = this.#isOffScreen(drawn, inner, acts && "controls");
    if (acts && !isOffScreen && !this.#offer(element, node, style, inner)) return isControl ? LEFT_OUT : UNWRAPPED;
    if (scrollable || REGIONS.has(role)) node.element = element;
    if (isCell) node.cell = element;
    const before = this.controls.length;
    this.#fill(node, drawn, style, {
      ...inner,
      depth: outer.depth + 1,
      inControl: outer.inControl || (acts && role !== "listbox"),
      inWhole: outer.inWhole || WHOLES.has(role),
      inRow: role === "row",
      inEditor: outer.inEditor || ((role === "textbox" || role === "editable") && !isNativeField(drawn)),
      screen: isAllOrNothing && !isOffScreen ? null : inner.screen,
    });
    const held = this.controls.length - before;
    if (isOffScreen && !held && !node.children.some((child) => !child.note)) return LEFT_OUT;
    if (role === "group" && !node.children.length && !node.acts) return LEFT_OUT; // A frame drawn around a field.
    if (element !== drawn && role === "combobox") node.readonly = false; // That is only of typing.
    const isChoice = !acts && role === "gridcell" && !held; // As a day in a calendar is.
    if (isChoice || (mayAct && !isContainer(element, held))) this.#offer(element, node, style, inner);
    if (isPlain && node.acts && this.#wrapsOneControl(element, node, first)) return node.children[0];
    if (node.acts && !name && !node.children.length && !node.value && !node.placeholder)
      node.hint = this.#hint(element);
    return role === "row" && !this.#arrange(element, node) ? LEFT_OUT : node;
  }

  #fill(node, drawn, style, inner) {
    const isEditor = inner.inEditor && (node.role === "textbox" || node.role === "editable");
    const flow = new Flow(isEditor);
    if (drawn.localName === "select") this.#options(drawn, node, flow, inner);
    else if (!isNativeField(drawn) && !this.skipped.includes(drawn)) this.#children(drawn, style, flow, inner);
    flow.endLine();
    node.children = flow.nodes;
    if (isEditor) {
      const isPlainText = flow.nodes.every((child) => typeof child === "string");
      node.value = isPlainText ? flow.nodes.join("\n").trimEnd() : "";
      node.children = isPlainText ? [] : flow.nodes.filter(Boolean);
    }
    const isPartial =
      isEditor && (hasUndrawnLines(drawn, inner.place.flow.view) || (inner.face && hasScrollBarBeside(drawn)));
    const note = isPartial
      ? "this shows only the lines that are drawn: scroll it for others"
      : undrawnParts(drawn, node.role);
    if (note) node.children.push({ role: "note", note });
  }

  /** Only in a snapshot of the screen. What is not on it is counted as one of `things`, if they are given. */
  #isOffScreen(element, { screen, place, isShown }, things) {
    if (!screen) return false;
    const drawn = isShown ? element : handleOf(element);
    if (!drawn) return true;
    const { view } = drawn === element ? place.own : placeOf(drawn).own;
    const box = boxOf(drawn);
    if (screen.shows(box, view) || getComputedStyle(drawn).display === "contents") return false;
    if (things) screen.count(box, view, things);
    return true;
  }

  #seemsToAct(element, role, inner, outer) {
    if (outer.inControl || /^(html|body)$/.test(element.localName)) return false;
    if (element.localName === "label" && element.control) return false; // Its control has the ref.
    if (outer.delegates || (inner.cursor === "pointer" && outer.cursor !== "pointer")) return true;
    if (outer.delegatesTo === role && (role === "cell" || element.querySelector("td"))) return true;
    if (element.getAttribute("draggable") === "true") return true;
    return role === "generic" && element.tabIndex >= 0 && !element.querySelector("a[href], button, input, [tabindex]");
  }

  /** A wrapper that a control all but fills takes the same clicks, and gives up its ref. */
  #wrapsOneControl(element, node, first) {
    const [only, other] = node.children;
    if (other !== undefined || !only?.acts || this.controls.length - first !== 2 || node.scrollable) return false;
    const own = this.controls.findLastIndex((control) => control.node === node);
    const { handle } = this.controls[own === first ? first + 1 : first];
    if (area(boxOf(handle)) < area(boxOf(element)) / 2) return false;
    this.controls.splice(own, 1);
    return true;
  }

  /** The checkboxes of a list are told apart by their rows, and one hint serves them all. */
  #hint(element) {
    const hint = hintOf(element);
    if (!isToggle(element)) return hint;
    if (this.#toggleHints.has(hint)) return "";
    this.#toggleHints.add(hint);
    return hint;
  }

  /** False if the row's cells have gone to the node of an earlier part of it. */
  #arrange(row, node) {
    const table = row.closest(TABLE);
    if (table && !this.#layouts.has(table)) this.#layouts.set(table, layoutOf(table));
    return this.#layouts.get(table)?.arrange(row, node) ?? true;
  }

  /** Give the node a ref, and a mark if something stands in the way. False if a person has nothing to point at. */
  #offer(element, node, style, { place, isShown }) {
    const { role, name } = node;
    const handle = handleOf(element);
    if (!handle || (handle === element && !isShown)) return false;
    if (handle !== element) [place, style] = [placeOf(handle), getComputedStyle(handle)];
    if (isGone(place, style)) return false;
    const isReached = isWiderThan(overlap(targetBox(handle), place.own.reach), 1);
    const isDecoy = element.getAttribute("aria-hidden") === "true" && isNativeField(element);
    if (isDecoy && handle === element && (!isReached || place.transparent)) return false;
    // A native control is often made transparent and laid over a picture of itself.
    const isOverlay = isNativeField(handle) && place.transparent && !placeOf(parentOf(handle)).transparent;
    const isField = FIELDS.has(role) && element.localName !== "select";
    if (place.disabled) node.disabled = true;
    if (!isReached) node.mark = "offscreen";
    else if (place.inert || (style.pointerEvents === "none" && !isField && !node.disabled)) node.mark = "inert";
    else if (place.transparent && (!isOverlay || isField)) node.mark = "transparent";
    else if (isDecoy) node.mark = "aria-hidden";
    Object.assign(node, { element, acts: true });
    this.controls.push({ element, handle, role, name, place, isField, node });
    return true;
  }

  #children(element, style, flow, inner) {
    if (style.contentVisibility === "hidden") return;
    if (shadowOf(element)) this.#widgets.findIn(shadowOf(element));
    const isFolded = element.localName === "details" && !element.open;
    const { keepsLines, place, screen } = inner;
    const write = (text) => inner.isShown && flow.write(text, place.transparent && !inner.inControl);
    const writeGenerated = (pseudo) => {
      const text = generated(element, pseudo);
      if (text && !this.#isOffScreen(element, inner)) write(text);
    };
    writeGenerated("::before");
    for (const child of inReadingOrder(element, style)) {
      if (this.isCut) return;
      if (isFolded && child.localName !== "summary") continue;
      if (isElement(child)) this.#element(child, flow, inner);
      else if (child.nodeType !== Node.TEXT_NODE || place.flow.shut) continue;
      else if (screen && inner.isShown && !screen.showsText(child, place.flow.view)) continue;
      else if (!keepsLines) write(child.data);
      else {
        child.data.split("\n").forEach((line, index) => {
          if (index) flow.breakLine(true);
          write(line);
        });
      }
    }
    writeGenerated("::after");
    if (keepsLines && style.display === "block") flow.endLine(true);
  }

  /** A long list shows its start, and a list that was shown before only what is chosen, unless it is the scope. */
  #options(select, node, flow, inner) {
    if (inner.screen) return; // It is not on screen itself.
    const options = [...select.options];
    const isRepeat = options.length > MOST_REPEATED_OPTIONS && this.#optionLists.has(select.textContent);
    this.#optionLists.add(select.textContent);
    const isFolded = !this.unfolds && select !== this.scopes[0] && (isRepeat || options.length > MOST_OPTIONS);
    const first = isRepeat ? 0 : FIRST_OPTIONS;
    const isListed = select.multiple || select.size > 1;
    options.forEach((option, index) => {
      if (option.hidden && !option.selected) return;
      if (isFolded && index >= first && !option.selected) return void (node.folded = (node.folded ?? 0) + 1);
      const child = { role: "option", name: tidy(option.label), ...statesOf(option, "option") };
      if (isListed) this.#offer(option, child, getComputedStyle(option), inner);
      flow.add(child);
    });
  }
}

const isPageOrLabel = (element) => /^(html|body|label)$/.test(element.localName);

/** A grid may have one of these, to drag, beside every cell. */
function isColumnEdge(element) {
  if (element.hasChildNodes() || !element.closest(ROW)) return false;
  const { width, height } = boxOf(element);
  return width <= WIDEST_EDGE && height > 2 * width;
}

/** A listener on what holds many controls, or on most of the page, is there for what it holds. */
function isContainer(element, controls) {
  return controls > MOST_CONTROLS_IN_ONE || (controls && area(boxOf(element)) > area(viewport()) / 2);
}

/** A taller gap stands for lines that an editor has not drawn. */
function isEmptyLine(element, style) {
  const { height } = boxOf(element);
  const isAmongLines = () => isRepeated(element) && element.parentElement.textContent !== "";
  return height > 1 && height < 2 * parseFloat(style.fontSize) && isAmongLines();
}

/** A label whose checkbox is inside something hidden, where the walk does not go. */
function isOnlySignOfItsControl(element) {
  const control = element.localName === "label" && element.control;
  if (!control || !isWorkedByLabel(control) || control.labels[0] !== element) return false;
  return isInHidden(control);
}

const isInHidden = (element) => lineage(parentOf(element)).some((each) => getComputedStyle(each).display === "none");

/** One listener often serves every item of a list. */
function isList(element) {
  if (/^(ul|ol|menu)$/.test(element.localName)) return !element.querySelector("a[href], button, input, [role]");
  const items = [...element.children];
  const isItem = (item) => item.localName === items[0].localName && Object.keys(item.dataset ?? {}).length;
  return items.length > 1 && items.every(isItem);
}
