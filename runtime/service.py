"""What the daemon does for its clients, once it has a browser."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Browser, Error

from . import VERSION, chromium, images, profile
from .executor import EXECUTORS
from .home import Home
from .link import Link
from .mistake import Mistake
from .namespace import Namespace
from .rules import Rules
from .spaces import Spaces
from .wire import Message
from .workers import Pool


class Service:
    def __init__(self, home: Home, browser: Browser, endpoint: str, pool: Pool, rules: Rules) -> None:
        self._home, self._browser, self._endpoint, self._pool, self._rules = (
            home,
            browser,
            endpoint,
            pool,
            rules,
        )
        ledger = Path(home.file("open.json"))
        self._news = _what_was_lost(ledger)
        self._spaces = Spaces(browser, rules, ledger, images.folder_of(home))
        self._namespaces: dict[Link, Namespace] = {}
        self._kept: Namespace | None = None

    async def handle(self, link: Link, request: Message) -> Message:
        try:
            match request["op"]:
                case "open":
                    return self._refusal(request) or {"status": "ok"}
                case "run":
                    return self._refusal(request) or {"status": await self._run(link, request)}
                case "complete" | "is_whole":
                    value = await self._namespace(link, request).query(request["op"], request["text"])
                    return {"status": "ok", "value": value}
                case "unfinished":
                    self._namespace(link, request).note_unfinished(request, self._rules.journal)
                    return {"status": "ok"}
                case "warm":
                    await (await self._spaces.get("default")).current()
                    await asyncio.shield(self._pool.warm(self._rules.language))
                    return self._status()
                case "final_state":
                    await self._end_namespaces()
                    return self._status() | await self._spaces.final_state(request["secrets"])
                case _:
                    return self._status()
        except Mistake as error:
            return {"status": "refused", "reason": str(error)}
        except (Error, OSError) as error:
            if not self._browser.is_connected():
                raise ConnectionError("The browser has gone.") from error
            return {"status": "unavailable", "reason": str(error)}

    def interrupt(self, link: Link) -> None:
        if namespace := self._namespaces.get(link):
            namespace.stop("interrupted")

    def release(self, link: Link) -> None:
        namespace = self._namespaces.pop(link, None)
        if namespace and namespace is not self._kept:
            namespace.close()

    def _refusal(self, request: Message) -> Message | None:
        reason = self._rules.refusal(request["front_end"], request["language"], request.get("tty", False))
        return {"status": "refused", "reason": reason} if reason else None

    def _namespace(self, link: Link, request: Message) -> Namespace:
        if link not in self._namespaces:
            if request["language"] not in EXECUTORS:
                raise Mistake(f"There is no executor for {request['language']}.")
            namespace = Namespace(self._pool, self._spaces, request["language"], request["space"])
            if self._rules.keep_variables and request["front_end"] == "heredoc":
                namespace = self._kept = self._kept or namespace
            self._namespaces[link] = namespace
        return self._namespaces[link]

    async def _run(self, link: Link, request: Message) -> str:
        namespace = self._namespace(link, request)
        async with namespace.turn:
            if link.closed:
                return "interrupted"
            namespace.sink = link.output
            if self._news:
                namespace.tell(self._news)
                self._news = None
            return await namespace.run(request, self._rules.journal)

    async def _end_namespaces(self) -> None:
        for link, namespace in list(self._namespaces.items()):
            namespace.stop("interrupted")
            async with namespace.turn:
                self.release(link)
        if self._kept:
            self._kept.close()
            self._kept = None

    def _status(self) -> Message:
        return {
            "status": "ok",
            "version": VERSION,
            "pid": os.getpid(),
            "workers": self._pool.pids(),
            "browser": self._browser.version,
            "endpoint": self._endpoint,
            "headed": chromium.headed(),
            "attached": chromium.attached_to(),
            "profile": str(profile.folder() or "") or None,
            "spaces": self._spaces.tab_counts(),
        }


def _what_was_lost(ledger: Path) -> str | None:
    with suppress(OSError, ValueError):
        if names := json.loads(ledger.read_text()):
            return (
                "The browser had ended (it was killed, crashed or sat idle) and has been restarted. "
                f"The tabs, cookies and variables of these spaces were lost: {', '.join(names)}."
            )
    return None
