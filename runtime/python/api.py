"""The names that an agent's code finds in scope: `task_spaces`, `browser`, `page` and `help`."""

import asyncio
import base64
import os
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import EllipsisType
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Locator, Page

from ..images import MAX_INPUT_BYTES
from ..internals import guid, selector
from ..masking import without_logins
from ..wire import Message
from .dialogs import Dialogs

Ask = Callable[..., Awaitable[Any]]
REFERENCE = Path(__file__).with_name("reference.md")


class Record(dict[str, Any]):
    """A dict whose keys read as attributes too, as they do in JavaScript."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Api:
    """Keeps `page` pointing at the current tab, on this namespace's own connection."""

    def __init__(self, connection: Browser, ask: Ask, variables: dict[str, Any]) -> None:
        self.ask = ask
        self._connection = connection
        self._variables = variables
        self._dialogs: dict[BrowserContext, Dialogs] = {}
        self._timeouts: dict[BrowserContext, list[float]] = {}
        self._tab: str | None = None
        self._running = False
        variables.update(task_spaces=TaskSpaces(self), browser=Tabs(self), help=_help)

        async def snapshot(
            page: Page,
            scope: str | Locator | None = None,
            *,
            find: str | re.Pattern[str] | None = None,
            viewport: bool = False,
            changes: bool = False,
            urls: bool = False,
            settle: bool = True,
            timeout: float | None = None,
        ) -> str:
            """A compact text view of the page. See help()."""
            view = {
                "viewport": viewport,
                "changes": changes,
                "urls": urls,
                "settle": settle,
                "timeout": timeout,
            }
            return str(
                await ask("snapshot", tab=guid(page), scope=_selector(scope), find=_wanted(find), **view)
            )

        async def scroll(page: Page, scope: str | Locator | None = None, *, by: float | None = None) -> bool:
            """Scroll the page's main area or a part of it, and say whether anything moved. See help()."""
            return bool(await ask("scroll", tab=guid(page), scope=_selector(scope), by=by))

        async def settle(page: Page, *, timeout: float | None = None) -> bool:
            """Wait until the page has finished what it was doing, and say whether it has. See help()."""
            return bool(await ask("settle", tab=guid(page), timeout=timeout))

        async def info(page: Page) -> Record:
            """The page's `url` and `title`."""
            return Record(url=without_logins(page.url), title=without_logins(await page.title()))

        for method in (snapshot, scroll, settle, info):
            setattr(Page, method.__name__, method)

    async def begin_round(self, place: Message) -> None:
        self._running = True
        await self.arrive(place)

    async def arrive(self, place: Message) -> None:
        if place["tab"] != self._tab:  # Otherwise `page` stays whatever the code last made it.
            await self._follow(place)
        for context in self._dialogs:
            if guid(context) == place["context"]:
                self._apply_settings(context, place)

    def _apply_settings(self, context: BrowserContext, place: Message) -> None:
        dialogs = self._dialogs[context]
        dialogs.policy, dialogs.prompt_text = place["dialogs"], place["prompt_text"]
        if self._timeouts.get(context) != place["timeouts"]:  # Otherwise the code's own defaults stay.
            element_ms, navigation_ms = self._timeouts[context] = place["timeouts"]
            context.set_default_timeout(element_ms)
            context.set_default_navigation_timeout(navigation_ms)

    def end_round(self) -> None:
        self._running = False

    async def move(self, method: str, **args: Any) -> Page:
        return await self._follow(await self.ask(method, **args))

    async def _follow(self, place: Message) -> Page:
        page = await self._find(place["tab"])
        context = page.context
        if context not in self._dialogs:
            self._dialogs[context] = Dialogs(context, lambda: self._running)
        self._apply_settings(context, place)
        self._tab = place["tab"]
        self._variables["page"] = page
        return page

    async def _find(self, tab: str) -> Page:
        """The daemon's word about a new tab can arrive before Playwright's own."""
        for _ in range(5000):
            for context in self._connection.contexts:
                for page in context.pages:
                    if guid(page) == tab:
                        return page
            if not self._connection.is_connected():
                raise Error("This namespace's connection to the browser is closed. Start a new one.")
            await asyncio.sleep(0.001)
        raise Error("The current tab has closed.")


class TaskSpaces:
    """Isolated sets of tabs and cookies. See help()."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def use_or_create(
        self,
        name: str,
        *,
        storage_state: str | Path | None = None,
        dialogs: str | None = None,
        prompt_text: str | None = None,
        element_timeout: float | None = None,
        ignore_https_errors: bool = False,
        http_credentials: dict[str, str] | None = None,
    ) -> Record:
        await self._api.move(
            "use_or_create",
            name=name,
            storage_state=os.path.abspath(storage_state) if storage_state else None,
            dialogs=dialogs,
            prompt_text=prompt_text,
            element_timeout=element_timeout,
            ignore_https_errors=ignore_https_errors,
            http_credentials=http_credentials,
        )
        return Record(id=name, name=name)

    async def list(self) -> Any:
        return await self._api.ask("list_spaces")

    async def close(self, name: str | EllipsisType = ...) -> None:
        if not name:
            raise TypeError(f"The space's name is {name!r}. Give a name, or nothing for the current space.")
        await self._api.move("close_space", name=None if name is ... else name)


Tab = int | str | Page | dict[str, Any]


def _identify(tab: Tab) -> object:
    """A look-up that found nothing must not be taken to mean the current tab."""
    if isinstance(tab, Page):
        return guid(tab)
    identity = tab.get("id") if isinstance(tab, dict) else tab
    if identity is None:
        raise TypeError(f"{tab!r} is no tab. Give an `id` from `browser.list_tabs()`.")
    return identity


def _selector(scope: str | Locator | None) -> str | None:
    return selector(scope) if isinstance(scope, Locator) else scope


def _wanted(find: str | re.Pattern[str] | None) -> object:
    if isinstance(find, re.Pattern):
        letters = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
        return {"source": find.pattern, "flags": "".join(key for key in letters if find.flags & letters[key])}
    if not isinstance(find, str | None):
        raise TypeError("`find` is a text, or a pattern from `re.compile`.")
    return find


class Tabs:
    """The tabs of the current space. See help()."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def open_or_reuse_tab(self, url: str, wait: bool = True, timeout: float | None = None) -> Page:
        return await self._api.move("open_or_reuse_tab", url=url, wait=wait, timeout=timeout)

    async def list_tabs(self) -> Any:
        return await self._api.ask("list_tabs")

    async def switch_tab(self, tab: Tab) -> Page:
        return await self._api.move("switch_tab", tab=_identify(tab))

    async def close_tab(self, tab: Tab | EllipsisType = ...) -> None:
        await self._api.move("close_tab", tab=None if tab is ... else _identify(tab))

    async def show(self, image: bytes | str | Path) -> None:
        if isinstance(image, bytes):
            await self._api.ask("show", data=base64.b64encode(image[: MAX_INPUT_BYTES + 1]).decode())
        else:
            await self._api.ask("show", path=os.path.abspath(image))

    async def start_trace(self) -> None:
        await self._api.ask("start_trace")

    async def stop_trace(self, path: str | Path) -> None:
        await self._api.ask("stop_trace", path=os.path.abspath(path))


def _help(thing: object = None) -> None:
    """Print the reference, or the documentation of `thing`."""
    if thing is None:
        sys.stdout.write(REFERENCE.read_text())
    else:
        import pydoc

        print(pydoc.plain(pydoc.render_doc(thing)))
