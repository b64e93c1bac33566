"""Every use of Playwright's private names, so that an upgrade has one file to check."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright._impl._driver import compute_driver_executable
from playwright.async_api import Browser, BrowserContext, Error, Locator, Page

# These ask whether an element is there, so a missing one is their answer and not a mistake.
_ASKING = frozenset(
    "queryCount querySelector querySelectorAll evalOnSelectorAll "
    "isVisible isHidden waitForSelector expect".split()
)


def bundled_node() -> tuple[str, str]:
    """The Node that Playwright ships, and the folder of its JavaScript package."""
    node, script = compute_driver_executable()
    return node, os.path.dirname(script)


def disabled_features() -> list[str]:
    """The Chromium features that Playwright turns off. Empty if its source no longer reads as expected."""
    bundle = Path(bundled_node()[1]) / "lib" / "coreBundle.js"
    with suppress(OSError):
        if listed := re.search(rb"disabledFeatures = \[(.*?)\]\.filter", bundle.read_bytes(), re.DOTALL):
            return re.findall(r'^\s*"(\w+)"', listed[1].decode(), re.MULTILINE)
    return []


def guid(thing: Any) -> str:
    """The identity of a page or a context, which is the same on every connection to the browser."""
    return str(thing._impl_obj._guid)


def selector(locator: Locator) -> str:
    return str(locator._impl_obj._selector)


def listener_count(thing: BrowserContext | Page, event: str) -> int:
    return int(thing._impl_obj.listener_count(event))


def disconnect_with_driver(driver: Any, browser: Browser) -> None:
    """A call that is waiting on a connected browser is not told when the driver that carries it dies."""
    carrier, connection = driver._impl_obj._connection, browser._impl_obj._connection

    def close() -> None:
        connection.close("Playwright's driver has died. The next call starts another.")

    carrier.once("close", close)
    connection.once("close", lambda: carrier.remove_listener("close", close))


def fail_fast_on_stale_refs(browser: Browser) -> None:
    """Playwright waits out its timeout for a ref that is gone, though such a ref never comes back."""
    connection: Any = browser._impl_obj._connection
    send = connection.send_message_to_server

    async def send_if_present(frame: Any, method: str, params: Any, options: Any) -> Any:
        ref = params["selector"].split(" >> ")[0]
        try:
            found = (await send(frame, "queryCount", {"selector": ref}, {"internal": True}))["value"]
        except Error as error:
            if "aria-ref" not in error.message:  # It names the selector if the ref's frame has gone.
                raise
            found = 0
        if not found:
            name = ref.removeprefix("aria-ref=")
            raise Error(f"Ref {name} is stale: the page has no such element now. Take a new snapshot.")
        return await send(frame, method, params, options)

    def guarded(target: Any, method: str, params: Any, options: Any) -> Any:
        by_ref = isinstance(params, dict) and str(params.get("selector")).startswith("aria-ref=")
        if by_ref and method not in _ASKING and target._type == "Frame":
            return asyncio.ensure_future(send_if_present(target, method, params, options))
        return send(target, method, params, options)

    connection.send_message_to_server = guarded
