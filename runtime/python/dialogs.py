"""Answer dialogs so that no call hangs on one. Only a worker's listener can share them with the code's."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Dialog, Error

from ..internals import listener_count
from .tracebacks import say

GRACE_S = 2.0


class Dialogs:
    def __init__(self, context: BrowserContext, is_running: Callable[[], bool]) -> None:
        self.policy = "dismiss"
        self.prompt_text: str | None = None
        self._context = context
        self._is_running = is_running
        self._waiting: set[asyncio.Task[None]] = set()
        context.on("dialog", self._opened)

    def _opened(self, dialog: Dialog) -> None:
        what = f"[dialog] {dialog.type} {json.dumps(dialog.message[:300], ensure_ascii=False)}"
        listeners = listener_count(self._context, "dialog") - 1
        listeners += listener_count(dialog.page, "dialog") if dialog.page else 0
        # Dismissing `beforeunload` would cancel the navigation that the code asked for.
        accept = self.policy == "accept" or dialog.type == "beforeunload"
        outcome = f"{what} was {'accepted' if accept else 'dismissed'}"
        if listeners:
            say(f"{what} went to your listener.\n")
            answer = self._answer(dialog, accept, GRACE_S, f"{outcome}: your listener did not answer it.\n")
        elif self._is_running():
            say(f"{outcome} by the space's policy. See help().\n")
            answer = self._answer(dialog, accept, 0, "")
        else:  # Another namespace may be at work in this space, and it has the first word.
            answer = self._answer(dialog, accept, GRACE_S, f"{outcome} by the space's policy.\n")
        task = asyncio.create_task(answer)
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)

    async def _answer(self, dialog: Dialog, accept: bool, delay: float, note: str) -> None:
        await asyncio.sleep(delay)
        text = dialog.default_value if self.prompt_text is None else self.prompt_text
        with suppress(Error):  # Somebody else has answered.
            await (dialog.accept(text) if accept else dialog.dismiss())
            say(note)
