"""Read a Codex rollout. It is the only Codex log that shows every write to a terminal and every poll."""

import re
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel

from ..episode.codex_tools import classify
from ..record import Call, Count, Usage
from .log import Line, Log, Text, increase, load_json, parse

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_WALL_TIME = re.compile(r"^Wall time: (\d{1,9}(?:\.\d+)?) seconds$", re.M)
_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
"""A UUID of version 7, which sorts by the time at which it was made."""
_COPYING_GAP_S = 0.5
"""Lines that a fork copied are closer together than this. A model takes longer to reply."""


class _Used(BaseModel):
    input_tokens: Count
    output_tokens: Count
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None


class _Totals(BaseModel):
    total_token_usage: _Used
    last_token_usage: _Used | None = None


class _Error(BaseModel):
    message: str | None = None
    codex_error_info: object = None


class _Head(BaseModel):
    """The fields that are read from every payload. Each kind of payload has only some of them."""

    type: str = ""
    id: str | int | None = None
    forked_from_id: str | None = None
    turn_id: str | None = None
    model: str | None = None


class _Event(BaseModel):
    timestamp: datetime
    type: str
    payload: _Head


class _Record(BaseModel):
    usage: _Used
    response_id: str | None = None


class _Message(BaseModel):
    role: str
    content: Text
    phase: str | None = None


class _Call(BaseModel):
    type: str
    name: str | None = None
    call_id: str | None = None
    arguments: str | None = None
    action: Line | None = None
    input: object = None


class _Output(BaseModel):
    call_id: str
    output: Text


