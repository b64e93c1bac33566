// The episodes in the page, and the address that says which view of them is on show.
// What pages and models wrote is only ever set as text, here and in the scripts that follow.
"use strict";

const byId = (id) => document.getElementById(id);
const run = byId("episodes").dataset;
const packed = byId("packed").textContent.split("\n");
const episodes = JSON.parse(byId("index").textContent).map(
  ([id, task, seed, repeat, arm, player, isPaired, status, success, estimated, figures, shortened], at) =>
    ({ id, task, seed, repeat, arm, player, isPaired, status, success, estimated, figures, shortened, at }),
);
episodes.sort((a, b) => a.task.localeCompare(b.task) || a.seed - b.seed || a.repeat - b.repeat);
const episodeById = new Map(episodes.map((episode) => [episode.id, episode]));

// A block is one player's episodes on one task, seed and repeat.
const blockOf = ({ task, seed, repeat, player }) => JSON.stringify([task, seed, repeat, player]);
const blocks = new Map(episodes.map((episode) => [blockOf(episode), []]));
for (const episode of episodes) blocks.get(blockOf(episode)).push(episode);

const number = (value) => Math.round(value).toLocaleString("en");
// In the order of an episode's `figures`.
const COLUMNS = [
  { name: "rounds", show: number },
  { name: "tool calls", show: number },
  { name: "tokens", show: (value, episode) => number(value) + (episode.estimated ? " est." : "") },
  { name: "cost", show: (value) => `$${value.toFixed(4)}` },
  { name: "time", show: (value) => `${value.toFixed(1)} s` },
  { name: "waste", show: number },
].map((column, at) => ({
  ...column,
  of: (episode) => episode.figures[at],
  text: (episode) => (episode.figures[at] === null ? "–" : column.show(episode.figures[at], episode)),
})).filter((column) => episodes.some((episode) => column.of(episode) !== null));

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function outcome({ status, success }) {
  if (status !== "done") return status;
  if (success === null) return "unscored";
  return success ? "succeeded" : "failed";
}

const hasFailed = (episode) => episode.status !== "done" || episode.success === 0;

function describe(episode) {
  const seed = episode.seed === null ? "" : `seed ${episode.seed}`;
  return [episode.arm, episode.player, seed, `repeat ${episode.repeat}`, outcome(episode)].filter(Boolean).join(" · ");
}

async function unpack(episode) {
  const [data, screenshot, ...images] = packed[episode.at].split(" ");
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return { ...episode, ...(await new Response(stream).json()), screenshot, images };
}

// The address is the only state, so a reload, Back and a shared link all show the same thing.
// One without `=` is a heading of the page.
function currentView() {
  return location.hash.includes("=") ? Object.fromEntries(new URLSearchParams(location.hash.slice(1))) : {};
}

function addressWith(changes) {
  const fields = Object.entries({ ...currentView(), at: "", ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields).toString() || "list=pairs"}`;
}

function link(text, changes) {
  return Object.assign(element("a", text), { href: addressWith(changes) });
}
