"""List the wire formats, and find the one that a request uses.

Each format has a module in this package that parses its requests and replies. All but Converse can also write
a reply.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..conversation import Json, Reply, Request
from . import chat, converse, gemini, messages, responses


class WireFormat(NamedTuple):
    """The functions that handle one wire format."""

    path: str
    """A regular expression for the end of a request's path."""
    read_request: Callable[[Json, str], Request]
    """Parses a request, given its body and its path."""
    read_reply: Callable[[Json], Reply]
    join: Callable[[list[Json]], Json] | None = None
    """Assembles a stream's events into the body that the reply would have had without streaming."""
    write_reply: Callable[[Reply, Request], Json] | None = None
    split: Callable[[Json], Iterable[Json]] | None = None
    """Turns a body into a stream's events, the reverse of `join`."""
    last_events: tuple[str, ...] = ()
    """The event types that end a stream."""


CHAT = WireFormat(
    "/chat/completions", chat.read_request, chat.read_reply, chat.join, chat.write_reply, chat.split
)
RESPONSES = WireFormat(
    "/responses(/compact)?",
    responses.read_request,
    responses.read_reply,
    responses.join,
    responses.write_reply,
    responses.split,
    responses.LAST_EVENTS,
)
MESSAGES = WireFormat(
    "/messages",
    messages.read_request,
    messages.read_reply,
    messages.join,
    messages.write_reply,
    messages.split,
    ("message_stop", "error"),
)
GEMINI = WireFormat(
    ":(generateContent|streamGenerateContent)",
    gemini.read_request,
    gemini.read_reply,
    gemini.join,
    gemini.write_reply,
    gemini.split,
)
CONVERSE = WireFormat("/converse", converse.read_request, converse.read_reply)
EMBEDDINGS = WireFormat("/embeddings", chat.read_request, chat.read_embeddings)


def api_at(method: str, path: str) -> WireFormat | None:
    """Return the API that a request belongs to, or None if it is not a request to a model."""
    apis = (CHAT, RESPONSES, MESSAGES, GEMINI, CONVERSE, EMBEDDINGS) if method == "POST" else ()
    return next((api for api in apis if re.search(f"{api.path}/?$", path)), None)
