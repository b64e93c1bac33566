"""The other end of the tool server. It imports little, since an agent waits while it starts."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

MAX_REQUEST_BYTES = 16_000_000


def ask(url: str, call: Mapping[str, object] | None = None) -> Any:
    """The list of tools, or a call's result. A refusal comes as `{"error": ...}`."""
    try:
        with build_opener(ProxyHandler({})).open(url, json.dumps(call).encode() if call else None) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        return json.load(refusal)
