"""A scripted model on loopback. It speaks OpenAI's Chat Completions and Responses, and Anthropic's Messages.

A policy is a function from the `Conversation` so far to a reply: the final text, a list of
`(tool, arguments)` calls, or a `Failure`.
"""

import http.server
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from functools import cache

from bimode.modes.repl.screen import PROMPT
from bimode.tasks.suites import load_suite, select

ORIGIN = re.compile(r"http://127\.0\.0\.1:\d+")


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Conversation:
    brief: str
    """All that the user said."""
    outputs: list[str]
    """Every tool result so far."""


@dataclass
class Exchange:
    """One request that was answered, and the usage that it was told."""

    path: str
    headers: dict
    body: dict
    calls: list
    input_tokens: int
    cached_tokens: int
    output_tokens: int


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _conversation(body):
    said, outputs = [], []
    for item in body.get("messages") or body["input"]:
        content = item.get("content")
        if item.get("role") == "tool" or item.get("type", "").endswith("_call_output"):
            outputs.append(_text(item.get("output", content)))
        elif item.get("role") == "user":
            said.append(_text(content))
            if isinstance(content, list):
                outputs += [_text(part["content"]) for part in content if part["type"] == "tool_result"]
    return Conversation("\n".join(said), outputs)


def _identifier():
    return f"id_{uuid.uuid4().hex}"


def _as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(seen, text):
    calls = [
        {"id": _identifier(), "type": "function", "function": {"name": name, "arguments": _as_json(given)}}
        for name, given in seen.calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": calls or None}
    return {
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": seen.input_tokens,
            "prompt_tokens_details": {"cached_tokens": seen.cached_tokens},
            "completion_tokens": seen.output_tokens,
            "total_tokens": seen.input_tokens + seen.output_tokens,
        },
    }


def _messages(seen, text):
    calls = [{"type": "tool_use", "id": _identifier(), "name": n, "input": given} for n, given in seen.calls]
    return {
        "type": "message",
        "role": "assistant",
        "content": calls or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {
            "input_tokens": 1,
            "cache_creation_input_tokens": seen.input_tokens - seen.cached_tokens - 1,
            "cache_read_input_tokens": seen.cached_tokens,
            "output_tokens": seen.output_tokens,
        },
    }


def _responses(seen, text):
    calls = [
        {"id": _identifier(), "call_id": _identifier(), "name": name}
        | (
            {"type": "custom_tool_call", "input": given}
            if name == "exec"  # Codex's JavaScript tool takes free text.
            else {"type": "function_call", "arguments": _as_json(given)}
        )
        for name, given in seen.calls
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "output": calls
        or [{"type": "message", "id": _identifier(), "role": "assistant", "content": content}],
        "usage": {
            "input_tokens": seen.input_tokens,
            "input_tokens_details": {"cached_tokens": seen.cached_tokens},
            "output_tokens": seen.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": seen.input_tokens + seen.output_tokens,
        },
    }


def _events(response):
    events = [
        {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}},
        *({"type": "response.output_item.done", "item": item} for item in response["output"]),
        {"type": "response.completed", "response": response},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        began = time.monotonic()
        self._answer()
        self.server.busy_s += time.monotonic() - began

    def _answer(self):
        server, raw = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        body, path = json.loads(raw), self.path.partition("?")[0]
        conversation = _conversation(body)
        reply = server.policy(conversation)
        time.sleep(server.delay_s)
        if isinstance(reply, Failure):
            server.failures += 1
            error = {"type": reply.code, "code": reply.code, "message": reply.message}
            return self._send(reply.status, json.dumps({"type": "error", "error": error}), reply.headers)
        text, calls = (reply, []) if isinstance(reply, str) else (None, reply)
        tokens = len(raw) // 4
        cached = tokens // 2 if conversation.outputs else 0
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Exchange(path, headers, body, calls, tokens, cached, 1 + len(json.dumps(reply)) // 4)
        server.seen.append(seen)
        write = {"completions": _chat, "messages": _messages, "responses": _responses}[path.split("/")[-1]]
        response = write(seen, text) | {"id": _identifier(), "model": body["model"]}
        if body.get("stream"):
            return self._send(200, _events(response), {"Content-Type": "text/event-stream"})
        return self._send(200, json.dumps(response), {})

    def _send(self, status, text, headers):
        self.send_response(status)
        data = text.encode()
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


class ModelServer(http.server.ThreadingHTTPServer):
    """Use it in a `with`. Each reply waits `delay_s`, as a model that thinks would."""

    def __init__(self, policy, delay_s=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.policy, self.delay_s = policy, delay_s
        self.seen, self.failures, self.busy_s = [], 0, 0.0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def counts(self):
        """What an episode's record must say, if the server has seen that episode alone."""
        usage = ("input_tokens", "cached_tokens", "output_tokens")
        return {name: sum(getattr(seen, name) for seen in self.seen) for name in usage} | {
            "model_calls": len(self.seen),
            "tool_calls": sum(len(seen.calls) for seen in self.seen),
        }


def in_turn(*replies):
    """The policy that gives these replies, one a request, and then repeats the last."""
    left = list(replies)
    return lambda conversation: left.pop(0) if len(left) > 1 else left[0]


def core_task(name):
    return select(load_suite("core", None), [name])[0]


@cache
def _solution(task, seed):
    with core_task(task).setup(seed) as instance:
        return instance.solutions["python"]


def reference_steps(task, seed, brief):
    """A core task's scripted solution, aimed at the site that the brief names."""
    return [ORIGIN.sub(ORIGIN.search(brief)[0], step) for step in _solution(task, seed)]


def solving(task, seed, mode):
    """The policy that plays a core task's scripted solution through bimode's own tools."""
    _solution(task, seed)

    def policy(conversation):
        calls = mode.script(reference_steps(task, seed, conversation.brief))
        if len(conversation.outputs) < len(calls):
            return [calls[len(conversation.outputs)]]
        return conversation.outputs[-1].removesuffix(PROMPT).rstrip().rpartition("\n")[2]

    return policy
