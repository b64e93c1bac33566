"""A namespace's stay in the browser: its chosen space, its requests, and what its rounds are told."""

import asyncio
import base64
import io
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from . import images
from .failures import explain
from .mistake import Mistake
from .scrolling import scroll
from .settling import LIMIT_S, LONGEST_S
from .snapshot import View, seconds
from .space import Space
from .spaces import Spaces
from .tab import Tab
from .turns import Turn
from .wire import Message

LONGEST_ELEMENT_TIMEOUT_MS = 600_000
_NOTHING_MOVED = "The scroll moved nothing: there is no more to scroll that way."


class Visit:
    def __init__(self, spaces: Spaces, home: str) -> None:
        self.space_name = home
        self.turn = Turn(spaces.turns)
        self._spaces, self._home = spaces, home
        self._space: Space | None = None
        self._has_chosen = False
        self._left_behind = spaces.left_for.pop(home, None)
        """The space that the last caller ended in, which this one may take itself to be in."""
        self._others: dict[Space, None] = {}
        self._notes: list[str] = []

    async def space(self) -> Space:
        """The chosen space, made anew if someone else has closed it."""
        is_lost = self._space.closed if self._space else self._spaces.was_closed(self.space_name)
        self._space = await self._spaces.get(self.space_name)
        if is_lost:
            self._notes.append(
                f"Space {self.space_name!r} was closed, with its tabs and cookies. It has begun again, "
                "and `page` is a new tab."
            )
        return self._space

    async def _enter(self, name: str, **options: Any) -> Space:
        space = await self._spaces.get(name, **options)
        await self.turn.move_to(name)
        if self._space:
            self._others[self._space] = None
        self._space, self.space_name, self._has_chosen = space, name, True
        return space

    async def news(self, acted_on: str | None) -> list[str]:
        """The lines that end a round."""
        lines = []
        with suppress(Error, Mistake):  # The code has run, so its caller must hear how it went.
            space = await self.space()
            for other in self._others:
                if other is not space and not other.closed:
                    lines += [f"In space {other.name!r}: {line}" for line in (await other.news(acted_on))[:1]]
            lines += await space.news(acted_on)
        left, self._left_behind = self._left_behind, None
        if left in self._spaces.tab_counts() and not self._has_chosen:
            lines.append(
                f"This ran in space {self._home!r}. Choose {left!r} again to use the tabs kept there."
            )
        if self.space_name != self._home:
            self._spaces.left_for[self._home] = self.space_name
        elif self._has_chosen:
            self._spaces.left_for.pop(self._home, None)
        notes, self._notes, self._others = self._notes, [], {}
        return [*notes, *lines]

    async def serve(self, method: str, args: Message) -> Any:
        """Answer a worker of any language. A request that may change the current tab gets the new place."""
        match method:
            case "snapshot":
                tab = await self._tab(args.pop("tab"))
                return await tab.camera.take(View(**args), await self._element_wait_s())
            case "scroll":
                return await self._scroll(await self._tab(args["tab"]), args["scope"], args["by"])
            case "settle":
                return await self._settle(await self._tab(args["tab"]), args.get("timeout"))
            case "explain":
                if "net::" in args["message"] and (failed := self._spaces.tab_by_identity(args["tab"])):
                    await failed.after_failure()
                return explain(args["message"])
            case "show":
                return self._notes.extend(await asyncio.to_thread(self._show, **args))
            case "list_spaces":
                counts = self._spaces.tab_counts().items()
                return [{"name": name, "tabs": n, "current": name == self.space_name} for name, n in counts]
            case "use_or_create":
                space = await self._use_or_create(**args)
            case "close_space":
                name = args.get("name") or self.space_name
                await self._spaces.close(name)
                space = await (self._enter(self._home) if name == self.space_name else self.space())
            case "list_tabs":
                return await (await self.space()).list_tabs()
            case "open_or_reuse_tab" | "switch_tab" | "close_tab":
                await getattr(space := await self.space(), method)(**args)
            case "start_trace":
                await (space := await self.space()).context.tracing.start(screenshots=True, snapshots=True)
            case "stop_trace":
                await (space := await self.space()).context.tracing.stop(path=args["path"])
            case _:
                raise Mistake(f"There is no request {method!r}.")
        self._spaces.last_used = space.name
        return await space.place()

    def _show(self, data: str = "", path: str | None = None) -> list[str]:
        try:
            with open(path, "rb") if path else io.BytesIO(base64.b64decode(data)) as file:
                return images.keep(file.read(images.MAX_INPUT_BYTES + 1), self._spaces.images)
        except OSError as error:
            raise Mistake(f"Cannot show {path or 'the image'}: {error.strerror}.") from error

    async def _tab(self, identity: str) -> Tab:
        return self._spaces.tab_by_identity(identity) or await (await self.space()).find(identity)

    async def _element_wait_s(self) -> float:
        return (await self.space()).element_timeout_ms / 1000

    async def _scroll(self, tab: Tab, scope: str | None, pixels: object) -> bool:
        moved = await scroll(tab, scope, pixels, await self._element_wait_s())
        self._notes = [note for note in self._notes if note != _NOTHING_MOVED]
        if not moved:
            self._notes.append(_NOTHING_MOVED)
        return moved

    async def _settle(self, tab: Tab, timeout: object) -> bool:
        busy = await tab.activity.settle(seconds(timeout, 1000 * LIMIT_S), seconds(timeout, 1000 * LONGEST_S))
        self._notes = [note for note in self._notes if not note.startswith("The page was still busy")]
        if busy:
            self._notes.append(f"The page was still busy: {busy}")
        return busy is None

    async def _use_or_create(
        self, name: str, dialogs: str | None, prompt_text: object, element_timeout: object, **options: Any
    ) -> Space:
        if dialogs not in (None, "accept", "dismiss"):
            raise Mistake("dialogs must be 'accept' or 'dismiss'.")
        if prompt_text is not None and not (isinstance(prompt_text, str) and dialogs == "accept"):
            raise Mistake("A prompt's text is a string, and goes with dialogs 'accept'.")
        wait_ms = None if element_timeout is None else 1000 * seconds(element_timeout, 0)
        if wait_ms is not None and not 100 <= wait_ms <= LONGEST_ELEMENT_TIMEOUT_MS:
            raise Mistake(
                f"The wait for an element is from 100 to {LONGEST_ELEMENT_TIMEOUT_MS:,} milliseconds."
            )
        login = options.get("http_credentials")
        if login and not (isinstance(login, dict) and {"username", "password"} <= login.keys()):
            raise Mistake("HTTP credentials are a `username` and a `password`, and may have an `origin`.")
        space = await self._enter(name, **{key: value for key, value in options.items() if value})
        if dialogs:
            space.dialogs, space.prompt_text = dialogs, prompt_text
        if wait_ms:
            space.set_element_timeout(wait_ms)
        return space
