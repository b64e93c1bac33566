"""A Chromium that is lent to another maker's tool for one episode, over its DevTools port.

Playwright is connected only to log in beforehand and to read the pages afterwards. In between it would
answer the dialogs that are the agent's to answer.
"""

import base64
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import psutil

from bimode.runtime import chromium
from bimode.runtime.home import Unavailable
from bimode.runtime.processes import kill_trees
from bimode.tasks import FinalPage, Instance, Outcome, SetupError

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext

START_S, READ_MS = 30, 5000
_SWITCHES = (
    "--remote-debugging-port=0 --no-first-run --no-default-browser-check --password-store=basic --lang=en-US "
    "--use-mock-keychain --disable-background-networking --disable-component-update --disable-sync "
    "--disable-extensions --disable-popup-blocking --disable-dev-shm-usage --window-size=1280,800"
).split()
# Chromium ends when its DevTools pipe closes, which happens however we end.
_ON_A_PIPE = 'exec "$@" --remote-debugging-pipe about:blank 3<&0 4>/dev/null'


class LentBrowser:
    def __init__(self, address: str) -> None:
        self.address = address

    @contextmanager
    def context(self) -> Iterator["BrowserContext"]:
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            yield playwright.chromium.connect_over_cdp(self.address, timeout=3 * READ_MS).contexts[0]

    def outcome(self, answer: str, scratch: Path) -> tuple[Outcome, str | None]:
        """The tab that was opened last is taken for the current one. A browser that was closed has none."""
        from playwright.sync_api import Error

        pages, screenshot = [], None
        with suppress(Error), self.context() as context:
            for page in reversed(context.pages):
                text = ""
                with suppress(Error):
                    text = page.inner_text("body", timeout=READ_MS)
                pages.append(FinalPage(page.url, page.title(), text))
            for page in context.pages[-1:]:
                page.bring_to_front()  # A tab behind another is not drawn.
                screenshot = base64.b64encode(
                    page.screenshot(type="jpeg", quality=50, timeout=READ_MS)
                ).decode()
        return Outcome(answer, pages, scratch, self.context), screenshot


@contextmanager
def lend(instance: Instance, proxy: str, folder: Path, env: Mapping[str, str]) -> Iterator[LentBrowser]:
    """Warm, logged in, and fenced in if the task has one site."""
    from playwright.sync_api import Error

    switches = [*_SWITCHES, *chromium.switches(), *["--headless"] * (not chromium.headed())]
    if instance.origin:
        site = urlsplit(instance.origin).netloc
        switches += [f"--proxy-server={proxy}", f"--proxy-bypass-list=<-loopback>;{site}"]
    if instance.browser_options.get("ignore_https_errors"):
        switches.append("--ignore-certificate-errors")
    with ExitStack() as stack:
        # Root may not use Chromium's sandbox, and many containers cannot.
        tries = (
            _start([*switches, *more], folder, env, stack)
            for more in ([], ["--no-sandbox"])[not os.geteuid() :]
        )
        if not (address := next(filter(None, tries), None)):
            raise Unavailable(f"{chromium.find()} did not start with a DevTools port.")
        lent = LentBrowser(address)
        if instance.storage_state:
            try:
                with lent.context() as context:
                    context.set_storage_state(instance.storage_state)
            except Error as error:
                raise SetupError(f"The saved login cannot be used: {error.message}") from error
        yield lent


def _start(switches: list[str], folder: Path, env: Mapping[str, str], stack: ExitStack) -> str | None:
    profile = Path(tempfile.mkdtemp(dir=folder))
    command = ["/bin/sh", "-c", _ON_A_PIPE, "sh", chromium.find(), *switches, f"--user-data-dir={profile}"]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env)
    stack.enter_context(process)
    stack.callback(kill_trees, [psutil.Process(process.pid)])
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError, ValueError):
            port, _ = (profile / "DevToolsActivePort").read_text().split()
            return f"http://127.0.0.1:{port}"
        time.sleep(0.02)
    return None
