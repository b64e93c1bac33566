// Walk the rendered page once, and build a tree of elements and lines of text.
//
// runtime/snapshot/nodes.py describes the nodes, and runtime/snapshot/render.py prints them. Each element passes a
// `context` down to its children, which has these properties:
//   layout                  what clips and hides them (see visibility.js)
//   cursor                  the element's CSS cursor
//   isShown, keepsLines     whether the element is visible, and whether its white space is preserved
//   depth                   the number of nodes above them in the tree
//   screen                  the ViewportFilter, if what is off screen must be left out
//   face                    the face of the editor that they are in (see widgets.js)
//   inControl, inAtomicControl, inRow, inEditor    what they are inside
//   hasClickableChildren, clickableTablePart       which of them take clicks (see controls.js)

/** An element with one of these roles and no name adds nothing, so its children take its place in the tree. */
const WRAPPER_ROLES = wordSet(
  "generic paragraph list rowgroup group strong emphasis code time subscript superscript separator img image " +
    "figure term definition mark caption document",
);
/** An element with one of these roles gets a ref, so that a later snapshot can be scoped to it. */
const REGION_ROLES = wordSet("main form dialog alertdialog table grid treegrid iframe region feed search tabpanel");
/** A listener inside one of these belongs to the control. Inside a tab or a card, it may be a separate button. */
const ATOMIC_CONTROL_ROLES = wordSet("button link textbox editable");
const UNWRAPPED = Symbol("the element has no node, but its children do");
const LEFT_OUT = Symbol("neither the element nor its children have a node");
const MAX_DEPTH = 80;
const MAX_DIALOG_ELEMENTS = 2000;
const MAX_UNFOLDED_OPTIONS = 25;
const OPTIONS_SHOWN_WHEN_FOLDED = 10;
const MAX_REPEATED_OPTIONS = 3;

const isTextEditorRole = (role) => role === "textbox" || role === "editable";

class TreeWalk {
  /** The controls that have been found, each as `{ element, handle, role, name, layout, isField, node }`. */
  controls = [];
  /** True if the walk stopped early, because it reached `maxElements` or the deadline. */
  isCut = false;
  #visited = 0;
  #lastVisited;
  #seenOptionLists = new Set();
  #seenToggleHints = new Set();
  #tableLayouts = new Map();
  #widgets = new Widgets();

  /** `GatherOptions` in runtime/snapshot/gather.py explains the options. */
  constructor(scopes, { maxElements = Infinity, deadline = Infinity, listsAllOptions, screen, skipped = [] } = {}) {
    this.scopes = scopes.map((scope) => widgetOf(scope)?.handle ?? scope);
    this.maxElements = maxElements;
    this.deadline = deadline;
    this.listsAllOptions = listsAllOptions;
    this.screen = screen;
    this.skipped = skipped;
  }

  /** Walk every scope, and return the top-level nodes. */
  run() {
    const output = new LineCollector();
    for (const scope of this.scopes) {
      if (!this.isCut) this.#walkFrom(scope, output);
    }
    if (this.isCut && this.scopes[0] === document.body) this.#walkMissedDialogs(output);
    return output.nodes;
  }

