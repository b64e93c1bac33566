"""The protocol that every agent implements."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..episode.active import ActiveEpisode
from ..episode.sandboxing import Needs
from ..experiment import Experiment
from ..experiment.agents import Player


class Agent(Protocol):
    """An agent gets a brief and tools, and returns an answer. It keeps no state between episodes."""

    destination: str = ""
    """A sentence on which of the user's keys the agent sends to which host."""
    files: Sequence[Path] = ()
    """The user's files that define the agent, such as its prompt.

    If one changes, the run cannot be resumed.
    """
    needs: Needs = Needs()
    """The files and hosts that the agent needs in the sandbox."""

    def __init__(self, player: Player, experiment: Experiment) -> None:
        """Raises UsageError if the settings cannot work."""

    def has_known_cost(self) -> bool:
        """Return whether the agent's spending can be priced, which a cost cap requires."""
        return True

    def probe(self) -> float | None:
        """Send the model one tiny request, and return its cost.

        Returns None if the cost is unknown or the agent sends no such request. Raises BimodeError if the
        model cannot be used.
        """
        return None

    def play(self, episode: ActiveEpisode) -> str | None:
        """Act through `episode` and return the answer. May raise OutOfBudget, Declined or EpisodeError."""
