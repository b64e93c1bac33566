"""Make the worker look like a new process started by the caller, and undo the code's changes afterwards."""

import asyncio
import builtins
import fcntl
import gc
import importlib
import io
import logging
import os
import signal
import sys
import termios
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ClassVar, NoReturn

_SPAWN_AUDIT_EVENTS = frozenset(
    ("subprocess.Popen", "os.fork", "os.system", "os.posix_spawn", "os.spawn", "os.forkpty")
)


class _OrderedPipe(io.FileIO):
    """Writes to stdout or stderr so that the daemon reads the two streams in the order they were written.

    They are separate pipes, so before switching to one, this waits until the other has been read.
    """

    last_written: ClassVar[int] = 1

    def write(self, data: Any, /) -> int:
        if _OrderedPipe.last_written != self.fileno():
            deadline = time.monotonic() + 1
            with suppress(OSError):
                while _has_unread_data(_OrderedPipe.last_written) and time.monotonic() < deadline:
                    time.sleep(0.0001)
            _OrderedPipe.last_written = self.fileno()
        return super().write(data)


def _has_unread_data(pipe: int) -> bool:
    unread_count = fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))
    return unread_count != bytes(4)


def _text_stream(descriptor: int) -> io.TextIOWrapper:
    pipe = _OrderedPipe(descriptor, "w", closefd=False)
    return io.TextIOWrapper(pipe, "utf-8", "backslashreplace", write_through=True)


def _no_input(prompt: object = "") -> NoReturn:
    raise EOFError("input() cannot be used: nobody is there to type. Put the value in the code.")


class ProcessState:
    """Records the process-wide state that an agent's code can change, so that it can be restored."""

    def __init__(self) -> None:
        builtins.input = _no_input
        # With cached bytecode, a module that is edited twice in one second could be imported unchanged.
        sys.dont_write_bytecode = True
        self._builtins = dict(vars(builtins))
        self._path = list(sys.path)
        self._modules = set(sys.modules)
        self._warnings = list(warnings.filters)
        self._recursion_limit = sys.getrecursionlimit()
        self._saved_descriptors = {1: os.dup(1), 2: os.dup(2)}
        self._threads = set(threading.enumerate())
        self._has_adopted_caller = False
        self._pids_before_spawn: set[int] | None = None
        sys.addaudithook(self._on_audit_event)
        self._open_streams()

    def _open_streams(self) -> None:
        for descriptor, copy in self._saved_descriptors.items():
            os.dup2(copy, descriptor)
        sys.stdout = _text_stream(1)
        sys.stderr = _text_stream(2)

    def _on_audit_event(self, event: str, args: object) -> None:
        """List the worker's own processes just before the agent's code first starts one.

        `restore` kills all the others. Listing processes is slow, so it is done only for code that starts
        any.
        """
        if event in _SPAWN_AUDIT_EVENTS and self._pids_before_spawn is None:
            self._pids_before_spawn = _process_group()

    def adopt_caller(self, cwd: str, env: dict[str, str], umask: int) -> None:
        """Take on the caller's directory, environment and umask.

        This happens only in a namespace's first round. A later round finds them as the earlier code left
        them.
        """
        if self._has_adopted_caller:
            return
        os.chdir(cwd)
        os.umask(umask)
        if env != dict(os.environ):
            os.environ.clear()
            os.environ.update(env)
            time.tzset()
        if tempfile := sys.modules.get("tempfile"):
            vars(tempfile)["tempdir"] = None  # Make `tempfile` read the caller's TMPDIR.
        sys.path.insert(0, cwd)
        sys.argv[:] = ["-"]
        self._has_adopted_caller = True

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()

    async def restore(self) -> bool:
        """Undo the code's changes to the process.

        Return False if a thread that it started is still running.
        """
        self._has_adopted_caller = False
        names = builtins.__dict__
        names.update(self._builtins)
        for name in names.keys() - self._builtins.keys():
            del names[name]
        self._forget_local_modules()
        sys.path[:] = self._path
        sys.setrecursionlimit(self._recursion_limit)
        signal.alarm(0)
        warnings.resetwarnings()
        warnings.filters.extend(self._warnings)  # type: ignore[attr-defined]
        logging.root.handlers.clear()
        logging.root.setLevel(logging.WARNING)
        gc.collect()  # This closes the files that the code left open, as exiting would.
        self._open_streams()
        os.chdir("/")
        if self._pids_before_spawn is not None:
            for pid in _process_group() - self._pids_before_spawn:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._pids_before_spawn = None
        loop = asyncio.get_running_loop()
        for timer in getattr(loop, "_scheduled", ()):
            timer.cancel()
        if pool := getattr(loop, "_default_executor", None):
            pool.shutdown(wait=False, cancel_futures=True)
            loop.set_default_executor(ThreadPoolExecutor())
        new_threads = set(threading.enumerate()) - self._threads
        for thread in new_threads:
            thread.join(0.05)
        return not any(thread.is_alive() for thread in new_threads)

    def _forget_local_modules(self) -> None:
        """Unload the caller's own modules, which may be edited before the next call.

        Installed modules stay.
        """
        installed = tuple(os.path.join(folder, "") for folder in self._path)
        for name in sys.modules.keys() - self._modules:
            file = getattr(sys.modules[name], "__file__", None)
            if file and not file.startswith(installed):
                del sys.modules[name]
        self._modules = set(sys.modules)
        importlib.invalidate_caches()


def _process_group() -> set[int]:
    """Return the ids of all processes in this process's group."""
    import psutil

    members = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getpgid(pid) == os.getpgrp():
                members.add(pid)
    return members
