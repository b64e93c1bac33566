// The worker's loop: take messages from the daemon, and give each namespace a connection of its own.
"use strict";

const net = require("node:net");
const readline = require("node:readline");

const [playwrightFolder, descriptor] = process.argv.splice(2);
const { chromium } = require(playwrightFolder);

const { Api } = require("./api");
const { say, show } = require("./errors");
const { guardCalls } = require("./internals");
const { Interpreter, isWhole } = require("./interpreter");
const { ProcessState, exit } = require("./process");
const rounds = require("./rounds");

const channel = new net.Socket({ fd: Number(descriptor) });
const asked = new Map();
let questions = 0;
let endpoint, connection, guard, interpreter, api, round;

function send(message) {
  channel.write(JSON.stringify(message) + "\n");
}

async function ask(method, args = {}) {
  const failure = new Error(); // Made now, while the code's own line is on the stack.
  const answer = await rounds.unlessStopped(
    () =>
      new Promise((resolve) => {
        const id = ++questions;
        send({ op: "ask", id, method, args });
        asked.set(id, resolve);
      }),
  );
  if ("error" in answer) throw Object.assign(failure, { message: answer.error });
  return answer.result;
}

async function openNamespace() {
  connection = await chromium.connect(endpoint);
  guard = guardCalls(connection, (message, tab) => ask("explain", { message, tab }));
  interpreter = new Interpreter();
  api = new Api(connection, ask, interpreter.variables, () => round !== undefined);
  send({ op: "ready" });
}

/** End all that the code started. False if something lives on, and so the process must go. */
async function closeNamespace() {
  rounds.stopAll();
  await connection.close(); // This fires the code's own `close` listeners.
  interpreter.forget();
  state.restore();
  return rounds.sweep();
}

async function run({ code, cwd, env, umask, place }) {
  round = new rounds.Round();
  const status = await round.play(async () => {
    try {
      state.become(cwd, env, umask);
      await api.beginRound(place);
      await interpreter.run(code);
      return "ok";
    } catch (error) {
      if (error === rounds.INTERRUPTED) interrupt();
      else show(error);
      return "error";
    }
  });
  round = undefined;
  send({ op: "done", status, acted_on: guard.actedOn });
  guard.actedOn = null;
}

function interrupt() {
  if (!round) return;
  say("Interrupted.\n");
  round.stop("interrupted");
}

async function handle(message) {
  switch (message.op) {
    case "connect":
      endpoint = message.endpoint;
      return openNamespace();
    case "reset":
      return (await closeNamespace()) ? openNamespace() : exit(0);
    case "run":
      return run(message);
    case "complete":
      return send({ op: "reply", text: message.text, value: await interpreter.complete(message.text) });
    case "is_whole":
      return send({ op: "reply", text: message.text, value: await isWhole(message.text) });
    case "answer":
      asked.get(message.id)?.(message);
      asked.delete(message.id);
  }
}

process.on("SIGINT", interrupt);
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => show(error, "Error in a background task:\n"));
}
const state = new ProcessState((status) => round?.stop(status));

readline
  .createInterface({ input: channel })
  .on("line", (line) =>
    handle(JSON.parse(line)).catch((error) => {
      console.error(error);
      exit(1);
    }),
  )
  .on("close", () => exit(0));
