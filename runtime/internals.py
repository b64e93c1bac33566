"""Every use of Playwright's private names, so that an upgrade has one file to check."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright._impl._driver import compute_driver_executable
from playwright.async_api import Browser, BrowserContext, Error, Locator, Page, Playwright, async_playwright

from .failures import stale

_CALLS = {
    kind: frozenset(entry["methods"].split())
    for kind, entry in json.loads(Path(__file__).with_name("calls.json").read_bytes()).items()
}


def bundled_node() -> tuple[str, str]:
    """The Node that Playwright ships, and the folder of its JavaScript package."""
    node, script = compute_driver_executable()
    return node, os.path.dirname(script)


async def start_driver(*, serves: bool) -> Playwright:
    """Start a Playwright driver: the one that `serves` the browser to workers, or a worker's own."""
    # V8 doubles its young generation as a process lives on, up to 50 MiB that it seldom gives back.
    options = ["--max-semi-space-size=2"]
    if serves:
        changes = Path(__file__).with_name("driver") / "index.js"
        options += ["--require", json.dumps(str(changes), ensure_ascii=False)]
    transport: Any = sys.modules["playwright._impl.transport"]
    environment = transport.get_driver_env
    inherited = os.environ.get("NODE_OPTIONS", "")
    transport.get_driver_env = lambda: environment() | {"NODE_OPTIONS": " ".join([*options, inherited])}
    try:
        return await async_playwright().start()
    finally:
        transport.get_driver_env = environment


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


class Guard:
    """Sees each of the code's calls: vets refs, has failures explained, and notes the tab acted on."""

    def __init__(self, browser: Browser, explain: Callable[[str, str | None], Awaitable[str]]) -> None:
        self.acted_on: str | None = None
        self._explain = explain
        connection: Any = browser._impl_obj._connection
        self._send = connection.send_message_to_server
        connection.send_message_to_server = self._guarded

    def _guarded(self, target: Any, method: str, params: Any, options: Any) -> Any:
        if target._type not in ("Page", "Frame", "ElementHandle") or method.startswith("__"):
            return self._send(target, method, params, options)
        page = target if target._type == "Page" else getattr(getattr(target, "_frame", target), "_page", None)
        tab = page and page._guid
        if method in _CALLS["acting"] or method in _CALLS["stirring"]:
            self.acted_on = tab
        wanted = params.get("selector", "") if isinstance(params, dict) else ""
        is_wordy = wanted or options.get("timeout") or method.startswith("evaluateExpression")
        if wanted.startswith("aria-ref=") and target._type == "Frame" and method not in _CALLS["asking"]:
            call = self._send_by_ref(target, method, params, options)
        elif method == "expect" or not is_wordy:  # An assertion words its own failure.
            return self._send(target, method, params, options)
        else:
            call = self._send(target, method, params, options)
        return asyncio.ensure_future(self._explained(call, tab))

    async def _send_by_ref(self, frame: Any, method: str, params: Any, options: Any) -> Any:
        """Playwright waits out its timeout for a ref that is gone, though such a ref never comes back."""
        ref = params["selector"].split(" >> ")[0].removeprefix("aria-ref=")
        query = f"aria-ref={ref}" + f" >> bimode=vet-{ref}" * (method in _CALLS["acting"])
        try:
            found = (await self._send(frame, "queryCount", {"selector": query}, {"internal": True}))["value"]
        except Error as error:
            if "aria-ref" not in error.message:  # It names the selector if the ref's frame has gone.
                raise
            found = 0
        if not found:
            raise Error(stale(ref))
        return await self._send(frame, method, params, options)

    async def _explained(self, call: Awaitable[Any], tab: str | None) -> Any:
        try:
            return await call
        except Error as error:
            if re.search(r"Call log:|^Error: Ref |at UtilityScript\.", error.message):
                with suppress(Error):
                    error._message = await self._explain(error.message, tab)
                    error.args = (error._message,)
            raise
