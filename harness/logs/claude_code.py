"""Read Claude Code's logs: the output of `--output-format stream-json --verbose`, or a saved session."""

from datetime import datetime
from typing import Annotated

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, NonNegativeFloat

from ..record import Call, Count, Finite, Usage
from .log import Line, Log, Text, parse

_NO_PROMPT = ("<command-", "<local-command-", "<bash-")
"""The prefixes of user lines that are not prompts, but record a local command such as `/exit`."""


class _Part(BaseModel):
    type: str
    text: str = ""
    tool_use_id: str = ""


class _ToolUse(BaseModel):
    id: str
    name: str
    input: Line


class _ToolResult(BaseModel):
    content: Text = ""
    is_error: bool | None = None


class _Message(BaseModel):
    content: Annotated[
        list[Line],
        BeforeValidator(lambda given: [{"type": "text", "text": given}] if isinstance(given, str) else given),
    ]

    def parts(self) -> list[_Part]:
        return [parse(_Part, part, "message", "content", at) for at, part in enumerate(self.content)]

    def text(self) -> str:
        return "\n".join(part.text for part in self.parts() if part.type == "text")


class _Output(BaseModel):
    output_tokens: Count = Field(validation_alias=AliasChoices("output_tokens", "outputTokens"))


class _Writes(BaseModel):
    ephemeral_1h_input_tokens: Count | None = None


class _Used(_Output):
    input_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Writes | None = None
    speed: str | None = None


class _Reply(_Message):
    id: str
    model: str | None = None
    usage: _Used
    stop_reason: str | None = "unstated"
    """Null in a line that was written while the reply still streamed."""


class _Start(BaseModel):
    model: str | None = None


class _Delta(BaseModel):
    usage: _Output | None = None


class _Partial(BaseModel):
    event: _Delta
    api_message_id: str = ""


class _Ending(Finite):
    subtype: str = ""
    stop_reason: str | None = None
    api_error_status: int | None = None
    is_error: bool = False
    result: str | None = None
    duration_ms: NonNegativeFloat | None = None
    total_cost_usd: NonNegativeFloat | None = None
    usage: _Output | None = None
    by_model: dict[str, _Output] = Field(default_factory=dict, alias="modelUsage")


class _Saved(Finite):
    session: str | None = Field(default=None, alias="sessionId")
    uuid: str | None = None
    timestamp: datetime | None = None
    cost_usd: NonNegativeFloat | None = Field(default=None, alias="totalCostUSD")


class ClaudeCodeStream:
    """Parses stream-json, one event at a time.

    One message spans several events, and each repeats its usage.
    """

    def __init__(self) -> None:
        self.log = Log("claude-code")
        self._requests: dict[str, int] = {}
        self._calls: dict[str, Call] = {}
        self._said = ""
        self._delegated = False

    @staticmethod
    def recognises(event: Line) -> bool:
        return event.get("type") in ("system", "assistant", "result") and "session_id" in event

    def feed(self, event: Line) -> None:
        match event.get("type"):
            case "system" if event.get("subtype") == "init":
                self.log.model = parse(_Start, event).model
            case "stream_event":  # With --include-partial-messages, which gives each request's true output.
                partial = parse(_Partial, event)
                request = self._requests.get(partial.api_message_id)
                if partial.event.usage and request is not None:
                    self.log.requests[request].output_tokens = partial.event.usage.output_tokens
            case "assistant" if not _is_notice(event):
                self._delegated |= bool(event.get("parent_tool_use_id"))
                self.log.finished = False
                self._assistant(parse(_Reply, event.get("message"), "message"))
            case "user":
                message = parse(_Message, event.get("message"), "message")
                if not self._results(message) and not self.log.requests:
                    self.log.brief = message.text()
            case "result":
                self._result(parse(_Ending, event))

    def _assistant(self, reply: _Reply, now_s: float | None = None) -> Usage:
        log, used = self.log, reply.usage
        request = self._requests.setdefault(reply.id, len(log.requests))
        if request == len(log.requests):
            reads, writes = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
            fields = {"input_tokens": used.input_tokens + reads + writes, "model": reply.model}
            # An event's output is only what had been streamed by then.
            fields |= {"output_tokens": None, "cached_tokens": reads, "cache_write_tokens": writes}
            if used.cache_creation:
                fields["cache_write_1h_tokens"] = used.cache_creation.ephemeral_1h_input_tokens or None
            fields["tier"] = "fast" if used.speed == "fast" else None
            log.requests.append(parse(Usage, fields, "message", "usage"))
        for at, part in enumerate(reply.parts()):
            if part.type == "text":
                self._said = f"{self._said}\n{part.text}".strip()
            elif part.type in ("tool_use", "server_tool_use"):
                use = parse(_ToolUse, reply.content[at], "message", "content", at)
                if use.id not in self._calls:
                    call = Call(
                        tool=use.name, arguments=use.input, said=self._said, request=request, at_s=now_s
                    )
                    call.control = call.tool.endswith("__terminal") and use.input.get("action") != "write"
                    self._calls[use.id], self._said = call, ""
                    log.calls.append(call)
        return log.requests[request]

    def _results(self, message: _Message, now_s: float | None = None) -> bool:
        """Attach tool results to their calls.

        Returns False if the message has none, and so came from the user.
        """
        parts = message.parts()
        for at, part in enumerate(parts):
            if call := self._calls.get(part.tool_use_id):
                result = parse(_ToolResult, message.content[at], "message", "content", at)
                call.output, call.is_error = result.content, bool(result.is_error)
                if now_s is not None and call.at_s is not None:
                    call.duration_s = max(0.0, now_s - call.at_s)
        return any(part.tool_use_id for part in parts)

    def _result(self, ending: _Ending) -> None:
        log = self.log
        log.finished, log.answer, log.cost_usd = True, ending.result, ending.total_cost_usd
        if ending.duration_ms is not None:
            log.time_s = (log.time_s or 0) + ending.duration_ms / 1000
        if self._delegated:  # `usage` leaves out the requests of agents that it started.
            models = {request.model for request in log.requests}
            totals = [used.output_tokens for name, used in ending.by_model.items() if name in models]
            log.output_tokens = sum(totals) if totals else None
        elif ending.usage:
            log.output_tokens = (log.output_tokens or 0) + ending.usage.output_tokens
        log.error_status, log.refused = ending.api_error_status, ending.stop_reason == "refusal"
        if ending.subtype.startswith("error_max"):
            log.limit = ending.subtype
        elif ending.is_error:
            self._fail(log.answer or ending.subtype)

    def _fail(self, cause: str) -> None:
        """Record an error. A full context counts as a limit, because the agent caused it."""
        self.log.set_failure(cause, is_limit="prompt is too long" in cause.lower())


