"""Swap what differs from run to run, or must not be stored, for placeholders, and back again."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from .keys import user_keys, without_keys

Data = TypeVar("Data")

SHORTEST_SECRET = 4
"""A shorter value would match ordinary text."""


class Placeholders:
    def __init__(self, origin: str | None, paths: Mapping[str, Path], secrets: Mapping[str, str]) -> None:
        self._values = {f"<{name}>": str(path) for name, path in paths.items()}
        self._values |= {
            f"<secret:{name}>": text for name, text in secrets.items() if len(text) >= SHORTEST_SECRET
        }
        self._port = urlsplit(origin).port if origin else None
        self.keys = user_keys()
        """The user's own keys. They are hidden and never filled in, so no recording can ask for one."""

    def hide(self, data: Data) -> Data:
        def hide_text(text: str) -> str:
            for name, value in sorted(self._values.items(), key=lambda item: -len(item[1])):
                text = text.replace(value, name)
            if self._port:
                text = re.sub(rf"((?:127\.0\.0\.1|localhost)(?::|%3A)){self._port}\b", r"\1<port>", text)
            return without_keys(text, self.keys)

        return _map_strings(data, hide_text)

    def fill(self, data: Data) -> Data:
        def fill_text(text: str) -> str:
            for name, value in self._values.items():
                text = text.replace(name, value)
            return re.sub(r"(?<=:)<port>|(?<=%3A)<port>", str(self._port), text) if self._port else text

        return _map_strings(data, fill_text)


def _map_strings(data: Data, change: Callable[[str], str]) -> Data:
    return cast(Data, _mapped(data, change))


def _mapped(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data.encode(errors="replace").decode())  # A lone surrogate cannot be stored as JSON.
    if isinstance(data, dict):
        return {_mapped(key, change): _mapped(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_mapped(item, change) for item in data]
    return data
