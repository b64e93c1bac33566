// Gather text into lines, as the page lays it out.

/** The children of one node: lines of text, and other nodes. In an editor, every space and empty line counts. */
class Flow {
  nodes = [];
  #line = "";
  #transparent = false;

  constructor(isEditor = false) {
    this.isEditor = isEditor;
  }

  write(text, transparent = this.#transparent) {
    if (Boolean(transparent) !== this.#transparent && text.trim()) {
      this.endLine();
      this.#transparent = Boolean(transparent);
    }
    this.#line += text;
  }

  endLine(verbatim = false) {
    if (!this.#line) return;
    const text = verbatim ? withPlainSpaces(this.#line) : this.#collapsed();
    if (text) this.nodes.push(this.#transparent ? { role: "transparent", children: [text] } : text);
    this.#line = "";
  }

  /** Pages indent with spaces that do not break. A single one only parts a word from an icon. */
  #collapsed() {
    const text = tidy(this.#line);
    if (!text || !this.#line.includes("\u00a0")) return text;
    const kept = withPlainSpaces(this.#line.replace(/[ \t\n]+/g, " ").replace(/^ /, ""));
    if (this.isEditor) return kept;
    return (kept.match(/^ {2,}/)?.[0] ?? "") + text;
  }

  /** For a `<br>`, or a line break in text that keeps them. */
  breakLine(verbatim = false) {
    const before = this.nodes.length;
    this.endLine(verbatim);
    if (this.isEditor && this.nodes.length === before) this.nodes.push("");
  }

  /** Called before and after an element that is laid out in this way. */
  part(display) {
    if (display.startsWith("inline-")) this.write(" ");
    else if (!isInLine(display)) this.endLine();
  }

  add(node) {
    this.endLine();
    this.nodes.push(node);
  }

  /** Put the nodes from `start` on under one of their own, if there are several. */
  group(start, role) {
    if (this.nodes.length - start > 1) this.nodes.push({ role, children: this.nodes.splice(start) });
  }
}

const isInLine = (display) => display.startsWith("inline") || display === "contents" || display === "ruby";
const withPlainSpaces = (text) =>
  text
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff]/g, "")
    .trimEnd();

/** The text of `::before` or `::after`. What follows a slash is its text for those who cannot see it. */
function generated(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.startsWith('"') || style.display === "none") return "";
  if (style.visibility !== "visible" || style.opacity === "0") return "";
  const strings =
    content
      .split(/" \/ (?=")/)
      .at(-1)
      .match(/"(?:[^"\\]|\\.)*"/g) ?? [];
  const unescape = (match, code, character) => (code ? String.fromCodePoint(parseInt(code, 16)) : character);
  const text = strings.map((each) => each.slice(1, -1).replace(/\\(?:([0-9a-f]+) ?|(.))/g, unescape)).join("");
  return style.display === "inline" ? text : ` ${text} `;
}
