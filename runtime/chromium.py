"""Find a Chromium, and launch it or attach to one."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import profile
from .home import Unavailable, is_set

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

_PROGRAM_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_USUAL_PATHS = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/opt/google/chrome/chrome",
    "/usr/bin/chromium",
)
_PLAYWRIGHT_CACHE_PATTERNS = (
    "chromium-*/chrome-linux*/chrome",
    "chromium-*/chrome-mac*/*.app/Contents/MacOS/*",
)
# With these features on, each new browser context also starts a renderer for the address bar's pop-up, which
# doubles the cost of a context.
_OMNIBOX_FEATURES = (
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "PreloadTopChromeWebUI",
)
HOW_TO_INSTALL = "Install Chromium or Chrome (or run `playwright install chromium`), or set BIMODE_CHROMIUM."


def find() -> str:
    """Return the path of the Chromium to run: the one in BIMODE_CHROMIUM, or else the first one installed."""
    if named := os.environ.get("BIMODE_CHROMIUM"):
        if found := shutil.which(os.path.expanduser(named)):
            return found
        raise Unavailable(f"BIMODE_CHROMIUM names {named}, which is not a program.")
    for candidate in (*_PROGRAM_NAMES, *_USUAL_PATHS, *_downloaded_by_playwright()):
        if found := shutil.which(candidate):
            return found
    raise Unavailable(f"No Chromium was found. {HOW_TO_INSTALL}")


def _downloaded_by_playwright() -> list[str]:
    """Return the Chromium programs in Playwright's download folders, the newest first within each folder."""
    caches = ["~/.cache/ms-playwright", "~/Library/Caches/ms-playwright"]
    if custom_cache := os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        caches.insert(0, custom_cache)
    programs: list[Path] = []
    for cache in caches:
        for pattern in _PLAYWRIGHT_CACHE_PATTERNS:
            programs += sorted(Path(cache).expanduser().glob(pattern), reverse=True)
    return [str(program) for program in programs]


def can_use_sandbox() -> bool:
    """Return whether Chromium may be started with its own sandbox, which it refuses to use as root."""
    return os.geteuid() != 0


def headed() -> bool:
    return is_set("BIMODE_HEADED")


def attached_to() -> str | None:
    """Return the address of the running Chrome to attach to, or None if bimode launches its own browser."""
    return os.environ.get("BIMODE_ATTACH") or None


def exempt_loopback_from_proxy() -> None:
    """Add the loopback hosts to NO_PROXY when attaching to a running Chrome.

    Otherwise Playwright's driver would go through HTTP_PROXY to reach a Chrome on this machine. Call this
    before the driver starts, because the driver reads the variables only once.
    """
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if attached_to() and exempt != "*":
        hosts = [exempt, "localhost", "127.0.0.1", "[::1]"]
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, hosts))


def switches() -> list[str]:
    """Return the command-line switches that bimode passes to Chromium, in addition to Playwright's."""
    from .internals import disabled_features

    arguments = ["--disable-quic"]
    if not headed():
        arguments.append("--disable-gpu")  # Compositing on an emulated GPU makes every frame slower.
    # Chromium obeys only the last --disable-features switch, so this one has to repeat Playwright's list.
    if playwright_features := disabled_features():
        arguments.append(f"--disable-features={','.join([*playwright_features, *_OMNIBOX_FEATURES])}")
    return arguments


async def open_browser(playwright: "Playwright", context_options: Mapping[str, Any]) -> "Browser":
    """Launch Chromium, or attach to a running one if BIMODE_ATTACH is set.

    `context_options` are used only with a persistent profile, whose context opens together with the browser.
    """
    from playwright.async_api import Error

    if profile.folder() and (attached_to() or "storage_state" in context_options):
        raise Unavailable(
            "A profile has its own browser and logins, so it takes no --attach or --storage-state."
        )
    if address := attached_to():
        try:
            return await playwright.chromium.connect_over_cdp(address, timeout=15_000)
        except Error as error:
            raise Unavailable(
                f"Cannot attach to {address}: {error.message.splitlines()[0]}\n"
                "Start Chrome with --remote-debugging-port and a --user-data-dir of its own."
            ) from error

    async def launch(sandbox: bool) -> "Browser":
        options: dict[str, Any] = {"executable_path": find(), "headless": not headed(), "args": switches()}
        folder = profile.folder()
        if not folder:
            return await playwright.chromium.launch(chromium_sandbox=sandbox, **options)
        options |= context_options
        context = await playwright.chromium.launch_persistent_context(
            folder, chromium_sandbox=sandbox, no_viewport=headed() or None, **options
        )
        await profile.restore_cookies(context, folder)
        assert context.browser, "Only Android and Electron have a context with no browser."
        return context.browser

    try:
        if can_use_sandbox():
            try:
                return await launch(sandbox=True)
            except Error as error:  # Many containers lack the user namespaces that the sandbox needs.
                print(f"Trying without Chromium's sandbox: {error.message.splitlines()[0]}", flush=True)
        return await launch(sandbox=False)
    except Error as error:
        if "ProcessSingleton" in error.message or "already in use" in error.message:
            raise Unavailable(
                f"Another browser has the profile {profile.folder()} open. Close it first."
            ) from error
        hint = " Headed mode needs a display." if headed() else ""
        raise Unavailable(f"{find()} did not start.{hint}\n{error.message[:800]}") from error
