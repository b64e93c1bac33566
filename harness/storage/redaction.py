"""Swap keys, secrets, ports and local paths for placeholders before anything is stored, and back again."""

import io
import json
import re
import shlex
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from html.entities import html5
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote_plus, unquote_plus, urlsplit

from ..record import Event, Image
from .secrets import KEY_SHAPE, LONG, is_secret_name, keys_in_command, keys_in_environment, may_be_key

Data = TypeVar("Data")

SHORT_SECRET = 4
_SHORTEST_BASE64 = 4
_PIXELS_PER_BLOCK = 24
_WRITTEN_BY_HAND = re.compile(r"\.(command|options|instructions|brief|env|args|base_url)\b")
_PROSE = re.compile(r"\.(instructions|brief)$")
_HEADER = re.compile(r"\.(extra|http)_headers\.")
# After `%3D` or `\n` a word begins too, though a letter stands before it.
_WORD_START, _WORD_END = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))", r"(?![A-Za-z0-9])"
_FREE_TEXT = {"brief", "answer", "reason", "calls", "journal", "checks", "pages", "divergences", "turns"}
_FREE_TEXT |= {"tool", "arguments", "output", "said", "code", "space", "detail"}
_FREE_TEXT |= {"url", "title", "text", "recorded", "replayed", "rubrics", "requirement", "verification"}
"""The fields of an episode, and of its parts, that a page or an agent writes. The rest identify or count."""


class Placeholders:
    """It starts with the keys in the user's environment, and learns the rest as an episode is set up."""

    def __init__(self, secrets: Mapping[str, str] = {}, keys: Mapping[str, str] = {}) -> None:
        self._paths: dict[str, str] = {}
        self._port: int | None = None
        self._secrets: dict[str, str] = {}
        self._keys = keys_in_environment()
        self.add_secrets(secrets.items())
        self.add_keys(keys.items())

    def add_places(self, origin: str, paths: Mapping[str, Path]) -> None:
        """The site's port and the episode's folders, which differ each time that it is played."""
        self._port = urlsplit(origin).port
        self._paths |= {f"<{name}>": str(path) for name, path in paths.items()}

    def add_secrets(self, secrets: Iterable[tuple[str, str]]) -> None:
        """A task's own, by name. A replay fills them in again."""
        for name, value in secrets:
            _add(self._secrets, name, value)

    def add_keys(self, keys: Iterable[tuple[str, str]]) -> None:
        """The user's own, by name. They are never filled in, so no recording can ask for one."""
        for name, value in keys:
            if may_be_key(name, value.strip()):
                _add(self._keys, name, value.strip())

    def secret_values(self) -> list[str]:
        return list(self._secrets.values())

    def redact(self, data: Data) -> Data:
        keys = {f"<key:{name}>": key for name, key in self._keys.items()}
        secrets = {f"<secret:{name}>": text for name, text in self._secrets.items()}
        longest_first = sorted((self._paths | keys | secrets).items(), key=lambda item: -len(item[1]))
        # One pass, so that no value is looked for inside another's placeholder.
        anything = re.compile(
            "|".join(f"({_spellings(value, _is_short(name, value))})" for name, value in longest_first)
            or "(?!)"
        )

        def placeholder(found: re.Match[str]) -> str:
            name, value = longest_first[(found.lastindex or 1) - 1]
            if found[0] == value or name not in secrets:
                return name
            return f"{name[:-1]}:{'url' if unquote_plus(found[0]) == value else 'encoded'}>"

        def redact_text(text: str) -> str:
            text = anything.sub(placeholder, text)
            if self._port:
                text = re.sub(rf"((?:127\.0\.0\.1|localhost)(?::|%3A)){self._port}\b", r"\1<port>", text)
            return KEY_SHAPE.sub("<key>", text)

        return cast(Data, mapped(data, redact_text))

    def redact_event(self, event: Event) -> Event:
        def redacted(value: Any) -> Any:
            return (
                [self.redact_event(part) for part in value] if isinstance(value, list) else self.redact(value)
            )

        result = {name: redacted(value) if name in _FREE_TEXT else value for name, value in event.items()}
        if ungraded := event.get("ungraded"):
            result["ungraded"] = self.redact_event(ungraded) | {"task": self.redact(ungraded["task"])}
        return result

    def redact_config(self, config: Any) -> Any:
        """An experiment's settings. Names stay as they are, since they identify its episodes."""
        return _without_keys(config, self.redact, [])

    def fill(self, data: Data) -> Data:
        values = dict(self._paths)
        for name, text in self._secrets.items():
            values |= {f"<secret:{name}>": text, f"<secret:{name}:url>": quote_plus(text)}

        def fill_text(text: str) -> str:
            for name, value in values.items():
                text = text.replace(name, value)
            return re.sub(r"(?<=:)<port>|(?<=%3A)<port>", str(self._port), text) if self._port else text

        return cast(Data, mapped(data, fill_text))


