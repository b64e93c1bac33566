"""The entry point of the `bimode-browser` command.

Most of a heredoc call's time is Python's start-up, so each subcommand imports only what it needs.
"""

import os
import sys

from bimode.runtime import VERSION, wire
from bimode.runtime.home import Unavailable

from .options import Options, WrongUsage

LANGUAGES = {"python": "python", "nodejs": "javascript"}


def _usage() -> str:
    with open(os.path.join(os.path.dirname(__file__), "usage.txt")) as file:
        return file.read()


def _dispatch(command: str, arguments: list[str]) -> int:
    if command == "--version":
        print(VERSION)
        return 0
    asks_for_help = bool(arguments) and arguments[0] in ("-h", "--help")
    if command in ("help", "-h", "--help") or asks_for_help:
        print(_usage(), end="")
        return 0
    if command in LANGUAGES:
        from . import heredoc

        return heredoc.run(LANGUAGES[command], Options(arguments))
    if command in ("repl", "mcp"):
        language = "python"
        if arguments and arguments[0] in LANGUAGES:
            language = LANGUAGES[arguments.pop(0)]
        if command == "mcp":
            return _serve_mcp(language, arguments)
        from .repl import loop

        return loop.run(language, Options(arguments))
    if command in ("start", "status", "stop", "skill"):
        from . import control

        return control.run(command, arguments)
    from . import commands

    return commands.run(command, arguments)


def _serve_mcp(language: str, arguments: list[str]) -> int:
    if arguments:
        raise WrongUsage(f"Unexpected {arguments[0]!r}. `mcp` takes only `python` or `nodejs`.")
    try:
        from . import mcp_server
    except ModuleNotFoundError as error:
        from bimode.base.errors import how_to_install

        raise WrongUsage(f"This needs the mcp extra. {how_to_install('mcp')}") from error
    return mcp_server.run(language)


def main() -> None:
    try:
        if len(sys.argv) < 2:
            raise WrongUsage(f"Name a command.\n\n{_usage()}")
        status = _dispatch(sys.argv[1], sys.argv[2:])
        sys.stdout.flush()
    except (WrongUsage, Unavailable) as error:
        print(f"bimode-browser: {error}", file=sys.stderr)
        status = wire.EXIT_STATUS["refused" if isinstance(error, WrongUsage) else "unavailable"]
    except KeyboardInterrupt:
        status = wire.EXIT_STATUS["interrupted"]
    except BrokenPipeError:
        status = 141  # This is the status that a shell reports for SIGPIPE.
    os._exit(status)  # Tearing the interpreter down would take a tenth of a call's time.
