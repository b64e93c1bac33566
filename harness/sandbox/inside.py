"""The first process in a sandbox. On request, it starts the browser, the tools and the agent's program.

Requests arrive pickled. Replies are JSON, because nothing that leaves a sandbox is trusted.
"""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bimode.runtime import client
from bimode.runtime.api_error import ApiError
from bimode.runtime.home import Home
from bimode.runtime.processes import kill_processes_using, kill_trees, signal_group
from bimode.runtime.wire import Message

from . import channel

if TYPE_CHECKING:
    from bimode.modes.mode import Mode
    from bimode.modes.tools.tool import Result, Tool

    from .cdp_browser import CdpBrowser, CdpSettings

Env = Mapping[str, str]
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Inside:
    """The server inside the sandbox, whose public methods are the requests that process.py can make.

    The methods import what they need when they are called, since every episode waits for this module to load.
    """

    def __init__(self) -> None:
        self._open = ExitStack()
        self._tools: list[Tool] = []
        self._programs: dict[int, subprocess.Popen[bytes]] = {}
        self._cdp_browser: CdpBrowser | None = None

    def new_socket(self, family: int) -> socket.socket:
        return socket.socket(family)

    def start_daemon(self, env: Env) -> None:
        """Start the daemon, and wait until the browser has a tab and a worker is ready."""
        self._daemon_env = dict(env)
        self._watcher = client.connect(Home(), self._daemon_env)
        self._watcher.send({"op": "watch"})
        if reason := client.ask(Home(), {"op": "warm"}, self._daemon_env).get("reason"):
            raise ApiError(reason)

    def start_cdp_browser(self, settings: "CdpSettings", env: Env) -> int:
        from .cdp_browser import CdpBrowser

        self._cdp_browser = CdpBrowser(settings, env)
        return self._cdp_browser.port

    def wait_for_browser(self) -> bool:
        """Wait until the episode's first browser ends.

        Returns True if it was closed, and False if it died.
        """
        if self._cdp_browser:
            return self._cdp_browser.process.wait() == 0
        with suppress(OSError, EOFError):
            return bool(self._watcher.receive(None))
        return False

    def final_state(self, secrets: Sequence[str]) -> Message:
        if self._cdp_browser:
            return self._cdp_browser.final_state(secrets)
        return client.ask(Home(), {"op": "final_state", "secrets": list(secrets)}, self._daemon_env)

    def run_code(self, code: str, cwd: Path, env: Env) -> str:
        done = subprocess.run(
            ["bimode-browser", "python"], input=code, cwd=cwd, env=env, capture_output=True, text=True
        )
        if done.returncode:
            raise ApiError((done.stdout + done.stderr).strip()[-600:])
        return done.stdout

    def open_tools(self, mode: "Mode", cwd: Path, env: Env, offer: Env) -> Message:
        from bimode.modes.tools.tool import schema

        session, described = self._open.enter_context(mode.open(cwd, env, offer)), []
        for tool in session.tools.values():
            model = f"{tool.arguments.__module__}:{tool.arguments.__qualname__}"
            facts = {"name": tool.name, "description": tool.description, "has_timer": tool.has_timer}
            described.append(facts | {"number": len(self._tools), "model": model, "parameters": schema(tool)})
            self._tools.append(tool)
        return {"tools": described, "env": session.env, "instructions": session.instructions}

    def call_tool(self, number: int, arguments: Mapping[str, Any], max_wait_s: float) -> "Result":
        return self._tools[number].call(arguments, max_wait_s)

    def close_tool(self, number: int) -> None:
        self._tools[number].close()

    def start_program(self, words: Sequence[str], cwd: Path, env: Env, *streams: int) -> int:
        stdin, stdout, stderr = streams
        try:
            process = subprocess.Popen(
                words, stdin=stdin, stdout=stdout, stderr=stderr, cwd=cwd, env=env, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise ApiError(f"Cannot start {words[0]}: {error}") from error
        self._programs[process.pid] = process
        return process.pid

    def wait_for_program(self, pid: int) -> int:
        return self._programs[pid].wait()

    def end_program(self, pid: int) -> None:
        """Kill a program and everything that it started, so that nothing changes the page during grading."""
        import psutil

        if self._programs[pid].returncode is None:
            with suppress(psutil.Error):
                kill_trees([psutil.Process(pid)])
        signal_group(pid)


def _serve(inside: Inside, connection: socket.socket) -> None:
    with connection, suppress(OSError, EOFError):
        while True:
            request, descriptors = channel.receive(connection)
            try:
                name, arguments = pickle.loads(request)
                result = getattr(inside, name)(*arguments, *descriptors)
            except Exception as error:
                failure = {"error": type(error).__name__, "message": str(error) or repr(error)}
                channel.send(connection, channel.FAILED + _as_json(failure))
            else:
                if isinstance(result, socket.socket):
                    with result:
                        channel.send(connection, b"", [result.fileno()])
                else:
                    channel.send(connection, _as_json(result))
            for descriptor in descriptors:
                os.close(descriptor)


def _as_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode(errors="replace")  # A page's text may hold a lone surrogate.


def main() -> None:
    """Serve each connection that arrives on the control socket, and exit when that socket closes."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # Survive an agent's `pkill python`.
        signal.signal(number, lambda *_: None)
    control, inside = socket.socket(fileno=int(sys.argv[1])), Inside()
    control.set_inheritable(False)
    with suppress(OSError, EOFError):
        while True:
            _, (descriptor,) = channel.receive(control)
            threading.Thread(
                target=_serve, args=(inside, socket.socket(fileno=descriptor)), daemon=True
            ).start()
    kill_processes_using(Home())  # Under bubblewrap, our exit ends the other processes anyway.
    os._exit(0)


if __name__ == "__main__":
    main()
