"""Assemble the two scripts that run inside pages, and let the daemon call them.

The watcher tracks what a page is doing. It runs in the page's own JavaScript world, because only there can it
see timers and listeners. The engine gathers snapshots and resolves refs. It runs in Playwright's isolated
world, where the page cannot interfere with it.

Each script is several .js files joined into one function, so those files share their top-level names.
"""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from playwright.async_api import Frame, Locator, Page, Playwright


def _concatenate(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8") for name in names)


_ENGINE_FILES = (
    "internals elements visibility widgets viewport reading_order tables lines refs controls tree actions "
    "engine"
).split()
_WATCHER_OBJECT = 'window[Symbol.for("bimode")]'
WATCHER_SCRIPT = f"(() => {{ if ({_WATCHER_OBJECT}) return;\n{_concatenate('activity', 'listeners')}}})()"


async def register_engine(playwright: Playwright) -> None:
    source = _concatenate(*_ENGINE_FILES)
    await playwright.selectors.register("bimode", f"(() => {{\n{source}}})()", content_script=True)


async def ask_watcher(frame: Frame, method: str) -> Any:
    """Call a method of a frame's watcher. The result is None if the document has no watcher."""
    return await frame.evaluate(f"{_WATCHER_OBJECT}?.{method}()")


def _selector(op: str, arguments: dict[str, object]) -> str:
    """Encode a request to the engine as a selector, which is the only public way to call it."""
    return "bimode=" + quote(json.dumps({"op": op, **arguments}), safe="")


async def ask_engine(frame: Frame, op: str, **arguments: object) -> Any:
    """Send a request to a frame's engine and return the reply.

    There is no timeout, so the caller must set one.
    """
    return json.loads(await frame.text_content(_selector(op, arguments), timeout=0) or "null")


def hold_matches(page: Page, scope: str, token: int) -> Locator:
    """Return a locator that makes the engine store every match of `scope` under `token`.

    That happens when the locator is resolved. A later request with the same token applies to those elements.
    """
    return page.locator(f"{scope} >> {_selector('hold', {'token': token})}").first
