"""The agents that bimode starts. `AGENTS`, in experiment/settings.py, has them by name."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from ..episode.running import Agent
from ..errors import UsageError
from ..experiment import Experiment
from ..experiment.settings import Player

if TYPE_CHECKING:
    from .programs.program import Program


def make_agent(player: Player, experiment: Experiment) -> Agent:
    """Raises UsageError if the player's settings cannot work, before anything is spent."""
    if player.external and player.source == "replayed":
        from .replay.program import ProgramReplay

        return ProgramReplay(make_program(player, experiment))
    if player.external or not player.kind.path:
        raise UsageError("A run cannot start an external model. Use `bimode episode`.")
    return _of_its_kind(player, experiment)


def make_program(player: Player, experiment: Experiment) -> "Program":
    """For a model that bimode does not call."""
    if not player.kind.is_program:
        raise UsageError(
            f"An external model cannot play through the {player.agent} agent. "
            f"Choose codex, command or one of {', '.join(experiment.programs())}, or leave --agent out."
        )
    return cast("Program", _of_its_kind(player, experiment))


def _of_its_kind(player: Player, experiment: Experiment) -> Agent:
    module, _, name = player.kind.path.partition(":")
    agent: Agent = getattr(import_module(f"bimode.harness.{module}"), name)(player, experiment)
    return agent
