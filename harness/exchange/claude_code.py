"""Read what Claude Code prints with `--output-format stream-json --verbose`."""

from pydantic import BaseModel, Field

from ..record import Call, Usage
from .log import Line, Log, text_of


class _Ending(BaseModel):
    result: str | None = None
    duration_ms: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    total_cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class ClaudeCodeStream:
    """Fed one event at a time. A message comes as several events, and each repeats its usage."""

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
                self.log.model = event.get("model")
            case "system" if event.get("subtype") == "api_retry":
                self.log.retried, self.log.error_status = True, event.get("error_status")
            case "stream_event":  # With --include-partial-messages, which gives each request's true output.
                part, request = event["event"], self._requests.get(event.get("api_message_id", ""))
                if part["type"] == "message_delta" and request is not None:
                    self.log.requests[request].output_tokens = part["usage"]["output_tokens"]
            case "assistant" if event["message"].get("model") != "<synthetic>":  # Its own error notices.
                self._delegated |= bool(event.get("parent_tool_use_id"))
                self._assistant(event["message"])
            case "user":
                self._user(event["message"]["content"])
            case "result":
                self._result(event)

    def _assistant(self, message: Line) -> None:
        log, used = self.log, message["usage"]
        log.finished = False
        request = self._requests.setdefault(message["id"], len(log.requests))
        if request == len(log.requests):
            reads, writes = (used.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
            log.requests.append(
                Usage(
                    input_tokens=used["input_tokens"] + reads + writes,
                    output_tokens=None,  # An event's figure is only what had been streamed by then.
                    cached_tokens=reads,
                    cache_write_tokens=writes,
                    model=message.get("model"),
                )
            )
        for part in message["content"]:
            if part["type"] == "text":
                self._said = f"{self._said}\n{part['text']}".strip()
            elif part["type"] in ("tool_use", "server_tool_use") and part["id"] not in self._calls:
                call = Call(tool=part["name"], arguments=part["input"], said=self._said, request=request)
                call.control = call.tool.endswith("__terminal") and call.arguments.get("action") != "write"
                self._calls[part["id"]], self._said = call, ""
                log.calls.append(call)

    def _user(self, content: str | list[Line]) -> None:
        if not self.log.requests:
            self.log.brief = text_of(content)
        elif isinstance(content, list):
            for part in content:
                if call := self._calls.get(part.get("tool_use_id", "")):
                    call.output = text_of(part.get("content"))

    def _result(self, event: Line) -> None:
        log, ending = self.log, _Ending.model_validate(event)
        log.finished, log.answer, log.cost_usd = True, ending.result, ending.total_cost_usd
        if ending.duration_ms is not None:
            log.time_s = (log.time_s or 0) + ending.duration_ms / 1000
        if self._delegated:  # `usage` leaves out the requests of agents that it started.
            models = {request.model for request in log.requests}
            totals = [
                used["outputTokens"] for name, used in event.get("modelUsage", {}).items() if name in models
            ]
            log.output_tokens = sum(totals) if totals else None
        elif "usage" in event:
            log.output_tokens = (log.output_tokens or 0) + event["usage"]["output_tokens"]
        log.error_status, log.refused = event.get("api_error_status"), event.get("stop_reason") == "refusal"
        subtype = event.get("subtype", "")
        if subtype.startswith("error_max"):
            log.limit = subtype
        elif event.get("is_error"):
            log.error = log.answer or subtype
