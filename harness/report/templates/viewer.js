// Shows two episodes round by round. What pages and models wrote is only ever set as text.
"use strict";

const ENDINGS = {
  ok: "finished", error: "raised an error", timeout: "timed out", interrupted: "was interrupted", crashed: "crashed",
};
const byId = (id) => document.getElementById(id);
const packed = byId("packed").textContent.split("\n");
const episodes = JSON.parse(byId("index").textContent).map(
  ([task, seed, repeat, arm, player, status, success, shortened], at) =>
    ({ task, seed, repeat, arm, player, status, success, shortened, at }),
);
episodes.sort((a, b) => a.seed - b.seed || a.repeat - b.repeat);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function picture(data, type, alt) {
  return data && Object.assign(element("img"), { src: `data:${type};base64,${data}`, alt });
}

function outcome({ status, success }) {
  if (status !== "done") return status;
  return success === null ? "unscored" : success ? "succeeded" : "failed";
}

function describe(episode) {
  const seed = episode.seed === null ? "" : `seed ${episode.seed}`;
  return [episode.arm, episode.player, seed, `repeat ${episode.repeat}`, outcome(episode)].filter(Boolean).join(" · ");
}

async function unpack(episode) {
  const [data, screenshot, ...images] = packed[episode.at].split(" ");
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return { ...episode, ...(await new Response(stream).json()), screenshot, images };
}

function opening(episode) {
  const { facts } = episode;
  const figures = [
    [facts.rounds, "rounds"],
    [facts.tool_calls, "tool calls"],
    [facts.tokens, facts.token_source === "estimated" ? "tokens (estimated)" : "tokens"],
    [facts.time_s, "s"],
  ].filter(([value]) => value !== null);
  const counts = figures.map(([value, unit]) => `${value.toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`);
  const brief = element("details");
  brief.append(element("summary", "Brief"), element("pre", episode.brief));
  return [
    element("h3", describe(episode), episode.success ? "passed" : "failed"),
    element("p", [facts.source, facts.model, facts.flags, ...counts, episode.reason].filter(Boolean).join(" · ")),
    episode.shortened && element("p", `Shortened to keep this page small. All of it is in ${episode.file}.`, "aside"),
    episode.brief && brief,
  ];
}

// The calls before the first round, then each call that began a round with the polls and looks that follow it.
// Without a journal, every call that does more than steer a REPL stands for a round.
function byRound({ calls }) {
  const hasRounds = calls.some((call) => call.rounds.length);
  const groups = [[]];
  for (const call of calls) {
    if (hasRounds ? call.rounds.length : !call.control) groups.push([]);
    groups.at(-1).push(call);
  }
  return groups;
}

function roundEnding([number, status, seconds]) {
  const time = seconds === null ? "" : ` after ${seconds.toFixed(1)} s`;
  return element("p", `Round ${number} ${ENDINGS[status] ?? status}${time}.`, status === "ok" ? "passed" : "failed");
}

function step(episode, call) {
  const times = [["thought", call.think], ["took", call.took]].filter(([, seconds]) => seconds !== null);
  const heading = element("h3", `${episode.arm}, call ${episode.calls.indexOf(call) + 1}: ${call.tool} `);
  heading.append(element("small", times.map(([verb, seconds]) => `${verb} ${seconds.toFixed(1)} s`).join(", ")));
  return [
    heading,
    ...call.rounds.map(roundEnding),
    call.said && element("p", call.said),
    call.input && element("pre", call.input, "input"),
    element("pre", call.output || "(no output)"),
    ...call.images.map(([at, type]) => picture(episode.images[at], type, "An image that the agent was shown")),
    call.diverged && element("pre", `Diverged.\nrecorded: ${call.diverged[0]}\nreplayed: ${call.diverged[1]}`, "diverged"),
  ];
}

function ending(episode) {
  const checks = element("ul");
  for (const [name, passed, detail, judge] of episode.checks) {
    const text = `${passed ? "Passed" : "Failed"}: ${name}${detail ? ` (${detail})` : ""}`;
    checks.append(element("li", judge ? `${text}, model-judged by ${judge}` : text, passed ? "passed" : "failed"));
  }
  const last = picture(episode.screenshot, "image/jpeg", "The current tab when the episode ended");
  return [element("h3", `${episode.arm}: answer and checks`), element("pre", episode.answer || "(no answer)"), checks, last];
}

let latest = 0;

async function show() {
  const turn = ++latest;
  const chosen = ["left", "right"].map((id) => episodes.find(({ at }) => at === Number(byId(id).value)));
  const sides = await Promise.all(chosen.map(unpack));
  if (turn !== latest) return;
  const row = (content) => {
    const pair = element("div", "", "pair");
    for (const side of sides) pair.appendChild(element("div")).append(...content(side).filter(Boolean));
    return pair;
  };
  const groups = new Map(sides.map((side) => [side, byRound(side)]));
  const length = Math.max(...sides.map((side) => groups.get(side).length));
  const steps = Array.from({ length }, (_, index) =>
    row((side) => (groups.get(side)[index] ?? []).flatMap((call) => step(side, call))),
  ).filter((pair) => pair.textContent);
  byId("viewer").replaceChildren(row(opening), ...steps, row(ending));
}

// The right side follows the left to the same seed and repeat, in the arm that it was showing.
function follow(arm) {
  const left = episodes.find(({ at }) => at === Number(byId("left").value));
  const twins = episodes.filter((other) =>
    other !== left && ["task", "seed", "repeat", "player"].every((name) => other[name] === left[name]));
  const twin = twins.find((other) => other.arm === arm) ?? twins[0];
  if (twin) byId("right").value = twin.at;
  show();
}

function chooseTask() {
  const { baseline, arm } = byId("episodes").dataset;
  const ours = episodes.filter(({ task }) => task === byId("task").value);
  for (const id of ["left", "right"]) {
    byId(id).replaceChildren(...ours.map((episode) => new Option(describe(episode), episode.at)));
  }
  byId("left").value = (ours.find((episode) => episode.arm === baseline) ?? ours[0]).at;
  follow(arm);
}

byId("task").append(...[...new Set(episodes.map(({ task }) => task))].sort().map((task) => new Option(task, task)));
byId("task").addEventListener("change", chooseTask);
byId("left").addEventListener("change", () => follow(episodes.find(({ at }) => at === Number(byId("right").value)).arm));
byId("right").addEventListener("change", show);
chooseTask();
