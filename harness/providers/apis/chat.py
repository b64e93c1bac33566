"""OpenAI's Chat Completions, which nearly every other server speaks too."""

import time
from collections.abc import Iterator

from ..conversation import Ending, Json, Reply, Request, ToolCall
from ..endings import failure
from .parts import as_text, last_value, message, new_id, read_openai_usage, role_of

_ENDINGS: dict[str, Ending] = {
    "length": "cut",
    "model_length": "cut",
    "content_filter": "content-filter",
    "error": "outage",
    "abort": "outage",
    "insufficient_system_resource": "outage",
}


def read_request(body: Json, path: str) -> Request:
    messages = [
        message("tool", item.get("content"), item.get("tool_call_id") or "")
        if item.get("role") == "tool"
        else message(role_of(item), item.get("content"))
        for item in body.get("messages") or ()
    ]
    return Request(body.get("model"), body.get("tools") or [], messages, bool(body.get("stream")))


def read_reply(body: Json) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    written, reason = choice.get("message") or {}, choice.get("finish_reason")
    calls = list(map(_call, written.get("tool_calls") or ()))
    reply = Reply(message("assistant", written.get("content")).text, calls=calls).ended(reason, _ENDINGS)
    native = str(choice.get("native_finish_reason") or reason)  # Set by a gateway in front of Gemini.
    if "MALFORMED_FUNCTION_CALL" in native.upper():
        reply.ending, reply.reason = "malformed", native
    elif written.get("refusal"):
        reply.ending, reply.reason = "refusal", str(written["refusal"])
    elif error := body.get("error") or choice.get("error"):
        reply = failure(None, error)
    elif not choice:
        reply = failure(None, "the reply holds no choices")
    reply.usage = read_openai_usage(body, "chat")
    return reply


def _call(asked: Json) -> ToolCall:
    if custom := asked.get("custom"):
        return ToolCall(custom["name"], custom.get("input") or "", asked.get("id") or "", is_free_text=True)
    function = asked["function"]
    return ToolCall(function.get("name") or "", function.get("arguments") or {}, asked.get("id") or "")


def read_embeddings(body: Json) -> Reply:
    return Reply(usage=read_openai_usage(body, "embeddings"))


def join(chunks: list[Json]) -> Json:
    body = {key: last_value(key, chunks) for key in ("model", "service_tier", "usage", "error")}
    choices = [choice for chunk in chunks for choice in chunk.get("choices") or () if not choice.get("index")]
    deltas = [choice.get("delta") or {} for choice in choices]
    written: Json = {
        key: "".join(message("assistant", delta.get(key)).text for delta in deltas)
        for key in ("content", "refusal")
    }
    written["tool_calls"] = _joined_calls(
        [piece for each in deltas for piece in each.get("tool_calls") or ()]
    )
    choice = {key: last_value(key, choices) for key in ("finish_reason", "native_finish_reason", "error")}
    if not choice["finish_reason"]:
        body["error"] = body["error"] or "the stream broke off"
    return body | {"choices": [choice | {"message": written}]}


def _joined_calls(pieces: list[Json]) -> list[Json]:
    """Assemble tool calls from their streamed pieces.

    Some servers give every call index 0, so a new id also starts a call.
    """
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}
    for piece in pieces:
        call = latest.get(piece.get("index"))
        if call is None or (piece.get("id") and piece["id"] != call["id"]):
            call = latest[piece.get("index")] = {"id": piece.get("id")}
            calls.append(call)
        kind = "custom" if piece.get("custom") else "function"
        for key, text in (piece.get(kind) or {}).items():
            fields = call.setdefault(kind, {})
            if key == "name":  # Some servers repeat the name in every piece.
                fields[key] = fields.get(key) or text
            else:
                fields[key] = fields.get(key, "") + (text or "")
    return calls


def write_reply(reply: Reply, request: Request) -> Json:
    calls = [
        {
            "id": new_id("call"),
            "type": "function",
            "function": {"name": call.name, "arguments": as_text(call.arguments)},
        }
        for call in reply.calls
    ]
    written: Json = {"role": "assistant", "content": reply.said or None}
    if calls:
        written["tool_calls"] = calls
    read, wrote = reply.token_counts()
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "choices": [{"index": 0, "message": written, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote},
    }


def split(body: Json) -> Iterator[Json]:
    (choice,) = body["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(delta["tool_calls"])]
    chunk = body | {"object": "chat.completion.chunk"}
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
