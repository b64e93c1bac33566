"""Create, look up and close the task spaces of one browser."""

import asyncio
import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from playwright.async_api import Browser

from . import chromium, profile
from .api_error import ApiError
from .final_state import read_tabs
from .inpage import WATCHER_SCRIPT
from .rules import Rules
from .snapshot import RefCounter
from .space import Space
from .space_locks import SpaceLock
from .tab import Tab
from .wire import Message

MAX_SPACES = 64


class Spaces:
    def __init__(self, browser: Browser, rules: Rules, open_spaces_file: Path, image_folder: Path) -> None:
        self.image_folder = image_folder
        self.locks: WeakValueDictionary[str, SpaceLock] = WeakValueDictionary()
        """The lock of each space that a round is using or waiting for, by the space's name."""
        self._rules = rules
        self.last_used: str | None = None
        self.ended_in: dict[str, str] = {}
        """Maps the space that calls start in to the different space that the last such call ended in."""
        self._browser = browser
        self._open_spaces_file = open_spaces_file
        self._spaces: dict[str, Space] = {}
        self._closed_names: deque[str] = deque(maxlen=MAX_SPACES)
        self._ref_counter = RefCounter()
        self._creation_lock = asyncio.Lock()

    def tab_counts(self) -> dict[str, int]:
        return {name: len(space.pages) for name, space in self._spaces.items()}

    def was_closed(self, name: str) -> bool:
        return name in self._closed_names and name not in self._spaces

    def tab_by_identity(self, identity: str | None) -> Tab | None:
        """Return the tab with this Playwright id from any space.

        The agent's code may still hold a page of a space that it has since left.
        """
        for space in self._spaces.values():
            if tab := space.by_identity(identity):
                return tab
        return None

    def _save_open_spaces(self) -> None:
        """Write the names of the open spaces to disk.

        If this daemon dies, the next daemon reads them and tells its first caller which spaces were lost.
        """
        if self._browser.is_connected():
            with suppress(OSError):
                self._open_spaces_file.write_text(json.dumps(list(self._spaces)))

    async def get(self, name: str, **options: Any) -> Space:
        """Return the space with this name, and create it if it does not exist.

        `options` are arguments to Playwright's `new_context`. For an existing space they must match those
        that it was created with.
        """
        if name not in self._spaces:
            if not name.strip() or len(name) > 200:
                raise ApiError("A space's name must have 1 to 200 characters.")
            async with self._creation_lock:
                if name not in self._spaces:
                    self._spaces[name] = await self._create(name, options)
                    self._save_open_spaces()
        space = self._spaces[name]
        # A saved login is exempt: it only sets a space's initial state, and every heredoc may pass it again.
        if any(space.options.get(key) != value for key, value in options.items() if key != "storage_state"):
            raise ApiError(f"Space {name!r} is open already, without those options. Choose a new name.")
        return space

    async def _create(self, name: str, chosen_options: dict[str, Any]) -> Space:
        if len(self._spaces) >= MAX_SPACES:
            raise ApiError(f"{MAX_SPACES} spaces are open, which is the limit. Close one first.")
        timeout_ms = self._rules.element_timeout_ms
        if name == "default" and chromium.attached_to():
            return Space(name, self._browser.contexts[0], self._ref_counter, timeout_ms, is_attached=True)
        if name == "default" and profile.folder():
            return await self._open_profile(timeout_ms)
        options = {"no_viewport": chromium.headed() or None, **self._rules.context, **chosen_options}
        if login := options.get("storage_state"):
            try:
                options["storage_state"] = json.loads(Path(login).read_bytes())
            except (OSError, ValueError) as error:
                raise ApiError(f"Cannot read the saved login {login}: {error}") from error
        context = await self._browser.new_context(**options)
        await context.add_init_script(WATCHER_SCRIPT)
        space = Space(name, context, self._ref_counter, timeout_ms, is_attached=False)
        space.options = options
        context.on("close", lambda _: self._forget(space))
        return space

    async def _open_profile(self, timeout_ms: float) -> Space:
        """Return the default space for a persistent profile, whose context and first tab are open already."""
        context = self._browser.contexts[0]
        await context.add_init_script(WATCHER_SCRIPT)
        for page in context.pages:
            await page.evaluate(WATCHER_SCRIPT)
        space = Space("default", context, self._ref_counter, timeout_ms, is_attached=False)
        space.options = self._rules.context
        return space

    def _forget(self, space: Space) -> None:
        space.closed = True
        self._closed_names.append(space.name)
        # The list on disk is not updated here, because a dying browser also closes every space in this way.
        self._spaces.pop(space.name, None)

    async def close(self, name: str) -> None:
        if name not in self._spaces:
            raise ApiError(f"There is no space {name!r}. The spaces are {list(self._spaces)}.")
        if name == "default" and (chromium.attached_to() or profile.folder()):
            raise ApiError("The space 'default' is the browser's own profile, and stays open.")
        await self._spaces[name].context.close()
        self._save_open_spaces()

    async def final_state(self, secrets: Sequence[str]) -> Message:
        """Return the contents of every tab, and the id of the context that holds the current tab.

        The current tab of the space that was used last comes first.
        """
        spaces = sorted(self._spaces.values(), key=lambda space: space.name != self.last_used)
        if not spaces:
            return await read_tabs([], secrets)
        current = (await spaces[0].current()).page
        others = [page for space in spaces for page in space.pages if page is not current]
        state = await read_tabs([current, *others], secrets)
        place = await spaces[0].place()
        return state | {"context": place["context"]}