  /** Add the dialogs that come after the point where the walk stopped. They matter most, but are put last in a page. */
  #walkMissedDialogs(output) {
    const stoppedAt = this.#lastVisited;
    this.isCut = false;
    this.maxElements = this.#visited + MAX_DIALOG_ELEMENTS;
    this.deadline = Infinity;
    for (const dialog of document.querySelectorAll("dialog[open], [role=dialog], [role=alertdialog]")) {
      if (stoppedAt.compareDocumentPosition(dialog) & Node.DOCUMENT_POSITION_FOLLOWING) this.#walkFrom(dialog, output);
    }
    this.isCut = true;
  }

  #walkFrom(element, output) {
    const parent = parentOf(element);
    const cursor = parent ? getComputedStyle(parent).cursor : "auto";
    if (isInHidden(element)) return;
    this.#widgets.findIn(element);
    this.#visit(element, output, { layout: layoutOf(parent), cursor, depth: 0, screen: this.screen });
    output.endLine();
  }

  /** Add an element to `output`: as a node of its own, as only its contents, or not at all. */
  #visit(element, output, parentContext) {
    if (NEVER_DRAWN_TAGS.has(element.localName) || this.#widgets.isInternalPart(element, parentContext.face)) return;
    this.#visited++;
    if (this.#visited > this.maxElements || (this.#visited % 64 === 0 && performance.now() > this.deadline)) {
      this.isCut = true;
      return;
    }
    this.#lastVisited = element;
    if (element.localName === "br") {
      output.breakLine(parentContext.keepsLines);
      return;
    }
    const style = getComputedStyle(element);
    // A group in an SVG drawing is one thing, such as a box with its label, and is not part of a line of text.
    const display = element.localName === "g" && style.display === "inline" ? "block" : style.display;
    const mayHaveLabel = element.localName === "input"; // A hidden input can still be operated through its label.
    if (display === "none" && !mayHaveLabel) return;

    const layout = childLayout(parentContext.layout, element, style);
    const isShown = display !== "none" && style.visibility === "visible" && !isGone(layout, style);
    const context = {
      ...parentContext,
      layout,
      cursor: style.cursor,
      isShown,
      face: this.#widgets.faceOfEditor(element) ?? parentContext.face,
      keepsLines: /^(preserve|break-spaces)/.test(style.whiteSpaceCollapse),
      hasClickableChildren: false,
    };
    if (isShown && isLabelOfHiddenControl(element)) this.#visit(element.control, output, context);
    if (!isShown && parentContext.isShown && parentContext.inRow && display === "table-cell") {
      output.add(emptyCell()); // An invisible cell still takes up its column.
      return;
    }
    const node = isShown || mayHaveLabel ? this.#nodeFor(element, style, context, parentContext) : UNWRAPPED;
    if (node === UNWRAPPED) this.#addContentsOnly(element, style, display, output, context);
    else if (node !== LEFT_OUT) output.add(node);
  }

  /** Add the contents of an element that has no node of its own, grouped if they are one item or one block of code. */
  #addContentsOnly(element, style, display, output, context) {
    if (FRAME_TAGS.has(element.localName) || isNativeField(element)) return;
    output.separate(display);
    const start = output.nodes.length;
    this.#visitChildren(element, style, output, context);
    output.separate(display);
    if (isInline(display)) return;
    const added = output.nodes.length - start;
    if (output.isEditor) {
      if (added === 0 && isEmptyEditorLine(element, style)) output.nodes.push("");
    } else if (added > 1) {
      if (context.keepsLines) output.group(start, "lines");
      else if (isRepeated(element)) output.group(start, "item");
    }
  }

  /**
   * Return the node for an element, or UNWRAPPED or LEFT_OUT. `drawn` is the element that the walk has reached. If
   * that is the face of a widget, the node describes the widget's hidden field but has the face's contents.
   */
  #nodeFor(drawn, style, context, parentContext) {
    const element = this.#widgets.fieldShownBy(drawn) ?? drawn;
    const role = roleOf(element);
    const name = nameOf(element, role);
    if (role === "iframe" || OPAQUE_TAGS.has(element.localName))
      return this.#embeddedNode(element, role, name, style, context);
    if (role === "generic" && hasPointerListener(element) && isColumnResizeHandle(element)) return LEFT_OUT;

    // Decide whether the element needs a node at all.
    const clicks = takesClicks(element, role, context, parentContext);
    const acts = clicks === "yes";
    const isCell = CELL_ROLES.has(role) || (parentContext.inRow && /^t[dh]$/.test(element.localName));
    const clipsChildren = context.layout.flow !== context.layout.own;
    const scrollable = clipsChildren && !acts && !context.face && isScrollable(element, style);
    const isWrapper = (WRAPPER_ROLES.has(role) && !name && !isCell) || parentContext.depth > MAX_DEPTH;
    if (isWrapper && clicks === "no" && !scrollable) return UNWRAPPED;

    // Build the node and its children.
    const node = { role, name, scrollable, ...statesOf(element, role), ...detailsOf(element, role, name) };
    const firstControl = this.controls.length;
    const isOffScreen = this.#isOffScreen(drawn, context, acts);
    if (acts && !isOffScreen) {
      const isUsable = this.#addControl(element, node, style, context);
      if (!isUsable) return isControlRole(role) ? LEFT_OUT : UNWRAPPED;
    }
    if (scrollable || REGION_ROLES.has(role)) node.element = element;
    if (isCell) node.cell = element;
    const firstInnerControl = this.controls.length;
    const keepsAllChildren = context.screen && !isOffScreen && isShownWhole(element, role);
    this.#fillNode(node, drawn, style, {
      ...context,
      depth: parentContext.depth + 1,
      inControl: parentContext.inControl || (acts && role !== "listbox"),
      inAtomicControl: parentContext.inAtomicControl || ATOMIC_CONTROL_ROLES.has(role),
      inRow: role === "row",
      inEditor: parentContext.inEditor || (isTextEditorRole(role) && !isNativeField(drawn)),
      screen: keepsAllChildren ? null : context.screen,
    });
    const innerControls = this.controls.length - firstInnerControl;

    // Make the decisions that depend on the children.
    if (isOffScreen && innerControls === 0 && node.children.every((child) => child.note)) return LEFT_OUT;
    if (role === "group" && !node.children.length && !node.acts) return LEFT_OUT; // It is only a border around a field.
    // A custom select's field is read-only if it cannot be typed in, but an option can still be chosen.
    if (element !== drawn && role === "combobox") node.readonly = false;
    const isSelectableCell = !acts && role === "gridcell" && innerControls === 0; // A day in a calendar is one.
    if (isSelectableCell || (clicks === "maybe" && !isContainer(element, innerControls))) {
      this.#addControl(element, node, style, context);
    }
    if (isWrapper && node.acts && this.#dropIfOnlyWrapsControl(element, node, firstControl)) return node.children[0];
    const hasNoText = !name && !node.children.length && !node.value && !node.placeholder;
    if (node.acts && hasNoText) node.hint = this.#hintFor(element);
    if (role === "row" && !this.#arrangeRow(element, node)) return LEFT_OUT;
    return node;
  }

  /** Return the node for a frame, a canvas, a video or the like, whose contents the walk does not enter. */
  #embeddedNode(element, role, name, style, context) {
    const node = { role, name };
    if (role === "iframe") node.bounds = context.screen?.boundsOf(element, context.layout.own.view);
    if (!hasSize(element) || this.#isOffScreen(element, context, true)) return LEFT_OUT;
    return this.#addControl(element, node, style, context) ? node : LEFT_OUT;
  }

  /** Give a node its children, or its text as a value if it is an editor, and a note if some content is not drawn. */
  #fillNode(node, drawn, style, context) {
    const isEditor = context.inEditor && isTextEditorRole(node.role);
    const output = new LineCollector(isEditor);
    if (drawn.localName === "select") this.#addOptions(drawn, node, output, context);
    else if (!isNativeField(drawn) && !this.skipped.includes(drawn)) this.#visitChildren(drawn, style, output, context);
    output.endLine();
    node.children = output.nodes;
    let isPartlyDrawn = false;
    if (isEditor) {
      const isPlainText = output.nodes.every((child) => typeof child === "string");
      node.value = isPlainText ? output.nodes.join("\n").trimEnd() : "";
      node.children = isPlainText ? [] : output.nodes.filter(Boolean);
      isPartlyDrawn = hasUndrawnLines(drawn, context.layout.flow.view) || (context.face && hasScrollBarBeside(drawn));
    }
    const note = isPartlyDrawn
      ? "this shows only the lines that are drawn: scroll it for others"
      : undrawnParts(drawn, node.role);
    if (note) node.children.push({ role: "note", note });
  }

  /**
   * Return whether a snapshot of only the screen leaves an element out. In any other snapshot this is false. With
   * `isControl`, an element that is left out is added to the count of controls that are off screen.
   */
  #isOffScreen(element, { screen, layout, isShown }, isControl) {
    if (!screen) return false;
    const drawn = isShown ? element : handleOf(element);
    if (!drawn) return true;
    const { view } = drawn === element ? layout.own : layoutOf(drawn).own;
    const box = boxOf(drawn);
    if (screen.shows(box, view) || getComputedStyle(drawn).display === "contents") return false;
    if (isControl) screen.count(box, view, "controls");
    return true;
  }

  /** Record a node as a control. Returns false, and records nothing, if a person has nothing to point at. */
  #addControl(element, node, style, context) {
    const control = makeControl(element, node, style, context);
    if (control) this.controls.push(control);
    return control !== null;
  }

  /**
   * Remove a clickable wrapper from the controls if a single control fills most of it, since both take the same
   * clicks. Returns whether it was removed. The two are the entries of `controls` from index `first` on.
   */
  #dropIfOnlyWrapsControl(element, node, first) {
    const hasOnlyOneControl = node.children.length === 1 && node.children[0].acts && this.controls.length - first === 2;
    if (!hasOnlyOneControl || node.scrollable) return false;
    const wrapperIndex = this.controls.findLastIndex((control) => control.node === node);
    const innerIndex = wrapperIndex === first ? first + 1 : first;
    if (area(boxOf(this.controls[innerIndex].handle)) < area(boxOf(element)) / 2) return false;
    this.controls.splice(wrapperIndex, 1);
    return true;
  }

  /** Return the hint for a control with no text. Of several checkboxes with the same hint, only the first gets it. */
  #hintFor(element) {
    const hint = hintOf(element);
    if (!isToggle(element)) return hint;
    if (this.#seenToggleHints.has(hint)) return "";
    this.#seenToggleHints.add(hint);
    return hint;
  }

  /** Line a row's cells up with the columns. Returns false if they were moved to an earlier part of the same row. */
  #arrangeRow(row, node) {
    const table = row.closest(TABLE);
    if (table && !this.#tableLayouts.has(table)) this.#tableLayouts.set(table, tableLayoutOf(table));
    return this.#tableLayouts.get(table)?.arrange(row, node) ?? true;
  }

  #visitChildren(element, style, output, context) {
    if (style.contentVisibility === "hidden") return;
    if (shadowOf(element)) this.#widgets.findIn(shadowOf(element));
    const isClosedDetails = element.localName === "details" && !element.open;
    this.#addGeneratedText(element, "::before", output, context);
    for (const child of inReadingOrder(element, style)) {
      if (this.isCut) return;
      if (isClosedDetails && child.localName !== "summary") continue;
      if (isElement(child)) this.#visit(child, output, context);
      else if (child.nodeType === Node.TEXT_NODE) addTextNode(child, output, context);
    }
    this.#addGeneratedText(element, "::after", output, context);
    if (context.keepsLines && style.display === "block") output.endLine(true);
  }

  #addGeneratedText(element, pseudo, output, context) {
    const text = generatedText(element, pseudo);
    if (text && !this.#isOffScreen(element, context, false)) writeIfShown(text, output, context);
  }

  /**
   * Add the options of a native select. A long list is folded to its first options, and a list that an earlier
   * select has shown is folded to nothing. Selected options always stay, and a select that is the scope is not folded.
   */
  #addOptions(select, node, output, context) {
    if (context.screen) return; // The filter is still set only if the select itself is off screen.
    const options = [...select.options];
    const isRepeat = options.length > MAX_REPEATED_OPTIONS && this.#seenOptionLists.has(select.textContent);
    this.#seenOptionLists.add(select.textContent);
    const mayFold = !this.listsAllOptions && select !== this.scopes[0];
    const isFolded = mayFold && (isRepeat || options.length > MAX_UNFOLDED_OPTIONS);
    const shownCount = isRepeat ? 0 : OPTIONS_SHOWN_WHEN_FOLDED;
    const isListBox = select.multiple || select.size > 1;
    options.forEach((option, index) => {
      if (option.hidden && !option.selected) return;
      if (isFolded && index >= shownCount && !option.selected) {
        node.folded = (node.folded ?? 0) + 1;
        return;
      }
      const child = { role: "option", name: cleanText(option.label), ...statesOf(option, "option") };
      if (isListBox) this.#addControl(option, child, getComputedStyle(option), context);
      output.add(child);
    });
  }
}

/**
 * Return whether a snapshot of the screen shows all of an element when any of it is on screen. That is so for a
 * control other than a custom list box, and for a table row, whose cells have to keep their columns.
 */
function isShownWhole(element, role) {
  if (role === "row") return boxOf(element).height <= innerHeight;
  return isControlRole(role) && (role !== "listbox" || isNativeField(element));
}
