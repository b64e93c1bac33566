"""Each provider's requests and replies, as its API reference gives them.

OpenAI: platform.openai.com/docs/api-reference (chat, responses). Anthropic: docs.claude.com/en/api/messages.
Gemini: ai.google.dev/api/generate-content. Bedrock: the Converse action of its API reference.
Each function takes an `Exchange` and the `Reply` to it.
"""

import json
import struct
import time
import uuid
import zlib


def _id():
    return f"id_{uuid.uuid4().hex}"


def _as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def conversation(body):
    """All that the user said, and every tool result."""
    said, outputs = [], []
    items = body.get("messages") or body.get("contents") or body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        content = item.get("content", item.get("parts"))
        if item.get("role") == "tool" or item.get("type", "").endswith("_call_output"):
            outputs.append(_text(item.get("output", content)))
        elif item.get("role") == "user":
            said.append(_text(content))
            for part in content if isinstance(content, list) else ():
                if part.get("type") == "tool_result" or "toolResult" in part:
                    outputs.append(_text(part.get("toolResult", part)["content"]))
                elif "functionResponse" in part:
                    outputs += part["functionResponse"]["response"].values()
    return "\n".join(said), outputs


def chat(seen, reply):
    calls = [
        {"id": _id(), "type": "function", "function": {"name": name, "arguments": _as_json(given)}}
        for name, given in reply.calls
    ]
    message = {
        "role": "assistant",
        "content": reply.text,
        "refusal": reply.refusal,
        "tool_calls": calls or None,
    }
    ending = reply.ending or ("tool_calls" if calls else "stop")
    return {
        "id": _id(),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": seen.model,
        "provider": "scripted",  # OpenRouter's addition.
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": seen.input_tokens,
            "prompt_tokens_details": {"cached_tokens": seen.cached_tokens},
            "prompt_cache_hit_tokens": seen.cached_tokens,  # DeepSeek's addition.
            "completion_tokens": seen.output_tokens,
            "total_tokens": seen.input_tokens + seen.output_tokens,
        },
    }


def chat_events(completion):
    """The usage comes in a last chunk with no choices, which is sent only if it was asked for."""
    (choice,) = completion["choices"]
    message, chunk = choice["message"], completion | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _halves(message["content"] or ""))]
    for index, call in enumerate(message["tool_calls"] or ()):
        begun = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        pieces = (
            {"index": index, "function": {"arguments": p}} for p in _halves(call["function"]["arguments"])
        )
        deltas += [{"tool_calls": [each]} for each in (begun, *pieces)]
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if completion["usage"]:
        yield chunk | {"choices": [], "usage": completion["usage"]}


def responses(seen, reply):
    def message(text, phase):
        content = {"type": "output_text", "text": text, "annotations": []}
        if reply.refusal:
            content = {"type": "refusal", "refusal": text}
        return {"type": "message", "id": _id(), "role": "assistant", "phase": phase, "content": [content]}

    said = [(reply.commentary, "commentary"), (reply.text or reply.refusal, "final_answer")]
    calls = [
        {"id": _id(), "call_id": _id(), "name": name.rpartition(".")[2]}
        | ({"namespace": name.partition(".")[0]} if "." in name else {})
        | (
            {"type": "custom_tool_call", "input": given}
            if name == "exec"  # Codex's JavaScript tool takes free text.
            else {"type": "function_call", "arguments": _as_json(given)}
        )
        for name, given in reply.calls
    ]
    status = {"status": "completed"}
    if reply.ending == "failed":
        status = {"status": "failed", "error": {"code": "server_error", "message": "Something went wrong."}}
    elif reply.ending:
        status = {"status": "incomplete", "incomplete_details": {"reason": reply.ending}}
    return status | {
        "id": _id(),
        "object": "response",
        "created_at": int(time.time()),
        "model": seen.model,
        "output": [message(text, phase) for text, phase in said if text] + calls,
        "usage": {
            "input_tokens": seen.input_tokens,
            "input_tokens_details": {"cached_tokens": seen.cached_tokens},
            "output_tokens": seen.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": seen.input_tokens + seen.output_tokens,
        },
    }


