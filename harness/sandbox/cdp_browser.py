"""A Chromium that another maker's tool drives over its DevTools port. This module runs inside the sandbox.

Playwright connects only to log in beforehand and to read the pages afterwards. If it stayed connected, it
would dismiss dialogs that the agent should answer.
"""

import asyncio
import os
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bimode.runtime import chromium
from bimode.runtime.api_error import ApiError
from bimode.runtime.home import Unavailable
from bimode.runtime.wire import Message

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

START_S, CONNECT_MS = 30, 15_000
_SWITCHES = (
    "--remote-debugging-port=0 --no-first-run --no-default-browser-check --password-store=basic --lang=en-US "
    "--use-mock-keychain --disable-background-networking --disable-component-update --disable-sync "
    "--disable-extensions --disable-popup-blocking --disable-dev-shm-usage --window-size=1280,800"
).split()


class CdpSettings(NamedTuple):
    proxy: str | None
    bypass: Sequence[str]
    """The hosts and ports that are reached without the proxy."""
    ignore_https_errors: bool
    saved_login: str | None


class CdpBrowser:
    """Creating one starts the browser and logs it in. It runs until the sandbox ends."""

    def __init__(self, settings: CdpSettings, env: Mapping[str, str]) -> None:
        switches = [*_SWITCHES, *chromium.switches()]
        if not chromium.headed():
            switches.append("--headless")
        if settings.proxy:
            bypass = ";".join(["<-loopback>", *settings.bypass])
            switches += [f"--proxy-server={settings.proxy}", f"--proxy-bypass-list={bypass}"]
        if settings.ignore_https_errors:
            switches.append("--ignore-certificate-errors")
        # Root may not use Chromium's own sandbox, and many containers cannot.
        is_started = os.geteuid() != 0 and self._start(switches, env)
        if not (is_started or self._start([*switches, "--no-sandbox"], env)):
            raise Unavailable(f"{chromium.find()} did not start with a DevTools port.")
        if settings.saved_login:
            asyncio.run(self._log_in(settings.saved_login))

    def _start(self, switches: list[str], env: Mapping[str, str]) -> bool:
        profile, quiet = Path(tempfile.mkdtemp()), subprocess.DEVNULL
        command = [chromium.find(), *switches, f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=env)
        deadline = time.monotonic() + START_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(FileNotFoundError, ValueError):
                port, _ = (profile / "DevToolsActivePort").read_text().split()
                self.port = int(port)
                return True
            time.sleep(0.02)
        self.process.kill()
        return False

    @asynccontextmanager
    async def _context(self) -> AsyncIterator["BrowserContext"]:
        from playwright.async_api import async_playwright

        async with async_playwright() as playwright:
            address = f"http://127.0.0.1:{self.port}"
            yield (await playwright.chromium.connect_over_cdp(address, timeout=CONNECT_MS)).contexts[0]

    async def _log_in(self, saved_login: str) -> None:
        from playwright.async_api import Error

        try:
            async with self._context() as context:
                await context.set_storage_state(saved_login)
        except Error as error:
            raise ApiError(f"The saved login cannot be used: {error.message}") from error

    def final_state(self, secrets: Sequence[str]) -> Message:
        """Read the open tabs, taking the newest as the current one. A browser that was closed has no tabs."""
        from playwright.async_api import Error

        from bimode.runtime.final_state import read_tabs

        async def read() -> Message:
            with suppress(Error):
                async with self._context() as context:
                    if context.pages:
                        await context.pages[-1].bring_to_front()  # A background tab is not drawn.
                    return await read_tabs(context.pages[::-1], secrets)
            return await read_tabs([], secrets)

        return asyncio.run(read())
