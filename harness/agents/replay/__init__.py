"""The agent that sends a recording's calls through the real front end, runtime, browser and site."""

import time
from itertools import zip_longest

from bimode.modes.mode import Mode
from bimode.modes.tools.tool import NO_OUTPUT

from ...episode.running import Agent, RunningEpisode
from ...errors import OutOfBudget
from ...record import OWN_TOOLS, RELAYED, Call, CheckResult, Divergence, Episode
from .refs import Refs

EXCERPT_CHARS = 300
_SHELL_TOOLS = {"exec_command": "cmd", "shell": "command", "bash": "command", "run_shell_command": "command"}
"""Agents' own tools that run a command, each with the argument that holds it."""


class Replay(Agent):
    def play(self, episode: RunningEpisode) -> str | None:
        recording, placeholders = begin_replay(episode), episode.placeholders
        # Codex's episodes had no such flag at first.
        translated = OWN_TOOLS in recording.flags or recording.agent == "codex"
        calls = (
            _translate(recording, episode.mode) if translated else [c for c in recording.calls if not c.own]
        )
        episode.report(flags=["translated"] if translated else [])
        episode.budget = episode.budget.model_copy(update={"tool_calls": len(calls) + 1})
        refs = Refs()
        for index, recorded in enumerate(calls):
            let_code_run(episode, recorded.think_s or 0)
            arguments = refs.carry_over(placeholders.fill(recorded.arguments))
            given = arguments.get("unparsed", arguments) if recorded.malformed else arguments
            tool = placeholders.fill(recorded.tool)
            call = episode.call(
                tool, given, said=recorded.said, think_s=None if translated else recorded.think_s
            )
            if translated:  # Another tool's output cannot be compared with ours.
                continue
            refs.learn(recorded.output, call.output)
            if difference := _first_difference(index, recorded.output, placeholders.redact(call.output)):
                episode.report(divergences=[difference], flags=["diverged"])
        if recording.status == "limit":
            raise OutOfBudget(recording.reason)
        return placeholders.fill(recording.answer) if has_same_data(episode, recording) else None


def begin_replay(episode: RunningEpisode) -> Episode:
    """Report what a replay takes from its recording, and return that."""
    recording = episode.job.recording
    assert recording, "A replay's plan gives each job its recording."
    episode.report(
        replay_of=recording.replay_of or recording.repeat,
        model=recording.model,
        brief=recording.brief,
        source="scripted" if recording.source == "scripted" else "replayed",
        flags=[RELAYED] if RELAYED in recording.flags else [],
    )
    episode.clock.borrow_thinking(recording.model_s)
    return recording


def has_same_data(episode: RunningEpisode, recording: Episode) -> bool:
    """If not, the recorded answer does not count, and a failed check says so."""
    if recording.data_hash == episode.instance.data_hash:
        return True
    detail = "The task's data have changed since the recording, so its answer does not count."
    episode.report(checks=[CheckResult(name="same-data", passed=False, detail=detail)])
    return False


def let_code_run(episode: RunningEpisode, thought_s: float) -> None:
    """Code that outlasted its call went on while the model thought, so it gets that time again."""
    until = time.monotonic() + thought_s
    while episode.clock.code_is_running() and time.monotonic() < until:
        time.sleep(0.02)


def _first_difference(call: int, recorded: str, replayed: str) -> Divergence | None:
    lines = (output.removeprefix(NO_OUTPUT).split("\n") for output in (recorded, replayed))
    for before, now in zip_longest(*lines, fillvalue="(no more output)"):
        if before != now:
            at = next(index for index, (a, b) in enumerate(zip_longest(before, now)) if a != b)
            excerpt = slice(start := max(0, at - EXCERPT_CHARS // 3), start + EXCERPT_CHARS)
            return Divergence(call=call, recorded=before[excerpt], replayed=now[excerpt])
    return None


def _translate(recording: Episode, mode: Mode) -> list[Call]:
    """Our calls for an agent's own. Shell commands go as they were; other rounds come from the journal."""
    commands = {index: _shell_command(call) for index, call in enumerate(recording.calls)}
    opening = mode.script([])
    timed = [
        (recording.calls[index].at_s or 0, ("shell", {"command": command}))
        for index, command in commands.items()
        if command
    ]
    if timed and mode.reached_by == "shell":  # Its own commands start what they need.
        opening = []
    for each in recording.journal:
        call = None if each.call is None else recording.calls[each.call]
        ended_s = (call.at_s or 0) + (call.duration_s or 0) if call else 0
        # A command that pastes into tmux returns before its round begins.
        is_later = (each.at_s or 0) > ended_s and mode.reached_by != "shell"
        if each.call is None or not commands[each.call] or is_later:
            timed += [(each.at_s or 0, step) for step in mode.script([each.code])[len(mode.script([])) :]]
    steps = [*opening, *(step for _, step in sorted(timed, key=lambda pair: pair[0]))]
    # Code that outlasts a command gets the longest pause that the recording had.
    pause_s = max((call.think_s or 0 for call in recording.calls), default=0) or None
    return [Call(tool=tool, arguments=arguments, think_s=pause_s) for tool, arguments in steps]


def _shell_command(call: Call) -> str | None:
    if call.control or call.malformed or call.arguments.get("tty"):
        return None
    command = call.arguments.get(_SHELL_TOOLS.get(call.tool.lower(), ""))
    return command if isinstance(command, str) else None
