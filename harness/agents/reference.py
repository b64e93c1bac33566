"""The agent that plays a task's scripted solution.

It tests the machinery, and says nothing about the modes.
"""

from bimode.modes.tools.timed import needs_poll

from ..episode.active import ActiveEpisode
from ..errors import EpisodeError
from .agent import Agent


class Reference(Agent):
    def play(self, episode: ActiveEpisode) -> str:
        kind, solutions = episode.mode.solution_kind, episode.instance.solutions
        if kind not in solutions:
            raise EpisodeError("agent-start", f"{episode.job.key.task} has no scripted {kind} solution.")
        output = ""
        for tool, arguments in episode.mode.script(solutions[kind]):
            output = episode.call(tool, arguments).output
            while needs_poll(episode.tools[tool], output):
                output += episode.call(tool, {"action": "poll"}).output
        return episode.mode.answer_in(output)
