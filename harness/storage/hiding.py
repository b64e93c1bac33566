"""Swap keys, secrets, ports and local paths for placeholders before anything is stored, and back again."""

import json
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import cache
from html.entities import html5
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote_plus, unquote_plus, urlsplit

from ..record import Event

Data = TypeVar("Data")

SHORTEST_SECRET = 4
"""A shorter value would match ordinary text."""
SHORTEST_KEY = 12
"""A shorter value is a stand-in such as `none`."""
_SHORTEST_BASE64 = 4

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|API_?KEY|SECRET_", re.I)
_KEY_SHAPE = re.compile(r"\bsk-(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{30,}")
_WRITTEN_BY_HAND = re.compile(r"\.(command|options|instructions|brief|env|args|base_url)\b")
_HOLDS_A_KEY = re.compile(
    r"\.(extra|http)_headers\.|\.(options|env)\..*(api_?key|token|secret|password)$", re.I
)
_FREE_TEXT = {"brief", "answer", "reason", "calls", "journal", "checks", "pages", "divergences"}
_FREE_TEXT |= {"tool", "arguments", "output", "said", "code", "space", "detail"}
_FREE_TEXT |= {"url", "title", "text", "recorded", "replayed", "rubrics", "requirement", "verification"}
"""The fields of an episode, and of its parts, that a page or an agent writes. The rest identify or count."""


class Placeholders:
    def __init__(
        self,
        origin: str | None = None,
        paths: Mapping[str, Path] | None = None,
        secrets: Mapping[str, str] | None = None,
        keys: Mapping[str, str] | None = None,
    ) -> None:
        self._values = {f"<{name}>": str(path) for name, path in (paths or {}).items()}
        self._secrets = {name: text for name, text in (secrets or {}).items() if len(text) >= SHORTEST_SECRET}
        for name, text in self._secrets.items():
            self._values |= {f"<secret:{name}>": text, f"<secret:{name}:url>": quote_plus(text)}
        self._port = urlsplit(origin).port if origin else None
        self.keys = {name: value.strip() for name, value in os.environ.items() if _KEY_NAME.search(name)}
        """The user's own keys. They are hidden and never filled in, so no recording can ask for one."""
        self.keys |= keys or {}

    def secret_values(self) -> list[str]:
        return list(self._secrets.values())

    def hide(self, data: Data) -> Data:
        """Also hides what looks like an OpenAI or Anthropic key, wherever it came from."""
        keys = {f"<key:{name}>": key for name, key in self.keys.items() if len(key) >= SHORTEST_KEY}
        paths = {name: path for name, path in self._values.items() if not name.startswith("<secret:")}
        secrets = {f"<secret:{name}>": text for name, text in self._secrets.items()}
        longest_first = sorted((paths | keys | secrets).items(), key=lambda item: -len(item[1]))
        # One pass, so that no value is looked for inside another's placeholder.
        anything = re.compile("|".join(f"({_spellings(value)})" for _, value in longest_first) or "(?!)")

        def placeholder(found: re.Match[str]) -> str:
            name, value = longest_first[(found.lastindex or 1) - 1]
            if found[0] == value or name not in secrets:
                return name
            return f"{name[:-1]}:{'url' if unquote_plus(found[0]) == value else 'encoded'}>"

        def hide_text(text: str) -> str:
            text = anything.sub(placeholder, text)
            if self._port:
                text = re.sub(rf"((?:127\.0\.0\.1|localhost)(?::|%3A)){self._port}\b", r"\1<port>", text)
            return _KEY_SHAPE.sub("<key>", text)

        return cast(Data, _mapped(data, hide_text))

    def hide_event(self, event: Event) -> Event:
        def hidden(value: Any) -> Any:
            return [self.hide_event(part) for part in value] if isinstance(value, list) else self.hide(value)

        hidden_event = {name: hidden(value) if name in _FREE_TEXT else value for name, value in event.items()}
        if ungraded := event.get("ungraded"):
            hidden_event["ungraded"] = self.hide_event(ungraded) | {"task": self.hide(ungraded["task"])}
        return hidden_event

    def hide_config(self, config: Any, place: str = "") -> Any:
        """An experiment's settings. Names stay as they are, since they identify its episodes."""
        if isinstance(config, dict):
            return {name: self.hide_config(value, f"{place}.{name}") for name, value in config.items()}
        if isinstance(config, list):
            return [self.hide_config(value, place) for value in config]
        if not isinstance(config, str) or not _WRITTEN_BY_HAND.search(place):
            return config
        return "<key>" if _HOLDS_A_KEY.search(place) else self.hide(config)

    def fill(self, data: Data) -> Data:
        def fill_text(text: str) -> str:
            for name, value in self._values.items():
                text = text.replace(name, value)
            return re.sub(r"(?<=:)<port>|(?<=%3A)<port>", str(self._port), text) if self._port else text

        return cast(Data, _mapped(data, fill_text))


@cache
def _spellings(value: str) -> str:
    """A pattern for the value as it is, in a URL, in HTML, in a quoted string, and inside base64."""

    def character(char: str) -> str:
        point = ord(char)
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))
        names = [re.escape(f"&{name}") for name, meant in html5.items() if meant == char and name[-1] == ";"]
        quoted = {
            json.dumps(char)[1:-1],
            ascii(char)[1:-1],
            f"\\{char}",
            f"\\u{point:04x}",
            shlex.quote(char)[1:-1],
        }
        percent += "".join(f"|%{byte:02x}" for byte in char.encode("cp1252", "ignore"))  # An old page's form.
        escaped = [percent, f"&#0*{point};", f"&#x0*{point:x};", *names, *map(re.escape, quoted - {char, ""})]
        return f"(?:(?i:{'|'.join(escaped)})|{re.escape(char)}{'|[+]' * (char == ' ')})"

    # Base64 spells it in three ways, by where it starts. The characters that its neighbours share are left.
    data = value.encode(errors="replace")
    inside = [b64encode(data[skip : len(data) - (len(data) - skip) % 3]).decode() for skip in range(3)]
    encoded = [b64encode(data).decode(), *(each for each in inside if len(each) >= _SHORTEST_BASE64)]
    plain = "".join(char if char.isascii() and char.isalnum() else character(char) for char in value)
    return "|".join([plain, *map(re.escape, encoded)])


def _mapped(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data.encode(errors="replace").decode())  # A lone surrogate cannot be stored as JSON.
    if isinstance(data, dict):
        return {_mapped(key, change): _mapped(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_mapped(item, change) for item in data]
    return data
