// Walk what is drawn, once, into a tree of roles and lines of text. runtime/snapshot/render.py writes it out.

// These say nothing unless they have a name, so their children take their place.
const WRAPPERS = words(
  "generic paragraph list rowgroup group strong emphasis code time subscript superscript separator img image " +
    "figure term definition mark caption document",
);
// Their refs let a later snapshot be scoped to them.
const REGIONS = words("main form dialog alertdialog table grid iframe region feed search tabpanel");
// A listener inside one of these is part of its workings. In a tab or a card, it may be a button of its own.
const WHOLES = words("button link textbox editable");
const UNWRAPPED = Symbol("only its children count");
const LEFT_OUT = Symbol("nothing of it counts");
const DEEPEST = 80;
const MOST_OPTIONS = 25;
const FIRST_OPTIONS = 10;
const MOST_REPEATED_OPTIONS = 3;
const MOST_CONTROLS_IN_ONE = 4;

/** The children of one node, with text gathered into lines as the page lays it out. */
class Flow {
  nodes = [];
  #line = "";
  #transparent = false;

  write(text, transparent = this.#transparent) {
    if (Boolean(transparent) !== this.#transparent && text.trim()) {
      this.endLine();
      this.#transparent = Boolean(transparent);
    }
    this.#line += text;
  }

  endLine(verbatim = false) {
    const text = verbatim ? this.#line.trimEnd() : tidy(this.#line);
    if (text) this.nodes.push(this.#transparent ? { role: "transparent", children: [text] } : text);
    this.#line = "";
  }

  /** Called before and after an element that is laid out in this way. */
  part(display) {
    if (display.startsWith("inline-")) this.write(" ");
    else if (!/^(inline|contents|ruby)$/.test(display)) this.endLine();
  }

  add(node) {
    this.endLine();
    this.nodes.push(node);
  }
}

class Walk {
  /** Each `{ element, handle, role, name, place, node }` that a person can operate. */
  controls = [];
  /** Whether it stopped before the end. */
  isCut = false;
  #visited = 0;
  #optionLists = new Set();

  constructor(scopes, mostElements, deadline) {
    Object.assign(this, { scopes, mostElements, deadline });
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
    this.#element(element, flow, { place: placeOf(parent), cursor, depth: 0 });
    flow.endLine();
  }

  /** `outer` is what the element's parent passes down: its `place`, its `cursor`, and what it is inside. */
  #element(element, flow, outer) {
    if (NEVER_DRAWN.has(element.localName)) return;
    if (++this.#visited > this.mostElements || (this.#visited % 64 === 0 && performance.now() > this.deadline)) {
      this.isCut = true;
      return;
    }
    this.last = element;
    if (element.localName === "br") return flow.endLine();
    const style = getComputedStyle(element);
    const { display } = style;
    const mayHaveLabel = element.localName === "input";
    if (display === "none" && !mayHaveLabel) return;
    const place = enter(outer.place, element, style);
    const isShown = display !== "none" && style.visibility === "visible" && !isGone(place, style);
    const inner = { ...outer, place, cursor: style.cursor, isShown, delegates: false };
    if (isShown && isOnlySignOfItsControl(element)) this.#element(element.control, flow, inner);
    const node = isShown || mayHaveLabel ? this.#node(element, style, inner, outer) : UNWRAPPED;
    if (node === LEFT_OUT) return;
    if (node !== UNWRAPPED) return flow.add(node);
    if (FRAMES.has(element.localName) || isNativeField(element)) return;
    flow.part(display);
    this.#children(element, style, flow, inner);
    flow.part(display);
  }

  #node(element, style, inner, outer) {
    const role = roleOf(element);
    const name = nameOf(element, role);
    if (role === "iframe" || OPAQUE.has(element.localName)) {
      const node = { role, name };
      return hasSize(element) && this.#offer(element, node, style, inner) ? node : LEFT_OUT;
    }
    const isControl = CONTROLS.has(role) || role === "editable" || role === "summary";
    const acts = isControl || this.#seemsToAct(element, role, inner, outer);
    const isListener = !acts && !outer.inWhole && listens(element) && !/^(html|body|label)$/.test(element.localName);
    inner.delegates = isListener && isList(element);
    const mayAct = isListener && !inner.delegates;
    const scrollable = !acts && scrolls(element, style);
    const isPlain = (WRAPPERS.has(role) && !name) || outer.depth > DEEPEST;
    if (isPlain && !acts && !mayAct && !scrollable) return UNWRAPPED;

