"""Scroll what a person would scroll, and say whether anything moved."""

import asyncio
import math

from playwright.async_api import Page

from .mistake import Mistake
from .scope import Scope, as_selector
from .tab import Tab

_NOTCH_PIXELS, _MOST_NOTCHES = 50, 40
_WHEEL_TRIES, _WHEEL_PAUSE_S = 6, 0.05


async def scroll(tab: Tab, selector: str | None, pixels: object, wait_s: float) -> bool:
    """With a selector and no pixels, bring that element to the top. With neither, go down a screen."""
    if isinstance(pixels, bool) or not isinstance(pixels, int | float | None):
        raise Mistake(f"`by` is a number of pixels, not {pixels!r}.")
    scope = await Scope.find(tab.page, selector, wait_s)
    moved = await scope.ask("scroll", pixels=pixels)
    if moved is None:
        return await _turn_wheel(tab, selector, pixels, wait_s)
    return bool(moved)


async def _turn_wheel(tab: Tab, selector: str | None, pixels: float | None, wait_s: float) -> bool:
    """For a frame, or an editor that moves its own text. Only what is on screen tells whether it did."""
    await _point_at(tab.page, selector, wait_s)
    before = await tab.camera.glance()
    distance = await tab.page.evaluate("innerHeight") if pixels is None else pixels
    notches = min(_MOST_NOTCHES, math.ceil(abs(distance) / _NOTCH_PIXELS))
    for _ in range(notches):  # An editor may count the wheel's notches, and not its pixels.
        await tab.page.mouse.wheel(0, distance / notches)
    for _ in range(_WHEEL_TRIES):
        await asyncio.sleep(_WHEEL_PAUSE_S)
        if await tab.camera.glance() != before:
            return True
    return False


async def _point_at(page: Page, selector: str | None, wait_s: float) -> None:
    if selector is None:
        width, height = await page.evaluate("[innerWidth, innerHeight]")
        await page.mouse.move(width / 2, height / 2)
    else:
        await page.locator(await as_selector(page, selector)).first.hover(timeout=1000 * wait_s)
