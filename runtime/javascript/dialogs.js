// Answer dialogs so that no call hangs on one. Only a worker's listener can share them with the code's.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");

const { say } = require("./errors");

const GRACE_MS = 2000;

class Dialogs {
  policy = "dismiss";
  promptText = null;

  constructor(context, isRunning) {
    context.on("dialog", async (dialog) => {
      const what = `[dialog] ${dialog.type()} ${JSON.stringify(dialog.message().slice(0, 300))}`;
      const listeners = context.listenerCount("dialog") - 1 + (dialog.page()?.listenerCount("dialog") ?? 0);
      // Dismissing `beforeunload` would cancel the navigation that the code asked for.
      const accept = this.policy === "accept" || dialog.type() === "beforeunload";
      const outcome = `${what} was ${accept ? "accepted" : "dismissed"}`;
      let note = "";
      if (listeners) {
        say(`${what} went to your listener.\n`);
        note = `${outcome}: your listener did not answer it.\n`;
      } else if (isRunning()) {
        say(`${outcome} by the space's policy. See help().\n`);
      } else {
        note = `${outcome} by the space's policy.\n`; // Another namespace may be at work here, and goes first.
      }
      if (note) await sleep(GRACE_MS);
      await (accept ? dialog.accept(this.promptText ?? dialog.defaultValue()) : dialog.dismiss()).then(
        () => note && say(note),
        () => {}, // Somebody else has answered.
      );
    });
  }
}

module.exports = { Dialogs };
