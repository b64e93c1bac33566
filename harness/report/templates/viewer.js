// Keep the page in step with its address. Every control only changes the address.

const TYPING_PAUSE_MS = 250;
let shownView = null;
let latestTurn = 0;
let comesFromAControl = false;

async function show() {
  const [view, before] = [currentView(), shownView];
  const mayScroll = !comesFromAControl && location.hash.includes("=");
  comesFromAControl = false;
  // A link in the table of contents only moves to its heading.
  if (before && location.hash && !location.hash.includes("=")) {
    const fields = new URLSearchParams(before).toString();
    if (fields) history.replaceState(null, "", addressWith({ ...before, at: location.hash.slice(1) }));
    return;
  }
  shownView = view;
  const turn = ++latestTurn;
  const isStale = () => turn !== latestTurn;
  await Promise.all([showList(view, isStale), showTranscripts(view, isStale)]);
  if (isStale()) return;
  const call = [...byId("viewer").querySelectorAll("[data-call]")].find(({ dataset }) => dataset.call === view.call);
  call?.classList.add("chosen");
  const hasMoved = !before || ["left", "right", "call"].some((name) => view[name] !== before[name]) || view.at;
  if (mayScroll && hasMoved) (byId(view.at) ?? call ?? byId(view.left ? "transcripts" : "episodes")).scrollIntoView();
}

function go(changes) {
  const address = addressWith(changes);
  comesFromAControl = address !== location.hash;
  location.hash = address;
}

function choose(left, right) {
  go({ left: left.id, right: right?.id, call: "" });
}

const chosen = (id) => episodeById.get(byId(id).value);
let typing;

byId("task").append(...[...new Set(episodes.map(({ task }) => task))].map((task) => new Option(task, task)));
byId("task").addEventListener("change", () => {
  const left = firstOf(byId("task").value);
  choose(left, twinOf(left, run.arm));
});
// The right side follows the left to the same seed and repeat, in the arm that it was showing.
byId("left").addEventListener("change", () => choose(chosen("left"), twinOf(chosen("left"), chosen("right")?.arm) ?? chosen("right")));
byId("right").addEventListener("change", () => choose(chosen("left"), chosen("right")));
for (const id of ["list", "only"]) byId(id).addEventListener("change", () => go({ [id]: byId(id).value, page: "" }));
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ search: byId("search").value, page: "" }), TYPING_PAUSE_MS);
});
addEventListener("hashchange", show);
show();
