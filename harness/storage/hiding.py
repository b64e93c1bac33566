"""Swap keys, secrets, ports and local paths for placeholders before anything is stored, and back again."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from ..record import Event

Data = TypeVar("Data")

SHORTEST_SECRET = 4
"""A shorter value would match ordinary text."""
SHORTEST_KEY = 12
"""A shorter value is a stand-in such as `none`."""

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|API_?KEY|SECRET_", re.I)
_KEY_SHAPE = re.compile(r"\bsk-(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{30,}")
_FREE_TEXT = {"brief", "answer", "reason", "calls", "journal", "checks", "pages", "divergences"}
_FREE_TEXT |= {"tool", "arguments", "output", "said", "code", "space", "detail"}
_FREE_TEXT |= {"url", "title", "text", "recorded", "replayed"}
"""The fields of an episode, and of its parts, that a page or an agent writes. The rest identify or count."""


class Placeholders:
    def __init__(
        self,
        origin: str | None = None,
        paths: Mapping[str, Path] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self._values = {f"<{name}>": str(path) for name, path in (paths or {}).items()}
        self._values |= {
            f"<secret:{name}>": text for name, text in (secrets or {}).items() if len(text) >= SHORTEST_SECRET
        }
        self._port = urlsplit(origin).port if origin else None
        self.keys = {name: value.strip() for name, value in os.environ.items() if _KEY_NAME.search(name)}
        """The user's own keys. They are hidden and never filled in, so no recording can ask for one."""

    def hide(self, data: Data) -> Data:
        """Also hides what looks like an OpenAI or Anthropic key, wherever it came from."""
        keys = {f"<key:{name}>": key for name, key in self.keys.items() if len(key) >= SHORTEST_KEY}
        longest_first = sorted((self._values | keys).items(), key=lambda item: -len(item[1]))

        def hide_text(text: str) -> str:
            for name, value in longest_first:
                text = text.replace(value, name)
            if self._port:
                text = re.sub(rf"((?:127\.0\.0\.1|localhost)(?::|%3A)){self._port}\b", r"\1<port>", text)
            return _KEY_SHAPE.sub("<key>", text)

        return cast(Data, _mapped(data, hide_text))

    def hide_event(self, event: Event) -> Event:
        def hidden(value: Any) -> Any:
            return [self.hide_event(part) for part in value] if isinstance(value, list) else self.hide(value)

        return {name: hidden(value) if name in _FREE_TEXT else value for name, value in event.items()}

    def fill(self, data: Data) -> Data:
        def fill_text(text: str) -> str:
            for name, value in self._values.items():
                text = text.replace(name, value)
            return re.sub(r"(?<=:)<port>|(?<=%3A)<port>", str(self._port), text) if self._port else text

        return cast(Data, _mapped(data, fill_text))


def _mapped(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data.encode(errors="replace").decode())  # A lone surrogate cannot be stored as JSON.
    if isinstance(data, dict):
        return {_mapped(key, change): _mapped(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_mapped(item, change) for item in data]
    return data
