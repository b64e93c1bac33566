"""What has happened in a space since a round last said: navigations, errors, tabs and downloads."""

from collections.abc import Iterable, Mapping

from playwright.async_api import Error, Page, Response

from .masking import shortened, shown_url, without_logins
from .snapshot.render import quote
from .tab import ERROR_PAGE

MOST_OF_A_KIND = 3
LONGEST_THROWN = 160
_MOST_KEPT = 1000
_TELLING = frozenset(("document", "xhr", "fetch"))


class News:
    def __init__(self, acted_on_before: int | None = None) -> None:
        self._acted_on = {acted_on_before}
        """Many pages throw by themselves. That is news only in a tab that this round or the last acted on."""
        self._thrown: dict[tuple[int, str], None] = {}
        self._is_wheel_idle = False
        self._navigated: set[int] = set()
        self._opened: set[int] = set()
        self._closed: list[int] = []
        self._downloads: list[str] = []
        self._errors: dict[tuple[str, bool], tuple[str, int]] = {}
        """By URL, and by whether it was loaded as a page: an editor's script may post to its own URL."""

    def navigated(self, tab: int) -> None:
        self._navigated.add(tab)

    def opened(self, tab: int) -> None:
        self._opened.add(tab)

    def closed(self, tab: int) -> None:
        self._closed.append(tab)

    def forget(self, tab: int) -> None:
        """For a tab that the runtime opened or closed for its own ends."""
        self._opened.discard(tab)
        self._closed = [each for each in self._closed if each != tab]

    def downloading(self, name: str) -> None:
        if len(self._downloads) < _MOST_KEPT:
            self._downloads.append(name)

    def acted_on(self, tab: int) -> None:
        self._acted_on.add(tab)

    def wheel_moved_nothing(self) -> None:
        self._is_wheel_idle = True

    def threw(self, tab: int, error: Error) -> None:
        if len(self._thrown) < _MOST_KEPT:
            self._thrown[tab, _describe_thrown(error)] = None

    def answered(self, response: Response) -> None:
        asked = _requested(response.url), response.request.resource_type == "document"
        if response.status >= 400 and response.request.resource_type in _TELLING:
            if len(self._errors) < _MOST_KEPT:
                self._errors[asked] = response.request.method, response.status
        else:  # Such as a challenge that the space's password has met.
            self._errors.pop(asked, None)

    def lines(self, tabs: Mapping[int, Page], current: int) -> list[str]:
        """A line on what happened, and one on where `page` is if that is in doubt."""
        errors = dict(self._errors)

        def place(tab: int) -> str:
            if tabs[tab].url == ERROR_PAGE:
                return "the browser's error page"
            _, status = errors.pop((_requested(tabs[tab].url), True), (None, None))
            return shown_url(tabs[tab].url) + (f" (HTTP {status})" if status else "")

        def navigation(tab: int) -> str:
            return f"{'Navigated' if tab == current else f'Tab {tab} navigated'} to {place(tab)}"

        def opening(tab: int) -> str:
            return f"Tab {tab} opened at {place(tab)}{', and is current' * (tab == current)}"

        def closing(tab: int) -> str:
            return f"Tab {tab} {'opened and ' * (tab in self._opened)}closed"

        sentences = [
            *_some(map(navigation, sorted((self._navigated - self._opened) & tabs.keys())), "navigations"),
            *_some(map(opening, sorted(self._opened & tabs.keys())), "new tabs"),
            *_some(map(closing, self._closed), "closed tabs"),
            *_some((f"A download of {quote(name)} began" for name in self._downloads), "downloads"),
        ]
        failed = (
            f"{method} {shown_url(url)} got HTTP {status}" for (url, _), (method, status) in errors.items()
        )
        sentences += _some(failed, "HTTP errors")
        if thrown := [text for tab, text in self._thrown if tab in self._acted_on]:
            others = f", and {len(thrown) - 1} more" if len(thrown) > 1 else ""
            sentences.append(f"The page threw {quote(thrown[-1])}{others}")
        if self._is_wheel_idle:
            sentences.append("Nothing under the pointer scrolls: `page.scroll()` finds what does")
        lines = ["; ".join([*sentences[:1], *map(_continuing, sentences[1:])])] if sentences else []
        if (self._opened or self._closed) and current not in self._opened:
            lines.append(f"The current tab, `page`, is tab {current} at {place(current)}")
        return lines


def _describe_thrown(error: Error) -> str:
    text = without_logins(": ".join(filter(None, [error.name, error.message.partition("\n")[0]])))
    return shortened(text, LONGEST_THROWN)


def _requested(url: str) -> str:
    return without_logins(url, mask="").partition("#")[0]


def _some(sentences: Iterable[str], kind: str) -> list[str]:
    every = list(sentences)
    more = len(every) - MOST_OF_A_KIND
    return every[:MOST_OF_A_KIND] + [f"{more} more {kind}"] * (more > 0)


def _continuing(sentence: str) -> str:
    return sentence if sentence[:2].isupper() and sentence[1] != " " else sentence[0].lower() + sentence[1:]
