// Answer JavaScript dialogs such as `confirm()`, so that no call hangs on an open one. This runs in the worker and not
// in the daemon, because only the worker can tell whether the agent's code has a dialog listener of its own.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");

const { writeStderr } = require("./errors");

const ANSWER_DELAY_MS = 2000;

/** Accepts or dismisses each dialog in one browser context, unless another listener answers it first. */
class DialogHandler {
  policy = "dismiss";
  promptText = null;

  constructor(context, isRunning) {
    context.on("dialog", async (dialog) => {
      const description = `[dialog] ${dialog.type()} ${JSON.stringify(dialog.message().slice(0, 300))}`;
      const otherListeners = context.listenerCount("dialog") - 1 + (dialog.page()?.listenerCount("dialog") ?? 0);
      // Dismissing `beforeunload` would cancel the navigation that the code asked for.
      const accept = this.policy === "accept" || dialog.type() === "beforeunload";
      const outcome = `${description} was ${accept ? "accepted" : "dismissed"}`;
      let note = "";
      if (otherListeners) {
        writeStderr(`${description} went to your listener.\n`);
        note = `${outcome}: your listener did not answer it.\n`;
      } else if (isRunning()) {
        writeStderr(`${outcome} by the space's policy. See help().\n`);
      } else {
        // Another namespace may be running code in this space, so let that one answer first.
        note = `${outcome} by the space's policy.\n`;
      }
      if (note) await sleep(ANSWER_DELAY_MS);
      try {
        if (accept) await dialog.accept(this.promptText ?? dialog.defaultValue());
        else await dialog.dismiss();
      } catch {
        return; // Another listener has answered.
      }
      if (note) writeStderr(note);
    });
  }
}

module.exports = { DialogHandler };
