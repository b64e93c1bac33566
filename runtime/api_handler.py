"""Implement the API that an agent's code calls, such as `page.snapshot` and `browser.switch_tab`.

The worker of each language forwards those calls to the daemon, so they are implemented only once.
"""

import asyncio
import base64
import io
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from . import images
from .api_error import ApiError
from .playwright_errors import explain_error
from .scrolling import scroll
from .settling import MAX_SETTLE_S, SETTLE_TIMEOUT_S
from .snapshot import SnapshotOptions, timeout_to_seconds
from .space import Space
from .space_locks import SpaceLockHolder
from .spaces import Spaces
from .tab import Tab
from .wire import MAX_ELEMENT_TIMEOUT_MS, MIN_ELEMENT_TIMEOUT_MS, Message

_NOTHING_MOVED = "The scroll moved nothing: there is no more to scroll that way."


def _checked_element_timeout(timeout: object) -> float | None:
    """Return the `element_timeout` option in milliseconds, or None if it is not given."""
    if timeout is None:
        return None
    milliseconds = 1000 * timeout_to_seconds(timeout, default_ms=0)
    if not MIN_ELEMENT_TIMEOUT_MS <= milliseconds <= MAX_ELEMENT_TIMEOUT_MS:
        raise ApiError(
            f"The wait for an element is from {MIN_ELEMENT_TIMEOUT_MS} "
            f"to {MAX_ELEMENT_TIMEOUT_MS:,} milliseconds."
        )
    return milliseconds


