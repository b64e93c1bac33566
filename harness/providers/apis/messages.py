"""Anthropic's Messages API."""

from collections.abc import Iterator

from ..conversation import Ending, Json, Reply, Request, ToolCall
from ..endings import failure
from .parts import as_object, as_text, message, new_id, read_usage, role_of

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "refusal": "refusal",
    "pause_turn": "paused",
    "compaction": "paused",
}


def read_request(body: Json, path: str) -> Request:
    messages = [message("system", body["system"])] if body.get("system") else []
    for item in body["messages"]:
        blocks = item["content"] if isinstance(item["content"], list) else ()
        results = (block for block in blocks if block.get("type") == "tool_result")
        messages += [message("tool", block.get("content"), block["tool_use_id"]) for block in results]
        rest = message(role_of(item), item["content"])
        if rest.text or rest.images:
            messages.append(rest)
    return Request(body.get("model"), body.get("tools") or [], messages, bool(body.get("stream")))


def read_reply(body: Json) -> Reply:
    blocks = body.get("content") or []
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = [
        ToolCall(block["name"], block["input"], block["id"])
        for block in blocks
        if block["type"] == "tool_use"
    ]
    reply = Reply(text, calls=calls).ended(body.get("stop_reason"), _ENDINGS)
    if body.get("error"):
        reply = failure(None, body["error"])
    used = body.get("usage") or {}
    tier = "fast" if used.get("speed") == "fast" else used.get("service_tier")
    reply.usage = read_usage(body, "anthropic", tier=tier)
    return reply


def join(events: list[Json]) -> Json:
    body: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[str]] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = dict(event["message"])
            case "content_block_start":
                blocks[event["index"]], deltas[event["index"]] = dict(event["content_block"]), []
            case "content_block_delta":
                deltas[event["index"]].append(
                    event["delta"].get("text") or event["delta"].get("partial_json") or ""
                )
            case "message_delta":  # Its token counts are running totals.
                totals = {
                    key: count for key, count in (event.get("usage") or {}).items() if count is not None
                }
                body |= event["delta"] | {"usage": (body.get("usage") or {}) | totals}
            case "error":
                body["error"] = event["error"]
    for index, block in blocks.items():
        if block["type"] == "text":
            block["text"] += "".join(deltas[index])
        elif block["type"] == "tool_use":
            block["input"] = "".join(deltas[index]) or block["input"]
    if not body.get("stop_reason"):
        body.setdefault("error", "the stream broke off")
    return body | {"content": list(blocks.values())}


def write_reply(reply: Reply, request: Request) -> Json:
    blocks: list[Json] = [{"type": "text", "text": reply.said}] if reply.said else []
    blocks += [
        {"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": as_object(call)}
        for call in reply.calls
    ]
    read, wrote = reply.token_counts()
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": blocks,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": wrote},
    }


def split(body: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            opening, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            opening = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": as_text(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": body["usage"]}
    yield {"type": "message_stop"}
