"""Support a persistent Chromium profile, which lasts from one daemon to the next.

Chromium saves everything in the profile except session cookies, which are meant to end with the browser. Many
logins are session cookies, so this module saves them to its own file in the profile folder.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .home import Unavailable

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_COOKIE_FILE = "bimode-cookies.json"


def folder() -> Path | None:
    """Return the profile folder named by BIMODE_PROFILE, or None if no persistent profile is in use."""
    named = os.environ.get("BIMODE_PROFILE")
    return Path(named) if named else None


async def restore_cookies(context: "BrowserContext", profile: Path) -> None:
    from playwright.async_api import Error

    path = profile / _COOKIE_FILE
    if path.exists():
        try:
            await context.add_cookies(json.loads(path.read_bytes()))
        except (ValueError, Error) as error:
            raise Unavailable(f"{path} is damaged: {error}. Delete it, and log in again.") from error


async def save_cookies(context: "BrowserContext", profile: Path) -> None:
    """Write the session cookies, which have no expiry date, to the profile folder in one atomic step."""
    text = json.dumps([cookie for cookie in await context.cookies() if cookie["expires"] < 0])
    partial = profile / f"{_COOKIE_FILE}.part"
    partial.write_text(text)
    partial.replace(profile / _COOKIE_FILE)
