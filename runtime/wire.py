"""Messages between a client and the daemon, and the limits that both sides hold to.

A message is a dict, sent as its length and its `marshal` form: importing `json` would add a third to the
time of a heredoc. Both ends are this package, run by one user.
"""

import marshal

TYPE_CHECKING = False  # Importing `typing` costs as much as `json`.
if TYPE_CHECKING:
    from typing import Any

Message = dict[str, "Any"]

HEADER_BYTES = 4
MAX_CODE_BYTES = 4_000_000
MAX_MESSAGE_BYTES = 64_000_000
DEFAULT_TIMEOUT_S = 120.0
DEFAULT_MAX_OUTPUT = 30_000
LARGEST_MAX_OUTPUT = 10_000_000

EXIT_STATUS = {
    "ok": 0,
    "error": 1,
    "crashed": 1,
    "refused": 2,
    "unavailable": 3,
    "timeout": 124,
    "interrupted": 130,
}


def encode(message: Message) -> bytes:
    body = marshal.dumps(message, 4)
    return len(body).to_bytes(HEADER_BYTES) + body


def body_length(header: bytes) -> int:
    length = int.from_bytes(header)
    if length > MAX_MESSAGE_BYTES:
        raise EOFError("not a bimode message")
    return length


def decode(body: bytes) -> Message:
    message: Message = marshal.loads(body)
    return message
