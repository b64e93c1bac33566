"""Replace keys, secrets, ports and local paths with placeholders, and restore them for a replay."""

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
_MATCHES_NOTHING = "(?!)"
# After `%3D` or `\n` a word begins too, though a letter stands before it.
_WORD_START, _WORD_END = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))", r"(?![A-Za-z0-9])"
_FREE_TEXT = {"brief", "answer", "reason", "calls", "journal", "checks", "pages", "divergences", "turns"}
_FREE_TEXT |= {"tool", "arguments", "output", "said", "code", "space", "detail"}
_FREE_TEXT |= {"url", "title", "text", "recorded", "replayed", "rubrics", "requirement", "verification"}
"""The fields of an episode, and of its parts, that hold text from a page or an agent.

Only these are redacted. The rest are names and counts.
"""


class Redactor:
    """Replaces the keys, secrets, port and folders that it has been given with placeholders.

    It starts with the keys in the user's environment, and more can be added.
    """

    def __init__(self, secrets: Mapping[str, str] = {}, keys: Mapping[str, str] = {}) -> None:
        self._paths: dict[str, str] = {}
        self._port: int | None = None
        self._secrets: dict[str, str] = {}
        self._keys = keys_in_environment()
        self.add_secrets(secrets.items())
        self.add_keys(keys.items())

    def add_places(self, origin: str, paths: Mapping[str, Path]) -> None:
        """Add the site's port and the episode's folders, which differ every time that it is played."""
        self._port = urlsplit(origin).port
        self._paths |= {f"<{name}>": str(path) for name, path in paths.items()}

    def add_secrets(self, secrets: Iterable[tuple[str, str]]) -> None:
        """Add a task's secrets as (name, value). `fill` restores these."""
        for name, value in secrets:
            _add(self._secrets, name, value)

    def add_keys(self, keys: Iterable[tuple[str, str]]) -> None:
        """Add the user's keys as (name, value).

        `fill` never restores these, so no recording can obtain one.
        """
        for name, value in keys:
            if may_be_key(name, value.strip()):
                _add(self._keys, name, value.strip())

    def secret_values(self) -> list[str]:
        return list(self._secrets.values())

    def redact(self, data: Data) -> Data:
        """Return the data with every known value, in any of its spellings, replaced by its placeholder."""
        keys = {f"<key:{name}>": key for name, key in self._keys.items()}
        secrets = {f"<secret:{name}>": text for name, text in self._secrets.items()}
        longest_first = sorted((self._paths | keys | secrets).items(), key=lambda item: -len(item[1]))
        # One pass, so that no value is looked for inside another's placeholder.
        groups = [f"({_spellings(value, _is_short(name, value))})" for name, value in longest_first]
        anything = re.compile("|".join(groups) or _MATCHES_NOTHING)

        def placeholder(found: re.Match[str]) -> str:
            name, value = longest_first[(found.lastindex or 1) - 1]
            if found[0] == value or name not in secrets:
                return name
            encoding = "url" if unquote_plus(found[0]) == value else "encoded"
            return f"{name.removesuffix('>')}:{encoding}>"

        def redact_text(text: str) -> str:
            text = anything.sub(placeholder, text)
            if self._port:
                text = re.sub(rf"((?:127\.0\.0\.1|localhost)(?::|%3A)){self._port}\b", r"\1<port>", text)
            return KEY_SHAPE.sub("<key>", text)

        return cast(Data, map_strings(data, redact_text))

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
        """Redact an experiment's settings. Names are kept, because they identify the episodes."""
        return _without_keys(config, self.redact, [])

    def fill(self, data: Data) -> Data:
        """Replace the placeholders in a recording with this episode's port, folders and task secrets."""
        values = dict(self._paths)
        for name, text in self._secrets.items():
            values |= {f"<secret:{name}>": text, f"<secret:{name}:url>": quote_plus(text)}

        def fill_text(text: str) -> str:
            for name, value in values.items():
                text = text.replace(name, value)
            return re.sub(r"(?<=:)<port>|(?<=%3A)<port>", str(self._port), text) if self._port else text

        return cast(Data, map_strings(data, fill_text))


def keys_in_config(config: Any) -> list[tuple[str, str]]:
    """Return the name and value of each key that is written out in an experiment's settings."""
    found: list[tuple[str, str]] = []
    _without_keys(config, str, found)
    return found


def _without_keys(
    config: Any, redact: Callable[[str], str], found: list[tuple[str, str]], place: str = ""
) -> Any:
    """Return the settings with `<key>` in place of each key, and append the keys to `found`."""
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
    """Return a copy of the image, pixelated so that its text cannot be read.

    The whole image is pixelated, because we cannot tell where in it a secret is shown.
    """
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
    """Store a value under its name, or under a numbered name if that is taken, as with two sites' cookies."""
    if value and value not in known.values():
        known[f"{name}-{len(known)}" if name in known else name] = value


def _is_short(placeholder: str, value: str) -> bool:
    """Return whether the value is so short that it should be redacted only as a whole word.

    The limit is lower for a task's secret, where a leak is worse than a false match.
    """
    return len(value) < (SHORT_SECRET if placeholder.startswith("<secret:") else LONG)


@cache
def _spellings(value: str, as_a_word: bool) -> str:
    """Build a pattern that matches the value as it is, in a URL, in HTML, in a quoted string or in base64."""
    plain = "".join(
        char if char.isascii() and char.isalnum() else _character_spellings(char) for char in value
    )
    if as_a_word and value[0].isalnum():
        plain = _WORD_START + plain
    if as_a_word and value[-1].isalnum():
        plain += _WORD_END
    # Inside longer base64 the value has three spellings, depending on its offset. Each leaves out the
    # characters at its ends, which also depend on the neighbouring bytes.
    data = value.encode(errors="replace")
    inside = [b64encode(data[skip : len(data) - (len(data) - skip) % 3]).decode() for skip in range(3)]
    encoded = [b64encode(data).decode(), *(each for each in inside if len(each) >= _SHORTEST_BASE64)]
    return "|".join([plain, *map(re.escape, encoded)])


def _character_spellings(char: str) -> str:
    """Build a pattern that matches one character, or any of the ways to escape it."""
    point = ord(char)
    in_url = ["".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))]
    in_url += [f"%{byte:02x}" for byte in char.encode("cp1252", "ignore")]  # As an old page's form sends it.
    in_html = [f"&#0*{point};", f"&#x0*{point:x};"]
    in_html += [re.escape(f"&{name}") for name, meant in html5.items() if meant == char and name[-1] == ";"]
    in_quotes = {
        json.dumps(char)[1:-1],
        ascii(char)[1:-1],
        f"\\{char}",
        f"\\u{point:04x}",
        shlex.quote(char)[1:-1],
    }
    escaped = "|".join([*in_url, *in_html, *map(re.escape, in_quotes - {char, ""})])
    literal = "[ +]" if char == " " else re.escape(char)
    return f"(?:(?i:{escaped})|{literal})"


def map_strings(data: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of JSON-like data with `change` applied to every string, keys included."""
    if isinstance(data, str):
        return change(data.encode(errors="replace").decode())  # A lone surrogate cannot be stored as JSON.
    if isinstance(data, dict):
        return {map_strings(key, change): map_strings(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [map_strings(item, change) for item in data]
    return data
