"""The agent that plays a task's scripted solution. It tests the machinery, and says nothing about modes."""

from bimode.modes.repl.screen import PROMPT
from bimode.modes.tools.timed import needs_poll

from ..config import Experiment, Player
from ..record import Source
from ..stage import EpisodeError, Stage


class Reference:
    name = "reference"
    model = None
    source: Source = "scripted"

    def __init__(self, player: Player, experiment: Experiment) -> None:
        pass

    def has_known_cost(self) -> bool:
        return True  # It spends nothing.

    def play(self, stage: Stage) -> str:
        kind = stage.mode.solution_kind
        if kind not in stage.instance.solutions:
            raise EpisodeError("agent-start", f"{stage.episode.task} has no scripted {kind} solution.")
        output = ""
        for tool, arguments in stage.mode.script(stage.instance.solutions[kind]):
            output = stage.call(tool, arguments).output
            while needs_poll(stage.tools[tool], output):
                output += stage.call(tool, {"action": "poll"}).output
        return output.removesuffix(PROMPT).rstrip().rpartition("\n")[2]