    const node = { role, name, scrollable, ...statesOf(element, role), ...detailsOf(element, role, name) };
    if (acts && !this.#offer(element, node, style, inner)) return isControl ? LEFT_OUT : UNWRAPPED;
    if (scrollable || REGIONS.has(role)) node.element = element;
    const before = this.controls.length;
    node.children = this.#contents(element, node, style, {
      ...inner,
      depth: outer.depth + 1,
      inControl: outer.inControl || (acts && role !== "listbox"),
      inWhole: outer.inWhole || WHOLES.has(role),
    });
    const held = this.controls.length - before;
    const isChoice = !acts && role === "gridcell" && !held; // As a day in a calendar is.
    if (isChoice || (mayAct && !isContainer(element, held))) this.#offer(element, node, style, inner);
    if (node.acts && !name && !node.children.length && !node.value && !node.placeholder) node.hint = hintOf(element);
    return node;
  }

  #contents(element, node, style, inner) {
    const flow = new Flow();
    if (element.localName === "select") this.#options(element, node, flow, inner);
    else if (!isNativeField(element)) this.#children(element, style, flow, inner);
    flow.endLine();
    return flow.nodes;
  }

  #seemsToAct(element, role, inner, outer) {
    if (outer.inControl || /^(html|body)$/.test(element.localName)) return false;
    if (element.localName === "label" && element.control) return false; // Its control has the ref.
    if (outer.delegates || (inner.cursor === "pointer" && outer.cursor !== "pointer")) return true;
    if (element.getAttribute("draggable") === "true") return true;
    return role === "generic" && element.tabIndex >= 0 && !element.querySelector("a[href], button, input, [tabindex]");
  }

  /** Give the node a ref, and a mark if something stands in the way. False if a person has nothing to point at. */
  #offer(element, node, style, { place, isShown }) {
    const { role, name } = node;
    const handle = handleOf(element);
    if (!handle || (handle === element && !isShown)) return false;
    if (handle !== element) [place, style] = [placeOf(handle), getComputedStyle(handle)];
    if (isGone(place, style)) return false;
    const isReached = isWiderThan(overlap(handle.getBoundingClientRect(), place.own.reach), 1);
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
    const isFolded = element.localName === "details" && !element.open;
    const keepsLines = /^(preserve|break-spaces)/.test(style.whiteSpaceCollapse);
    const write = (text) => inner.isShown && flow.write(text, inner.place.transparent && !inner.inControl);
    write(generated(element, "::before"));
    for (const child of childrenOf(element)) {
      if (this.isCut) return;
      if (isFolded && child.localName !== "summary") continue;
      if (isElement(child)) this.#element(child, flow, inner);
      else if (child.nodeType !== Node.TEXT_NODE || inner.place.flow.shut) continue;
      else if (!keepsLines) write(child.data);
      else {
        child.data.split("\n").forEach((line, index) => {
          if (index) flow.endLine(true);
          write(line);
        });
      }
    }
    write(generated(element, "::after"));
    if (keepsLines && style.display === "block") flow.endLine(true);
  }

  /** A long list shows its start, and a list that was shown before only what is chosen, unless it is the scope. */
  #options(select, node, flow, inner) {
    const options = [...select.options];
    const isRepeat = options.length > MOST_REPEATED_OPTIONS && this.#optionLists.has(select.textContent);
    this.#optionLists.add(select.textContent);
    const isFolded = select !== this.scopes[0] && (isRepeat || options.length > MOST_OPTIONS);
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

/** A listener on what holds many controls, or on most of the page, is there for what it holds. */
function isContainer(element, controls) {
  return controls > MOST_CONTROLS_IN_ONE || (controls && area(element.getBoundingClientRect()) > area(viewport()) / 2);
}

function detailsOf(element, role, name) {
  const placeholder = element.getAttribute("placeholder") ?? element.getAttribute("aria-placeholder") ?? "";
  return {
    value: valueOf(element, role),
    placeholder: tidy(placeholder) !== name && placeholder,
    level: role === "heading" && (Number(element.ariaLevel ?? element.localName[1]) || 2),
    url: role === "link" && urlOf(element),
  };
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
  if (/^(ul|ol|menu|tbody)$/.test(element.localName)) return !element.querySelector("a[href], button, input, [role]");
  const items = [...element.children];
  const isItem = (item) => item.localName === items[0].localName && Object.keys(item.dataset ?? {}).length;
  return items.length > 1 && items.every(isItem);
}

/** The text of `::before` or `::after`. What follows a slash is its text for those who cannot see it. */
function generated(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.startsWith('"') || style.display === "none") return "";
  if (style.visibility !== "visible" || style.opacity === "0") return "";
  const strings = content.split(/" \/ (?=")/).at(-1).match(/"(?:[^"\\]|\\.)*"/g) ?? [];
  const unescape = (match, code, character) => (code ? String.fromCodePoint(parseInt(code, 16)) : character);
  const text = strings.map((each) => each.slice(1, -1).replace(/\\(?:([0-9a-f]+) ?|(.))/g, unescape)).join("");
  return style.display === "inline" ? text : ` ${text} `;
}

function urlOf(link) {
  const href = link.getAttribute("href");
  if (href === null || !URL.canParse(href, document.baseURI)) return href ?? "";
  const url = new URL(href, document.baseURI);
  if (/^(data|javascript):$/.test(url.protocol)) return `${url.protocol}…`;
  return url.origin === location.origin && url.origin !== "null" ? url.pathname + url.search + url.hash : url.href;
}

/** For a control with no words at all, such as an icon: what its author called it. */
function hintOf(element) {
  const inner = (selector, attribute) => element.querySelector(selector)?.getAttribute(attribute);
  const icon = inner("use", "href") ?? inner("[class]", "class");
  const hint = element.getAttribute("name") || element.id || icon || element.getAttribute("class") || "";
  return tidy(hint).slice(0, 40);
}
