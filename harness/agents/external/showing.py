"""Format a program's request as text for an external model, leaving out what the model has already seen."""

import json
import mimetypes
import re
from base64 import b64decode
from pathlib import Path

from ...providers.conversation import Json, Message, Request

_HEADINGS = {"system": "System", "user": "User", "assistant": "You", "tool": "Tool output"}
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,([A-Za-z0-9+/]*={0,2})")


class Screen:
    """Formats each request as text, and remembers it so that later requests show only what is new.

    Images are saved as files in `folder`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._requests = 0
        self._images = 0
        self._conversations: list[Request] = []
        """The latest request of each conversation.

        A program's helper agents have conversations of their own.
        """

    def show(self, request: Request) -> str:
        self._requests += 1
        before = max(self._conversations, key=lambda each: _common_prefix(each, request), default=Request())
        shared = _common_prefix(before, request)
        is_continuation = shared == len(before.messages) > 0
        is_latest = is_continuation and before is self._conversations[-1]
        self._conversations = [
            *(each for each in self._conversations if not (is_continuation and each is before)),
            request,
        ]
        parts = [f"===== Request {self._requests} ====="]
        if shared and not is_latest:
            parts.append(f"Its first {shared} messages are those of an earlier request. The rest follow.")
        if request.tools != before.tools or not shared:
            parts.append(_tools(request.tools))
        # In a continued conversation, the new assistant messages are what the model has just written.
        new = (
            each for each in request.messages[shared:] if not (is_continuation and each.role == "assistant")
        )
        parts += (self._message(each) for each in new if each.text or each.images or each.role == "tool")
        return "\n".join(parts) + "\n"

    def _message(self, message: Message) -> str:
        images = (f"[image: {self._saved(url)}]" for url in message.images)
        return "\n".join([f"----- {_HEADINGS[message.role]} -----", message.text.rstrip("\n"), *images])

    def _saved(self, url: str) -> str:
        if not (found := _DATA_URL.fullmatch(url)):
            return url[:200]
        self._images += 1
        path = self._folder / f"image-{self._images}{mimetypes.guess_extension(found[1]) or ''}"
        path.write_bytes(b64decode(found[2] + "=="))
        return str(path)


def _common_prefix(before: Request, now: Request) -> int:
    """Return how many messages at the start of the two requests are the same."""
    pairs = zip(before.messages, now.messages, strict=False)
    shortest = min(len(before.messages), len(now.messages))
    return next((index for index, (old, new) in enumerate(pairs) if old != new), shortest)


def _tools(tools: list[Json]) -> str:
    lines = [json.dumps(tool, ensure_ascii=False) for tool in tools]
    return "\n".join(["----- Tools -----", *(lines or ["None. Reply with text."])])