class ApiHandler:
    """Handles the API calls of one namespace, and remembers which space that namespace has selected."""

    def __init__(self, spaces: Spaces, initial_space: str) -> None:
        self.space_name = initial_space
        self.lock_holder = SpaceLockHolder(spaces.locks)
        self._spaces = spaces
        self._initial_space = initial_space
        self._space: Space | None = None
        self._has_selected = False
        self._previous_callers_space = spaces.ended_in.pop(initial_space, None)
        """The space that the previous caller ended in. This caller may wrongly expect to start there."""
        self._spaces_left: dict[Space, None] = {}
        """An ordered set of the spaces that the running round has left."""
        self._notes: list[str] = []
        """The messages to print when the round ends."""

    async def space(self) -> Space:
        """Return the selected space. If another caller has closed it, create it again and tell the agent."""
        is_lost = self._space.closed if self._space else self._spaces.was_closed(self.space_name)
        self._space = await self._spaces.get(self.space_name)
        if is_lost:
            self._notes.append(
                f"Space {self.space_name!r} was closed, with its tabs and cookies. It has begun again, "
                "and `page` is a new tab."
            )
        return self._space

    async def _select(self, name: str, **options: Any) -> Space:
        space = await self._spaces.get(name, **options)
        await self.lock_holder.move_to(name)
        if self._space:
            self._spaces_left[self._space] = None
        self._space = space
        self.space_name = name
        self._has_selected = True
        return space

    async def end_of_round_notes(self, acted_on: str | None) -> list[str]:
        """Return the messages to print after a round, such as which tabs navigated or opened.

        `acted_on` is the Playwright id of the tab that the code last acted on.
        """
        lines = []
        # The code has already run, so an error here must not hide its result.
        with suppress(Error, ApiError):
            space = await self.space()
            for other in self._spaces_left:
                if other is space or other.closed:
                    continue
                if report := await other.report_events(acted_on):
                    lines.append(f"In space {other.name!r}: {report[0]}")
            lines += await space.report_events(acted_on)
        left = self._previous_callers_space
        self._previous_callers_space = None
        if left in self._spaces.tab_counts() and not self._has_selected:
            lines.append(
                f"This ran in space {self._initial_space!r}. "
                f"Choose {left!r} again to use the tabs kept there."
            )
        if self.space_name != self._initial_space:
            self._spaces.ended_in[self._initial_space] = self.space_name
        elif self._has_selected:
            self._spaces.ended_in.pop(self._initial_space, None)
        lines = [*self._notes, *lines]
        self._notes = []
        self._spaces_left = {}
        return lines

    async def handle(self, method: str, args: Message) -> Any:
        """Carry out one API call from a worker, and return its result."""
        match method:
            case "snapshot":
                tab = await self._tab(args.pop("tab"))
                return await tab.snapshotter.take(SnapshotOptions(**args), await self._element_wait_s())
            case "scroll":
                return await self._scroll(await self._tab(args["tab"]), args["scope"], args["by"])
            case "settle":
                return await self._settle(await self._tab(args["tab"]), args.get("timeout"))
            case "explain":
                failed_tab = self._spaces.tab_by_identity(args["tab"])
                if failed_tab and "net::" in args["message"]:
                    await failed_tab.wait_for_error_page()
                return explain_error(args["message"])
            case "show":
                image_lines = await asyncio.to_thread(self._store_image, **args)
                self._notes += image_lines
                return None
            case "list_spaces":
                return [
                    {"name": name, "tabs": count, "current": name == self.space_name}
                    for name, count in self._spaces.tab_counts().items()
                ]
            case "list_tabs":
                space = await self.space()
                return await space.list_tabs()
            case _:
                space = await self._handle_space_call(method, args)
                self._spaces.last_used = space.name
                return await space.place()  # The current tab may have changed, and `page` has to follow it.

    async def _handle_space_call(self, method: str, args: Message) -> Space:
        """Carry out an API call that changes a space or its tabs, and return the space now selected."""
        match method:
            case "use_or_create":
                space = await self._use_or_create(**args)
            case "close_space":
                name = args.get("name") or self.space_name
                await self._spaces.close(name)
                if name == self.space_name:
                    space = await self._select(self._initial_space)
                else:
                    space = await self.space()
            case "open_or_reuse_tab" | "switch_tab" | "close_tab":
                space = await self.space()
                await getattr(space, method)(**args)
            case "start_trace":
                space = await self.space()
                await space.context.tracing.start(screenshots=True, snapshots=True)
            case "stop_trace":
                space = await self.space()
                await space.context.tracing.stop(path=args["path"])
            case _:
                raise ApiError(f"There is no request {method!r}.")
        return space

    def _store_image(self, data: str = "", path: str | None = None) -> list[str]:
        """Store an image, given as a path or as base64 `data`, and return the lines that announce it."""
        try:
            with open(path, "rb") if path else io.BytesIO(base64.b64decode(data)) as file:
                return images.store(file.read(images.MAX_INPUT_BYTES + 1), self._spaces.image_folder)
        except OSError as error:
            raise ApiError(f"Cannot show {path or 'the image'}: {error.strerror}.") from error

    async def _tab(self, identity: str) -> Tab:
        if tab := self._spaces.tab_by_identity(identity):
            return tab
        space = await self.space()
        return await space.find(identity)

    async def _element_wait_s(self) -> float:
        return (await self.space()).element_timeout_ms / 1000

    async def _scroll(self, tab: Tab, scope: str | None, pixels: object) -> bool:
        moved = await scroll(tab, scope, pixels, await self._element_wait_s())
        self._notes = [note for note in self._notes if note != _NOTHING_MOVED]
        if not moved:
            self._notes.append(_NOTHING_MOVED)
        return moved

    async def _settle(self, tab: Tab, timeout: object) -> bool:
        timeout_s = timeout_to_seconds(timeout, default_ms=1000 * SETTLE_TIMEOUT_S)
        max_total_s = timeout_to_seconds(timeout, default_ms=1000 * MAX_SETTLE_S)
        busy = await tab.activity.settle(timeout_s, max_total_s)
        self._notes = [note for note in self._notes if not note.startswith("The page was still busy")]
        if busy:
            self._notes.append(f"The page was still busy: {busy}")
        return busy is None

    async def _use_or_create(
        self, name: str, dialogs: str | None, prompt_text: object, element_timeout: object, **options: Any
    ) -> Space:
        if dialogs not in (None, "accept", "dismiss"):
            raise ApiError("dialogs must be 'accept' or 'dismiss'.")
        if prompt_text is not None and not (isinstance(prompt_text, str) and dialogs == "accept"):
            raise ApiError("A prompt's text is a string, and goes with dialogs 'accept'.")
        wait_ms = _checked_element_timeout(element_timeout)
        login = options.get("http_credentials")
        if login and not (isinstance(login, dict) and {"username", "password"} <= login.keys()):
            raise ApiError("HTTP credentials are a `username` and a `password`, and may have an `origin`.")
        space = await self._select(name, **{key: value for key, value in options.items() if value})
        if dialogs:
            space.dialogs = dialogs
            space.prompt_text = prompt_text
        if wait_ms:
            space.set_element_timeout(wait_ms)
        return space
