"""A Chromium profile that lasts from one daemon to the next.

Chromium keeps all of it but the cookies that are meant to end with the browser. Many logins are such cookies,
so they are kept in a file of ours in the same folder.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .home import Unavailable

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_COOKIES = "bimode-cookies.json"


def folder() -> Path | None:
    named = os.environ.get("BIMODE_PROFILE")
    return Path(named) if named else None


async def restore_cookies(context: "BrowserContext", profile: Path) -> None:
    from playwright.async_api import Error

    path = profile / _COOKIES
    if path.exists():
        try:
            await context.add_cookies(json.loads(path.read_bytes()))
        except (ValueError, Error) as error:
            raise Unavailable(f"{path} is damaged: {error}. Delete it, and log in again.") from error


async def save_cookies(context: "BrowserContext", profile: Path) -> None:
    text = json.dumps([cookie for cookie in await context.cookies() if cookie["expires"] < 0])
    partial = profile / f"{_COOKIES}.part"
    partial.write_text(text)
    partial.replace(profile / _COOKIES)
