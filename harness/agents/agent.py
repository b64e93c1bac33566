"""What an agent is: a brief and tools go in, and an answer comes out."""

from typing import TYPE_CHECKING, Protocol

from ..record import Source

if TYPE_CHECKING:
    from ..stage import Stage


class Agent(Protocol):
    """Made from a `Player` and the `Experiment`. It keeps nothing from one episode to the next."""

    @property
    def name(self) -> str: ...

    @property
    def model(self) -> str | None: ...

    @property
    def source(self) -> Source: ...

    def has_known_cost(self) -> bool:
        """Whether what it spends will be known, so that a cap on it can be kept."""

    def play(self, stage: "Stage") -> str | None:
        """Act through `stage` and return the answer. May raise OutOfBudget or EpisodeError."""
