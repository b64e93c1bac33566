"""The part of a tab that a snapshot or a scroll is of: a whole frame, or what a ref or a selector matches."""

import itertools
import re
from contextlib import suppress
from typing import Any, Self

from playwright.async_api import Error, Frame, Page

from .failures import stale
from .inpage import ask_engine, holding
from .mistake import Mistake

_tokens = itertools.count()


class Scope:
    """The frame's engine keeps the matched elements, and what it has gathered from them, under a token."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._token = next(_tokens)
        self._is_part = False

    @classmethod
    async def find(cls, page: Page, selector: str | None, wait_s: float) -> Self:
        scope = cls(page.main_frame)
        if selector is None:
            return scope
        selector = await as_selector(page, selector)
        try:
            element = await holding(page, selector, scope._token).element_handle(
                timeout=round(wait_s * 1000) or 1
            )
        except Error as error:
            if error.name == "TimeoutError":
                raise Mistake(f"The scope, {selector}, matched nothing in {wait_s:.2g} s.") from None
            raise Error(re.sub(r" >> bimode=[\w%.-]+( >> nth=0)?", "", error.message)) from None
        try:
            scope.frame = await element.owner_frame() or page.main_frame
        finally:
            await element.dispose()
        scope._is_part = True
        return scope

    async def ask(self, op: str, **arguments: object) -> Any:
        return await ask_engine(self.frame, op, token=self._token, isScoped=self._is_part, **arguments)


async def as_selector(page: Page, scope: str) -> str:
    """A scope may be a bare ref. One that is gone never comes back, so it is not waited for."""
    by_ref = re.fullmatch(r"(?:aria-ref=)?((?:f\d+)?e\d+)( >> .*)?", scope, re.DOTALL)
    if not by_ref:
        return scope
    found = 0
    with suppress(Error):  # Its frame has gone.
        found = await page.get_by_ref(by_ref[1]).count()
    if not found:
        raise Mistake(stale(by_ref[1]))
    return f"aria-ref={by_ref[1]}{by_ref[2] or ''}"
