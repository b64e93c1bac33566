"""Each provider's wire format. A module reads requests and replies, and writes a reply that bimode holds."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..conversation import Json, Reply, Request
from . import chat, converse, gemini, messages, responses


class Api(NamedTuple):
    path: str
    """A pattern for how the path of its requests ends."""
    read_request: Callable[[Json, str], Request]
    """From the body and the path."""
    read_reply: Callable[[Json], Reply]
    join: Callable[[list[Json]], Json] | None = None
    """A stream's events, as the body that the reply would have had without a stream."""
    write_reply: Callable[[Reply, Request], Json] | None = None
    split: Callable[[Json], Iterable[Json]] | None = None
    """The reverse of `join`."""
    last_events: tuple[str, ...] = ()
    """The types of event after which a stream has nothing more to say."""


CHAT = Api("/chat/completions", chat.read_request, chat.read_reply, chat.join, chat.write_reply, chat.split)
RESPONSES = Api(
    "/responses(/compact)?",
    responses.read_request,
    responses.read_reply,
    responses.join,
    responses.write_reply,
    responses.split,
    responses.LAST_EVENTS,
)
MESSAGES = Api(
    "/messages",
    messages.read_request,
    messages.read_reply,
    messages.join,
    messages.write_reply,
    messages.split,
    ("message_stop", "error"),
)
GEMINI = Api(
    ":(generateContent|streamGenerateContent)",
    gemini.read_request,
    gemini.read_reply,
    gemini.join,
    gemini.write_reply,
    gemini.split,
)
CONVERSE = Api("/converse", converse.read_request, converse.read_reply)
EMBEDDINGS = Api("/embeddings", chat.read_request, chat.read_embeddings)


def api_at(method: str, path: str) -> Api | None:
    apis = (CHAT, RESPONSES, MESSAGES, GEMINI, CONVERSE, EMBEDDINGS) if method == "POST" else ()
    return next((api for api in apis if re.search(f"{api.path}/?$", path)), None)
