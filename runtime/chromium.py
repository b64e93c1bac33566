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

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_USUAL_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/opt/google/chrome/chrome",
    "/usr/bin/chromium",
)
_IN_CACHE = ("chromium-*/chrome-linux*/chrome", "chromium-*/chrome-mac*/*.app/Contents/MacOS/*")
# With these, each new context also starts a renderer for an address bar's pop-up, which doubles its cost.
_WEB_UI = ("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI")
HOW_TO_INSTALL = "Install Chromium or Chrome (or run `playwright install chromium`), or set BIMODE_CHROMIUM."


def find() -> str:
    if named := os.environ.get("BIMODE_CHROMIUM"):
        if found := shutil.which(os.path.expanduser(named)):
            return found
        raise Unavailable(f"BIMODE_CHROMIUM names {named}, which is not a program.")
    caches = (
        os.environ.get("PLAYWRIGHT_BROWSERS_PATH"),
        "~/.cache/ms-playwright",
        "~/Library/Caches/ms-playwright",
    )
    cached = [
        str(path)
        for cache in filter(None, caches)
        for pattern in _IN_CACHE
        for path in sorted(Path(cache).expanduser().glob(pattern), reverse=True)
    ]
    for candidate in (*_ON_PATH, *_USUAL_PLACES, *cached):
        if found := shutil.which(candidate):
            return found
    raise Unavailable(f"No Chromium was found. {HOW_TO_INSTALL}")


def headed() -> bool:
    return is_set("BIMODE_HEADED")


def attached_to() -> str | None:
    return os.environ.get("BIMODE_ATTACH") or None


def exempt_loopback_from_proxy() -> None:
    """Playwright's driver would ask HTTP_PROXY for a Chrome on this machine. It reads these as it starts."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if attached_to() and exempt != "*":
        hosts = [exempt, "localhost", "127.0.0.1", "[::1]"]
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, hosts))


def switches() -> list[str]:
    from .internals import disabled_features

    ours = ["--disable-quic"]
    if not headed():
        ours.append("--disable-gpu")  # Compositing on an emulated GPU makes every frame slower.
    # Chromium heeds only the last such switch, so ours has to repeat Playwright's.
    if theirs := disabled_features():
        ours.append(f"--disable-features={','.join([*theirs, *_WEB_UI])}")
    return ours


async def open_browser(playwright: "Playwright", context_options: Mapping[str, Any]) -> "Browser":
    """The options are for the context of a profile, which opens with its browser."""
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
        if not (folder := profile.folder()):
            return await playwright.chromium.launch(chromium_sandbox=sandbox, **options)
        options |= context_options
        context = await playwright.chromium.launch_persistent_context(
            folder, chromium_sandbox=sandbox, no_viewport=headed() or None, **options
        )
        await profile.restore_cookies(context, folder)
        assert context.browser, "Only Android and Electron have a context with no browser."
        return context.browser

    try:
        if os.geteuid() != 0:  # Chromium refuses its sandbox to root.
            try:
                return await launch(sandbox=True)
            except Error as error:  # Many containers lack the user namespaces that it needs.
                print(f"Trying without Chromium's sandbox: {error.message.splitlines()[0]}", flush=True)
        return await launch(sandbox=False)
    except Error as error:
        if "ProcessSingleton" in error.message or "already in use" in error.message:
            raise Unavailable(
                f"Another browser has the profile {profile.folder()} open. Close it first."
            ) from error
        hint = " Headed mode needs a display." if headed() else ""
        raise Unavailable(f"{find()} did not start.{hint}\n{error.message[:800]}") from error
