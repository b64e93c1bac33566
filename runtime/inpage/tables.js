// Line each cell of a table up under its column heading, and say how much of a virtualised table is drawn.

const TABLE = "table, [role=table], [role=grid], [role=treegrid]";
const ROW = "tr, [role=row]";
const HEADING_CELL = "th, [role=columnheader]";
const CELL = `td, [role=cell], [role=gridcell], [role=rowheader], ${HEADING_CELL}`;
const EXPLICITLY_PLACED = "[rowspan], [colspan], [aria-rowspan], [aria-colspan], [aria-colindex], [aria-rowindex]";
const CELL_ROLES = wordSet("cell gridcell columnheader rowheader");
const MAX_MERGED_TEXT_CHARS = 40;

/** Return the drawn elements that match `selector` in a table or a row, leaving out those of a nested one. */
function drawnIn(owner, ownerSelector, selector) {
  const isDrawn = (each) => each.checkVisibility() || getComputedStyle(each).display === "contents";
  const isOwn = (each) => each.parentElement.closest(ownerSelector) === owner;
  return [...owner.querySelectorAll(selector)].filter((each) => isOwn(each) && isDrawn(each));
}

/** Return what identifies a row. A grid with pinned columns may draw one row as several elements with one index. */
const rowKey = (row) => Number(row.ariaRowIndex) || row;

const columnSpanOf = (cell) => Number(cell.ariaColSpan) || cell.colSpan || 1;

/** Works out which columns each cell covers, in a table that has merged cells or ARIA row and column indexes. */
class TableLayout {
  /** Maps a row's key to the cells that cover its columns, each as `{ cell, start, end, isFromAbove }`. */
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
      const reaches = ({ rowsLeft, group }) => rowsLeft > 0 && (!group || group === parts[0].parentElement);
      const spans = above.filter(reaches).map((span) => ({ ...span, isFromAbove: true }));
      const taken = spans.toSorted((a, b) => a.start - b.start);
      let next = 1;
      for (const cell of parts.flatMap((part) => drawnIn(part, ROW, CELL))) {
        for (const span of taken) if (span.start <= next && next < span.end) next = span.end;
        const start = Number(cell.ariaColIndex) || next;
        next = start + columnSpanOf(cell);
        // A span of 0 means all the remaining rows.
        const rowSpanCount = Number(cell.ariaRowSpan ?? cell.rowSpan ?? 1) || Infinity;
        const isHtmlCell = cell.rowSpan !== undefined;
        spans.push({
          cell,
          start,
          end: next,
          rowsLeft: rowSpanCount,
          group: isHtmlCell ? parts[0].parentElement : null,
        });
        columns.add(start);
      }
      spans.sort((a, b) => a.start - b.start);
      this.#spans.set(key, spans);
      above = spans.map((span) => ({ ...span, rowsLeft: span.rowsLeft - 1 }));
    }
    this.#columns = [...columns].sort((a, b) => a - b);
  }

  /**
   * Give a row's node exactly one cell for each column. If the element is a later part of a row that is drawn in
   * several parts, its cells are added to the first part's node and the result is false.
   */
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
      // A single cell that spans the whole table is not repeated for each column.
      if (!span || (spans.length === 1 && column > span.start)) break;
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

/** Return the node that stands for a merged cell in each further row or column that the cell covers. */
function mergedCell(cell) {
  const text = cell.checkVisibility({ visibilityProperty: true }) ? cleanText(cell.innerText ?? "") : "";
  return { ...emptyCell(), merged: true, children: text ? [truncate(text, MAX_MERGED_TEXT_CHARS)] : [] };
}

const tableLayoutOf = (table) => (table.querySelector(EXPLICITLY_PLACED) ? new TableLayout(table) : null);

/**
 * Return a note such as "the page has drawn 20 of 500 rows", or "" if everything is drawn. A virtualised grid or
 * list draws only what is near the screen, and gives its full size in ARIA attributes.
 */
function undrawnParts(element, role) {
  let counts;
  if (element.ariaRowCount || element.ariaColCount) {
    counts = describeDrawnGrid(element);
  } else if (role === "listbox" || role === "feed") {
    const items = element.querySelectorAll("[aria-setsize]");
    counts = describeDrawn(items.length, Number(items[0]?.ariaSetSize), "items");
  }
  return counts ? `the page has drawn ${counts}` : "";
}

/** Return a phrase such as "20 of 500 rows", or "" if all are drawn. In ARIA, a negative total means unknown. */
function describeDrawn(drawn, total, things) {
  if (total < 0) return `${drawn} of an unknown number of ${things}`;
  return total > drawn ? `${drawn} of ${total} ${things}` : "";
}

function describeDrawnGrid(grid) {
  const rows = [...Map.groupBy(drawnIn(grid, TABLE, ROW), rowKey).values()].map((parts) => ({
    index: parts[0].ariaRowIndex,
    cells: parts.flatMap((part) => drawnIn(part, ROW, CELL)),
  }));
  const isHeading = ({ cells }) => cells.length > 0 && cells.every((cell) => cell.matches(HEADING_CELL));
  const bodyRows = rows.filter((row) => !isHeading(row));
  const headingCount = rows.length - bodyRows.length;

  const totalRows = Number(grid.ariaRowCount ?? rows.length);
  const totalBodyRows = totalRows < 0 ? totalRows : totalRows - headingCount;
  const numbers = bodyRows.map(({ index }) => index - headingCount);
  const areNumbered = numbers.length > 0 && numbers.every((number) => number > 0);
  const rowsPhrase = describeDrawn(
    bodyRows.length,
    totalBodyRows,
    areNumbered ? `rows (${asRanges(numbers)})` : "rows",
  );

  const widthOf = ({ cells }) => cells.reduce((sum, cell) => sum + columnSpanOf(cell), 0);
  const drawnColumns = rows.reduce((max, row) => Math.max(max, widthOf(row)), 0);
  const columnsPhrase = describeDrawn(drawnColumns, Number(grid.ariaColCount), "columns");
  return [rowsPhrase, columnsPhrase].filter(Boolean).join(" and ");
}

/** Write row numbers as ranges, such as "2, 61 to 90". There can be gaps, since a grid keeps its focused row drawn. */
function asRanges(numbers) {
  const ranges = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    if (ranges.at(-1)?.last === number - 1) ranges.at(-1).last = number;
    else ranges.push({ first: number, last: number });
  }
  return ranges.map(({ first, last }) => (first === last ? first : `${first} to ${last}`)).join(", ");
}

/**
 * Guess what a click is meant for in a table that handles all clicks with one listener: a "row" or a "cell".
 * Returns null if the element is neither such a table nor a wrapper around one.
 */
function delegatedPart(element) {
  let table = element;
  if (!table.matches("table, tbody")) {
    if (element.childElementCount !== 1) return null;
    table = element.firstElementChild;
    if (!table.matches("table, tbody")) return null;
  }
  const cell = table.querySelector("td");
  if (!cell) return null;
  const row = cell.parentElement;
  if (row.parentElement.querySelector("a[href], button, input, select, [role]")) return null;
  const hasIdOrData = (each) => each.id || Object.keys(each.dataset).length;
  return hasIdOrData(row) && !hasIdOrData(cell) ? "row" : "cell";
}
