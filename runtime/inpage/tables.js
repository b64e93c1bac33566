// Keep each cell of a table under its own heading, and say how much of a long one is drawn.

const TABLE = "table, [role=table], [role=grid], [role=treegrid]";
const ROW = "tr, [role=row]";
const HEADING_CELL = "th, [role=columnheader]";
const CELL = `td, [role=cell], [role=gridcell], [role=rowheader], ${HEADING_CELL}`;
const PLACED = "[rowspan], [colspan], [aria-rowspan], [aria-colspan], [aria-colindex], [aria-rowindex]";
const CELL_ROLES = words("cell gridcell columnheader rowheader");
const LONGEST_MERGED_TEXT = 40;

/** What `selector` matches in a table or a row, and not in another one inside it. */
function drawnIn(owner, ownerSelector, selector) {
  const isDrawn = (each) => each.checkVisibility() || getComputedStyle(each).display === "contents";
  const isOwn = (each) => each.parentElement.closest(ownerSelector) === owner;
  return [...owner.querySelectorAll(selector)].filter((each) => isOwn(each) && isDrawn(each));
}

/** A grid with pinned columns may draw one row as several elements, which have one index. */
const rowKey = (row) => Number(row.ariaRowIndex) || row;

/** Where the cells of one table lie, for a table whose markup does not simply list them. */
class TableLayout {
  /** By a row's key, each `{ cell, start, end, isFromAbove }` that takes up columns in it. */
  #spans = new Map();
  #columns;
  #nodes = new Map();

  constructor(table) {
    const rows = [...Map.groupBy(drawnIn(table, TABLE, ROW), rowKey)];
    if (rows.every(([key]) => typeof key === "number")) rows.sort(([a], [b]) => a - b);
    const columns = new Set();
    let above = [];
    for (const [key, parts] of rows) {
      // In HTML, a cell cannot reach past its `<tbody>`.
      const reaches = ({ left, group }) => left > 0 && (!group || group === parts[0].parentElement);
      const spans = above.filter(reaches).map((span) => ({ ...span, isFromAbove: true }));
      const taken = spans.toSorted((a, b) => a.start - b.start);
      let next = 1;
      for (const cell of parts.flatMap((part) => drawnIn(part, ROW, CELL))) {
        for (const span of taken) if (span.start <= next && next < span.end) next = span.end;
        const start = Number(cell.ariaColIndex) || next;
        next = start + (Number(cell.ariaColSpan) || cell.colSpan || 1);
        const down = Number(cell.ariaRowSpan ?? cell.rowSpan ?? 1) || Infinity; // 0 means all the rest.
        spans.push({ cell, start, end: next, left: down, group: cell.rowSpan !== undefined && parts[0].parentElement });
        columns.add(start);
      }
      this.#spans.set(
        key,
        spans.sort((a, b) => a.start - b.start),
      );
      above = spans.map((span) => ({ ...span, left: span.left - 1 }));
    }
    this.#columns = [...columns].sort((a, b) => a - b);
  }

  /** Give the row's node a cell for each column. False if its cells have joined the node of an earlier part. */
  arrange(row, node) {
    const first = this.#nodes.get(rowKey(row)) ?? node;
    this.#nodes.set(rowKey(row), first);
    const children = first === node ? node.children : [...first.children, ...node.children];
    const byCell = new Map(children.map((child) => [child.cell, child]));
    const spans = this.#spans.get(rowKey(row)) ?? [];
    const cells = [];
    let at = 0;
    for (const column of this.#columns) {
      while (spans[at]?.end <= column) at++;
      const span = spans[at];
      if (!span || (spans.length === 1 && column > span.start)) break; // One cell across a table is said once.
      if (span.start > column) cells.push(emptyCell());
      else if (span.isFromAbove || span.start < column) cells.push(mergedCell(span.cell));
      else cells.push(byCell.get(span.cell) ?? emptyCell());
    }
    const placed = new Set(cells);
    first.children = [...cells, ...children.filter((child) => child.cell !== true && !placed.has(child))];
    return first === node;
  }
}

const emptyCell = () => ({ role: "cell", cell: true });

function mergedCell(cell) {
  const text = cell.checkVisibility({ visibilityProperty: true }) ? tidy(cell.innerText ?? "") : "";
  const start = text.length > LONGEST_MERGED_TEXT ? `${text.slice(0, LONGEST_MERGED_TEXT)}…` : text;
  return { ...emptyCell(), merged: true, children: start ? [start] : [] };
}

const layoutOf = (table) => (table.querySelector(PLACED) ? new TableLayout(table) : null);

/** A virtual grid or list draws only what is near the screen, and tells screen readers how much it has. */
function undrawnParts(element, role) {
  const counts = [];
  const count = (drawn, all, things, which = "") => {
    if (all > drawn || all < 0) counts.push(`${drawn} of ${all < 0 ? "an unknown number of" : all} ${things}${which}`);
  };
  if (element.ariaRowCount || element.ariaColCount) {
    const rows = [...Map.groupBy(drawnIn(element, TABLE, ROW), rowKey).values()];
    const cells = rows.map((parts) => parts.flatMap((part) => drawnIn(part, ROW, CELL)));
    const body = rows.filter(
      (_, index) => !cells[index].length || !cells[index].every((cell) => cell.matches(HEADING_CELL)),
    );
    const headings = rows.length - body.length;
    const numbers = body.map(([row]) => row.ariaRowIndex - headings);
    const all = Number(element.ariaRowCount ?? rows.length);
    const which = numbers.length && numbers.every((number) => number > 0) ? ` (${asRanges(numbers)})` : "";
    count(body.length, all < 0 ? all : all - headings, "rows", which);
    const width = (row) => row.reduce((sum, cell) => sum + (Number(cell.ariaColSpan) || cell.colSpan || 1), 0);
    count(
      cells.reduce((most, row) => Math.max(most, width(row)), 0),
      Number(element.ariaColCount),
      "columns",
    );
  } else if (role === "listbox" || role === "feed") {
    const items = element.querySelectorAll("[aria-setsize]");
    count(items.length, Number(items[0]?.ariaSetSize), "items");
  }
  return counts.length ? `the page has drawn ${counts.join(" and ")}` : "";
}

/** Such as "2, 61 to 90": a grid keeps the row that has the focus, however far it is scrolled. */
function asRanges(numbers) {
  const ranges = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    if (ranges.at(-1)?.last === number - 1) ranges.at(-1).last = number;
    else ranges.push({ first: number, last: number });
  }
  return ranges.map(({ first, last }) => (first === last ? first : `${first} to ${last}`)).join(", ");
}

/** For a table that takes clicks with one listener: "row" or "cell", whichever a click is likely to be for. */
function delegatedPart(element) {
  const table = element.matches("table, tbody")
    ? element
    : element.childElementCount === 1 && element.firstElementChild;
  const cell = table && table.matches("table, tbody") && table.querySelector("td");
  if (!cell || cell.parentElement.parentElement.querySelector("a[href], button, input, select, [role]")) return null;
  const isMarked = (each) => each.id || Object.keys(each.dataset).length;
  return isMarked(cell.parentElement) && !isMarked(cell) ? "row" : "cell";
}
