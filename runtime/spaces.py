"""All of a browser's task spaces."""

import asyncio
import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.async_api import Browser

from . import chromium, profile
from .final_state import read_tabs
from .inpage import WATCHER
from .mistake import Mistake
from .rules import Rules
from .snapshot import Numbers
from .space import Space
from .tab import Tab
from .turns import Turns
from .wire import Message

MAX_SPACES = 64


class Spaces:
    def __init__(self, browser: Browser, rules: Rules, ledger: Path, images: Path) -> None:
        self.images = images
        self.turns = Turns()
        self._rules = rules
        self.last_used: str | None = None
        self.left_for: dict[str, str] = {}
        """By the space that calls start in: the other one that the last of them chose."""
        self._browser = browser
        self._ledger = ledger
        self._spaces: dict[str, Space] = {}
        self._closed: deque[str] = deque(maxlen=MAX_SPACES)
        self._numbers = Numbers()
        self._creating = asyncio.Lock()

    def tab_counts(self) -> dict[str, int]:
        return {name: len(space.pages) for name, space in self._spaces.items()}

    def was_closed(self, name: str) -> bool:
        return name in self._closed and name not in self._spaces

    def tab_by_identity(self, identity: str | None) -> Tab | None:
        """The code may hold a page of a space that it has since left."""
        return next(filter(None, (space.by_identity(identity) for space in self._spaces.values())), None)

    def _note_what_is_open(self) -> None:
        """If this daemon dies, the next one tells its first caller what was lost."""
        if self._browser.is_connected():
            with suppress(OSError):
                self._ledger.write_text(json.dumps(list(self._spaces)))

    async def get(self, name: str, **options: Any) -> Space:
        """`options` are arguments to `new_context`, for a space that has to be made."""
        if name not in self._spaces:
            if not name.strip() or len(name) > 200:
                raise Mistake("A space's name must have 1 to 200 characters.")
            async with self._creating:
                if name not in self._spaces:
                    self._spaces[name] = await self._create(name, options)
                    self._note_what_is_open()
        space = self._spaces[name]
        # A saved login is only where a space starts from, and every heredoc may name it again.
        if any(space.options.get(key) != value for key, value in options.items() if key != "storage_state"):
            raise Mistake(f"Space {name!r} is open already, without those options. Choose a new name.")
        return space

    async def _create(self, name: str, chosen: dict[str, Any]) -> Space:
        if len(self._spaces) >= MAX_SPACES:
            raise Mistake(f"{MAX_SPACES} spaces are open, which is the limit. Close one first.")
        wait = self._rules.element_timeout_ms
        if name == "default" and chromium.attached_to():
            return Space(name, self._browser.contexts[0], self._numbers, wait, borrowed=True)
        if name == "default" and profile.folder():
            return await self._open_profile(wait)
        options = {"no_viewport": chromium.headed() or None, **self._rules.context, **chosen}
        if login := options.get("storage_state"):
            try:
                options["storage_state"] = json.loads(Path(login).read_bytes())
            except (OSError, ValueError) as error:
                raise Mistake(f"Cannot read the saved login {login}: {error}") from error
        context = await self._browser.new_context(**options)
        await context.add_init_script(WATCHER)
        space = Space(name, context, self._numbers, wait, borrowed=False)
        space.options = options
        context.on("close", lambda _: self._forget(space))
        return space

    async def _open_profile(self, wait: float) -> Space:
        """The browser has opened it already, with a blank tab."""
        context = self._browser.contexts[0]
        await context.add_init_script(WATCHER)
        for page in context.pages:
            await page.evaluate(WATCHER)
        space = Space("default", context, self._numbers, wait, borrowed=False)
        space.options = self._rules.context
        return space

    def _forget(self, space: Space) -> None:
        space.closed = True
        self._closed.append(space.name)
        self._spaces.pop(space.name, None)  # Not noted: a dying browser closes every space in this way.

    async def close(self, name: str) -> None:
        if name not in self._spaces:
            raise Mistake(f"There is no space {name!r}. The spaces are {list(self._spaces)}.")
        if name == "default" and (chromium.attached_to() or profile.folder()):
            raise Mistake("The space 'default' is the browser's own profile, and stays open.")
        await self._spaces[name].context.close()
        self._note_what_is_open()

    async def final_state(self, secrets: Sequence[str]) -> Message:
        """Every tab, the current one first, and the context that holds that one."""
        spaces = sorted(self._spaces.values(), key=lambda space: space.name != self.last_used)
        if not spaces:
            return await read_tabs([], secrets)
        current = (await spaces[0].current()).page
        others = [page for space in spaces for page in space.pages if page is not current]
        return await read_tabs([current, *others], secrets) | {
            "context": (await spaces[0].place())["context"]
        }
