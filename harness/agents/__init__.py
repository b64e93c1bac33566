"""The agents that bimode starts. `AGENTS`, in experiment/settings.py, has them by name."""

from importlib import import_module

from ..episode.running import Agent
from ..errors import UsageError
from ..experiment import Experiment
from ..experiment.settings import AGENTS, Player


def make_agent(player: Player, experiment: Experiment) -> Agent:
    """Raises UsageError if the player's settings cannot work, before anything is spent."""
    module, _, name = AGENTS[player.agent].path.partition(":")
    if not module:
        raise UsageError(f"A run cannot start the {player.agent} agent. Use `bimode episode`.")
    agent: Agent = getattr(import_module(f"bimode.harness.{module}"), name)(player, experiment)
    return agent
