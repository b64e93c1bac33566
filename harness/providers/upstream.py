"""The far end of a meter: where requests go, and what is known of it across episodes."""

import asyncio
import email.utils
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2

from ..storage.redaction import Placeholders
from .prices import Prices

BACKOFF_S: Sequence[float] = (1, 2, 4, 8, 16, 32, 60)
LONGEST_BACKOFF_S = 300
REQUEST_TIMEOUT_S = 600
TRIES_WITHOUT_A_REPLY = 3
"""For a request that hangs, and for a server that has never been reached."""


@dataclass
class Upstream:
    model: str | None
    """As the run names it."""
    prices: Prices | None = None
    """None if no provider answers, so that a reply's usage is made up and is not kept."""
    timeout_s: float | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    """What must stay out of the record, by name."""
    transport: httpx2.AsyncBaseTransport | None = None
    """What answers in place of the network."""
    takes_a_login: bool = False
    """The program sends a login of its own, which it may renew when that is refused."""
    has_answered: bool = False
    """Until it has, a rejection means wrong settings."""

    def client(self) -> httpx2.AsyncClient:
        """It follows no redirect, which would take the key elsewhere."""
        limits = httpx2.Limits(max_connections=None)
        return httpx2.AsyncClient(transport=self.transport, timeout=self.timeout_s, limits=limits)

    def redact(self, text: str) -> str:
        return Placeholders(keys=self.keys).redact(text)

    def may_retry(self, tries: int, error: Exception | None) -> bool:
        """After an outage. `error` is the network's, if no reply came."""
        hung = isinstance(error, TimeoutError | httpx2.TimeoutException)
        if hung or (error and not self.has_answered):
            return tries < min(TRIES_WITHOUT_A_REPLY, len(BACKOFF_S) + 1)
        return tries <= len(BACKOFF_S)


async def back_off(tries: int, headers: Mapping[str, str]) -> None:
    """Wait for the longer of the server's wish and our own pause."""
    ours = BACKOFF_S[tries - 1] * random.uniform(0.75, 1)
    await asyncio.sleep(min(max(ours, _asked_wait_s(headers)), LONGEST_BACKOFF_S))


def _asked_wait_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
