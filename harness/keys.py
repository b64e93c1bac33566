"""Find the user's keys, so that they can be kept out of all that is stored or shown."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from .errors import UsageError

SHORTEST_KEY = 12
"""A shorter value is a stand-in such as `none`, and would match ordinary text."""

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|API_?KEY|SECRET_", re.I)
_KEY_SHAPE = re.compile(r"\bsk-(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{30,}")


def user_keys() -> dict[str, str]:
    """The environment variables that are named as keys are."""
    return {name: value.strip() for name, value in os.environ.items() if _KEY_NAME.search(name)}


def without_keys(text: str, keys: Mapping[str, str]) -> str:
    """Also hides what looks like an OpenAI or Anthropic key, wherever it came from."""
    for name, value in sorted(keys.items(), key=lambda item: -len(item[1])):
        if len(value) >= SHORTEST_KEY:
            text = text.replace(value, f"<key:{name}>")
    return _KEY_SHAPE.sub("<key>", text)


def check_base_url(url: str | None) -> None:
    """A base URL is stored in the manifest, so it may not carry a key."""
    if url is None:
        return
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url, re.I):
        raise UsageError("The base URL must look like http://127.0.0.1:8080/v1.")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise UsageError(f"Cannot read the base URL: {error}.") from error
    if parts.username or parts.password or parts.query:
        raise UsageError("The base URL may hold no login or query. Put the key in an environment variable.")
