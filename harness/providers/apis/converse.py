"""Bedrock's Converse. Its requests are signed, so only the llm agent and the judge make them."""

from urllib.parse import unquote

from ..conversation import Ending, Json, Reply, Request, ToolCall
from .parts import read_usage

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "content_filtered": "content-filter",
    "guardrail_intervened": "content-filter",
    "malformed_tool_use": "malformed",
    "malformed_model_output": "malformed",
}


def read_request(body: Json, path: str) -> Request:
    """Parse the model and the tools.

    The messages are not needed, because the llm agent reports its own tool calls.
    """
    model = unquote(path.removesuffix("/converse").partition("/model/")[2])
    return Request(model, (body.get("toolConfig") or {}).get("tools") or [])


def read_reply(body: Json) -> Reply:
    blocks = (body["output"].get("message") or {}).get("content") or []
    asked = [block["toolUse"] for block in blocks if "toolUse" in block]
    calls = [ToolCall(call["name"], call["input"], call["toolUseId"]) for call in asked]
    reply = Reply("".join(block.get("text") or "" for block in blocks), calls=calls)
    reply.usage = read_usage(body, "aws", tier=(body.get("serviceTier") or {}).get("type"))
    return reply.ended(body.get("stopReason"), _ENDINGS)
