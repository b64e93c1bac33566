"""The server behind a meter: how to reach it, and when to retry a request to it."""

import asyncio
import email.utils
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import httpx2
import tenacity

from ..storage.redaction import Redactor
from .prices import Prices

BACKOFF_S: Sequence[float] = (1, 2, 4, 8, 16, 32, 60)
"""The pause before each retry, in seconds. There are as many retries as there are pauses."""
LONGEST_BACKOFF_S = 300
REQUEST_TIMEOUT_S = 600
TRIES_WITHOUT_A_REPLY = 3
"""The most tries for a request that hangs, or that cannot reach a server which has never answered."""


class Outage(Exception):
    """A request failed in a way that may pass, such as a rate limit or a lost connection."""

    def __init__(self, reason: str, response: httpx2.Response, network_error: Exception | None) -> None:
        super().__init__(reason)
        self.response = response
        self.network_error = network_error


@dataclass
class Upstream:
    """One model's server. The same object serves all of a worker's episodes."""

    model: str | None
    """The model's name, as the experiment gives it."""
    prices: Prices | None = None
    """None for an external or replayed model. Its usage figures are made up, and are not kept."""
    timeout_s: float | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    """The keys to redact from errors and records, by name."""
    transport: httpx2.AsyncBaseTransport | None = None
    """If set, this answers the requests in place of the network."""
    uses_own_login: bool = False
    """True if the program sends its own login, which it may renew after a 401."""
    has_answered: bool = False
    """True once any request has succeeded. Until then, a rejection is taken to mean wrong settings."""

    def client(self) -> httpx2.AsyncClient:
        """Make an HTTP client. It follows no redirects, since one could send the key to another host."""
        limits = httpx2.Limits(max_connections=None)
        return httpx2.AsyncClient(transport=self.transport, timeout=self.timeout_s, limits=limits)

    def redact(self, text: str) -> str:
        return Redactor(keys=self.keys).redact(text)

    def retrying(self) -> tenacity.AsyncRetrying:
        """Return the policy that retries an `Outage`, and raises the last one when it gives up."""
        return tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Outage),
            stop=self._has_tried_enough,
            wait=_pause_s,
            sleep=asyncio.sleep,
            reraise=True,
        )

    def _has_tried_enough(self, state: tenacity.RetryCallState) -> bool:
        error = _outage_in(state).network_error
        limit = len(BACKOFF_S) + 1
        hung = isinstance(error, TimeoutError | httpx2.TimeoutException)
        if hung or (error and not self.has_answered):
            limit = min(limit, TRIES_WITHOUT_A_REPLY)
        return state.attempt_number >= limit


def _outage_in(state: tenacity.RetryCallState) -> Outage:
    assert state.outcome
    return cast(Outage, state.outcome.exception())


def _pause_s(state: tenacity.RetryCallState) -> float:
    """Return our own backoff, with jitter, or the server's Retry-After if that is longer."""
    # Tenacity also asks for a pause after the last try, before it decides to stop.
    backoff_s = BACKOFF_S[min(state.attempt_number, len(BACKOFF_S)) - 1] * random.uniform(0.75, 1)
    return min(max(backoff_s, _retry_after_s(_outage_in(state).response.headers)), LONGEST_BACKOFF_S)


def _retry_after_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
