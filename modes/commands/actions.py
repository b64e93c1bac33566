"""What each command does. This runs in the worker, on the same API that an agent's code would use."""

import re
from pathlib import Path
from typing import Any

from playwright.async_api import Error, FrameLocator, Locator, Page, Request

from bimode.runtime.masking import as_text, shortened, shown_url, without_logins

FOUND_CHARS = 120
MOST_FOUND = 100
LOGGED_CHARS = 500
_READ = Path(__file__).with_name("read.js").read_text(encoding="utf-8")


class Failed(SystemExit):
    """Ends the round as an error, with a message and no traceback: the caller wrote no code."""


async def perform(
    names: dict[str, Any], command: str, target: dict[str, str], values: list[str], flags: dict[str, str]
) -> None:
    try:
        print(as_text(await _Actions(names, target, flags).do(command, values)))
    except (Error, OSError) as error:
        ambiguous = "\nAdd --nth or --exact to choose one." * ("strict mode violation" in str(error))
        raise Failed(as_text(str(error).rstrip()) + ambiguous) from None


def _locate(page: Page, target: dict[str, Any]) -> Locator:
    root: Page | FrameLocator = page.frame_locator(target["frame"]) if "frame" in target else page
    exact = "exact" in target
    if "ref" in target:
        found = page.get_by_ref(target["ref"])
    elif "role" in target:
        found = root.get_by_role(target["role"], name=target.get("name"), exact=exact)
    elif "label" in target:
        found = root.get_by_label(target["label"], exact=exact)
    elif "text" in target:
        found = root.get_by_text(target["text"], exact=exact)
    else:
        found = root.locator(target.get("css", "body"))
    if "has-text" in target or "no-text" in target:
        found = found.filter(has_text=target.get("has-text"), has_not_text=target.get("no-text"))
    return found.nth(int(target["nth"])) if "nth" in target else found


def _one_line(text: str) -> str:
    return " | ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def _logged(text: str) -> str:
    return shortened(without_logins(_one_line(text)), LOGGED_CHARS)


def _outcome(request: Request) -> str:
    if response := request.existing_response:
        return str(response.status)
    return request.failure or "(no answer yet)"


class _Actions:
    def __init__(self, names: dict[str, Any], target: dict[str, str], flags: dict[str, str]) -> None:
        self._names, self._target, self._flags = names, target, flags
        self._page, self._browser = names["page"], names["browser"]
        self._element = _locate(self._page, target)

    async def do(self, command: str, values: list[str]) -> str:
        element, flags = self._element, self._flags
        # A little less than the round's own limit, which would end it with nothing to show.
        timeout = 900 * float(flags["timeout"]) if "timeout" in flags else None
        match command:
            case "hover" | "check" | "uncheck" | "fill":
                await getattr(element, command)(*values)
            case "select":
                await element.select_option(values)
            case "upload":
                await element.set_input_files(values)
            case "press":
                await (element if self._target else self._page.keyboard).press(values[0])
            case "wait":
                await element.first.wait_for(state="hidden" if "gone" in flags else "visible")
            case "screenshot":
                await (element if self._target else self._page).screenshot(path=values[0])
            case "show":
                await self._browser.show(values[0])
            case "snapshot":
                return await self._snapshot(timeout)
            case "settle":
                return "Done." if await self._page.settle(timeout=timeout) else "Still busy."
            case "close":
                await self._browser.close_tab(*values)
            case "dialogs":
                await self._set_for_space(dialogs=values[0], prompt_text=values[1] if values[1:] else None)
            case "element-timeout":
                if not re.fullmatch(r"\d+(\.\d+)?", values[0]) or not 0.1 <= float(values[0]) <= 600:
                    raise Failed(f"The wait for an element is from 0.1 to 600 seconds, not {values[0]!r}.")
                await self._set_for_space(element_timeout=1000 * float(values[0]))
            case "open" | "switch" | "back" | "reload" | "url":
                return await self._go(command, values)
            case _:
                return str(await getattr(self, f"_{command}")())
        return "Done."

    async def _set_for_space(self, **settings: object) -> None:
        spaces = self._names["task_spaces"]
        current = next(space["name"] for space in await spaces.list() if space["current"])
        await spaces.use_or_create(current, **settings)

    async def _snapshot(self, timeout: float | None) -> str:
        flags = self._flags
        find: str | re.Pattern[str] | None = flags.get("find")
        if "find-pattern" in flags:
            if find is not None:
                raise Failed("Use --find or --find-pattern, not both.")
            try:
                find = re.compile(flags["find-pattern"])
            except re.error as error:
                raise Failed(f"--find-pattern is no regular expression: {error}.") from None
        view = {name: name in flags for name in ("viewport", "changes", "urls")}
        scope = self._element if self._target else None
        settle = "no-settle" not in flags
        return str(await self._page.snapshot(scope, find=find, settle=settle, timeout=timeout, **view))

    async def _console(self) -> str:
        messages = await self._page.console_messages()
        return "\n".join(_logged(f"{each.type}: {each.text}") for each in messages) or "No messages."

    async def _errors(self) -> str:
        errors = await self._page.page_errors()
        return "\n".join(_logged(each.stack or each.message) for each in errors) or "No errors."

    async def _requests(self) -> str:
        lines = [
            f"{each.method} {shown_url(each.url)} {_outcome(each)}" for each in await self._page.requests()
        ]
        return "\n".join(lines) or "No requests."

    async def _go(self, command: str, values: list[str]) -> str:
        if move := {
            "open": self._browser.open_or_reuse_tab,
            "switch": self._browser.switch_tab,
            "back": self._page.go_back,
            "reload": self._page.reload,
        }.get(command):
            await move(*values)
        return "{url} {title}".format(**await self._names["page"].info()).rstrip()

    async def _tabs(self) -> str:
        tabs = await self._browser.list_tabs()
        return "\n".join(f"{t['id']} {t['url']} {t['title']}{' (current)' * t['current']}" for t in tabs)

    async def _click(self) -> str:
        click = self._element.dblclick if "double" in self._flags else self._element.click
        if "download" not in self._flags:
            await click()
            return "Done."
        async with self._page.expect_download() as download:
            await click()
        await (await download.value).save_as(self._flags["download"])
        return f"Saved {self._flags['download']}."

    async def _scroll(self) -> str:
        pixels = int(self._flags["by"]) if "by" in self._flags else None
        moved = await self._page.scroll(self._element if self._target else None, by=pixels)
        return "Done." if moved else "Nothing moved."

    async def _find(self) -> str:
        texts = await self._element.all_inner_texts()
        lines = [f"{index}: {_one_line(text)[:FOUND_CHARS]}" for index, text in enumerate(texts[:MOST_FOUND])]
        more = f", of which the first {MOST_FOUND}:" * (len(texts) > MOST_FOUND)
        return "\n".join([f"{len(texts)} found{more}", *lines])

    async def _read(self) -> str:
        attribute = self._flags.get("attribute")
        if "all" in self._flags:
            texts = await self._element.evaluate_all(_READ, attribute)
            return "\n".join(_one_line(text or "") for text in texts)
        text = await self._element.evaluate(_READ, attribute)
        if text is None:
            raise Failed(f"The element has no attribute {attribute!r}.")
        return str(text)
