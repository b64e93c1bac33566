"""Start a sandbox's first process (inside.py), send it requests, and end it."""

import compileall
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import psutil
from pydantic import BaseModel, TypeAdapter

from bimode import base, modes, runtime
from bimode.modes.tools.tool import MissingProgram
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.processes import kill_processes_using, kill_trees
from bimode.tasks import SetupError

from . import channel

Value = TypeVar("Value")
ANSWER_S = 240.0
"""The timeout of a request. It is longer than any request should take, even on a cold start."""
_ERRORS: dict[str, type[Exception]] = {"MissingProgram": MissingProgram, "ApiError": SetupError}


class SandboxEnded(Unavailable):
    """The sandbox's first process has died, or does not answer."""


class _Failure(BaseModel):
    error: str
    message: str


class InsideProcess:
    """The harness's connection to a sandbox's first process, which starts when this is created.

    Create it on a thread that outlives the sandbox, because Linux kills bubblewrap when that thread ends.
    """

    def __init__(self, wrapper: Sequence[str], env: Mapping[str, str]) -> None:
        _compile_our_code()
        self.has_ended = False
        self._is_wrapped, self._home = bool(wrapper), Home(env["BIMODE_HOME"])
        self._idle: list[socket.socket] = []
        self._sending = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._control, theirs = socket.socketpair()
        with theirs:
            # A new session means that it cannot type into the user's terminal.
            self._process = subprocess.Popen(
                [*wrapper, sys.executable, "-P", "-m", f"{__package__}.inside", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env=env,
                start_new_session=True,
            )

    def ask(
        self,
        kind: type[Value],
        request: str,
        *arguments: object,
        descriptors: Sequence[int] = (),
        timeout: float | None = ANSWER_S,
    ) -> Value:
        """Call the method `request` of `Inside`, and validate its result as `kind`. This is thread-safe."""
        try:
            connection = self._connection()
            connection.settimeout(timeout)
            channel.send(connection, pickle.dumps((request, arguments)), descriptors)
            body, received = channel.receive(connection)
            self._idle.append(connection)
            if body.startswith(channel.FAILED):
                failure = _Failure.model_validate_json(body.removeprefix(channel.FAILED))
                raise _ERRORS.get(failure.error, Unavailable)(failure.message)
            if kind is socket.socket:
                return cast(Value, socket.socket(fileno=received[0]))
            return cast(Value, _adapter(cast(type, kind)).validate_json(body))
        except (OSError, EOFError, ValueError, IndexError) as error:
            self.has_ended = True
            raise SandboxEnded(f"The sandbox has ended: {self._last_output() or error}") from error

    def _connection(self) -> socket.socket:
        with self._sending:
            if self._idle:
                return self._idle.pop()
            ours, theirs = socket.socketpair()
            with theirs:
                channel.send(self._control, b"", [theirs.fileno()])
            return ours

    def _last_output(self) -> str:
        with suppress(OSError, ValueError):  # The log has been closed.
            log = self._log.fileno()
            end = os.pread(log, 2**16, max(0, os.fstat(log).st_size - 2**16))
            return end.decode(errors="replace").strip().rpartition("\n")[2]
        return ""

    def end(self) -> None:
        """Kill every process in the sandbox, and wait until they are dead."""
        if self._process.poll() is None:
            with suppress(psutil.Error):
                root = psutil.Process(self._process.pid)
                if self._is_wrapped and (firsts := root.children()):
                    # Killing a namespace's first process kills the rest. bubblewrap exits after them all.
                    firsts[0].kill()
                else:
                    kill_trees([root])
        self._process.wait()
        if not self._is_wrapped:
            kill_processes_using(self._home)
        self._log.close()
        for each in (self._control, *self._idle):
            each.close()


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _compile_our_code() -> None:
    """Write our bytecode in advance.

    The sandbox cannot write it, so each heredoc would compile its client on the clock.
    """
    for file in (base.__file__, runtime.__file__, modes.__file__, __file__):
        compileall.compile_dir(Path(file or "").parent, quiet=2)
