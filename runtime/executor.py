"""Define the executors, which run an agent's code: one for each language.

An executor is a program that the daemon runs as a worker. Its stdout and stderr are the code's output, SIGINT
interrupts the running code, and it exchanges JSON lines on the socket whose descriptor is its last argument:

    daemon                                    worker
    connect {endpoint}                        ready
    run {code, cwd, env, umask, place}        done {status: ok | error | interrupted, acted_on: a tab}
    answer {id, result | error}               ask {id, method, args}    (see ApiHandler.handle)
    complete or is_whole {text, place}        reply {text, value}
    reset                                     ready, with a fresh namespace; or it exits
"""

import sys
from pathlib import Path
from typing import Protocol

from .internals import bundled_node


class Executor(Protocol):
    def command(self) -> list[str]:
        """Return the command line that starts a worker. The caller appends the socket's descriptor."""


class PythonExecutor:
    def command(self) -> list[str]:
        return [sys.executable, "-P", "-X", "utf8", "-m", "bimode.runtime.python.worker"]


class JavaScriptExecutor:
    def command(self) -> list[str]:
        node, playwright = bundled_node()
        return [node, "--no-warnings", str(Path(__file__).with_name("javascript") / "worker.js"), playwright]


EXECUTORS: dict[str, Executor] = {"python": PythonExecutor(), "javascript": JavaScriptExecutor()}
