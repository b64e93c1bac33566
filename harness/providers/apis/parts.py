"""Code that several wire formats share, for message content, tool arguments, ids, streams and usage."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

from ...record import Usage
from ..conversation import Json, Message, Role, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
}


def message(role: Role, content: Any, answers: str = "") -> Message:
    """Build a message from `content`, which is text or a list of parts in OpenAI's or Anthropic's format."""
    if not isinstance(content, list):
        return Message(role, as_text(content), answers=answers)
    text = "\n".join(filter(None, map(_part_text, content)))
    return Message(role, text, tuple(filter(None, map(_image_url, content))), answers)


def _part_text(part: Json) -> str:
    """Return a part's text. A tool that a search has loaded gets the same marker as in an imported log."""
    if part.get("type") == "tool_reference":
        return "[tool_reference]"
    return str(part.get("text") or "")


def _image_url(part: Json) -> str | None:
    if part.get("type") == "image":
        source = part["source"]
        return str(source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}")
    url = part.get("image_url")
    return url.get("url") if isinstance(url, dict) else url


def role_of(item: Json) -> Role:
    return _ROLES.get(item.get("role") or "", "user")


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def as_object(call: ToolCall) -> Json:
    """Return a call's arguments as a dictionary, for an API that accepts nothing else."""
    try:
        parsed = json.loads(call.arguments) if isinstance(call.arguments, str) else call.arguments
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {"unparsed": call.arguments}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def last_value(key: str, events: Iterable[Json]) -> Any:
    """Return the last non-empty value that any of the events has under `key`."""
    return next((event[key] for event in reversed(list(events)) if event.get(key)), None)


def read_usage(body: Json, provider: str, flavor: str = "default", tier: object = None) -> Usage | None:
    """Extract the usage from a reply's body. Returns None if the server reported none."""
    from genai_prices.data import providers  # Slow to import.

    reader = next(each for each in providers if each.id == provider)
    try:
        model, used = reader.extract_usage(body, api_flavor=flavor)
    except ValueError:
        return None
    if not used.reported_value("input_tokens"):
        return None
    return Usage(
        input_tokens=int(used.reported_value("input_tokens")),
        output_tokens=int(used.reported_value("output_tokens")),
        cached_tokens=int(used.reported_value("cache_read_tokens")),
        cache_write_tokens=int(used.reported_value("cache_write_tokens")),
        cache_write_1h_tokens=int(used.reported_value("cache_write_1h_tokens")) or None,
        web_searches=int(used.reported_value("web_searches")) or None,
        model=model or None,
        tier=tier if isinstance(tier, str) else None,
    )


def read_openai_usage(body: Json, flavor: str) -> Usage | None:
    """Extract OpenAI-style usage, with two things that compatible servers add.

    Some count reasoning tokens only in `total_tokens`, and some state the amount that they billed.
    """
    if not (usage := read_usage(body, "openai", flavor, body.get("service_tier"))):
        return None
    stated = body["usage"]
    beyond_input = (stated.get("total_tokens") or 0) - (usage.input_tokens or 0)
    usage.output_tokens = max(usage.output_tokens or 0, beyond_input)
    if isinstance(billed := stated.get("cost"), int | float):
        if stated.get("is_byok"):  # OpenRouter's fee is then apart from what the user's own provider bills.
            billed += (stated.get("cost_details") or {}).get("upstream_inference_cost") or 0
        usage.cost_usd = billed
    return Usage.model_validate(usage.model_dump())
