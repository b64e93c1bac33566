"""Make text safe for the runtime to print: redact logins and cookies, and escape control characters."""

import re

MASK = "***"
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/?#@'\"]+@")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
MAX_URL_CHARS = 300
_NON_SECRET_KEYS = frozenset(
    "cookies origins origin localStorage name domain path expires httpOnly secure sameSite".split()
)


def redact_logins(text: str, mask: str = f"{MASK}@") -> str:
    """Replace the login in each URL, so that `https://user:password@host` becomes `https://***@host`.

    A user name with no password is redacted too, because it is often a token.
    """
    return _LOGIN_IN_URL.sub(mask, text)


def escape_control_chars(text: str) -> str:
    """Replace control characters with their escapes, so that a page's text cannot control a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def truncate(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else f"{text[:max_chars]}…"


def display_url(url: str) -> str:
    """Return a URL in the form in which the runtime prints it: redacted, escaped and truncated."""
    return truncate(escape_control_chars(redact_logins(url)), MAX_URL_CHARS)


def redact_storage_state(value: object) -> object:
    """Redact the secrets in a result of Playwright's `storage_state`. Any other value is returned unchanged.

    `storage_state` returns every cookie even when it is only asked to save them to a file, and the runtime
    prints the value of a trailing expression.
    """
    is_storage_state = isinstance(value, dict) and {"cookies", "origins"} <= value.keys()
    return _redact_values(value) if is_storage_state else value


def _redact_values(part: object) -> object:
    if isinstance(part, dict):
        return {
            key: _redact_values(value) if key in _NON_SECRET_KEYS else MASK for key, value in part.items()
        }
    if isinstance(part, list):
        return [_redact_values(item) for item in part]
    return part
