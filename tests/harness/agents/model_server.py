"""A scripted model on loopback. It speaks each format in formats.py.

A policy is a function from the `Conversation` so far to a reply: the final text, a list of
`(tool, arguments)` calls, a `Reply` that ends in some other way, a `Failure`, or None to leave the request
unanswered.
"""

import http.server
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from bimode.modes.tools.tool import last_printed
from bimode.tasks.suites import load_suite, select
from tests.harness.agents import formats

ORIGIN = re.compile(r"http://127\.0\.0\.1:\d+")


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Reply:
    text: str | None = None
    calls: list = field(default_factory=list)
    ending: str | None = None
    """In the provider's own word, such as `length` or `max_tokens`."""
    commentary: str | None = None
    refusal: str | None = None
    breaks_after: int | None = None
    """How many events of its stream are sent."""


@dataclass
class Conversation:
    brief: str
    """All that the user said."""
    outputs: list[str]
    """Every tool result so far."""
    body: dict


@dataclass
class Exchange:
    """One request that was answered, and the usage that it was told."""

    path: str
    model: str
    headers: dict
    body: dict
    calls: list
    input_tokens: int
    cached_tokens: int
    output_tokens: int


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
        if not (write := formats.BY_PATH.get(re.split("[/:]", path)[-1])):
            return self._send(404, json.dumps({"message": f"No such path: {path}"}), {})
        conversation = Conversation(*formats.conversation(body), body)
        reply = server.policy(conversation)
        if reply is None:
            return server.closed.wait()
        time.sleep(server.delay_s)
        if isinstance(reply, Failure):
            server.failures += 1
            kind = {"x-amzn-ErrorType": reply.code} if write is formats.converse else {}
            return self._send(reply.status, json.dumps(formats.error(write, reply)), reply.headers | kind)
        if not isinstance(reply, Reply):
            reply = Reply(reply) if isinstance(reply, str) else Reply(calls=reply)
        tokens, written = len(raw) // 4, 2 + len(json.dumps([reply.text, reply.calls])) // 4
        cached = tokens // 2 if conversation.outputs and server.caches(conversation) else 0
        headers = {name.lower(): value for name, value in self.headers.items()}
        model = body.get("model") or re.split("[/:]", path)[-2]
        seen = Exchange(path, model, headers, body, reply.calls, tokens, cached, written)
        server.seen.append(seen)
        response = write(seen, reply) | server.overrides
        if path.endswith("converse-stream"):
            frames = b"".join(formats.converse_frames(response))
            return self._send(200, frames, {"Content-Type": "application/vnd.amazon.eventstream"})
        if body.get("stream") or path.endswith("streamGenerateContent"):
            if write is formats.chat and not body.get("stream_options", {}).get("include_usage"):
                response["usage"] = None
            events = list(formats.stream(write, response))[: reply.breaks_after]
            return self._send(200, "".join(events), {"Content-Type": "text/event-stream"})
        return self._send(200, json.dumps(response), {})

    def _send(self, status, text, headers):
        self.send_response(status)
        data = text if isinstance(text, bytes) else text.encode()
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        ).items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.end_headers()
            self.wfile.write(data)


class ModelServer(http.server.ThreadingHTTPServer):
    """Use it in a `with`. Each reply waits `delay_s`, as a model that thinks would."""

    def __init__(self, policy, delay_s=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.policy, self.delay_s = policy, delay_s
        self.seen, self.failures, self.busy_s = [], 0, 0.0
        self.closed = threading.Event()
        self.caches = lambda conversation: True
        self.overrides = {}
        """Fields that replace those of every reply."""
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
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


def solving(task, seed, mode, prefix="", answer=None):
    """The policy that plays a core task's scripted solution through bimode's own tools.

    `answer` is a pattern that finds the answer, where a program wraps the tools' output.
    """
    _solution(task, seed)

    def policy(conversation):
        calls = mode.script(reference_steps(task, seed, conversation.brief))
        if len(conversation.outputs) < len(calls):
            tool, arguments = calls[len(conversation.outputs)]
            return [(prefix + tool, arguments)]
        printed = conversation.outputs[-1]
        return answer.findall(printed)[-1] if answer else last_printed(printed)

    return policy
