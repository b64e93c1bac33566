"""The agent that sends a recording's calls through the real front end, runtime, browser and site."""

import time
from itertools import zip_longest

from bimode.modes.mode import Mode
from bimode.modes.tools.tool import NO_OUTPUT

from ...episode.running import Agent, RunningEpisode
from ...errors import OutOfBudget
from ...experiment.settings import AGENTS
from ...record import OWN_TOOLS, RELAYED, Call, CheckResult, Divergence, Episode
from .refs import Refs

EXCERPT_CHARS = 300


class Replay(Agent):
    def play(self, episode: RunningEpisode) -> str | None:
        recording, placeholders = episode.job.recording, episode.placeholders
        assert recording, "A replay's plan gives each job its recording."
        kind = AGENTS.get(recording.agent)
        translated = OWN_TOOLS in recording.flags or bool(kind and kind.own_tools)
        calls = _translate(recording, episode.mode) if translated else recording.calls
        episode.report(
            replay_of=recording.replay_of or recording.repeat,
            model=recording.model,
            brief=recording.brief,
            source="scripted" if recording.source == "scripted" else "replayed",
            flags=[RELAYED] * (RELAYED in recording.flags) + ["translated"] * translated,
        )
        episode.clock.borrow_thinking(recording.model_s)
        episode.budget = episode.budget.model_copy(update={"tool_calls": len(calls) + 1})
        refs = Refs()
        for index, recorded in enumerate(calls):
            _let_code_run(episode, recorded.think_s or 0)
            arguments = refs.carry_over(placeholders.fill(recorded.arguments))
            given = arguments.get("unparsed", arguments) if recorded.malformed else arguments
            tool = placeholders.fill(recorded.tool)
            call = episode.call(tool, given, said=recorded.said, think_s=recorded.think_s)
            if translated:  # Another tool's output cannot be compared with ours.
                continue
            refs.learn(recorded.output, call.output)
            if difference := _first_difference(index, recorded.output, placeholders.redact(call.output)):
                episode.report(divergences=[difference], flags=["diverged"])
        if recording.status == "limit":
            raise OutOfBudget(recording.reason)
        if recording.data_hash != episode.instance.data_hash:
            detail = "The task's data have changed since the recording, so its answer does not count."
            episode.report(checks=[CheckResult(name="same-data", passed=False, detail=detail)])
            return None
        return placeholders.fill(recording.answer)


def _let_code_run(episode: RunningEpisode, thought_s: float) -> None:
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
    for each in recording.journal:
        call = None if each.call is None else recording.calls[each.call]
        ended_s = (call.at_s or 0) + (call.duration_s or 0) if call else 0
        if each.call is None or not commands[each.call] or (each.at_s or 0) > ended_s:
            timed += [(each.at_s or 0, step) for step in mode.script([each.code])[len(opening) :]]
    steps = [*opening, *(step for _, step in sorted(timed, key=lambda pair: pair[0]))]
    return [Call(tool=tool, arguments=arguments) for tool, arguments in steps]


def _shell_command(call: Call) -> str | None:
    if call.control or call.malformed or call.arguments.get("tty"):
        return None
    command = call.arguments.get({"exec_command": "cmd", "shell": "command"}.get(call.tool, ""))
    return command if isinstance(command, str) else None
