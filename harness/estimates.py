"""Estimate token counts from the size of texts and images, where no provider has counted them."""

import json
import math
from typing import NamedTuple

from .record import Episode

BYTES_PER_TOKEN = 4
PIXELS_PER_TOKEN = 750
"""This is Anthropic's documented rule for images."""


class CallSize(NamedTuple):
    """The estimated tokens that the model wrote for a tool call, and those in the call's output."""

    written: int
    output: int


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def estimate_first_request(episode: Episode, tool_definitions: str) -> int:
    """Estimate the tokens that every request begins with.

    An agent program adds its own prompt and tools, which only the measured size of a request shows. The
    request that asked for the first call is used, since an earlier one may be a side request.
    """
    asked_by = episode.calls[0].request if episode.calls else None
    sizes = {index: request.size_bytes for index, request in enumerate(episode.requests)}
    if size_bytes := sizes.get(asked_by or 0):
        return math.ceil(size_bytes / BYTES_PER_TOKEN)
    return estimate_tokens(episode.brief) + estimate_tokens(tool_definitions)


def call_sizes(episode: Episode) -> list[CallSize]:
    pictures = {each.id: math.ceil(each.width * each.height / PIXELS_PER_TOKEN) for each in episode.images}
    return [
        CallSize(
            estimate_tokens(call.said + call.tool + json.dumps(call.arguments, ensure_ascii=False)),
            estimate_tokens(call.output) + sum(pictures.get(name, 0) for name in call.images),
        )
        for call in episode.calls
    ]
