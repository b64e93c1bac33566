"""All of a browser's task spaces, and the requests that workers of any language make of them."""

import asyncio
import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, Error, Page

from . import chromium
from .rules import Rules
from .space import Mistake, Space
from .wire import Message

MAX_SPACES = 64
FINAL_TEXT_CHARS = 100_000


class Spaces:
    def __init__(self, browser: Browser, rules: Rules, ledger: Path) -> None:
        self.rules = rules
        self.last_used: str | None = None
        self._browser = browser
        self._ledger = ledger
        self._spaces: dict[str, Space] = {}
        self._creating = asyncio.Lock()

    def tab_counts(self) -> dict[str, int]:
        return {name: len(space.tabs) for name, space in self._spaces.items()}

    def _note_what_is_open(self) -> None:
        """If this daemon dies, the next one tells its first caller what was lost."""
        if self._browser.is_connected():
            with suppress(OSError):
                self._ledger.write_text(json.dumps(list(self._spaces)))

    def _is_borrowed(self, name: str) -> bool:
        return name == "default" and chromium.attached_to() is not None

    async def get(self, name: str, storage_state: str | None = None) -> Space:
        if name in self._spaces:
            return self._spaces[name]
        if not name.strip() or len(name) > 200:
            raise Mistake("A space's name must have 1 to 200 characters.")
        async with self._creating:
            if name not in self._spaces:
                self._spaces[name] = await self._create(name, storage_state)
                self._note_what_is_open()
        return self._spaces[name]

    async def _create(self, name: str, storage_state: str | None) -> Space:
        if len(self._spaces) >= MAX_SPACES:
            raise Mistake(f"{MAX_SPACES} spaces are open, which is the limit. Close one first.")
        if self._is_borrowed(name):
            return Space(name, self._browser.contexts[0])
        options = {"no_viewport": chromium.headed() or None, **self.rules.context}
        if login := storage_state or options.get("storage_state"):
            try:
                options["storage_state"] = json.loads(Path(login).read_bytes())
            except (OSError, ValueError) as error:
                raise Mistake(f"Cannot read the saved login {login}: {error}") from error
        context = await self._browser.new_context(**options)
        context.on("close", lambda _: self._forget(name))
        return Space(name, context, self.rules.settle)

    def _forget(self, name: str) -> None:
        self._spaces.pop(name, None)  # Not noted: a dying browser closes every space in this way.

    async def close(self, name: str) -> None:
        if name not in self._spaces:
            raise Mistake(f"There is no space {name!r}. The spaces are {list(self._spaces)}.")
        if self._is_borrowed(name):
            raise Mistake("The space 'default' is the attached browser's own profile, and stays open.")
        await self._spaces[name].context.close()
        self._note_what_is_open()

    async def close_all(self) -> None:
        self.last_used = None
        for name in [name for name in self._spaces if not self._is_borrowed(name)]:
            with suppress(Error, Mistake):
                await self.close(name)

    async def serve(self, selected: str, home_space: str, method: str, args: Message) -> tuple[str, Any]:
        """Answer a worker whose code is in space `selected`. Returns the space that it is in afterwards."""
        if method == "list_spaces":
            counts = self.tab_counts().items()
            return selected, [{"name": name, "tabs": n, "current": name == selected} for name, n in counts]
        if method == "use_or_create":
            if args.get("dialogs") not in (None, "accept", "dismiss"):
                raise Mistake("dialogs must be 'accept' or 'dismiss'.")
            space = await self.get(args["name"], args.get("storage_state"))
            space.dialogs = args.get("dialogs") or space.dialogs
        elif method == "close_space":
            name = args.get("name") or selected
            await self.close(name)
            space = await self.get(home_space if name == selected else selected)
        else:
            space = await self.get(selected)
            if method == "snapshot":  # The code may hold a page of a space that it has since left.
                space = next((each for each in self._spaces.values() if each.has(args["tab"])), space)
            if method in ("list_tabs", "snapshot"):
                return selected, await getattr(space, method)(**args)
            if method in ("open_or_reuse_tab", "switch_tab", "close_tab"):
                await getattr(space, method)(**args)
            elif method == "start_trace":
                await space.context.tracing.start(screenshots=True, snapshots=True)
            elif method == "stop_trace":
                await space.context.tracing.stop(path=args["path"])
        self.last_used = space.name
        return space.name, await space.place()

    async def final_state(self, screenshot: bool) -> Message:
        """Every tab's text, the current one first, and a picture of that one."""
        spaces = sorted(self._spaces.values(), key=lambda space: space.name != self.last_used)
        if not spaces:
            return {"pages": [], "screenshot": None, "context": None}
        current = await spaces[0].current()
        others = [page for space in spaces for page in space.tabs.values() if page is not current]
        pages, picture = await asyncio.gather(
            asyncio.gather(*map(_read, [current, *others])), _picture(current if screenshot else None)
        )
        return {"pages": list(pages), "screenshot": picture, "context": (await spaces[0].place())["context"]}


async def _read(page: Page) -> Message:
    title, texts = "", []
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(5):
            title = await page.title()
            for frame in page.frames:
                texts.append(await frame.evaluate("document.body?.innerText ?? ''"))
    return {"url": page.url, "title": title, "text": "\n".join(map(str, texts))[:FINAL_TEXT_CHARS]}


async def _picture(page: Page | None) -> str | None:
    if page is not None and page.url != "about:blank":
        with suppress(Error):
            return base64.b64encode(await page.screenshot(type="jpeg", quality=45, timeout=5000)).decode()
    return None
