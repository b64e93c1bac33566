"""Carry out each single command. This runs in the worker, and uses the same API as an agent's code."""

import re
from pathlib import Path
from typing import Any

from playwright.async_api import Error, FrameLocator, Locator, Page, Request

from bimode.runtime.redaction import display_url, escape_control_chars, redact_logins, truncate
from bimode.runtime.wire import MAX_ELEMENT_TIMEOUT_MS, MIN_ELEMENT_TIMEOUT_MS

MAX_FOUND_CHARS = 120
MAX_FOUND_LISTED = 100
MAX_LOG_LINE_CHARS = 500
_READ_SCRIPT = Path(__file__).with_name("read.js").read_text(encoding="utf-8")


class Failed(SystemExit):
    """Ends the round as an error. As a SystemExit it prints no traceback, since the caller wrote no code."""


async def perform(
    variables: dict[str, Any], command: str, target: dict[str, str], values: list[str], flags: dict[str, str]
) -> None:
    """Run one parsed command and print its result. `variables` holds `page`, `browser` and `task_spaces`."""
    try:
        print(escape_control_chars(await _Actions(variables, target, flags).run(command, values)))
    except (Error, OSError) as error:
        message = escape_control_chars(str(error).rstrip())
        if "strict mode violation" in str(error):
            message += "\nAdd --nth or --exact to choose one."
        raise Failed(message) from None


def _locate(page: Page, target: dict[str, Any]) -> Locator:
    """Return the locator for the element that a command names, or for the body if it names none."""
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


def _log_line(text: str) -> str:
    return truncate(redact_logins(_one_line(text)), MAX_LOG_LINE_CHARS)


def _outcome(request: Request) -> str:
    if response := request.existing_response:
        return str(response.status)
    return request.failure or "(no answer yet)"


def _element_timeout_ms(seconds_text: str) -> float:
    """Convert the argument of the `element-timeout` command from seconds to milliseconds."""
    min_s = MIN_ELEMENT_TIMEOUT_MS / 1000
    max_s = MAX_ELEMENT_TIMEOUT_MS / 1000
    if not re.fullmatch(r"\d+(\.\d+)?", seconds_text) or not min_s <= float(seconds_text) <= max_s:
        raise Failed(f"The wait for an element is from {min_s:g} to {max_s:g} seconds, not {seconds_text!r}.")
    return 1000 * float(seconds_text)


class _Actions:
    def __init__(self, variables: dict[str, Any], target: dict[str, str], flags: dict[str, str]) -> None:
        self._variables = variables
        self._target = target
        self._flags = flags
        self._page = variables["page"]
        self._browser = variables["browser"]
        self._element = _locate(self._page, target)

    async def run(self, command: str, values: list[str]) -> str:
        """Run the command, and return the text to print."""
        element = self._element
        flags = self._flags
        # Stop a little before the round's own timeout, which would leave no output.
        timeout = 0.9 * 1000 * float(flags["timeout"]) if "timeout" in flags else None
        match command:
            case "hover" | "check" | "uncheck" | "fill":
                await getattr(element, command)(*values)
            case "select":
                await element.select_option(values)
            case "upload":
                await element.set_input_files(values)
            case "press":
                receiver = element if self._target else self._page.keyboard
                await receiver.press(values[0])
            case "wait":
                await element.first.wait_for(state="hidden" if "gone" in flags else "visible")
            case "screenshot":
                subject = element if self._target else self._page
                await subject.screenshot(path=values[0])
            case "show":
                await self._browser.show(values[0])
            case "snapshot":
                return await self._snapshot(timeout)
            case "settle":
                return "Done." if await self._page.settle(timeout=timeout) else "Still busy."
            case "close":
                await self._browser.close_tab(*values)
            case "dialogs":
                prompt_text = values[1] if len(values) > 1 else None
                await self._set_for_space(dialogs=values[0], prompt_text=prompt_text)
            case "element-timeout":
                await self._set_for_space(element_timeout=_element_timeout_ms(values[0]))
            case "open" | "switch" | "back" | "reload" | "url":
                return await self._navigate(command, values)
            case _:  # Each remaining command has a method of its own name below.
                return str(await getattr(self, f"_{command}")())
        return "Done."

    async def _set_for_space(self, **settings: object) -> None:
        spaces = self._variables["task_spaces"]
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
        return "\n".join(_log_line(f"{each.type}: {each.text}") for each in messages) or "No messages."

    async def _errors(self) -> str:
        errors = await self._page.page_errors()
        return "\n".join(_log_line(each.stack or each.message) for each in errors) or "No errors."

    async def _requests(self) -> str:
        lines = [
            f"{each.method} {display_url(each.url)} {_outcome(each)}" for each in await self._page.requests()
        ]
        return "\n".join(lines) or "No requests."

    async def _navigate(self, command: str, values: list[str]) -> str:
        """Navigate or switch tabs as the command says, and return the URL and title of the current tab."""
        match command:
            case "open":
                await self._browser.open_or_reuse_tab(*values)
            case "switch":
                await self._browser.switch_tab(*values)
            case "back":
                await self._page.go_back()
            case "reload":
                await self._page.reload()
        info = await self._variables["page"].info()  # `page` may be another tab by now.
        return f"{info.url} {info.title}".rstrip()

    async def _tabs(self) -> str:
        lines = []
        for tab in await self._browser.list_tabs():
            marker = " (current)" if tab["current"] else ""
            lines.append(f"{tab['id']} {tab['url']} {tab['title']}{marker}")
        return "\n".join(lines)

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
        lines = [
            f"{index}: {_one_line(text)[:MAX_FOUND_CHARS]}"
            for index, text in enumerate(texts[:MAX_FOUND_LISTED])
        ]
        heading = f"{len(texts)} found"
        if len(texts) > MAX_FOUND_LISTED:
            heading += f", of which the first {MAX_FOUND_LISTED}:"
        return "\n".join([heading, *lines])

    async def _read(self) -> str:
        attribute = self._flags.get("attribute")
        if "all" in self._flags:
            texts = await self._element.evaluate_all(_READ_SCRIPT, attribute)
            return "\n".join(_one_line(text or "") for text in texts)
        text = await self._element.evaluate(_READ_SCRIPT, attribute)
        if text is None:
            raise Failed(f"The element has no attribute {attribute!r}.")
        return str(text)