class ClaudeCodeSession(ClaudeCodeStream):
    """Parses a file under `~/.claude/projects`.

    It has no result event, but its lines have times and full usage.
    """

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._began: float | None = None
        self._in_turn = False

    @staticmethod
    def recognises(event: Line) -> bool:
        return event.get("type") in ("user", "assistant") and "sessionId" in event

    def feed(self, event: Line) -> None:
        log, line = self.log, parse(_Saved, event)
        if event.get("type") == "cost-state":
            log.cost_usd = line.cost_usd
        if event.get("type") not in ("user", "assistant") or line.uuid in self._seen:
            return
        self._seen.update(filter(None, [line.uuid]))  # Some versions save earlier lines again.
        log.id, now_s = log.id or line.session, None
        if line.timestamp:
            log.note_start(line.timestamp)
            self._began = line.timestamp.timestamp() if self._began is None else self._began
            now_s = line.timestamp.timestamp() - self._began
        own = not event.get("isSidechain")  # Else it is the line of an agent that this one started.
        message = parse(_Message, event.get("message"), "message")
        if event["type"] == "user":
            if not self._results(message, now_s) and own and not event.get("isCompactSummary"):
                self._prompt(message.text(), bool(event.get("isMeta")), now_s)
        elif not _is_notice(event):
            self._reply(parse(_Reply, event["message"], "message"), own, now_s)
        elif own and event.get("isApiErrorMessage"):
            self._fail(message.text())

    def _prompt(self, text: str, meta: bool, now_s: float | None) -> None:
        if not self._in_turn and now_s is not None:
            self.log.begin_turn(now_s)
        if not (meta or text.startswith(_NO_PROMPT)):
            self.log.brief = self.log.brief or text
            self.log.finished, self._in_turn, self._said = False, False, ""

    def _reply(self, reply: _Reply, own: bool, now_s: float | None) -> None:
        log, request = self.log, self._assistant(reply, now_s)
        log.cost_usd = None  # The total that was saved last does not cover this request.
        if reply.stop_reason:
            request.output_tokens = max(request.output_tokens or 0, reply.usage.output_tokens)
        if own:
            asks = bool(log.calls) and log.calls[-1].request == self._requests[reply.id]
            goes_on = asks or reply.stop_reason in ("tool_use", "pause_turn")
            log.finished = not goes_on and bool(self._said or reply.stop_reason)
            log.model = reply.model
            log.answer = self._said if log.finished else None
            log.error = None
            log.limit = "max_tokens" if reply.stop_reason == "max_tokens" else None
            self._in_turn = not log.finished
            if now_s is not None:
                log.turn_reached(now_s)


def _is_notice(event: Line) -> bool:
    """Return whether an assistant message is really one of Claude Code's own notices, such as an error."""
    return parse(_Start, event.get("message"), "message").model == "<synthetic>"
