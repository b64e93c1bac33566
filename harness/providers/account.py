"""The interface through which a meter reports requests to whoever pays for them."""

from dataclasses import dataclass, field

from ..record import Usage
from .conversation import Reply, Request


@dataclass
class Exchange:
    """One attempt at one request, with its reply. `began` and `ended` are Unix times."""

    request: Request
    is_main: bool
    """False for a side request, such as one for a title, which has no tools while the main conversation does.
    """
    began: float
    ended: float = 0
    reply: Reply = field(default_factory=Reply)
    usage: Usage = field(default_factory=Usage)


class Account:
    """The payer of a meter's requests. An exception from any method stops all further requests."""

    def admit(self, request: Request, arrived: float) -> None:
        """Called before a request is sent. Raise to refuse it."""

    def record(self, exchange: Exchange) -> None:
        """Called after each attempt, however it ended, before the client gets the end of the reply."""

    def leave_out(self, since: float, until: float) -> None:
        """Called with a period that bimode spent or an outage took, which is not the model's time."""


class Bill(Account):
    """Adds up the cost of requests that belong to no episode, such as the judge's."""

    def __init__(self) -> None:
        self.cost_usd: float | None = 0.0
        """The total so far. It becomes None as soon as one request's cost is unknown."""

    def record(self, exchange: Exchange) -> None:
        cost = exchange.usage.cost_usd
        if cost is None and not exchange.usage.failed:
            self.cost_usd = None
        elif self.cost_usd is not None:
            self.cost_usd += cost or 0
