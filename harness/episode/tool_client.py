"""The client of the tool server. It imports little, because an agent waits while it starts."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

MAX_REQUEST_BYTES = 16_000_000


def ask(url: str, call: Mapping[str, object] | None = None) -> Any:
    """Make a tool call and return its result, or with no `call` return the list of tools.

    A refusal is `{"error": ...}`.
    """
    try:
        with build_opener(ProxyHandler({})).open(url, json.dumps(call).encode() if call else None) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        return json.load(refusal)
