"""Create the agent that plays for a player.

Each agent in this package implements the protocol in agent.py. experiment/agents.py lists those that an
experiment can name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from bimode.base.errors import UsageError

from ..experiment import Experiment
from ..experiment.agents import Player
from .agent import Agent

if TYPE_CHECKING:
    from .programs.program import Program


def make_agent(player: Player, experiment: Experiment) -> Agent:
    """Create the player's agent. Raises UsageError if its settings cannot work, before anything is spent."""
    if player.external and player.source == "replayed":
        from .replay.program import ProgramReplay

        return ProgramReplay(make_program(player, experiment))
    if player.external or not player.kind.path:
        raise UsageError("A run cannot start an external model. Use `bimode episode`.")
    return _instantiate(player, experiment)


def make_program(player: Player, experiment: Experiment) -> "Program":
    """Create the agent program that an external model, or its replay, plays through."""
    if not player.kind.is_program:
        raise UsageError(
            f"An external model cannot play through the {player.agent} agent. "
            f"Choose codex, command or one of {', '.join(experiment.programs())}, or leave --agent out."
        )
    return cast("Program", _instantiate(player, experiment))


def _instantiate(player: Player, experiment: Experiment) -> Agent:
    module, _, name = player.kind.path.partition(":")
    agent: Agent = getattr(import_module(f"bimode.harness.{module}"), name)(player, experiment)
    return agent
