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
    """Text is JSON that has not been parsed, unless the tool takes free text."""
    id: str = ""
    is_free_text: bool = False
    namespace: str | None = None
    """The Responses API groups tools, such as those of one MCP server."""


class Message(NamedTuple):
    role: Role
    text: str
    images: tuple[str, ...] = ()
    """Each as a URL, which is usually a `data:` one."""
    answers: str = ""
    """In a tool's result, the id of the call."""
    tool: str = ""
    """In a tool's result, its name, where the API gives that."""


@dataclass
class Request:
    model: str | None = None
    tools: list[Json] = field(default_factory=list)
    """As the API writes them."""
    messages: list[Message] = field(default_factory=list)
    wants_stream: bool = False
    size_bytes: int = 0


@dataclass
class Reply:
    text: str = ""
    """The final message."""
    commentary: str = ""
    """Whatever else it wrote, apart from its reasoning."""
    calls: list[ToolCall] = field(default_factory=list)
    ending: Ending = "answer"
    reason: str = ""
    """The provider's own words for the ending."""
    usage: Usage | None = None

    @property
    def said(self) -> str:
        return "\n\n".join(text for text in (self.commentary, self.text) if text)

    def token_counts(self) -> tuple[int, int]:
        """In and out, for an API in which a reply must state them."""
        return (self.usage.input_tokens or 0, self.usage.output_tokens or 0) if self.usage else (0, 0)

    def ended(self, reason: object, endings: dict[str, Ending]) -> "Reply":
        """Set the ending: the one that the API's `reason` stands for, or else what the content shows."""
        self.reason = self.reason or str(reason)
        if isinstance(reason, str) and reason in endings:
            self.ending = endings[reason]
        elif self.calls:
            self.ending = "calls"
        elif not self.text.strip():
            self.ending = "paused" if self.commentary.strip() else "empty-reply"
        return self
