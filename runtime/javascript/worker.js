// Run the JavaScript worker's main loop, which handles the daemon's messages (see runtime/executor.py). Each namespace
// gets its own connection to the browser, and closing that connection removes its listeners and routes.
"use strict";

const net = require("node:net");
const readline = require("node:readline");

const [playwrightFolder, descriptor] = process.argv.splice(2);
const { chromium } = require(playwrightFolder);

const { Api } = require("./api");
const { writeStderr, printError } = require("./errors");
const { interceptCalls } = require("./internals");
const { Interpreter, isWhole } = require("./interpreter");
const { ProcessState, exit } = require("./process");
const rounds = require("./rounds");

const channel = new net.Socket({ fd: Number(descriptor) });
const pendingAnswers = new Map();
let lastRequestId = 0;
let endpoint, connection, intercepted, interpreter, api, round;

function send(message) {
  channel.write(JSON.stringify(message) + "\n");
}

/** Send an API call to the daemon, and return its result. */
async function ask(method, args = {}) {
  const failure = new Error(); // Create it now, while the agent's own line is still on the stack.
  const answer = await rounds.unlessStopped(
    () =>
      new Promise((resolve) => {
        const id = ++lastRequestId;
        send({ op: "ask", id, method, args });
        pendingAnswers.set(id, resolve);
      }),
  );
  if ("error" in answer) throw Object.assign(failure, { message: answer.error });
  return answer.result;
}

async function openNamespace() {
  connection = await chromium.connect(endpoint);
  intercepted = interceptCalls(connection, (message, tab) => ask("explain", { message, tab }));
  interpreter = new Interpreter();
  api = new Api(connection, ask, interpreter.variables, () => round !== undefined);
  send({ op: "ready" });
}

/** Stop everything that the code started. Return false if something survives, so the worker must exit. */
async function closeNamespace() {
  rounds.stopAll();
  await connection.close(); // This fires the code's own `close` listeners.
  interpreter.forget();
  state.restore();
  return rounds.cleanUp();
}

async function run({ code, cwd, env, umask, place }) {
  round = new rounds.Round();
  const status = await round.run(async () => {
    try {
      state.adoptCaller(cwd, env, umask);
      await api.syncWith(place);
      await interpreter.run(code);
      return "ok";
    } catch (error) {
      if (error === rounds.INTERRUPTED) interrupt();
      else printError(error);
      return "error";
    }
  });
  round = undefined;
  send({ op: "done", status, acted_on: intercepted.actedOn });
  intercepted.actedOn = null;
}

function interrupt() {
  if (!round) return;
  writeStderr("Interrupted.\n");
  round.stop("interrupted");
}

async function handle(message) {
  switch (message.op) {
    case "connect":
      endpoint = message.endpoint;
      return openNamespace();
    case "reset":
      if (await closeNamespace()) return openNamespace();
      return exit(0);
    case "run":
      return run(message);
    case "complete":
      await api.syncWith(message.place);
      return send({ op: "reply", text: message.text, value: await interpreter.complete(message.text) });
    case "is_whole":
      return send({ op: "reply", text: message.text, value: await isWhole(message.text) });
    case "answer":
      pendingAnswers.get(message.id)?.(message);
      pendingAnswers.delete(message.id);
  }
}

process.on("SIGINT", interrupt);
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => printError(error, "Error in a background task:\n"));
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
