"""Find the scope of a snapshot or a scroll: a whole frame, or the elements that a ref or selector matches."""

import itertools
import re
from contextlib import suppress
from typing import Any, Self

from playwright.async_api import Error, Frame, Page

from .api_error import ApiError
from .inpage import ask_engine, hold_matches
from .playwright_errors import stale_ref_message

_tokens = itertools.count()


class Scope:
    """A frame or a part of one, to which requests for the in-page engine (inpage/engine.js) are applied.

    The engine stores the matched elements, and whatever it gathers from them, under this object's token.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._token = next(_tokens)
        self.selector: str | None = None
        """The Playwright selector of the part, or None if the scope is the whole frame."""

    @classmethod
    async def find(cls, page: Page, selector: str | None, wait_s: float) -> Self:
        """Wait up to `wait_s` for a selector or ref to match, and return its scope.

        None means the whole page.
        """
        scope = cls(page.main_frame)
        if selector is None:
            return scope
        selector = await _to_selector(page, selector)
        timeout_ms = round(wait_s * 1000) or 1  # To Playwright, 0 means no timeout.
        try:
            element = await hold_matches(page, selector, scope._token).element_handle(timeout=timeout_ms)
        except Error as error:
            if error.name == "TimeoutError":
                raise ApiError(f"The scope, {selector}, matched nothing in {wait_s:.2g} s.") from None
            # Remove the engine's request from the selector that the message quotes.
            raise Error(re.sub(r" >> bimode=[\w%.-]+( >> nth=0)?", "", error.message)) from None
        try:
            scope.frame = await element.owner_frame() or page.main_frame
        finally:
            await element.dispose()
        scope.selector = selector
        return scope

    async def ask(self, op: str, **arguments: object) -> Any:
        """Send the in-page engine a request about this scope, and return its reply."""
        is_scoped = self.selector is not None
        return await ask_engine(self.frame, op, token=self._token, isScoped=is_scoped, **arguments)


async def _to_selector(page: Page, scope: str) -> str:
    """Turn a bare ref such as `e12` into a Playwright selector. Any other selector is returned unchanged.

    A stale ref raises an error at once, because an element that is gone never gets its ref back.
    """
    match = re.fullmatch(r"(?:aria-ref=)?((?:f\d+)?e\d+)( >> .*)?", scope, re.DOTALL)
    if not match:
        return scope
    ref, rest = match.groups(default="")
    count = 0
    with suppress(Error):  # The ref's frame has gone.
        count = await page.get_by_ref(ref).count()
    if not count:
        raise ApiError(stale_ref_message(ref))
    return f"aria-ref={ref}{rest}"
