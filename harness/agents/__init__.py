"""The agents, by name. Each is imported only when it is used, since some need an extra."""

from importlib import import_module

from ..config import Experiment, Player
from ..errors import UsageError
from .agent import Agent

AGENTS = {
    "replay": "replay:Replay",
    "reference": "reference:Reference",
    "llm": "llm:Llm",
    "codex": "codex:Codex",
    "command": "command:Command",
}


def make_agent(player: Player, experiment: Experiment) -> Agent:
    """Raises UsageError if the player's settings cannot work, before anything is spent."""
    if player.agent not in AGENTS:
        raise UsageError(f"There is no agent {player.agent!r}. Choose from {', '.join(AGENTS)}.")
    module, name = AGENTS[player.agent].split(":")
    agent: Agent = getattr(import_module(f".{module}", __package__), name)(player, experiment)
    return agent
