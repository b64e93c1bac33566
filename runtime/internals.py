"""This module holds every use of Playwright's private Python API, so an upgrade has one file to check."""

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

from .playwright_errors import stale_ref_message

_CALLS = {
    kind: frozenset(entry["methods"].split())
    for kind, entry in json.loads(Path(__file__).with_name("calls.json").read_bytes()).items()
}


def bundled_node() -> tuple[str, str]:
    """Return the path of the Node program that Playwright ships, and the folder of its JavaScript package."""
    node, script = compute_driver_executable()
    return node, os.path.dirname(script)


async def start_driver(*, for_daemon: bool) -> Playwright:
    """Start a Playwright driver process.

    The daemon's driver serves the browser to every worker, so it also loads the patches in runtime/driver/.
    """
    # V8 doubles its young generation as a process lives on, up to 50 MiB that it seldom gives back.
    options = ["--max-semi-space-size=2"]
    if for_daemon:
        patches = Path(__file__).with_name("driver") / "index.js"
        options += ["--require", json.dumps(str(patches), ensure_ascii=False)]
    transport: Any = sys.modules["playwright._impl.transport"]
    original_get_env = transport.get_driver_env
    inherited = os.environ.get("NODE_OPTIONS", "")
    transport.get_driver_env = lambda: original_get_env() | {"NODE_OPTIONS": " ".join([*options, inherited])}
    try:
        return await async_playwright().start()
    finally:
        transport.get_driver_env = original_get_env


def disabled_features() -> list[str]:
    """Return the Chromium features that Playwright turns off, by reading its source.

    The list is empty if that source no longer has the expected form.
    """
    bundle = Path(bundled_node()[1]) / "lib" / "coreBundle.js"
    with suppress(OSError):
        if listed := re.search(rb"disabledFeatures = \[(.*?)\]\.filter", bundle.read_bytes(), re.DOTALL):
            return re.findall(r'^\s*"(\w+)"', listed[1].decode(), re.MULTILINE)
    return []


def guid(target: Any) -> str:
    """Return Playwright's id for a page or a context, which is the same on every browser connection."""
    return str(target._impl_obj._guid)


def selector(locator: Locator) -> str:
    return str(locator._impl_obj._selector)


def listener_count(target: BrowserContext | Page, event: str) -> int:
    return int(target._impl_obj.listener_count(event))


def disconnect_with_driver(driver: Any, browser: Browser) -> None:
    """Close the browser connection when the driver process that carries it dies.

    Playwright does not do this itself, so a pending call would wait forever.
    """
    driver_connection = driver._impl_obj._connection
    connection = browser._impl_obj._connection

    def close() -> None:
        connection.close("Playwright's driver has died. The next call starts another.")

    driver_connection.once("close", close)
    connection.once("close", lambda: driver_connection.remove_listener("close", close))


def _tab_id_of(target: Any) -> str | None:
    """Return the id of the tab that a Playwright page, frame or element handle belongs to."""
    if target._type == "Page":
        return str(target._guid)
    frame = getattr(target, "_frame", target)
    page = getattr(frame, "_page", None)
    return page._guid if page else None


class CallInterceptor:
    """Intercepts every Playwright call that the agent's code makes on one browser connection.

    It checks a ref before the ref is used, shortens error messages with `explain(message, tab)`, and records
    in `acted_on` the id of the tab that the code last acted on.
    """

    def __init__(self, browser: Browser, explain: Callable[[str, str | None], Awaitable[str]]) -> None:
        self.acted_on: str | None = None
        self._explain = explain
        connection: Any = browser._impl_obj._connection
        self._send = connection.send_message_to_server
        connection.send_message_to_server = self._intercept

    def _intercept(self, target: Any, method: str, params: Any, options: Any) -> Any:
        if target._type not in ("Page", "Frame", "ElementHandle") or method.startswith("__"):
            return self._send(target, method, params, options)
        tab = _tab_id_of(target)
        if method in _CALLS["acting"] or method in _CALLS["acting_on_page"]:
            self.acted_on = tab
        query = params.get("selector", "") if isinstance(params, dict) else ""
        needs_ref_check = (
            query.startswith("aria-ref=") and target._type == "Frame" and method not in _CALLS["querying"]
        )
        if needs_ref_check:
            call = self._send_by_ref(target, method, params, options)
        else:
            call = self._send(target, method, params, options)
            has_long_errors = query or options.get("timeout") or method.startswith("evaluateExpression")
            if method == "expect" or not has_long_errors:  # An assertion writes its own error message.
                return call
        return asyncio.ensure_future(self._with_short_errors(call, tab))

    async def _send_by_ref(self, frame: Any, method: str, params: Any, options: Any) -> Any:
        """Send a call that targets a ref, but fail at once if the ref is stale.

        Playwright would wait for its whole timeout, although a ref that is gone never comes back.
        """
        ref = params["selector"].split(" >> ")[0].removeprefix("aria-ref=")
        query = f"aria-ref={ref}"
        if method in _CALLS["acting"]:  # Also check that the element still is what the snapshot showed.
            query += f" >> bimode=vet-{ref}"
        try:
            found = (await self._send(frame, "queryCount", {"selector": query}, {"internal": True}))["value"]
        except Error as error:
            # An error that quotes the selector only means that the ref's frame has gone.
            if "aria-ref" not in error.message:
                raise
            found = 0
        if not found:
            raise Error(stale_ref_message(ref))
        return await self._send(frame, method, params, options)

    async def _with_short_errors(self, call: Awaitable[Any], tab: str | None) -> Any:
        try:
            return await call
        except Error as error:
            if re.search(r"Call log:|^Error: Ref |at UtilityScript\.", error.message):
                with suppress(Error):
                    error._message = await self._explain(error.message, tab)
                    error.args = (error._message,)
            raise
