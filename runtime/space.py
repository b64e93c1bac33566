"""A task space: one isolated browser context, its numbered tabs, and which of them is current."""

import asyncio
import itertools
import re
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, Error, Page

from . import chromium, snapshot
from .internals import guid
from .traffic import Traffic

ACTION_TIMEOUT_MS = 8_000
NAVIGATION_TIMEOUT_MS = 30_000
TITLE_TIMEOUT_S = 2.0
REMEMBERED_SCOPES = 8
BLANK = "about:blank"


class Mistake(Exception):
    """The agent's code asked for something that cannot be done. The message is for the agent."""


class Space:
    def __init__(self, name: str, context: BrowserContext, settle: bool = False) -> None:
        self.name = name
        self.context = context
        self.dialogs = "dismiss"
        self.tabs: dict[int, Page] = {}
        self._numbers = itertools.count(1)
        self._recent: list[Page] = []
        self._crashed: set[Page] = set()
        self._snapshots: dict[Page, dict[str | None, tuple[list[snapshot.Node], frozenset[str]]]] = {}
        self._traffic = Traffic(context) if settle else None
        self._opening = asyncio.Lock()
        context.set_default_timeout(ACTION_TIMEOUT_MS)
        context.set_default_navigation_timeout(NAVIGATION_TIMEOUT_MS)
        context.on("page", self._adopt)
        for page in context.pages:
            self._adopt(page)

    def _adopt(self, page: Page) -> None:
        number = next(self._numbers)
        self.tabs[number] = page

        def forget(_: Page) -> None:
            del self.tabs[number]
            self._recent = [other for other in self._recent if other is not page]
            self._crashed.discard(page)
            self._snapshots.pop(page, None)

        page.on("close", forget)
        page.on("crash", lambda crashed: self._crashed.add(crashed))

    async def close_crashed(self) -> list[str]:
        """Close the tabs whose renderer died, and return their URLs."""
        crashed = list(self._crashed)
        for page in crashed:
            await page.close()
        return [page.url for page in crashed]

    async def current(self) -> Page:
        """A space always has a current tab, so that `page` is always a real one."""
        async with self._opening:
            if not self._recent:
                # An attached browser's tabs are the user's, and are touched only when asked for.
                spare = [] if chromium.attached_to() else list(self.tabs.values())
                self._recent.append(spare[-1] if spare else await self.context.new_page())
        return self._recent[-1]

    async def place(self) -> dict[str, Any]:
        """What a worker needs to find this space and its current tab on its own connection."""
        tab = guid(await self.current())
        return {
            "space": self.name,
            "context": guid(self.context),
            "tab": tab,
            "dialogs": self.dialogs,
            "timeouts": [ACTION_TIMEOUT_MS, NAVIGATION_TIMEOUT_MS],
        }

    def has(self, identity: str) -> bool:
        return any(guid(page) == identity for page in self.tabs.values())

    async def find(self, tab: int | str | None) -> Page:
        """A tab by its number or its Playwright identity; None is the current one."""
        if tab is None:
            return await self.current()
        by_identity = str(tab).startswith("page@")
        # A worker can hear of a new tab before we do, so an identity that we lack may be on its way.
        for _ in range(200 if by_identity else 1):
            for number, page in self.tabs.items():
                if str(tab) in (str(number), guid(page)):
                    return page
            await asyncio.sleep(0.01)
        named = "such tab" if by_identity else f"tab {tab}"
        raise Mistake(f"Space {self.name!r} has no {named}. Its tabs are {list(self.tabs)}.")

    async def switch_tab(self, tab: int | str) -> None:
        page = await self.find(tab)
        self._recent = [*(other for other in self._recent if other is not page), page]
        if chromium.headed() or chromium.attached_to():
            await page.bring_to_front()

    async def open_or_reuse_tab(self, url: str, wait: bool) -> None:
        if not re.match(r"[a-z][a-z0-9+.-]*://|about:|data:|blob:", url, re.IGNORECASE):
            raise Mistake(f"{url!r} is not a full URL. Start it with https:// or http://.")
        for page in self.tabs.values():
            if page.url.removesuffix("/") == url.removesuffix("/"):
                await self.switch_tab(guid(page))
                if wait:
                    await page.wait_for_load_state("load")
                return
        page = await self.current()
        fresh = page.url != BLANK
        if fresh:
            page = await self.context.new_page()
        try:
            await page.goto(url, wait_until="load" if wait else "commit")
        except Error:
            if fresh:
                await page.close()
            raise
        await self.switch_tab(guid(page))

    async def close_tab(self, tab: int | str | None) -> None:
        await (await self.find(tab)).close()

    async def list_tabs(self) -> list[dict[str, Any]]:
        current = await self.current()

        async def describe(number: int, page: Page) -> dict[str, Any]:
            title = "(not responding)"
            with suppress(TimeoutError, Error):
                title = await asyncio.wait_for(page.title(), TITLE_TIMEOUT_S)
            return {"id": number, "url": page.url, "title": title, "current": page is current}

        return list(await asyncio.gather(*itertools.starmap(describe, self.tabs.items())))

    async def snapshot(self, tab: str, scope: str | None, changes: bool, urls: bool) -> str:
        page = await self.find(tab)
        if self._traffic:
            await self._traffic.settled()
        if scope is None:
            nodes = await page.aria_snapshot_json(mode="ai")
        else:
            by_ref = re.fullmatch(r"(?:aria-ref=)?((?:f\d+)?e\d+)", scope)
            locator = page.get_by_ref(by_ref[1]) if by_ref else page.locator(scope)
            if by_ref and not await locator.count():
                raise Mistake(f"Ref {by_ref[1]} is stale: the page has no such element now.")
            await locator.wait_for(state="attached")
            nodes = await locator.aria_snapshot_json(mode="ai")
            # Only the latest snapshot's refs resolve. An element keeps its ref, so a full one restores them.
            await page.aria_snapshot_json(mode="ai", timeout=ACTION_TIMEOUT_MS)
        view = nodes, await _editable_refs(page, nodes)
        earlier = self._snapshots.setdefault(page, {})
        before = earlier.pop(scope, None)
        earlier[scope] = view
        if len(earlier) > REMEMBERED_SCOPES:
            del earlier[next(iter(earlier))]
        text = snapshot.render(*view, urls)
        return snapshot.changes(snapshot.render(*before, urls), text) if changes and before else text


async def _editable_refs(page: Page, nodes: list[snapshot.Node]) -> frozenset[str]:
    """The tree does not mark a bare `contenteditable`, which is how many editors are built."""
    hosts = "[contenteditable]:not([contenteditable=false], [role], body)"
    found: set[str] = set()
    with suppress(Error):  # A frame may go while we look.
        for frame in page.frames:
            if frame.url and await frame.locator(hosts).count():
                refs = list(snapshot.roleless_refs(nodes))
                checks = (page.get_by_ref(ref).and_(page.locator(hosts)).count() for ref in refs)
                found = {ref for ref, count in zip(refs, await asyncio.gather(*checks), strict=True) if count}
                break
    return frozenset(found)
