"""Read a Codex rollout. It is the only record that shows every write to a terminal and every poll."""

import json
import re
from contextlib import suppress
from datetime import datetime

from bimode.modes.repl.loop import LEAVING

from ..record import Call, Usage
from .log import Line, Log, increase, text_of

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_NO_CODE = ("", "\x03", "\x04", *LEAVING)
_STARTS_REPL = re.compile(r"\bbimode-browser\s+repl\b")
_WALL_TIME = re.compile(r"^Wall time: ([\d.]+) seconds$", re.M)
_WRITTEN = re.compile(r"""\bchars["']?\s*(?::\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.)|[,}])""")
_ESCAPED_KEYS = re.compile(r"\\(?:[nr]|x0[34]|u000[34])")


class Rollout:
    """Fed one event at a time. Times count from `began`, by default the first event's."""

    def __init__(self, began: float | None = None) -> None:
        self.log = Log("codex")
        self._began = began
        self._open: dict[str, Call] = {}
        self._said = ""
        self._total: Usage | None = None
        self._itemised = False
        self._free_since_s = self._turn_began_s = self._turns_s = 0.0

    @staticmethod
    def recognises(event: Line) -> bool:
        return event.get("type") in ("session_meta", "response_item", "event_msg", "token_usage_record")

    def wants_another_request(self) -> bool:
        """Whether the last request asked for tool calls, and all have returned."""
        calls = self.log.calls
        return bool(calls) and not self._open and calls[-1].request == len(self.log.requests) - 1

    def feed(self, event: Line) -> None:
        if "payload" not in event:
            return
        moment = datetime.fromisoformat(event["timestamp"])
        if self._began is None:
            self._began = moment.timestamp()
        self.log.started = self.log.started or moment.isoformat(timespec="seconds")
        now_s, payload = moment.timestamp() - self._began, event["payload"]
        match event["type"], payload.get("type"):
            case "turn_context", _:
                self.log.model = payload.get("model")
            case "token_usage_record", _:
                self._itemised = True
                self.log.requests.append(self._usage(payload["usage"]))
            case "event_msg", "token_count" if payload.get("info") and not self._itemised:
                # Older versions give only this running total, and repeat it.
                total = self._usage(payload["info"]["total_token_usage"])
                if request := increase(total, self._total):
                    self.log.requests.append(request)
                self._total = total
            case "event_msg", "task_started":
                self.log.finished = False
                self._turn_began_s = self._free_since_s = now_s
            case "event_msg", "task_complete" | "turn_aborted":
                self._end_turn(payload, now_s)
            case "response_item", "message":
                self._message(payload)
            case "response_item", kind if kind in _CALLS:
                self._call(payload, now_s)
            case "response_item", str(kind) if kind.endswith("_call_output"):
                self._output(payload, now_s)

    def _usage(self, used: Line) -> Usage:
        return Usage(
            input_tokens=used["input_tokens"],
            output_tokens=used["output_tokens"],
            cached_tokens=used.get("cached_input_tokens"),
            cache_write_tokens=used.get("cache_write_input_tokens"),
            model=self.log.model,
        )

    def _end_turn(self, payload: Line, now_s: float) -> None:
        """The pause between two turns is the user's, and is left out."""
        self._turns_s += now_s - self._turn_began_s
        self._turn_began_s = self._free_since_s = now_s
        self.log.time_s = self._turns_s
        self.log.finished = payload["type"] == "task_complete"
        self.log.error = (payload.get("error") or {}).get("message")

    def _message(self, payload: Line) -> None:
        text = text_of(payload["content"])
        if payload["role"] == "assistant":
            self._said, self.log.answer = f"{self._said}\n{text}".strip(), text
        elif payload["role"] == "user" and not (self.log.calls or self.log.requests):
            self.log.brief = text  # Codex's own context comes first, in the user's name.

    def _call(self, payload: Line, now_s: float) -> None:
        call = Call(tool=payload.get("name") or payload["type"], said=self._said, at_s=now_s)
        call.request = len(self.log.requests)
        call.think_s = 0 if self._open else max(0.0, now_s - self._free_since_s)
        if "arguments" in payload:
            call.arguments, call.malformed = {"unparsed": payload["arguments"]}, True
            with suppress(ValueError):
                if isinstance(parsed := json.loads(payload["arguments"]), dict):
                    call.arguments, call.malformed = parsed, False
        else:
            call.arguments = payload.get("action") or {"input": payload.get("input")}
        call.control = not call.malformed and _only_controls(call)
        call.timer = not call.malformed and _has_timer(call)
        self.log.calls.append(call)
        self._said, self.log.answer, self._free_since_s = "", None, now_s
        if "call_id" in payload:
            self._open[payload["call_id"]] = call
        else:  # It ran at the provider's, inside the request.
            call.duration_s = 0

    def _output(self, payload: Line, now_s: float) -> None:
        call = self._open.pop(payload["call_id"], None)
        if call is None or call.at_s is None:
            return
        call.output = text_of(payload["output"])
        call.malformed |= call.output.startswith(("failed to parse function arguments", "unsupported call"))
        if wall := _WALL_TIME.search(call.output.partition("Output:")[0]):
            call.at_s = min(call.at_s, now_s - float(wall[1]))  # Its line may be written after it has begun.
        call.duration_s, self._free_since_s = now_s - call.at_s, now_s


def _has_timer(call: Call) -> bool:
    """A call to a terminal lasts until its timer runs out. Any other returns when its process exits."""
    script = str(call.arguments.get("input")) if call.tool == "exec" else ""
    return call.control or call.tool == "write_stdin" or "tools.write_stdin" in script


def _only_controls(call: Call) -> bool:
    match call.tool:
        case "write_stdin":
            return str(call.arguments.get("chars") or "").strip() in _NO_CODE
        case "exec_command":
            return bool(_STARTS_REPL.search(str(call.arguments.get("cmd"))))
        case "exec":  # JavaScript that calls the two tools above. It is read, never run.
            script = str(call.arguments.get("input"))
            commands, writes = script.count("tools.exec_command"), script.count("tools.write_stdin")
            no_code = all(
                len(literal) > 1 and _ESCAPED_KEYS.sub("", literal[1:-1]).strip() in _NO_CODE
                for literal in _WRITTEN.findall(script)
            )
            return bool(commands or writes) and no_code and commands == len(_STARTS_REPL.findall(script))
    return call.tool == "wait"
