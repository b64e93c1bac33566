"""The process behind a sandbox, as it is seen from outside: start it, ask it, and end it."""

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

from bimode import modes, runtime
from bimode.modes.tools.tool import Missing
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.processes import kill_trees, kill_users_of
from bimode.tasks import SetupError

from . import channel

Value = TypeVar("Value")
ANSWER_S = 240.0
"""Longer than any request takes by itself, a cold start included."""
_ERRORS: dict[str, type[Exception]] = {"Missing": Missing, "Mistake": SetupError}


class SandboxEnded(Unavailable):
    """The sandbox's first process has gone, or does not answer."""


class _Failure(BaseModel):
    error: str
    message: str


class InsideProcess:
    """Make it on a thread that outlives it: Linux ends bubblewrap when that thread ends."""

    def __init__(self, wrapper: Sequence[str], env: Mapping[str, str]) -> None:
        _compile_our_code()
        self.has_ended = False
        self._is_wrapped, self._home = bool(wrapper), Home(env["BIMODE_HOME"])
        self._idle: list[socket.socket] = []
        self._sending = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._control, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it cannot type into the user's terminal.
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
        """Call a method of `Inside`, and check that its result is of that kind. Any thread may ask."""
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
            raise SandboxEnded(f"The sandbox has ended: {self._last_words() or error}") from error

    def _connection(self) -> socket.socket:
        with self._sending:
            if self._idle:
                return self._idle.pop()
            ours, theirs = socket.socketpair()
            with theirs:
                channel.send(self._control, b"", [theirs.fileno()])
            return ours

    def _last_words(self) -> str:
        with suppress(OSError, ValueError):  # The log has been closed.
            return os.pread(self._log.fileno(), 2**16, 0).decode(errors="replace").strip().rpartition("\n")[2]
        return ""

    def end(self) -> None:
        """Returns once every process in it is dead."""
        if self._process.poll() is None:
            with suppress(psutil.Error):
                root = psutil.Process(self._process.pid)
                if self._is_wrapped and (firsts := root.children()):
                    # Linux ends a namespace with its first process, and only then lets bubblewrap go.
                    firsts[0].kill()
                else:
                    kill_trees([root])
        self._process.wait()
        if not self._is_wrapped:
            kill_users_of(self._home)
        self._log.close()
        for each in (self._control, *self._idle):
            each.close()


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _compile_our_code() -> None:
    """Nothing can be cached from inside, and every heredoc would compile its client again, on the clock."""
    for file in (runtime.__file__, modes.__file__, __file__):
        compileall.compile_dir(Path(file or "").parent, quiet=2)