class Rollout:
    """Parses a rollout, one event at a time. Times are counted from the first event."""

    def __init__(self) -> None:
        self.log = Log("codex")
        self._began: float | None = None
        self._open: dict[str, Call] = {}
        self._said = ""
        self._total: Usage | None = None
        self._records: set[str] = set()
        self._has_usage_records = self._marks_turns = self._working = False
        self._forked = self._copying = self._copying_turn = False
        self._free_since_s = self._last_line_s = 0.0

    @staticmethod
    def recognises(event: Line) -> bool:
        kinds = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")
        return event.get("type") in kinds

    def feed(self, event: Line) -> None:
        if "payload" not in event:
            return
        line, payload = parse(_Event, event), event["payload"]
        if self._began is None:
            self._began = line.timestamp.timestamp()
        self.log.note_start(line.timestamp)
        now_s = line.timestamp.timestamp() - self._began
        own = not self._is_inherited(line, now_s)
        match line.type, line.payload.type:
            case "turn_context", _:
                self.log.model = line.payload.model
            case "token_usage_record", _ if own:
                self._record(parse(_Record, payload, "payload"))
            case "event_msg", "token_count" if payload.get("info") and not self._has_usage_records:
                self._running_total(parse(_Totals, payload["info"], "payload", "info"), own)
            case "event_msg", "task_started":
                self._marks_turns = True
                self._begin_turn(now_s)
            case "event_msg", "task_complete" | "turn_aborted" if own:
                self._end_turn(now_s, line.payload.type == "task_complete")
                error = parse(_Error, payload.get("error") or {}, "payload", "error")
                self.log.set_failure(error.message, error.codex_error_info == "context_window_exceeded")
            case "response_item", "message":
                self._message(parse(_Message, payload, "payload"), now_s, own)
            case "response_item", kind if own and kind in _CALLS:
                self._call(parse(_Call, payload, "payload"), now_s)
            case "response_item", kind if own and kind.endswith("_call_output"):
                self._output(parse(_Output, payload, "payload"), now_s)

    def _is_inherited(self, line: _Event, now_s: float) -> bool:
        """Return whether a line was copied from the parent session.

        A fork may begin with a copy of its parent's lines, all stamped with the time of the fork.
        """
        log, head = self.log, line.payload
        if line.type == "session_meta":
            if not (log.requests or log.calls) and (
                head.forked_from_id or log.id not in (None, str(head.id))
            ):
                self._forked = self._copying = True
            log.id = log.id or (str(head.id) if head.id else None)
        elif self._copying and head.type == "task_started":
            turn, session = head.turn_id or "", log.id or ""
            if _ORDERED_ID.fullmatch(turn) and _ORDERED_ID.fullmatch(session):
                self._copying = self._copying_turn = turn < session
        if self._copying and line.type != "session_meta" and not self._copying_turn:
            self._copying = now_s - self._last_line_s < _COPYING_GAP_S
        self._last_line_s = now_s
        return self._copying

    def _record(self, record: _Record) -> None:
        self._has_usage_records = True
        if not record.response_id or repr(record) not in self._records:
            self._records.add(repr(record))
            self.log.requests.append(self._usage(record.usage))

    def _running_total(self, totals: _Totals, own: bool) -> None:
        """Derive a request from the running total, which is all that older versions log.

        The same total may be logged twice. In a fork, it may start from the parent's total or from zero.
        """
        before, self._total = self._total, self._usage(totals.total_token_usage)
        parents = self._forked and before is None and not (self.log.calls or self._said)
        if own and not parents and (step := increase(self._total, before)):
            request = self._usage(totals.last_token_usage) if totals.last_token_usage else step
            if request.input_tokens or request.output_tokens:
                self.log.requests.append(request)

    def _usage(self, used: _Used) -> Usage:
        return Usage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cached_tokens=used.cached_input_tokens,
            cache_write_tokens=used.cache_write_input_tokens,
            model=self.log.model,
        )

    def _begin_turn(self, now_s: float) -> None:
        self.log.begin_turn(now_s)
        self.log.finished, self.log.answer, self._free_since_s = False, None, now_s

    def _end_turn(self, now_s: float, finished: bool) -> None:
        self.log.turn_reached(now_s)
        self.log.finished, self._working, self._free_since_s = finished, False, now_s

    def _message(self, message: _Message, now_s: float, own: bool) -> None:
        """Record a message: the user's may be the brief, and the assistant's may be the answer.

        Older rollouts do not mark turns. There, a turn runs from a user message to a final reply.
        """
        if message.role == "assistant" and own:
            self._said = f"{self._said}\n{message.content}".strip()
            if message.phase != "commentary":
                self.log.answer = message.content
                if not self._marks_turns:
                    self._end_turn(now_s, finished=True)
        elif message.role == "user":
            if not (self._marks_turns or self._working or message.content.startswith("<turn_aborted>")):
                self._begin_turn(now_s)
            if not (self.log.calls or self.log.requests):
                self.log.brief = message.content  # Codex's own context comes first, in the user's name.

    def _call(self, asked: _Call, now_s: float) -> None:
        call = Call(tool=asked.name or asked.type, said=self._said, at_s=now_s)
        call.request = len(self.log.requests)
        call.think_s = 0 if self._open else max(0.0, now_s - self._free_since_s)
        if asked.arguments is not None:
            call.arguments, call.malformed = {"unparsed": asked.arguments}, True
            with suppress(ValueError, RecursionError):
                if isinstance(parsed := load_json(asked.arguments), dict):
                    call.arguments, call.malformed = parsed, False
        else:
            call.arguments = asked.action or {"input": asked.input}
        classify(call)
        self.log.calls.append(call)
        self._said, self.log.answer, self._free_since_s = "", None, now_s
        self.log.finished, self._working = False, True
        if asked.call_id is not None:
            self._open[asked.call_id] = call
        else:  # It ran at the provider's, inside the request.
            call.duration_s = 0

    def _output(self, result: _Output, now_s: float) -> None:
        call = self._open.pop(result.call_id, None)
        if call is None or call.at_s is None:
            return
        call.output = result.output
        classify(call)
        if wall := _WALL_TIME.search(call.output.partition("Output:")[0]):
            call.at_s = min(call.at_s, now_s - float(wall[1]))  # Its line may be written after it has begun.
        call.duration_s, self._free_since_s = now_s - call.at_s, now_s
