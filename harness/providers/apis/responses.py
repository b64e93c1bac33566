"""OpenAI's Responses API."""

import time
from collections.abc import Iterator

from ..conversation import Ending, Json, Message, Reply, Request, ToolCall
from ..endings import failure
from .parts import as_text, message, new_id, read_openai_usage, role_of

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_ENDINGS: dict[str, Ending] = {"max_output_tokens": "cut", "content_filter": "content-filter"}
_SHELL_CALLS = ("local_shell_call", "shell_call", "computer_call", "apply_patch_call", "tool_search_call")


def read_request(body: Json, path: str) -> Request:
    given = body.get("input") or []
    items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    messages = [message("system", body["instructions"])] if body.get("instructions") else []
    messages += filter(None, map(_message, items))
    # Codex sends some models their tools as an item of the input.
    tools = [*(body.get("tools") or ()), *(tool for item in items for tool in item.get("tools") or ())]
    return Request(body.get("model"), tools, messages, bool(body.get("stream")))


def _message(item: Json) -> Message | None:
    if item.get("type", "").endswith("_output"):
        return message("tool", item.get("output", as_text(item.get("tools"))), item.get("call_id") or "")
    return message(role_of(item), item["content"]) if "role" in item and "content" in item else None


def read_reply(body: Json) -> Reply:
    reply, refusal, items = Reply(), "", body.get("output") or []
    for item in items:
        if item["type"] == "message" and role_of(item) == "assistant":
            refusal += "".join(part.get("refusal") or "" for part in item["content"])
            text = message("assistant", item["content"]).text
            if item.get("phase") == "commentary":
                reply.commentary = f"{reply.commentary}\n\n{text}".strip()
            elif text.strip():
                reply.commentary, reply.text = reply.said, text
        elif call := _call(item):
            reply.calls.append(call)
    reply.ended((body.get("incomplete_details") or {}).get("reason") or body.get("status"), _ENDINGS)
    if body.get("error") or body.get("status") in ("failed", "cancelled"):
        reply = failure(None, body.get("error") or body["status"])
    elif refusal:
        reply.ending, reply.reason = "refusal", refusal
    elif any(item["type"].startswith("compaction") for item in items) and reply.ending == "empty-reply":
        reply.ending = "paused"
    reply.usage = read_openai_usage(body, "responses")
    if reply.usage:
        reply.usage.web_searches = sum(item["type"] == "web_search_call" for item in items) or None
    return reply


def _call(item: Json) -> ToolCall | None:
    kind, call_id, namespace = item["type"], item.get("call_id") or "", item.get("namespace")
    if kind == "function_call":
        return ToolCall(item["name"], item.get("arguments") or {}, call_id, namespace=namespace)
    if kind == "custom_tool_call":
        return ToolCall(item["name"], item.get("input") or "", call_id, True, namespace)
    if kind in _SHELL_CALLS and call_id:
        return ToolCall(
            kind, item.get("action") or item.get("operation") or item.get("arguments") or {}, call_id
        )
    return None


def join(events: list[Json]) -> Json:
    """Assemble a stream.

    The output is taken from the item events, because ChatGPT's server omits it from the last event.
    """
    endings = [event["response"] for event in events if event.get("type") in LAST_EVENTS]
    if not endings:
        errors = [event for event in events if event.get("type") == "error"]
        return {"error": errors[-1] if errors else "the stream broke off"}
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return dict(endings[-1], output=items or endings[-1].get("output"))


def write_reply(reply: Reply, request: Request) -> Json:
    items = list(map(_written_call, reply.calls))
    if reply.said:
        content = [{"type": "output_text", "text": reply.said, "annotations": []}]
        phase = "commentary" if items else "final_answer"
        said = {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "phase": phase,
            "content": content,
        }
        items.insert(0, said)
    read, wrote = reply.token_counts()
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "completed",
        "output": [item | {"status": "completed"} for item in items],
        "usage": {"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote},
    }


def _written_call(call: ToolCall) -> Json:
    item: Json = {"call_id": new_id("call"), "name": call.name}
    if call.namespace:
        item["namespace"] = call.namespace
    if call.is_free_text:
        return item | {"type": "custom_tool_call", "id": new_id("ctc"), "input": as_text(call.arguments)}
    return item | {"type": "function_call", "id": new_id("fc"), "arguments": as_text(call.arguments)}


def split(body: Json) -> Iterator[Json]:
    for number, event in enumerate(_events(body)):
        yield event | {"sequence_number": number}


def _events(body: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": body | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(body["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("content", "arguments", "input") if key in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if item["type"] == "message":
            (part,), where = item["content"], where | {"content_index": 0}
            yield where | {"type": "response.content_part.added", "part": part | {"text": ""}}
            yield where | {"type": "response.output_text.delta", "delta": part["text"]}
        elif item["type"] == "function_call":
            yield where | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": body}
