"""Read the tabs as an agent has left them."""

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress

from playwright.async_api import Error, Locator, Page

from .wire import Message

TEXT_CHARS = 100_000
READ_S = 5


async def read_tabs(pages: Sequence[Page], secrets: Sequence[str]) -> Message:
    """Every tab's text, and a picture of the first in which the secrets are masked."""
    texts = asyncio.gather(*map(_read, pages))
    picture = await _picture(pages[0], secrets) if pages else None
    return {"pages": list(await texts), "screenshot": picture}


async def _read(page: Page) -> Message:
    title, texts = "", []
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(READ_S):
            title = await page.title()
            for frame in page.frames:
                texts.append(await frame.evaluate("document.body?.innerText ?? ''"))
    return {"url": page.url, "title": title, "text": "\n".join(map(str, texts))[:TEXT_CHARS]}


async def _picture(page: Page, secrets: Sequence[str]) -> str | None:
    if page.url != "about:blank":
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(READ_S):
                mask = await _showing(page, secrets) if secrets else []
            data = await page.screenshot(type="jpeg", quality=45, timeout=1000 * READ_S, mask=mask)
            return base64.b64encode(data).decode()
    return None


async def _showing(page: Page, secrets: Sequence[str]) -> list[Locator]:
    """The elements that show a secret. Values are compared here, so that no page's script is given one."""
    found = []
    for frame in page.frames:
        found += [frame.get_by_text(secret) for secret in secrets]
        fields = frame.locator("input, textarea, select")
        values = await fields.evaluate_all("all => all.map(each => each.value + ' ' + each.textContent)")
        found += [fields.nth(n) for n, value in enumerate(values) if any(each in value for each in secrets)]
    return found
