"""Keep passwords out of what the runtime prints of its own accord."""

import re

MASK = "***"
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/?#@'\"]+@")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
LONGEST_URL = 300
_HARMLESS = frozenset(
    "cookies origins origin localStorage name domain path expires httpOnly secure sameSite".split()
)


def without_logins(text: str, mask: str = f"{MASK}@") -> str:
    """`https://user:password@host` becomes `https://***@host`. A name alone is often a token."""
    return _LOGIN_IN_URL.sub(mask, text)


def as_text(text: str) -> str:
    """What a page wrote, with nothing in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def shown_url(url: str) -> str:
    return shortened(as_text(without_logins(url)), LONGEST_URL)


def without_session(value: object) -> object:
    """`storage_state` returns every cookie even when it is asked to save them."""
    if not (isinstance(value, dict) and {"cookies", "origins"} <= value.keys()):
        return value

    def masked(part: object) -> object:
        if isinstance(part, dict):
            return {key: masked(each) if key in _HARMLESS else MASK for key, each in part.items()}
        return [masked(each) for each in part] if isinstance(part, list) else part

    return masked(value)
