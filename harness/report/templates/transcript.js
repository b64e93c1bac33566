// Two episodes side by side, round by round.

const ENDINGS = {
  ok: "finished", error: "raised an error", timeout: "timed out", interrupted: "was interrupted", crashed: "crashed",
};

function picture(data, type, alt) {
  return data && Object.assign(element("img"), { src: `data:${type};base64,${data}`, alt });
}

function whyItFailed(episode) {
  const failed = episode.checks.filter(([, passed]) => !passed);
  const checks = failed.map(([name, , detail]) => `the check "${name}" failed${detail ? ` (${detail})` : ""}`);
  const reasons = [episode.reason, ...checks].filter(Boolean);
  const how = { error: "Ended in an error", limit: "Stopped at a limit" }[episode.status] ?? "Failed";
  return `${how}: ${reasons.join("; ") || "it was marked so, and no reason is recorded"}.`;
}

function opening(episode) {
  const known = COLUMNS.filter((column) => column.of(episode) !== null);
  const figures = known.map((column) => `${column.name} ${column.text(episode)}`);
  const brief = element("details");
  brief.append(element("summary", "Brief"), element("pre", episode.brief));
  const file = `${run.folder}/${episode.id}.json`;
  return [
    element("h3", describe(episode), hasFailed(episode) ? "failed" : "passed"),
    hasFailed(episode) ? element("p", whyItFailed(episode), "reason") : episode.reason && element("p", episode.reason),
    element("p", [...episode.about, ...figures].filter(Boolean).join(" · ")),
    episode.shortened && element("p", `Shortened to keep this page small. All of it is in ${file}`, "aside"),
    episode.brief && brief,
  ];
}

// The calls before the first round, then each call that began a round with the polls and looks that follow it.
// Without a journal, every call that does more than steer a REPL stands for a round.
function byRound(episode) {
  const hasRounds = episode.calls.some((call) => call.rounds.length);
  const groups = [[]];
  episode.calls.forEach((call, at) => {
    if (hasRounds ? call.rounds.length : !call.control) groups.push([]);
    groups.at(-1).push(...step(episode, call, at + 1));
  });
  for (const round of episode.unseenRounds) {
    const heading = element("h3", `${episode.arm}, round ${round[0]} `);
    heading.append(element("small", "sent through the agent's own tool, whose output was not seen"));
    groups.push([heading, roundEnding(round), element("pre", round[3], "input")]);
  }
  return groups;
}

function roundEnding([ordinal, status, seconds]) {
  const time = seconds === null ? "" : ` after ${seconds.toFixed(1)} s`;
  return element("p", `Round ${ordinal} ${ENDINGS[status] ?? status}${time}.`, status === "ok" ? "passed" : "failed");
}

function outputSize(episode, [characters, tokens, sent]) {
  const inAll = sent ? `, and ${number(sent)} over the requests that sent it` : "";
  const unit = episode.estimated || !sent ? "estimated tokens" : "tokens";
  return element("p", `Output: ${number(characters)} characters, ${number(tokens)} ${unit}${inAll}.`, "aside");
}

function step(episode, call, ordinal) {
  const times = [["thought", call.think], ["took", call.took]].filter(([, seconds]) => seconds !== null);
  const heading = element("h3");
  heading.dataset.call = episode.isLeft ? `${ordinal}` : `right-${ordinal}`;
  heading.append(link(`${episode.arm}, call ${ordinal}: ${call.tool}`, { ...episode.pair, call: heading.dataset.call }), " ");
  heading.append(element("small", times.map(([verb, seconds]) => `${verb} ${seconds.toFixed(1)} s`).join(", ")));
  return [
    heading,
    ...call.rounds.map(roundEnding),
    ...call.waste.map((text) => element("p", text, "waste-case")),
    call.said && element("p", call.said),
    call.input && element("pre", call.input, "input"),
    element("pre", call.output || "(no output)"),
    outputSize(episode, call.size),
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

function markWords(words) {
  const pattern = new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  for (const block of byId("viewer").querySelectorAll("pre, .waste-case, .reason")) {
    const parts = block.textContent.split(pattern).map((part, at) => (at % 2 ? element("mark", part) : part));
    block.replaceChildren(...parts);
  }
}

// The episode of the same seed and repeat in the wanted arm, or else in any other.
function twinOf(episode, ...arms) {
  const twins = blocks.get(blockOf(episode)).filter((other) => other !== episode);
  return arms.map((arm) => twins.find((other) => other.arm === arm)).find(Boolean) ?? twins[0];
}

function firstOf(task) {
  const ours = episodes.filter((episode) => episode.task === task);
  return ours.find(({ arm }) => arm === run.baseline) ?? ours[0];
}

async function showTranscripts(view, isStale) {
  const left = episodeById.get(view.left) ?? firstOf(episodes[0].task);
  const named = episodeById.get(view.right);
  const right = named?.task === left.task ? named : twinOf(left, run.baseline, run.arm);
  const ours = episodes.filter(({ task }) => task === left.task);
  byId("task").value = left.task;
  for (const [id, chosen] of [["left", left], ["right", right]]) {
    byId(id).replaceChildren(...ours.map((episode) => new Option(describe(episode), episode.id)));
    byId(id).value = chosen?.id ?? "";
  }
  const opened = await Promise.all([left, right].filter(Boolean).map(unpack));
  if (isStale()) return;
  const pair = { left: left.id, right: right?.id };
  const columns = opened.map((episode, at) => ({ ...episode, pair, isLeft: at === 0 }))
    .map((episode) => [opening(episode), byRound(episode), ending(episode)]);
  const row = (content) => {
    const both = element("div", "", "pair");
    for (const column of columns) both.appendChild(element("div")).append(...content(column).filter(Boolean));
    return both;
  };
  const length = Math.max(...columns.map(([, rounds]) => rounds.length));
  const steps = Array.from({ length }, (_, at) => row(([, rounds]) => rounds[at] ?? [])).filter((each) => each.textContent);
  byId("viewer").replaceChildren(row(([first]) => first), ...steps, row(([, , last]) => last));
  if (view.left && !episodeById.has(view.left)) {
    byId("viewer").prepend(element("p", `This report has no episode ${view.left}, so its first is shown.`, "reason"));
  }
  if (view.search) markWords(view.search);
}
