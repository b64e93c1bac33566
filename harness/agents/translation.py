"""Turn an episode played with an agent's own tools into calls of ours, so that it can be replayed."""

from bimode.modes.mode import Mode

from ..record import OWN_TOOLS, Call, Episode


def needs_translation(recording: Episode) -> bool:
    return recording.agent == "codex" or OWN_TOOLS in recording.flags


def translate(recording: Episode, mode: Mode) -> list[Call]:
    """Shell commands go as they were. Any other round is submitted afresh from the journal."""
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
