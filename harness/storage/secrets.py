"""The rules for what counts as a secret. redaction.py uses them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

KEY_SHAPE = re.compile(r"\bsk-(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{30,}")
"""Matches an OpenAI or Anthropic key, wherever it came from."""
LONG = 12
"""A value with this many characters is unlikely to appear in other text by chance."""
_LONGER_THAN_A_WORD = 8

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTHORIZATION|COOKIE)([_-]\d+)?$|API_?KEY|SECRET_", re.I
)
_OTHER_NAME = re.compile(r"[_-](ENV|FILE|PATH)$|(^|[_-])(MAX|MIN|NUM)[_-]", re.I)
_STAND_INS = frozenset("none null empty dummy test true false ollama unused".split())
_NAME_OF_A_LOGIN = re.compile(r"sess|sid$|auth|token|jwt|secret|passw|key$", re.I)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{20,}")
_NAMED_VALUE = re.compile(
    r"""(?<![\w<-])(?P<name>--?[\w-]+(?=[ =])|[\w-]+(?=["']?[=:]))"""
    r"""(?:["']?[=:]\s*|\s+)["']?(?>(?:Bearer |Basic )?)"""
    r"""(?=(?P<value>[^\s"'&$<{-][^\s"'&]*))"""
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/?#@:'\"]*:(?P<value>[^\s/?#@'\"<]+)@")


def is_secret_name(name: str) -> bool:
    """Return whether the name of a variable, setting, flag or header suggests a secret."""
    return bool(_SECRET_NAME.search(name)) and not _OTHER_NAME.search(name)


def keys_in_environment() -> dict[str, str]:
    """Return the keys in the user's environment.

    Short values, such as `admin`, would match ordinary text, so they are left out.
    """
    named = {name: value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    return {name: value for name, value in named.items() if len(value) >= LONG}


def may_be_key(name: str, value: str) -> bool:
    """Return whether a value that is given to an agent or provider should be redacted.

    A stand-in such as `dummy` and a value of one or two characters never are. A short word or number is
    redacted only if its name suggests a secret.
    """
    if len(value) < 3 or value.lower() in _STAND_INS:
        return False
    is_plain = value.isalpha() or value.replace(".", "").isdigit()
    return is_secret_name(name) or len(value) >= _LONGER_THAN_A_WORD or not is_plain


def keys_in_command(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Find keys in a command, as in `--api-key X`, `TOKEN=X`, a header or a URL's login.

    Yields each key's name with a match whose group `value` is the key.
    """
    for found in _NAMED_VALUE.finditer(text):
        if is_secret_name(found["name"]):
            yield found["name"].lstrip("-"), found
    yield from (("password", found) for found in _LOGIN_IN_URL.finditer(text))


def secrets_in_login(saved: bytes) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each cookie and stored token in a saved login that looks like a secret.

    If the file is malformed, this stops at the fault and raises nothing.
    """
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        login = json.loads(saved)
        for cookie in login.get("cookies", ()):
            name, value = cookie["name"], cookie["value"]
            is_private = cookie.get("httpOnly") or _NAME_OF_A_LOGIN.search(name)
            if len(value) >= LONG or (is_private and len(value) >= 3 and value.lower() not in _STAND_INS):
                yield f"cookie:{name}", value
        for origin in login.get("origins", ()):
            for item in origin.get("localStorage", ()):
                if _TOKEN.fullmatch(item["value"]):
                    yield f"storage:{item['name']}", item["value"]
                else:
                    yield from _stored_tokens(item["name"], item["value"])
            yield from _stored_tokens("", origin.get("indexedDB"))


def _stored_tokens(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield the values in a page's storage whose names suggest a login. Most of the storage is not secret."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _stored_tokens(key, each)
    elif isinstance(value, list):
        for each in value:
            yield from _stored_tokens(name, each)
    elif isinstance(value, str) and len(value) >= _LONGER_THAN_A_WORD and _NAME_OF_A_LOGIN.search(name):
        yield f"storage:{name}", value
