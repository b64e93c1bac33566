// The sortable list of pairs or episodes, and the search that narrows it.

const PAGE_ROWS = 20;
const SEARCHED_AT_ONCE = 100;

// Each row has one episode, or the baseline's and another arm's.
const pairs = [...blocks.values()].flatMap((block) => {
  const base = block.find(({ arm, isPaired }) => isPaired && arm === run.baseline);
  return base ? block.filter((other) => other !== base).map((other) => [base, other]) : [];
});

function change(column, [base, other]) {
  const unlike = column.name === "tokens" && base.estimated !== other.estimated;
  return unlike || column.of(base) === null || column.of(other) === null ? null : column.of(other) - column.of(base);
}

function rowName(row) {
  const { task, seed, repeat, arm, player } = row.at(-1);
  return [task, seed !== null && `seed ${seed}`, repeat > 1 && `repeat ${repeat}`, arm, player].filter(Boolean).join(" · ");
}

// A pair is sorted by the size of its gap, whichever arm it favours. A lost success comes before two failures.
function sortValue(row, name) {
  if (name === "outcome") {
    const [base, other] = [row[0], row.at(-1)].map(hasFailed);
    if (other) return base ? 2 : 3;
    return base ? 1 : 0;
  }
  const column = COLUMNS.find((each) => each.name === name);
  if (!column) return null;
  if (row.length === 1) return column.of(row[0]);
  const gap = change(column, row);
  return gap === null ? null : Math.abs(gap);
}

function sorted(rows, name, ascending) {
  if (name === "name") return ascending ? rows : [...rows].reverse();
  const valued = rows.map((row) => [sortValue(row, name), row]);
  valued.sort(([a], [b]) => (a === null) - (b === null) || (ascending ? a - b : b - a));
  return valued.map(([, row]) => row);
}

function searchedText(episode) {
  const ofCalls = episode.calls.flatMap((call) => [call.tool, call.said, call.input, call.output, ...call.waste]);
  const ofRounds = episode.unseenRounds.map((round) => round[3]);
  const ofChecks = episode.checks.flatMap(([name, , detail]) => [name, detail]);
  return [rowName([episode]), episode.reason, episode.brief, episode.answer, ...ofCalls, ...ofRounds, ...ofChecks].join("\n");
}

let lastSearch = { words: "", found: null };

// The episodes that hold the words. Null if another view was asked for meanwhile.
async function search(words, isStale) {
  if (words === lastSearch.words) return lastSearch.found;
  const found = new Set();
  for (let at = 0; at < episodes.length; at += SEARCHED_AT_ONCE) {
    byId("paging").textContent = `Searching: ${number(at)} of ${number(episodes.length)} episodes.`;
    const opened = await Promise.all(episodes.slice(at, at + SEARCHED_AT_ONCE).map(unpack));
    if (isStale()) return null;
    for (const episode of opened) {
      if (searchedText(episode).toLowerCase().includes(words)) found.add(episode.id);
    }
  }
  lastSearch = { words, found };
  return found;
}

function headingRow(sort, ascending) {
  const row = element("tr");
  for (const name of ["name", "outcome", ...COLUMNS.map((column) => column.name)]) {
    const cell = Object.assign(row.appendChild(element("th")), { scope: "col" });
    const nextIsAscending = name === sort ? !ascending : name === "name";
    cell.append(link(name, { sort: name, order: nextIsAscending ? "up" : "", page: "" }));
    if (name === sort) cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  }
  return row;
}

function bodyRow(shown, view) {
  const row = element("tr");
  const [left, right] = shown.map(({ id }) => id);
  Object.assign(row.appendChild(element("th")), { scope: "row" }).append(link(rowName(shown), { left, right, call: "" }));
  if (left === view.left && (!right || right === view.right)) row.setAttribute("aria-current", "true");
  const outcomes = [...new Set(shown.map(outcome))];
  row.append(element("td", outcomes.join(" → "), shown.some(hasFailed) ? "failed" : ""));
  for (const column of COLUMNS) {
    const cell = row.appendChild(element("td", column.text(shown.at(-1))));
    if (right) cell.append(" ", element("small", `from ${column.text(shown[0])}`));
  }
  return row;
}

async function showList(view, isStale) {
  const kind = view.list === "episodes" || !pairs.length ? "episodes" : "pairs";
  byId("list").value = kind;
  byId("list").disabled = !pairs.length;
  byId("only").value = view.only === "failed" ? "failed" : "";
  if (byId("search").value !== (view.search ?? "")) byId("search").value = view.search ?? "";
  let rows = kind === "pairs" ? pairs : episodes.map((episode) => [episode]);
  if (view.only === "failed") rows = rows.filter((row) => row.some(hasFailed));
  if (view.search) {
    const found = await search(view.search.toLowerCase(), isStale);
    if (!found) return;
    rows = rows.filter((row) => row.some(({ id }) => found.has(id)));
  }
  // At first, failures come first, and then the widest gaps in tokens.
  const ascending = view.order === "up";
  rows = view.sort ? sorted(rows, view.sort, ascending) : sorted(sorted(rows, "tokens"), "outcome");
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
  const page = Math.min(pages, Math.max(1, parseInt(view.page) || 1));
  const [head, body] = [element("thead"), element("tbody")];
  head.append(headingRow(view.sort, ascending));
  body.append(...rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((row) => bodyRow(row, view)));
  byId("rows").replaceChildren(head, body);
  const notes = [
    `${number(rows.length)} ${rows.length === 1 ? kind.slice(0, -1) : kind}${pages > 1 ? `, page ${page} of ${pages}` : ""}.`,
    !view.sort && `Failures come first, and then the ${kind === "pairs" ? "widest gaps in" : "most"} tokens.`,
    kind === "pairs" && `Each figure is set against that of ${run.baseline}, and a column sorts by the size of the gap.`,
    view.search && episodes.some(({ shortened }) => shortened) && "Text that was cut to keep this page small is not searched.",
  ];
  byId("paging").replaceChildren(notes.filter(Boolean).join(" "));
  if (page > 1) byId("paging").append(link("Previous", { page: page - 1 }));
  if (page < pages) byId("paging").append(link("Next", { page: page + 1 }));
}
