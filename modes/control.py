"""Implement the `bimode-browser` subcommands that run no code: start, status, stop and skill."""

import argparse
import json
import os

from bimode.runtime import client, lifecycle
from bimode.runtime.home import Home

from .options import WrongUsage


def run(command: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog=f"bimode-browser {command}")
    home = Home()
    if command == "start":
        parser.add_argument("--headed", action="store_const", const="1")
        parser.add_argument("--attach")
        parser.add_argument("--profile")
        parser.add_argument("--storage-state")
        parser.add_argument("--ignore-https-errors", action="store_const", const="1")
        _start(home, vars(parser.parse_args(arguments)))
    elif command == "status":
        parser.add_argument("--json", action="store_true")
        _status(home, parser.parse_args(arguments).json)
    elif command == "skill":
        from .registry import MODES

        # Two kinds of mode have no skill: heredocs keep variables only in a harness episode, and the code
        # tool has its own description.
        names = [
            name for name, mode in MODES.items() if not mode.keep_variables and mode.reached_by != "tools"
        ]
        parser.add_argument("mode", nargs="?", default="heredoc", choices=names)
        print(MODES[parser.parse_args(arguments).mode].skill(), end="")
    else:
        parser.parse_args(arguments)
        print("Stopped." if lifecycle.stop(home) else "No daemon is running.")
    return 0


def _start(home: Home, flags: dict[str, str | None]) -> None:
    """Start the daemon with the given flags, which reach it as BIMODE_ environment variables."""
    settings = {f"BIMODE_{name.upper()}": value for name, value in flags.items() if value}
    if settings and lifecycle.running_pid(home):
        raise WrongUsage("A daemon is running already. Run `bimode-browser stop` first; it closes the tabs.")
    login = flags["storage_state"]
    if login and not os.path.isfile(login):
        raise WrongUsage(f"--storage-state names {login}, which is not a file.")
    folder = flags["profile"]
    if folder and os.path.exists(folder) and not os.path.isdir(folder):
        raise WrongUsage(f"--profile names {folder}, which is not a folder.")
    client.ask(home, {"op": "status"}, env={**os.environ, **settings})
    _status(home, as_json=False)


def _status(home: Home, as_json: bool) -> None:
    status = client.ask(home, {"op": "status"}) if lifecycle.running_pid(home) else None
    if as_json:
        print(json.dumps({"running": status is not None, "home": home.path, **(status or {})}))
    elif status is None:
        print("No daemon is running. The next call starts one.")
    else:
        if status["attached"]:
            how = f"attached to {status['attached']}"
        elif status["headed"]:
            how = "headed"
        else:
            how = "headless"
        print(f"Daemon {status['version']} is running with pid {status['pid']} in {home.path}")
        print(f"Chromium {status['browser']}, {how}")
        if status["profile"]:
            print(f"The space 'default' is the profile in {status['profile']}")
        for name, tabs in status["spaces"].items():
            print(f"Space {name!r}: {tabs} tab{'' if tabs == 1 else 's'}")
