"""Define the names that an agent's code finds in scope: `task_spaces`, `browser`, `page` and `help`.

Agents can read the docstrings and signatures of those objects through `help(thing)`, so a change to them is a
change to the product's output.
"""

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
from ..redaction import redact_logins
from ..wire import Message
from .dialogs import DialogHandler

AskDaemon = Callable[..., Awaitable[Any]]
REFERENCE = Path(__file__).with_name("reference.md")


class Record(dict[str, Any]):
    """A dict whose keys read as attributes too, as they do in JavaScript."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Api:
    """Puts the API's names into a namespace's variables, and keeps `page` pointing at the current tab.

    `ask` forwards an API call to the daemon. A `place` is the daemon's description of the selected space and
    its current tab (see `Space.place`).
    """

    def __init__(self, connection: Browser, ask: AskDaemon, variables: dict[str, Any]) -> None:
        self.ask = ask
        self._connection = connection
        self._variables = variables
        self._dialogs: dict[BrowserContext, DialogHandler] = {}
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
            text = await ask(
                "snapshot", tab=guid(page), scope=_scope_selector(scope), find=_encode_find(find), **view
            )
            return str(text)

        async def scroll(page: Page, scope: str | Locator | None = None, *, by: float | None = None) -> bool:
            """Scroll the page's main area or a part of it, and say whether anything moved. See help()."""
            return bool(await ask("scroll", tab=guid(page), scope=_scope_selector(scope), by=by))

        async def settle(page: Page, *, timeout: float | None = None) -> bool:
            """Wait until the page has finished what it was doing, and say whether it has. See help()."""
            return bool(await ask("settle", tab=guid(page), timeout=timeout))

        async def info(page: Page) -> Record:
            """The page's `url` and `title`."""
            return Record(url=redact_logins(page.url), title=redact_logins(await page.title()))

        for method in (snapshot, scroll, settle, info):
            setattr(Page, method.__name__, method)

    async def begin_round(self, place: Message) -> None:
        self._running = True
        await self.sync_with(place)

    async def sync_with(self, place: Message) -> None:
        """Point `page` at the current tab and apply the space's settings, which other callers can change."""
        if place["tab"] != self._tab:  # Otherwise `page` stays whatever the code last made it.
            await self._bind_page(place)
        for context in self._dialogs:
            if guid(context) == place["context"]:
                self._apply_settings(context, place)

    def _apply_settings(self, context: BrowserContext, place: Message) -> None:
        dialogs = self._dialogs[context]
        dialogs.policy = place["dialogs"]
        dialogs.prompt_text = place["prompt_text"]
        # Set the timeouts only when they change, so that defaults set by the agent's code are not
        # overwritten.
        if self._timeouts.get(context) != place["timeouts"]:
            self._timeouts[context] = place["timeouts"]
            element_ms, navigation_ms = place["timeouts"]
            context.set_default_timeout(element_ms)
            context.set_default_navigation_timeout(navigation_ms)

    def end_round(self) -> None:
        self._running = False

    async def ask_and_follow(self, method: str, **args: Any) -> Page:
        """Make an API call that may change the current tab, point `page` at that tab, and return the page."""
        return await self._bind_page(await self.ask(method, **args))

    async def _bind_page(self, place: Message) -> Page:
        page = await self._wait_for_page(place["tab"])
        context = page.context
        if context not in self._dialogs:
            self._dialogs[context] = DialogHandler(context, lambda: self._running)
        self._apply_settings(context, place)
        self._tab = place["tab"]
        self._variables["page"] = page
        return page

    async def _wait_for_page(self, tab: str) -> Page:
        """Return the page with this Playwright id, waiting for it if need be.

        The daemon can announce a new tab before this worker's own connection has learnt of it.
        """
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
        await self._api.ask_and_follow(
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
        await self._api.ask_and_follow("close_space", name=None if name is ... else name)


TabReference = int | str | Page | dict[str, Any]


def _tab_id(tab: TabReference) -> object:
    """Return the number or id by which the daemon knows a tab.

    None is an error: it usually comes from a look-up that found nothing, and the daemon would take it to mean
    the current tab.
    """
    if isinstance(tab, Page):
        return guid(tab)
    identity = tab.get("id") if isinstance(tab, dict) else tab
    if identity is None:
        raise TypeError(f"{tab!r} is no tab. Give an `id` from `browser.list_tabs()`.")
    return identity


def _scope_selector(scope: str | Locator | None) -> str | None:
    return selector(scope) if isinstance(scope, Locator) else scope


def _encode_find(find: str | re.Pattern[str] | None) -> object:
    """Convert a snapshot's `find` argument to JSON. A pattern is sent as its source and flags."""
    if isinstance(find, re.Pattern):
        letters = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
        flags = "".join(letter for letter, flag in letters.items() if find.flags & flag)
        return {"source": find.pattern, "flags": flags}
    if not isinstance(find, str | None):
        raise TypeError("`find` is a text, or a pattern from `re.compile`.")
    return find


class Tabs:
    """The tabs of the current space. See help()."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def open_or_reuse_tab(self, url: str, wait: bool = True, timeout: float | None = None) -> Page:
        return await self._api.ask_and_follow("open_or_reuse_tab", url=url, wait=wait, timeout=timeout)

    async def list_tabs(self) -> Any:
        return await self._api.ask("list_tabs")

    async def switch_tab(self, tab: TabReference) -> Page:
        return await self._api.ask_and_follow("switch_tab", tab=_tab_id(tab))

    async def close_tab(self, tab: TabReference | EllipsisType = ...) -> None:
        await self._api.ask_and_follow("close_tab", tab=None if tab is ... else _tab_id(tab))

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
