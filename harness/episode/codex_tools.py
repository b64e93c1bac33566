"""Classify a call to one of Codex's terminal tools from its arguments and its output."""

import re

from bimode.modes.repl.loop import EXIT_COMMANDS

from ..record import Call

_NO_CODE = ("", "\x03", "\x04", *EXIT_COMMANDS)
_STARTS_REPL = re.compile(r"\bbimode-browser\s+repl\b")
_WRITTEN = re.compile(r"""\bchars["']?\s*(?::\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.)|[,}])""")
_ESCAPED_KEYS = re.compile(r"\\(?:[nr]|x0[34]|u000[34])")


def classify(call: Call) -> None:
    """Set a call's `malformed`, `control` and `timer`. For another program's tools they stay false."""
    call.malformed |= call.output.startswith(("failed to parse function arguments", "unsupported call"))
    call.control = not call.malformed and _only_controls(call)
    call.timer = not call.malformed and _has_timer(call)


def _has_timer(call: Call) -> bool:
    """Return whether the call waits until its timer runs out.

    Control calls and writes to a terminal do. Other calls return when their process exits.
    """
    script = str(call.arguments.get("input")) if call.tool == "exec" else ""
    return call.control or call.tool == "write_stdin" or "tools.write_stdin" in script


def _only_controls(call: Call) -> bool:
    """Return whether the call only starts, polls, interrupts or leaves a REPL, and sends no code."""
    match call.tool:
        case "write_stdin":
            return str(call.arguments.get("chars") or "").strip() in _NO_CODE
        case "exec_command":
            return bool(_STARTS_REPL.search(str(call.arguments.get("cmd"))))
        case "exec":  # JavaScript that calls the two tools above. It is read, never run.
            script = str(call.arguments.get("input"))
            commands, writes = script.count("tools.exec_command"), script.count("tools.write_stdin")
            no_code = all(
                len(literal) > 1 and _ESCAPED_KEYS.sub("", literal[1:-1]).strip() in _NO_CODE
                for literal in _WRITTEN.findall(script)
            )
            return bool(commands or writes) and no_code and commands == len(_STARTS_REPL.findall(script))
    return call.tool == "wait"
