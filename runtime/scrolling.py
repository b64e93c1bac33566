"""Implement `page.scroll`: scroll the area that a person would scroll, and report whether anything moved."""

import asyncio
import math

from playwright.async_api import Page

from .api_error import ApiError
from .scope import Scope
from .tab import Tab

_NOTCH_PIXELS = 50
_MAX_NOTCHES = 40
_MOVEMENT_CHECKS = 6
_MOVEMENT_CHECK_INTERVAL_S = 0.05


async def scroll(tab: Tab, selector: str | None, pixels: object, wait_s: float) -> bool:
    """Scroll the page, or the part that `selector` matches, by `pixels`, and return whether anything moved.

    With a selector and no pixels, bring that element to the top. With neither, scroll down one screen.
    """
    if isinstance(pixels, bool) or not isinstance(pixels, int | float | None):
        raise ApiError(f"`by` is a number of pixels, not {pixels!r}.")
    scope = await Scope.find(tab.page, selector, wait_s)
    moved = await scope.ask("scroll", pixels=pixels)
    if moved is None:  # The engine found no scrollable element.
        return await _turn_wheel(tab, scope.selector, pixels, wait_s)
    return bool(moved)


async def _turn_wheel(tab: Tab, selector: str | None, pixels: float | None, wait_s: float) -> bool:
    """Scroll with the mouse wheel, and return whether the content on screen changed.

    This works for a frame, or for an editor that moves its own text. Neither has a scroll position to read,
    so the only evidence of movement is what is on screen.
    """
    await _point_at(tab.page, selector, wait_s)
    before = await tab.snapshotter.nodes_on_screen()
    distance = await tab.page.evaluate("innerHeight") if pixels is None else pixels
    notches = min(_MAX_NOTCHES, math.ceil(abs(distance) / _NOTCH_PIXELS))
    for _ in range(notches):  # An editor may count the wheel's notches, and not its pixels.
        await tab.page.mouse.wheel(0, distance / notches)
    for _ in range(_MOVEMENT_CHECKS):
        await asyncio.sleep(_MOVEMENT_CHECK_INTERVAL_S)
        if await tab.snapshotter.nodes_on_screen() != before:
            return True
    return False


async def _point_at(page: Page, selector: str | None, wait_s: float) -> None:
    """Move the mouse over the first match of `selector`, or to the middle of the page if that is None."""
    if selector is None:
        width, height = await page.evaluate("[innerWidth, innerHeight]")
        await page.mouse.move(width / 2, height / 2)
    else:
        await page.locator(selector).first.hover(timeout=1000 * wait_s)
