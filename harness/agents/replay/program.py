"""Replay an external model's episode through the real program, by serving it the recorded turns."""

import re
from typing import Any

from ...episode.active import ActiveEpisode
from ...errors import EpisodeError, OutOfBudget
from ...providers.conversation import Request
from ...providers.upstream import Upstream
from ...record import AskedCall, Episode, Turn
from ..agent import Agent
from ..external.serving import ServedTurns
from ..programs.program import Program
from . import begin_replay, has_same_data, report_divergence, wait_for_running_code
from .refs import Refs

# Codex numbers its terminals at random, and Claude Code names its background commands so.
_HANDLE = re.compile(r"""(?:session ID |\bsession_id\\?"?: ?|background with ID: )(\w{4,})""")
# Codex begins each output with these lines, which change even if the command's output does not.
_CODEX_HEADER = re.compile(r"^(?:Chunk ID|Wall time|Original token count): .*\n", re.MULTILINE)


class ProgramReplay(Agent):
    def __init__(self, program: Program) -> None:
        self._program, self.needs = program, program.needs

    def play(self, episode: ActiveEpisode) -> str | None:
        recording = begin_replay(episode)
        turns = _RecordedTurns(episode, recording)
        answer = self._program.play(episode, Upstream(recording.model, transport=ServedTurns(turns.next)))
        return answer if has_same_data(episode, recording) else None


class _RecordedTurns:
    def __init__(self, episode: ActiveEpisode, recording: Episode) -> None:
        self._episode, self._recording, self._left = episode, recording, list(recording.turns)
        self._refs, self._compared = Refs(), 0
        self._handles: dict[str, str] = {}

    def next(self, request: Request) -> Turn:
        """Return the recorded turn that answers this request, with this episode's refs and ids in its calls.

        A request with tools gets the next turn that was recorded with tools, and a side request gets the next
        one without. The two kinds may arrive in a different order than they did in the recording.
        """
        turn = next((each for each in self._left if each.has_tools == bool(request.tools)), None)
        if turn is None:
            if self._recording.status == "limit":
                raise OutOfBudget(self._recording.reason)
            raise EpisodeError("runtime", "The program made a request that the recording has no reply to.")
        self._left.remove(turn)
        wait_for_running_code(self._episode, turn.think_s or 0)
        self._compare_new_outputs()
        fill = self._episode.redactor.fill
        calls = [
            AskedCall(tool=each.tool, arguments=self._carried_over(fill(each.arguments)))
            for each in turn.calls
        ]
        return Turn(said=fill(turn.said), calls=calls)

    def _compare_new_outputs(self) -> None:
        """Learn this episode's refs and ids from its latest outputs, and report those that diverge."""
        pairs = list(zip(self._recording.calls, self._episode.calls, strict=False))
        for index, (recorded, replayed) in enumerate(pairs[self._compared :], self._compared):
            self._refs.learn(recorded.output, replayed.output)
            self._handles.update(
                zip(_HANDLE.findall(recorded.output), _HANDLE.findall(replayed.output), strict=False)
            )
            report_divergence(
                self._episode, index, _comparable(recorded.output), _comparable(replayed.output)
            )
        self._compared = len(pairs)

    def _carried_over(self, value: Any) -> Any:
        """Replace the recorded refs and terminal ids in a call's arguments with this episode's."""
        if isinstance(value, dict):
            return {name: self._carried_over(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self._carried_over, value))
        if isinstance(value, int) and self._handles.get(str(value), "").isdecimal():
            return int(self._handles[str(value)])
        if isinstance(value, str):
            return re.sub(
                r"\w{4,}", lambda word: self._handles.get(word[0], word[0]), self._refs.renumbered(value)
            )
        return value


def _comparable(output: str) -> str:
    """Remove the ids and timings that a program adds to a tool's output."""
    return _HANDLE.sub("ID", _CODEX_HEADER.sub("", output))