def keys_in_config(config: Any) -> list[tuple[str, str]]:
    """The keys that are written out in an experiment's settings, by name."""
    found: list[tuple[str, str]] = []
    _without_keys(config, str, found)
    return found


def _without_keys(
    config: Any, redact: Callable[[str], str], found: list[tuple[str, str]], place: str = ""
) -> Any:
    """The settings with `<key>` for each key, which is added to `found`."""
    if isinstance(config, dict):
        return {
            name: _without_keys(value, redact, found, f"{place}.{name}") for name, value in config.items()
        }
    if isinstance(config, list):  # A flag names the argument that follows it.
        flags = [each if isinstance(each, str) and re.fullmatch(r"-[\w-]+", each) else "" for each in config]
        places = [place, *(f"{place}.{flag.lstrip('-')}" if flag else place for flag in flags)]
        return [_without_keys(each, redact, found, at) for each, at in zip(config, places, strict=False)]
    if not isinstance(config, str) or not _WRITTEN_BY_HAND.search(place):
        return config
    if is_secret_name(name := place.rpartition(".")[2]) or _HEADER.search(place):
        found.append((name, config.removeprefix("Bearer ")))
        return "<key>"
    text = redact(config)
    in_text = [] if _PROSE.search(place) else list(keys_in_command(text))
    found += [(name, match["value"]) for name, match in in_text]
    for start, end in sorted({match.span("value") for _, match in in_text}, reverse=True):
        text = f"{text[:start]}<key>{text[end:]}"
    return text


def pixelated(image: Image) -> Image:
    """No text in it can be read. Nothing tells us where an agent's picture shows a secret."""
    from PIL import Image as Picture

    size = (image.width or 1, image.height or 1)
    blocks = Picture.new("RGB", (1, 1), "grey")
    with suppress(OSError, ValueError, Picture.DecompressionBombError):
        shown = Picture.open(io.BytesIO(b64decode(image.data)), formats=("PNG", "JPEG"))
        blocks = shown.convert("RGB").reduce(_PIXELS_PER_BLOCK)
    blocks.resize(size, Picture.Resampling.NEAREST).save(encoded := io.BytesIO(), "png")
    return image.model_copy(
        update={"media_type": "image/png", "data": b64encode(encoded.getvalue()).decode()}
    )


def _add(known: dict[str, str], name: str, value: str) -> None:
    """Two values may come under one name, as two sites' cookies do."""
    if value and value not in known.values():
        known[f"{name}-{len(known)}" if name in known else name] = value


def _is_short(placeholder: str, value: str) -> bool:
    """Whether it would turn up by chance inside other words. A task's secret is worth more of that risk."""
    return len(value) < (SHORT_SECRET if placeholder.startswith("<secret:") else LONG)


@cache
def _spellings(value: str, as_a_word: bool) -> str:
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
    if as_a_word:
        plain = (
            f"{_WORD_START if value[0].isalnum() else ''}{plain}{_WORD_END if value[-1].isalnum() else ''}"
        )
    return "|".join([plain, *map(re.escape, encoded)])


def mapped(data: Any, change: Callable[[str], str]) -> Any:
    """Plain data with every text in it changed, keys included."""
    if isinstance(data, str):
        return change(data.encode(errors="replace").decode())  # A lone surrogate cannot be stored as JSON.
    if isinstance(data, dict):
        return {mapped(key, change): mapped(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [mapped(item, change) for item in data]
    return data
