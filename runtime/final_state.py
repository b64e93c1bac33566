"""Read the final state of the tabs after an agent has finished, so that its work can be graded."""

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress

from playwright.async_api import Error, Locator, Page

from .wire import Message

MAX_TEXT_CHARS = 100_000
READ_TIMEOUT_S = 5


async def read_tabs(pages: Sequence[Page], secrets: Sequence[str]) -> Message:
    """Return the URL, title and text of each page, and a screenshot of the first with the secrets masked."""
    texts = asyncio.gather(*map(_read_tab, pages))
    screenshot = await _screenshot(pages[0], secrets) if pages else None
    return {"pages": list(await texts), "screenshot": screenshot}


async def _read_tab(page: Page) -> Message:
    title = ""
    texts = []
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(READ_TIMEOUT_S):
            title = await page.title()
            for frame in page.frames:
                texts.append(await frame.evaluate("document.body?.innerText ?? ''"))
    return {"url": page.url, "title": title, "text": "\n".join(map(str, texts))[:MAX_TEXT_CHARS]}


async def _screenshot(page: Page, secrets: Sequence[str]) -> str | None:
    """Return a JPEG of the page in base64, or None if the page is blank or does not respond."""
    if page.url != "about:blank":
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(READ_TIMEOUT_S):
                mask = await _elements_with_secrets(page, secrets) if secrets else []
            data = await page.screenshot(type="jpeg", quality=45, timeout=1000 * READ_TIMEOUT_S, mask=mask)
            return base64.b64encode(data).decode()
    return None


async def _elements_with_secrets(page: Page, secrets: Sequence[str]) -> list[Locator]:
    """Return locators for the elements that display a secret.

    The values of fields are compared here and not in the page, so that no script of the page is given a
    secret.
    """
    found = []
    for frame in page.frames:
        found += [frame.get_by_text(secret) for secret in secrets]
        fields = frame.locator("input, textarea, select")
        values = await fields.evaluate_all("all => all.map(each => each.value + ' ' + each.textContent)")
        for index, value in enumerate(values):
            if any(secret in value for secret in secrets):
                found.append(fields.nth(index))
    return found