def responses_events(response):
    yield {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        begun = item | {key: type(item[key])() for key in ("content", "arguments", "input") if key in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        for part in item.get("content", ()):
            where["content_index"] = 0
            yield where | {"type": "response.content_part.added", "part": part | {"text": ""}}
            for piece in _halves(part.get("text", "")):
                yield where | {"type": "response.output_text.delta", "delta": piece}
        for piece in _halves(item.get("arguments", "")):
            yield where | {"type": "response.function_call_arguments.delta", "delta": piece}
        done = item | {"status": "completed"}
        yield {"type": "response.output_item.done", "output_index": index, "item": done}
    yield {"type": f"response.{response['status']}", "response": response}


def messages(seen, reply):
    calls = [{"type": "tool_use", "id": _id(), "name": name, "input": given} for name, given in reply.calls]
    return {
        "id": _id(),
        "type": "message",
        "role": "assistant",
        "model": seen.model,
        "content": [{"type": "text", "text": reply.text}] * bool(reply.text) + calls,
        "stop_reason": reply.ending or ("tool_use" if calls else "end_turn"),
        "usage": {
            "input_tokens": 1,
            "cache_creation_input_tokens": seen.input_tokens - seen.cached_tokens - 1,
            "cache_read_input_tokens": seen.cached_tokens,
            "output_tokens": seen.output_tokens,
        },
    }


def messages_events(message):
    """Only the last event but one has the true count of output tokens."""
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    used = {"output_tokens": message["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": used}
    yield {"type": "message_stop"}


def gemini(seen, reply):
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls]
    content = {"role": "model", "parts": [{"text": reply.text}] * bool(reply.text) + calls}
    return {
        "responseId": _id(),
        "modelVersion": seen.model,
        "candidates": [{"index": 0, "content": content, "finishReason": reply.ending or "STOP"}],
        "usageMetadata": {
            "promptTokenCount": seen.input_tokens,
            "cachedContentTokenCount": seen.cached_tokens,
            "candidatesTokenCount": seen.output_tokens,
            "totalTokenCount": seen.input_tokens + seen.output_tokens,
        },
    }


def gemini_events(response):
    """Each chunk has the usage so far, and the last one says how the reply ended."""
    (candidate,) = response["candidates"]
    so_far = {"promptTokenCount": response["usageMetadata"]["promptTokenCount"]}
    *earlier, last = [[part] for part in candidate["content"]["parts"]] or [[]]
    for parts in earlier:
        begun = {"index": 0, "content": {"role": "model", "parts": parts}}
        yield response | {"candidates": [begun], "usageMetadata": so_far}
    yield response | {"candidates": [candidate | {"content": {"role": "model", "parts": last}}]}


def converse(seen, reply):
    calls = [{"toolUse": {"toolUseId": _id(), "name": name, "input": given}} for name, given in reply.calls]
    return {
        "output": {
            "message": {"role": "assistant", "content": [{"text": reply.text}] * bool(reply.text) + calls}
        },
        "stopReason": reply.ending or ("tool_use" if calls else "end_turn"),
        "usage": {
            "inputTokens": seen.input_tokens - seen.cached_tokens,
            "cacheReadInputTokens": seen.cached_tokens,
            "outputTokens": seen.output_tokens,
            "totalTokens": seen.input_tokens + seen.output_tokens,
        },
        "metrics": {"latencyMs": 1},
    }


def converse_frames(response):
    """ConverseStream's events, in AWS's binary event stream."""
    events = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(response["output"]["message"]["content"]):
        where = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            block = {"toolUse": {"input": json.dumps(use.pop("input"))}}
            events.append(("contentBlockStart", where | {"start": {"toolUse": use}}))
        events += [("contentBlockDelta", where | {"delta": block}), ("contentBlockStop", where)]
    events += [
        ("messageStop", {"stopReason": response["stopReason"]}),
        ("metadata", {"usage": response["usage"]}),
    ]
    for kind, event in events:
        pairs = [(b":message-type", b"event"), (b":event-type", kind.encode())]
        headers = b"".join(bytes([len(n)]) + n + struct.pack(">BH", 7, len(v)) + v for n, v in pairs)
        body = json.dumps(event).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
        yield frame + struct.pack(">I", zlib.crc32(frame))


def error(write, failure):
    if write is gemini:
        return {"error": {"code": failure.status, "message": failure.message, "status": failure.code}}
    if write is converse:  # Its kind is in the header x-amzn-ErrorType.
        return {"message": failure.message}
    if write is messages:
        return {"type": "error", "error": {"type": failure.code or "api_error", "message": failure.message}}
    kind = "invalid_request_error" if failure.status < 429 else "server_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}


BY_PATH = {
    "completions": chat,
    "responses": responses,
    "messages": messages,
    "generateContent": gemini,
    "streamGenerateContent": gemini,
    "converse": converse,
    "converse-stream": converse,
}
_EVENTS = {chat: chat_events, responses: responses_events, messages: messages_events, gemini: gemini_events}


def stream(write, response):
    """As server-sent events. Chat Completions and Gemini give them no names."""
    for event in _EVENTS[write](response):
        yield (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
    if write is chat:
        yield "data: [DONE]\n\n"
