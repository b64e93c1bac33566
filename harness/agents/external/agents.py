"""The two agents that an external model can play as: a plain loop over the arm's tools, or a real program."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import jinja2

from ...episode.active import ActiveEpisode, parse_arguments
from ...providers.conversation import Request
from ...providers.upstream import Upstream
from ...record import RELAYED, AskedCall, Turn
from ..agent import Agent
from ..programs.program import Program
from .handle import POLL_S, EpisodeHandle
from .model import ExternalModel
from .serving import ServedTurns
from .showing import Screen


class ExternalAgent(Agent):
    """The external model calls the arm's tools directly. It sees only the brief and each call's output."""

    def __init__(self, handle: EpisodeHandle) -> None:
        self._handle = handle

    def play(self, episode: ActiveEpisode) -> str:
        episode.report(flags=[RELAYED])
        tools = [tool | {"parameters": json.dumps(tool["parameters"])} for tool in episode.tool_definitions()]
        shown = episode.brief + _instructions("tools.md", tools=tools, id=self._handle.id)
        with ExternalModel(self._handle) as model, ThreadPoolExecutor(1) as pool, episode.clock:
            try:
                while (turn := model.ask(shown)).calls:
                    outputs = pool.submit(_make_calls, episode, turn)
                    while not wait([outputs], POLL_S).done:
                        model.raise_if_abandoned()
                    shown = outputs.result()
            finally:
                episode.end_calls()
        return turn.said


def _make_calls(episode: ActiveEpisode, turn: Turn) -> str:
    outputs = [
        episode.call(asked.tool, asked.arguments, said="" if number else turn.said).output_for_model
        for number, asked in enumerate(turn.calls)
    ]
    if len(outputs) == 1:
        return outputs[0]
    return "\n".join(f"===== Output of call {number} =====\n{text}" for number, text in enumerate(outputs, 1))


class ExternalProgram(Agent):
    """The external model answers a real program's requests, behind the program's model proxy."""

    def __init__(self, handle: EpisodeHandle, program: Program) -> None:
        self._handle = handle
        self._program = program
        self.needs = program.needs

    def play(self, episode: ActiveEpisode) -> str | None:
        episode.report(flags=[RELAYED])
        screen, instructions = Screen(self._handle.folder), _instructions("program.md", id=self._handle.id)

        def next_turn(request: Request) -> Turn:
            nonlocal instructions
            shown = screen.show(request) + instructions
            instructions = ""  # They are shown only with the first request.
            began_s = episode.clock.elapsed_s()
            turn = model.ask(shown)
            timing = {"has_tools": bool(request.tools), "think_s": episode.clock.elapsed_s() - began_s}
            episode.report(turns=[_with_parsed_arguments(turn).model_copy(update=timing)])
            return turn

        with ExternalModel(self._handle) as model:
            upstream = Upstream(
                episode.job.player.model, transport=ServedTurns(next_turn, model.stop_waiting)
            )
            return self._program.play(episode, upstream, model.raise_if_abandoned)


def _with_parsed_arguments(turn: Turn) -> Turn:
    """Parse each call's JSON arguments, so that a replay can find the refs and placeholders in them."""
    calls = []
    for asked in turn.calls:
        parsed, problem = parse_arguments(asked.arguments)
        is_free_text = problem and isinstance(asked.arguments, str)
        calls.append(asked if is_free_text else AskedCall(tool=asked.tool, arguments=parsed))
    return turn.model_copy(update={"calls": calls})


def _instructions(name: str, **values: object) -> str:
    template = jinja2.Template(Path(__file__).with_name(name).read_text("utf-8"), trim_blocks=True)
    return str(template.render(**values))
