"""The two agents that an external model can play as: a plain loop over the arm's tools, or a real program."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import jinja2

from ...episode.running import Agent, RunningEpisode, parse_arguments
from ...providers.conversation import Request
from ...providers.upstream import Upstream
from ...record import RELAYED, AskedCall, Turn
from ..programs.program import Program
from .model import ExternalModel
from .serving import ServedTurns
from .showing import Screen
from .ticket import POLL_S, Ticket


class Relay(Agent):
    """The model is shown the brief and each output, and nothing else."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket

    def play(self, episode: RunningEpisode) -> str:
        episode.report(flags=[RELAYED])
        tools = [tool | {"parameters": json.dumps(tool["parameters"])} for tool in episode.tool_definitions()]
        shown = episode.brief + _instructions("tools.md", tools=tools, id=self._ticket.id)
        with ExternalModel(self._ticket) as model, ThreadPoolExecutor(1) as pool, episode.clock:
            try:
                while (turn := model.ask(shown)).calls:
                    outputs = pool.submit(_make_calls, episode, turn)
                    while not wait([outputs], POLL_S).done:
                        model.raise_if_abandoned()
                    shown = outputs.result()
            finally:
                episode.end_calls()
        return turn.said


def _make_calls(episode: RunningEpisode, turn: Turn) -> str:
    outputs = [
        episode.call(asked.tool, asked.arguments, said="" if number else turn.said).told
        for number, asked in enumerate(turn.calls)
    ]
    if len(outputs) == 1:
        return outputs[0]
    return "\n".join(f"===== Output of call {number} =====\n{text}" for number, text in enumerate(outputs, 1))


class RelayedProgram(Agent):
    """The model is the far end of the program's proxy, and is shown each of its requests."""

    def __init__(self, ticket: Ticket, program: Program) -> None:
        self._ticket, self._program, self.needs = ticket, program, program.needs

    def play(self, episode: RunningEpisode) -> str | None:
        episode.report(flags=[RELAYED])
        screen, instructions = Screen(self._ticket.folder), _instructions("program.md", id=self._ticket.id)

        def next_turn(request: Request) -> Turn:
            nonlocal instructions
            shown, instructions = screen.show(request) + instructions, ""
            began_s = episode.clock.elapsed_s()
            turn = model.ask(shown)
            timing = {"has_tools": bool(request.tools), "think_s": episode.clock.elapsed_s() - began_s}
            episode.report(turns=[_with_parsed_arguments(turn).model_copy(update=timing)])
            return turn

        with ExternalModel(self._ticket) as model:
            upstream = Upstream(
                episode.job.player.model, transport=ServedTurns(next_turn, model.stop_waiting)
            )
            return self._program.play(episode, upstream, model.raise_if_abandoned)


def _with_parsed_arguments(turn: Turn) -> Turn:
    """So that a replay finds the refs and the placeholders in them, with no JSON escapes in between."""
    calls = []
    for asked in turn.calls:
        parsed, problem = parse_arguments(asked.arguments)
        calls.append(
            asked
            if problem and isinstance(asked.arguments, str)
            else AskedCall(tool=asked.tool, arguments=parsed)
        )
    return turn.model_copy(update={"calls": calls})


def _instructions(name: str, **values: object) -> str:
    template = jinja2.Template(Path(__file__).with_name(name).read_text("utf-8"), trim_blocks=True)
    return str(template.render(**values))
