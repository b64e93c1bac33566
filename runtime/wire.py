"""Encode the messages between a client and the daemon, and define the limits that both sides use.

A message is a dict, sent as its length followed by its `marshal` form. Importing `json` would add a third to
the time of a heredoc call. `marshal` is safe here because both ends are this package, run by one user.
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
MAX_OUTPUT_CEILING = 10_000_000
MIN_ELEMENT_TIMEOUT_MS = 100
MAX_ELEMENT_TIMEOUT_MS = 600_000

# These are the values of `stream` in a message that carries output.
CODE_STARTED = 0
"""Carries no text. It tells the client that the code has started, so the code must not be sent again."""
STDOUT = 1
STDERR = 2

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
