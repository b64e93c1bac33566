"""A request to a model and its reply, in terms that are the same for every API."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..record import Usage

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Ending = Literal[
    "answer",
    "calls",
    "paused",
    "malformed",
    "refusal",
    "content-filter",
    "empty-reply",
    "cut",
    "too-long",
    "outage",
    "rejected",
    "unusable",
]
"""How a reply can end. endings.py says what each means for the episode."""


class ToolCall(NamedTuple):
    name: str
    arguments: Json | str
    """A string is unparsed JSON, unless the tool takes free text."""
    id: str = ""
    is_free_text: bool = False
    namespace: str | None = None
    """The tool's group in the Responses API, such as the MCP server that it belongs to."""


class Message(NamedTuple):
    role: Role
    text: str
    images: tuple[str, ...] = ()
    """The URL of each image, usually a `data:` URL."""
    answers: str = ""
    """In a tool result, the id of the call that it answers."""
    tool: str = ""
    """In a tool result, the tool's name, if the API gives it."""


@dataclass
class Request:
    model: str | None = None
    tools: list[Json] = field(default_factory=list)
    """The tool definitions, in the API's own format."""
    messages: list[Message] = field(default_factory=list)
    wants_stream: bool = False
    size_bytes: int = 0


@dataclass
class Reply:
    text: str = ""
    """The final message."""
    commentary: str = ""
    """Any other text that the model wrote, apart from its reasoning."""
    calls: list[ToolCall] = field(default_factory=list)
    ending: Ending = "answer"
    reason: str = ""
    """The provider's own words for the ending."""
    usage: Usage | None = None

    @property
    def said(self) -> str:
        return "\n\n".join(text for text in (self.commentary, self.text) if text)

    def token_counts(self) -> tuple[int, int]:
        """Return the input and output tokens, or zeros, for an API whose replies must state them."""
        return (self.usage.input_tokens or 0, self.usage.output_tokens or 0) if self.usage else (0, 0)

    def ended(self, reason: object, endings: dict[str, Ending]) -> "Reply":
        """Set `ending` by looking up the API's stop `reason` in `endings`, and return this reply.

        If the reason is not listed there, the ending depends on whether the reply has calls or text.
        """
        self.reason = self.reason or str(reason)
        if isinstance(reason, str) and reason in endings:
            self.ending = endings[reason]
        elif self.calls:
            self.ending = "calls"
        elif not self.text.strip():
            self.ending = "paused" if self.commentary.strip() else "empty-reply"
        return self
