"""Send and receive length-prefixed messages, with file descriptors, over a Unix socket."""

import socket
from collections.abc import Sequence

HEADER_BYTES = 4
MAX_MESSAGE_BYTES = 256 * 2**20
MAX_DESCRIPTORS = 3
FAILED = b"!"
"""The first byte of a reply whose request raised an error."""


def send(channel: socket.socket, body: bytes, descriptors: Sequence[int] = ()) -> None:
    message = len(body).to_bytes(HEADER_BYTES) + body
    sent = socket.send_fds(channel, [message], descriptors) if descriptors else 0
    if sent < len(message):
        channel.sendall(message[sent:])


def receive(channel: socket.socket) -> tuple[bytes, list[int]]:
    """Return the next message and its descriptors. Raises EOFError if the other end has closed."""
    header, descriptors, _, _ = socket.recv_fds(channel, HEADER_BYTES, MAX_DESCRIPTORS)
    left = int.from_bytes(header)
    if len(header) < HEADER_BYTES or left > MAX_MESSAGE_BYTES:
        raise EOFError("the connection has closed")
    pieces = []
    while left:
        if not (piece := channel.recv(min(left, 2**20))):
            raise EOFError("the connection has closed")
        pieces.append(piece)
        left -= len(piece)
    return b"".join(pieces), descriptors
