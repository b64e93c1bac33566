"""Answer JavaScript dialogs such as `confirm()`, so that no call hangs on an open one.

This runs in the worker and not in the daemon, because only the worker can tell whether the agent's code has a
dialog listener of its own.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Dialog, Error

from ..internals import listener_count
from .tracebacks import write_stderr

ANSWER_DELAY_S = 2.0


class DialogHandler:
    """Accepts or dismisses each dialog in one browser context, unless another listener answers it first."""

    def __init__(self, context: BrowserContext, is_running: Callable[[], bool]) -> None:
        self.policy = "dismiss"
        self.prompt_text: str | None = None
        self._context = context
        self._is_running = is_running
        self._answer_tasks: set[asyncio.Task[None]] = set()
        context.on("dialog", self._on_dialog)

    def _on_dialog(self, dialog: Dialog) -> None:
        description = f"[dialog] {dialog.type} {json.dumps(dialog.message[:300], ensure_ascii=False)}"
        other_listeners = listener_count(self._context, "dialog") - 1
        if dialog.page:
            other_listeners += listener_count(dialog.page, "dialog")
        # Dismissing `beforeunload` would cancel the navigation that the code asked for.
        accept = self.policy == "accept" or dialog.type == "beforeunload"
        outcome = f"{description} was {'accepted' if accept else 'dismissed'}"
        if other_listeners:
            write_stderr(f"{description} went to your listener.\n")
            answer = self._answer(
                dialog, accept, ANSWER_DELAY_S, f"{outcome}: your listener did not answer it.\n"
            )
        elif self._is_running():
            write_stderr(f"{outcome} by the space's policy. See help().\n")
            answer = self._answer(dialog, accept, 0, "")
        else:  # Another namespace may be running code in this space, so let that one answer first.
            answer = self._answer(dialog, accept, ANSWER_DELAY_S, f"{outcome} by the space's policy.\n")
        task = asyncio.create_task(answer)
        self._answer_tasks.add(task)
        task.add_done_callback(self._answer_tasks.discard)

    async def _answer(self, dialog: Dialog, accept: bool, delay: float, note: str) -> None:
        """Answer the dialog after `delay` seconds and print `note`, unless it has been answered by then."""
        await asyncio.sleep(delay)
        text = dialog.default_value if self.prompt_text is None else self.prompt_text
        with suppress(Error):  # Somebody else has answered.
            if accept:
                await dialog.accept(text)
            else:
                await dialog.dismiss()
            write_stderr(note)
