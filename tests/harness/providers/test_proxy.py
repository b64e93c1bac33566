"""The model proxy by itself, between a plain HTTP client and a server that notes what it gets."""

import json
from contextlib import contextmanager

import httpx2
import pytest

from bimode.harness.providers import proxy as proxy_module
from bimode.harness.providers.account import Account
from bimode.harness.providers.prices import Prices
from bimode.harness.providers.proxy import DUMMY_KEY, ModelProxy
from bimode.harness.providers.services import Route
from bimode.harness.providers.upstream import Upstream
from tests.harness.agents.model_server import ModelServer, Reply, in_turn

KEY = "the-real-key-0123456789"
HELLO = [{"role": "user", "content": "Hello"}]
STREAMED = {
    "chat": ("/chat/completions", {"messages": HELLO, "stream_options": {"include_usage": True}}),
    "responses": ("/responses", {"input": "Hello"}),
    "messages": ("/messages", {"messages": HELLO}),
    "gemini": ("/models/m:streamGenerateContent?alt=sse", {"contents": [{"parts": [{"text": "Hello"}]}]}),
}


class Noting(Account):
    def __init__(self):
        self.exchanges = []

    def record(self, exchange):
        self.exchanges.append(exchange)


@contextmanager
def proxied(answer=None, base_url="http://provider.invalid/v1", prefix="openai"):
    """`answer` is a function that stands in for the network."""
    route, account = Route(prefix, "m", base_url, "THE_KEY", KEY), Noting()
    transport = answer and httpx2.MockTransport(answer)
    upstream = Upstream("m", Prices({}), 10, {"THE_KEY": KEY}, transport)
    with (
        ModelProxy(route, upstream, account) as proxy,
        httpx2.Client(base_url=proxy.url(), trust_env=False) as client,
    ):
        yield client, account.exchanges


def noting(requests, status=200, **reply):
    def answer(request):
        requests.append(request)
        return httpx2.Response(status, **reply or {"json": {"choices": [{"message": {"content": "Hi"}}]}})

    return answer


@pytest.mark.parametrize("api", STREAMED)
def test_each_apis_stream_gives_its_text_calls_and_usage(api):
    path, body = STREAMED[api]
    calls = [("shell", {"command": "ls 住所"}), ("read", {"path": "a"})]
    with (
        ModelServer(in_turn(Reply("Two calls.", calls))) as server,
        proxied(None, server.url) as (client, got),
    ):
        assert client.post(path, json=body | {"model": "m", "stream": True}).status_code == 200
    ((exchange,), (seen,)) = got, server.seen
    read = [(call.name, call.arguments) for call in exchange.reply.calls]
    assert [(name, json.loads(given) if isinstance(given, str) else given) for name, given in read] == calls
    assert (exchange.reply.said, exchange.reply.ending) == ("Two calls.", "calls")
    assert exchange.reply.token_counts() == (seen.input_tokens, seen.output_tokens)


def test_a_request_and_its_stream_pass_byte_for_byte():
    body = b'{ "model":"m", "stream":true, "messages":[{"role":"user","content":"\\ud83d"}], "new":1.0 }'
    chunk = {"choices": [{"delta": {"content": "é"}, "finish_reason": "stop"}]}
    stream = f": a comment\r\n\r\ndata: {json.dumps(chunk, ensure_ascii=False)}\n\ndata: [DONE]\n\n".encode()

    async def byte_by_byte():
        for index in range(len(stream)):
            yield stream[index : index + 1]

    headers = {"content-type": "text/event-stream", "x-request-id": "7"}
    with proxied(noting(sent := [], content=byte_by_byte(), headers=headers)) as (client, got):
        reply = client.post("/chat/completions?api-version=1", content=body, headers={"x-beta": "on"})
    assert (reply.content, reply.headers["x-request-id"]) == (stream, "7")
    assert (sent[0].content, sent[0].headers["x-beta"]) == (body, "on")
    assert str(sent[0].url) == "http://provider.invalid/v1/chat/completions?api-version=1"
    assert (got[0].reply.text, got[0].usage.size_bytes) == ("é", len(body))


@pytest.mark.parametrize(
    ("header", "value"),
    [("authorization", f"Bearer {KEY}"), ("x-api-key", KEY), ("x-goog-api-key", KEY), ("api-key", KEY)],
)
def test_the_real_key_takes_the_dummys_place(header, value):
    with proxied(noting(sent := [])) as (client, _):
        client.post("/chat/completions", json={}, headers={header: DUMMY_KEY})
    assert sent[0].headers[header] == value and DUMMY_KEY not in str(sent[0].headers.raw)


@pytest.mark.parametrize(
    ("method", "path", "has_key"),
    [
        ("GET", "/models", True),
        ("POST", "/messages/count_tokens", True),
        ("GET", "/files", False),
        ("POST", "/batches", False),
        ("DELETE", "/models/m", False),
        ("GET", "/responses", False),
    ],
)
def test_only_what_is_measured_or_free_gets_the_key(method, path, has_key):
    with proxied(noting(sent := [])) as (client, got):
        client.request(method, path, headers={"authorization": f"Bearer {DUMMY_KEY}"})
    assert (KEY in sent[0].headers["authorization"], got) == (has_key, [])


def test_a_request_without_the_proxys_secret_address_is_not_sent():
    with proxied(noting(sent := [])) as (client, _):
        wrong = client.base_url.copy_with(path="/v1/chat/completions")
        assert client.post(wrong, json={}).status_code == 404
    assert sent == []


def test_a_redirect_is_not_followed_and_an_error_does_not_quote_the_key():
    moved = noting(sent := [], 307, headers={"location": "http://other.invalid/"}, text=f"Go away, {KEY}.")
    with proxied(moved) as (client, _):
        reply = client.post("/chat/completions", json={})
    assert (reply.status_code, reply.text, len(sent)) == (307, "Go away, <key:THE_KEY>.", 1)


@pytest.mark.parametrize("body", [b"", b"not JSON", b"[]", b'{"messages": 7}', b'{"tools": 7}', b"[" * 10**5])
def test_a_request_that_cannot_be_read_is_left_for_its_server_to_refuse(body):
    with proxied(noting(sent := [], 400, text="Bad body.")) as (client, got):
        reply = client.post("/chat/completions", content=body)
    assert (reply.status_code, reply.text, sent[0].content) == (400, "Bad body.", body)
    assert got[0].reply.ending == "rejected"


def test_a_request_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(proxy_module, "MAX_REQUEST_BYTES", 100)
    with proxied(noting(sent := [])) as (client, _):
        assert client.post("/chat/completions", content=b" " * 101).status_code == 413
    assert sent == []
