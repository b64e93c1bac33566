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


def call_sizes(episode: Episode) -> list[CallSize]:
    pictures = {each.id: math.ceil(each.width * each.height / PIXELS_PER_TOKEN) for each in episode.images}
    return [
        CallSize(
            estimate_tokens(call.said + call.tool + json.dumps(call.arguments, ensure_ascii=False)),
            estimate_tokens(call.output) + sum(pictures.get(name, 0) for name in call.images),
        )
        for call in episode.calls
    ]
