"""The agent that sends a recording's calls through the real front end, runtime, browser and site."""

import time
from itertools import zip_longest

from bimode.modes.mode import Mode
from bimode.modes.tools.tool import NO_OUTPUT

from ...episode.active import ActiveEpisode
from ...errors import OutOfBudget
from ...record import OWN_TOOLS, RELAYED, Call, CheckResult, Divergence, Episode
from ..agent import Agent
from .refs import Refs

EXCERPT_CHARS = 300
_SHELL_TOOLS = {"exec_command": "cmd", "shell": "command", "bash": "command", "run_shell_command": "command"}
"""The names of agent programs' own shell tools, each with the argument that holds the command."""


class Replay(Agent):
    def play(self, episode: ActiveEpisode) -> str | None:
        recording, redactor = begin_replay(episode), episode.redactor
        # The first release did not give Codex's episodes this flag.
        translated = OWN_TOOLS in recording.flags or recording.agent == "codex"
        calls = (
            _translate(recording, episode.mode) if translated else [c for c in recording.calls if not c.own]
        )
        episode.report(flags=["translated"] if translated else [])
        episode.budget = episode.budget.model_copy(update={"tool_calls": len(calls) + 1})
        refs = Refs()
        for index, recorded in enumerate(calls):
            wait_for_running_code(episode, recorded.think_s or 0)
            arguments = refs.carry_over(redactor.fill(recorded.arguments))
            given = arguments.get("unparsed", arguments) if recorded.malformed else arguments
            tool = redactor.fill(recorded.tool)
            call = episode.call(
                tool, given, said=recorded.said, think_s=None if translated else recorded.think_s
            )
            if translated:  # Another tool's output cannot be compared with ours.
                continue
            refs.learn(recorded.output, call.output)
            report_divergence(episode, index, recorded.output, call.output)
        if recording.status == "limit":
            raise OutOfBudget(recording.reason)
        return redactor.fill(recording.answer) if has_same_data(episode, recording) else None


def begin_replay(episode: ActiveEpisode) -> Episode:
    """Copy the recording's model, brief and thinking time to the episode, and return the recording."""
    recording = episode.job.recording
    assert recording, "A replay's schedule gives each job its recording."
    episode.report(
        replay_of=recording.replay_of or recording.repeat,
        model=recording.model,
        brief=recording.brief,
        source="scripted" if recording.source == "scripted" else "replayed",
        flags=[RELAYED] if RELAYED in recording.flags else [],
    )
    episode.clock.set_thinking_time(recording.model_s)
    return recording


def has_same_data(episode: ActiveEpisode, recording: Episode) -> bool:
    """Return whether the task's data are unchanged since the recording.

    If not, add a failed check that says so.
    """
    if recording.data_hash == episode.instance.data_hash:
        return True
    detail = "The task's data have changed since the recording, so its answer does not count."
    episode.report(checks=[CheckResult(name="same-data", passed=False, detail=detail)])
    return False


def wait_for_running_code(episode: ActiveEpisode, thought_s: float) -> None:
    """Let code that outlasted its call run on, for at most as long as the recorded model thought."""
    until = time.monotonic() + thought_s
    while episode.clock.code_is_running() and time.monotonic() < until:
        time.sleep(0.02)


def report_divergence(episode: ActiveEpisode, call: int, recorded: str, replayed: str) -> None:
    """Flag the episode if this call's output is not what the recorded model saw."""
    if difference := _first_difference(call, recorded, episode.redactor.redact(replayed)):
        episode.report(divergences=[difference], flags=["diverged"])


def _first_difference(call: int, recorded: str, replayed: str) -> Divergence | None:
    lines = (output.removeprefix(NO_OUTPUT).split("\n") for output in (recorded, replayed))
    for before, now in zip_longest(*lines, fillvalue="(no more output)"):
        if before != now:
            at = next(index for index, (a, b) in enumerate(zip_longest(before, now)) if a != b)
            start = max(0, at - EXCERPT_CHARS // 3)
            excerpt = slice(start, start + EXCERPT_CHARS)
            return Divergence(call=call, recorded=before[excerpt], replayed=now[excerpt])
    return None


def _translate(recording: Episode, mode: Mode) -> list[Call]:
    """Turn a program's calls to its own tools into calls to bimode's tools.

    Shell commands are sent as they were. Rounds that came another way are rebuilt from the journal.
    """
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
