"""Record what happens in a space between rounds of code, and summarise it for the agent.

The events are navigations, opened and closed tabs, downloads, HTTP errors and errors in a page's scripts.
"""

from collections.abc import Mapping
from typing import NamedTuple

from playwright.async_api import Error, Page, Response

from .redaction import display_url, redact_logins, truncate
from .snapshot.render import quote
from .tab import ERROR_PAGE

MAX_REPORTED_PER_KIND = 3
MAX_SCRIPT_ERROR_CHARS = 160
_MAX_RECORDED_PER_KIND = 1000
_REPORTED_RESOURCE_TYPES = frozenset(("document", "xhr", "fetch"))


class _RequestKey(NamedTuple):
    url: str
    is_page_load: bool
    """A page's script may post to the page's own URL, and its error must not be reported as the page's."""


class SpaceEvents:
    """The events in one space since the last round ended. Tabs are identified by their numbers."""

    def __init__(self, previously_acted_on: int | None = None) -> None:
        self._acted_on = {previously_acted_on}
        """The tabs that this round or the one before acted on.

        Script errors are reported only for these tabs, because many pages throw errors by themselves.
        """
        self._script_errors: dict[tuple[int, str], None] = {}
        """An ordered set of tab numbers with error messages."""
        self._wheel_moved_nothing = False
        self._navigated: set[int] = set()
        self._opened: set[int] = set()
        self._closed: list[int] = []
        self._downloads: list[str] = []
        self._http_errors: dict[_RequestKey, tuple[str, int]] = {}
        """The method and the status of each request that failed."""

    def record_navigation(self, tab: int) -> None:
        self._navigated.add(tab)

    def record_opened(self, tab: int) -> None:
        self._opened.add(tab)

    def record_closed(self, tab: int) -> None:
        self._closed.append(tab)

    def forget(self, tab: int) -> None:
        """Do not report that this tab opened or closed, because the runtime did that for its own purposes."""
        self._opened.discard(tab)
        self._closed = [closed for closed in self._closed if closed != tab]

    def record_download(self, name: str) -> None:
        if len(self._downloads) < _MAX_RECORDED_PER_KIND:
            self._downloads.append(name)

    def record_action(self, tab: int) -> None:
        self._acted_on.add(tab)

    def record_idle_wheel(self) -> None:
        """Record that the code turned the mouse wheel over something that does not scroll."""
        self._wheel_moved_nothing = True

    def record_script_error(self, tab: int, error: Error) -> None:
        if len(self._script_errors) < _MAX_RECORDED_PER_KIND:
            self._script_errors[tab, _describe_script_error(error)] = None

    def record_response(self, response: Response) -> None:
        request = response.request
        key = _RequestKey(_as_requested(response.url), is_page_load=request.resource_type == "document")
        if response.status >= 400 and request.resource_type in _REPORTED_RESOURCE_TYPES:
            if len(self._http_errors) < _MAX_RECORDED_PER_KIND:
                self._http_errors[key] = (request.method, response.status)
        else:  # A later success cancels an error, such as a 401 that the space's password then satisfied.
            self._http_errors.pop(key, None)

    def summary(self, tabs: Mapping[int, Page], current: int) -> list[str]:
        """Return up to two lines: one that lists the events, and one that says which tab `page` is.

        The second line is there only if opening or closing tabs may have left the current tab in doubt.
        """
        unreported_errors = dict(self._http_errors)

        def location(tab: int) -> str:
            """Return a tab's URL with any HTTP error that it got, which then counts as reported."""
            url = tabs[tab].url
            if url == ERROR_PAGE:
                return "the browser's error page"
            if error := unreported_errors.pop(_RequestKey(_as_requested(url), is_page_load=True), None):
                _method, status = error
                return f"{display_url(url)} (HTTP {status})"
            return display_url(url)

        def navigation(tab: int) -> str:
            if tab == current:
                return f"Navigated to {location(tab)}"
            return f"Tab {tab} navigated to {location(tab)}"

        def opening(tab: int) -> str:
            sentence = f"Tab {tab} opened at {location(tab)}"
            return f"{sentence}, and is current" if tab == current else sentence

        def closing(tab: int) -> str:
            return f"Tab {tab} opened and closed" if tab in self._opened else f"Tab {tab} closed"

        navigated = sorted((self._navigated - self._opened) & tabs.keys())
        opened = sorted(self._opened & tabs.keys())
        sentences = [
            *_first_few([navigation(tab) for tab in navigated], "navigations"),
            *_first_few([opening(tab) for tab in opened], "new tabs"),
            *_first_few([closing(tab) for tab in self._closed], "closed tabs"),
            *_first_few([f"A download of {quote(name)} began" for name in self._downloads], "downloads"),
        ]
        failed_requests = [
            f"{method} {display_url(key.url)} got HTTP {status}"
            for key, (method, status) in unreported_errors.items()
        ]
        sentences += _first_few(failed_requests, "HTTP errors")
        thrown = [text for tab, text in self._script_errors if tab in self._acted_on]
        if thrown:
            others = f", and {len(thrown) - 1} more" if len(thrown) > 1 else ""
            sentences.append(f"The page threw {quote(thrown[-1])}{others}")
        if self._wheel_moved_nothing:
            sentences.append("Nothing under the pointer scrolls: `page.scroll()` finds what does")

        lines = []
        if sentences:
            first, *rest = sentences
            lines.append("; ".join([first, *map(_lowercase_start, rest)]))
        if (self._opened or self._closed) and current not in self._opened:
            lines.append(f"The current tab, `page`, is tab {current} at {location(current)}")
        return lines


def _describe_script_error(error: Error) -> str:
    first_line = error.message.partition("\n")[0]
    text = ": ".join(part for part in (error.name, first_line) if part)
    return truncate(redact_logins(text), MAX_SCRIPT_ERROR_CHARS)


def _as_requested(url: str) -> str:
    """Return a URL without its login and fragment, so that a tab's URL can be matched with a request's."""
    return redact_logins(url, mask="").partition("#")[0]


def _first_few(sentences: list[str], kind: str) -> list[str]:
    """Return the first few sentences, followed by a count of the rest, such as "5 more downloads"."""
    shown = sentences[:MAX_REPORTED_PER_KIND]
    if len(sentences) > len(shown):
        shown.append(f"{len(sentences) - len(shown)} more {kind}")
    return shown


def _lowercase_start(sentence: str) -> str:
    """Lowercase the first letter of a sentence, unless its first word is in capitals, as GET is."""
    starts_in_capitals = sentence[:2].isupper() and sentence[1] != " "
    return sentence if starts_in_capitals else sentence[0].lower() + sentence[1:]
