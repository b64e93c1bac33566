// Collect text into lines that break where the page's layout breaks them.

/**
 * Collects the children of one node in the tree: lines of text, and other nodes. In an editor, spaces and empty lines
 * are kept.
 */
class LineCollector {
  nodes = [];
  #line = "";
  #transparent = false;

  constructor(isEditor = false) {
    this.isEditor = isEditor;
  }

  /** Add text to the current line. Text with an opacity of 0 (`transparent`) gets a line of its own. */
  write(text, transparent = this.#transparent) {
    if (Boolean(transparent) !== this.#transparent && text.trim()) {
      this.endLine();
      this.#transparent = Boolean(transparent);
    }
    this.#line += text;
  }

  /** Finish the current line, if it has any text. With `verbatim`, its spaces are not collapsed. */
  endLine(verbatim = false) {
    if (!this.#line) return;
    const text = verbatim ? withPlainSpaces(this.#line) : this.#collapsed();
    if (text) this.nodes.push(this.#transparent ? { role: "transparent", children: [text] } : text);
    this.#line = "";
  }

  /**
   * Return the current line with its white space collapsed, but with any indentation made of non-breaking spaces. A
   * single leading one is dropped, because it only separates a word from an icon.
   */
  #collapsed() {
    const text = cleanText(this.#line);
    if (!text || !this.#line.includes("\u00a0")) return text;
    const kept = withPlainSpaces(this.#line.replace(/[ \t\n]+/g, " ").replace(/^ /, ""));
    if (this.isEditor) return kept;
    return (kept.match(/^ {2,}/)?.[0] ?? "") + text;
  }

  /** End the line at a `<br>` or a preserved newline. In an editor, this can add an empty line. */
  breakLine(verbatim = false) {
    const before = this.nodes.length;
    this.endLine(verbatim);
    if (this.isEditor && this.nodes.length === before) this.nodes.push("");
  }

  /**
   * Separate an element from the text around it as its CSS `display` requires. Call this before and after the element.
   */
  separate(display) {
    if (display.startsWith("inline-")) this.write(" ");
    else if (!isInline(display)) this.endLine();
  }

  add(node) {
    this.endLine();
    this.nodes.push(node);
  }

  /** Move the nodes from index `start` onwards under one new node with this role, if there are several. */
  group(start, role) {
    if (this.nodes.length - start > 1) this.nodes.push({ role, children: this.nodes.splice(start) });
  }
}

/** Add a DOM text node to `output`, unless it is hidden or off screen. tree.js describes `context`. */
function addTextNode(textNode, output, context) {
  const { layout, screen } = context;
  if (layout.flow.isCollapsed) return;
  if (screen && context.isShown && !screen.showsText(textNode, layout.flow.view)) return;
  if (!context.keepsLines) {
    writeIfShown(textNode.data, output, context);
    return;
  }
  textNode.data.split("\n").forEach((line, index) => {
    if (index > 0) output.breakLine(true);
    writeIfShown(line, output, context);
  });
}

function writeIfShown(text, output, { isShown, layout, inControl }) {
  if (isShown) output.write(text, layout.transparent && !inControl);
}

/** Return whether an empty element in an editor is a blank line. A taller one stands for lines that are not drawn. */
function isEmptyEditorLine(element, style) {
  const { height } = boxOf(element);
  if (height <= 1 || height >= 2 * parseFloat(style.fontSize)) return false;
  return isRepeated(element) && element.parentElement.textContent !== "";
}

const isInline = (display) => display.startsWith("inline") || display === "contents" || display === "ruby";
const withPlainSpaces = (text) =>
  text
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff]/g, "")
    .trimEnd();

/**
 * Return the text of an element's `::before` or `::after`. If the CSS `content` has alternative text after a slash,
 * that is used.
 */
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.startsWith('"') || style.display === "none") return "";
  if (style.visibility !== "visible" || style.opacity === "0") return "";
  const lastAlternative = content.split(/" \/ (?=")/).at(-1);
  const strings = lastAlternative.match(/"(?:[^"\\]|\\.)*"/g) ?? [];
  const unescape = (match, code, character) => (code ? String.fromCodePoint(parseInt(code, 16)) : character);
  const text = strings.map((each) => each.slice(1, -1).replace(/\\(?:([0-9a-f]+) ?|(.))/g, unescape)).join("");
  return style.display === "inline" ? text : ` ${text} `;
}
