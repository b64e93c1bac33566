"""Gemini's generateContent."""

import re

from ..conversation import Ending, Json, Message, Reply, Request, Role, ToolCall
from ..endings import failure
from .parts import as_object, as_text, last_value, new_id, read_usage, role_of

_FILTERS = "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY MODEL_ARMOR ESCALATION"
_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(_FILTERS.split(), "content-filter"),
    "MAX_TOKENS": "cut",
    "CONTINUATION": "cut",
    "MALFORMED_FUNCTION_CALL": "malformed",
    "UNEXPECTED_TOOL_CALL": "malformed",
    "TOO_MANY_TOOL_CALLS": "malformed",
    "MALFORMED_RESPONSE": "malformed",
    "LANGUAGE": "outage",
    "MISSING_THOUGHT_SIGNATURE": "rejected",
}


def read_request(body: Json, path: str) -> Request:
    system = body.get("systemInstruction") or body.get("system_instruction")
    messages = [_message("system", system["parts"])] if system else []
    for content in body["contents"]:
        parts = content.get("parts") or []
        messages += [_result(part["functionResponse"]) for part in parts if "functionResponse" in part]
        rest = _message(role_of(content), parts)
        if rest.text or rest.images:
            messages.append(rest)
    tools = [each for tool in body.get("tools") or () for each in tool.get("functionDeclarations") or [tool]]
    model = re.search(r"([^/]+):\w+$", path)
    return Request(model[1] if model else None, tools, messages, ":stream" in path)


def _message(role: Role, parts: list[Json]) -> Message:
    texts = [part["text"] for part in parts if part.get("text") and not part.get("thought")]
    files = [part["inlineData"] for part in parts if "inlineData" in part]
    urls = tuple(f"data:{file.get('mimeType')};base64,{file.get('data')}" for file in files)
    return Message(role, "\n".join(texts), urls)


def _result(result: Json) -> Message:
    fields = result.get("response") or {}
    text = as_text(next(iter(fields.values())) if len(fields) == 1 else fields)
    images = _message("tool", result.get("parts") or []).images
    return Message("tool", text, images, result.get("id") or "", result["name"])


def read_reply(body: Json | list[Json]) -> Reply:
    if isinstance(body, list):  # A stream that was asked for without `alt=sse`.
        body = join(body)
    candidate = (body.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text = "".join(part["text"] for part in parts if part.get("text") and not part.get("thought"))
    asked = [part["functionCall"] for part in parts if "functionCall" in part]
    calls = [ToolCall(call["name"], call.get("args") or {}, call.get("id") or "") for call in asked]
    reply = Reply(text, calls=calls, reason=candidate.get("finishMessage") or "")
    reply.ended(candidate.get("finishReason"), _ENDINGS)
    if blocked := (body.get("promptFeedback") or {}).get("blockReason"):
        reply.ending, reply.reason = "content-filter", blocked
    elif body.get("error"):
        reply = failure(None, body["error"])
    reply.usage = read_usage(body, "google")
    return reply


def join(chunks: list[Json]) -> Json:
    body = {
        key: last_value(key, chunks) for key in ("modelVersion", "usageMetadata", "promptFeedback", "error")
    }
    firsts = [each for chunk in chunks for each in chunk.get("candidates") or () if not each.get("index")]
    parts = [part for each in firsts for part in (each.get("content") or {}).get("parts") or ()]
    candidate = {key: last_value(key, firsts) for key in ("finishReason", "finishMessage")}
    if not candidate["finishReason"]:
        body["error"] = body["error"] or "the stream broke off"
    return body | {"candidates": [candidate | {"content": {"parts": parts}}]}


def write_reply(reply: Reply, request: Request) -> Json:
    parts: list[Json] = [{"text": reply.said}] if reply.said else []
    parts += [
        {"functionCall": {"id": new_id("call"), "name": call.name, "args": as_object(call)}}
        for call in reply.calls
    ]
    read, wrote = reply.token_counts()
    return {
        "responseId": new_id("resp"),
        "modelVersion": request.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": read,
            "candidatesTokenCount": wrote,
            "totalTokenCount": read + wrote,
        },
    }


def split(body: Json) -> list[Json]:
    return [body]
