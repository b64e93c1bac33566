"""The scripts that run inside pages, and the daemon's calls to them.

The watcher runs in the page's own world, since only there can timers and listeners be seen. The engine runs
in Playwright's isolated world, where a page cannot disturb it. Each is its files joined in one function.
"""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from playwright.async_api import Frame, Locator, Page, Playwright


def _joined(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8") for name in names)


_ENGINE = "internals elements sight widgets screen order tables flow refs tree actions engine".split()
_WATCHER = 'window[Symbol.for("bimode")]'
WATCHER = f"(() => {{ if ({_WATCHER}) return;\n{_joined('activity', 'listeners')}}})()"


async def register_engine(playwright: Playwright) -> None:
    source = _joined(*_ENGINE)
    await playwright.selectors.register("bimode", f"(() => {{\n{source}}})()", content_script=True)


async def ask_watcher(frame: Frame, question: str) -> Any:
    """None from a document that was there before the watcher was."""
    return await frame.evaluate(f"{_WATCHER}?.{question}()")


def _selector(op: str, arguments: dict[str, object]) -> str:
    return "bimode=" + quote(json.dumps({"op": op, **arguments}), safe="")


async def ask_engine(frame: Frame, op: str, **arguments: object) -> Any:
    """The caller sets the time limit."""
    return json.loads(await frame.text_content(_selector(op, arguments), timeout=0) or "null")


def holding(page: Page, scope: str, token: int) -> Locator:
    """Finding this makes all that `scope` matches the scope of the `gather` with this token."""
    return page.locator(f"{scope} >> {_selector('hold', {'token': token})}").first
