"""Make the worker look like a fresh process of the caller's, and undo what the code did to it."""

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

_SPAWNING = frozenset(
    ("subprocess.Popen", "os.fork", "os.system", "os.posix_spawn", "os.spawn", "os.forkpty")
)


class _Pipe(io.FileIO):
    """stdout and stderr are two pipes. Letting one be read before using the other keeps their order."""

    last: ClassVar[int] = 1

    def write(self, data: Any, /) -> int:
        if _Pipe.last != self.fileno():
            deadline = time.monotonic() + 1
            with suppress(OSError):
                while (
                    any(fcntl.ioctl(_Pipe.last, termios.FIONREAD, bytes(4))) and time.monotonic() < deadline
                ):
                    time.sleep(0.0001)
            _Pipe.last = self.fileno()
        return super().write(data)


def _no_input(prompt: object = "") -> NoReturn:
    raise EOFError("input() cannot be used: nobody is there to type. Put the value in the code.")


class ProcessState:
    def __init__(self) -> None:
        builtins.input = _no_input
        sys.dont_write_bytecode = True  # An edit within the same second would otherwise go unnoticed.
        self._builtins = dict(vars(builtins))
        self._path = list(sys.path)
        self._modules = set(sys.modules)
        self._warnings = list(warnings.filters)
        self._recursion_limit = sys.getrecursionlimit()
        self._descriptors = {1: os.dup(1), 2: os.dup(2)}
        self._threads = set(threading.enumerate())
        self._entered = False
        self._own_processes: set[int] | None = None
        sys.addaudithook(self._audit)
        self._open_streams()

    def _open_streams(self) -> None:
        for descriptor, copy in self._descriptors.items():
            os.dup2(copy, descriptor)
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(
                _Pipe(number, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
            )
            for number in self._descriptors
        )

    def _audit(self, event: str, args: object) -> None:
        if event in _SPAWNING and self._own_processes is None:
            self._own_processes = _process_group()

    def become(self, cwd: str, env: dict[str, str], umask: int) -> None:
        """Only a namespace's first round does this; a later one finds things as the code left them."""
        if self._entered:
            return
        os.chdir(cwd)
        os.umask(umask)
        if env != dict(os.environ):
            os.environ.clear()
            os.environ.update(env)
            time.tzset()
        if tempfile := sys.modules.get("tempfile"):
            vars(tempfile)["tempdir"] = None
        sys.path.insert(0, cwd)
        sys.argv[:] = ["-"]
        self._entered = True

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()

    async def restore(self) -> bool:
        """False if a thread or a timer of the code's lives on."""
        self._entered = False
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
        gc.collect()  # Closes the files that the code left open, as exiting would.
        self._open_streams()
        os.chdir("/")
        if self._own_processes is not None:
            for pid in _process_group() - self._own_processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._own_processes = None
        loop = asyncio.get_running_loop()
        for timer in getattr(loop, "_scheduled", ()):
            timer.cancel()
        if pool := getattr(loop, "_default_executor", None):
            pool.shutdown(wait=False, cancel_futures=True)
            loop.set_default_executor(ThreadPoolExecutor())
        strays = set(threading.enumerate()) - self._threads
        for thread in strays:
            thread.join(0.05)
        return not any(thread.is_alive() for thread in strays)

    def _forget_local_modules(self) -> None:
        """Installed modules stay cached. The caller's own may be edited before the next call."""
        installed = tuple(os.path.join(folder, "") for folder in self._path)
        for name in sys.modules.keys() - self._modules:
            if not (getattr(sys.modules[name], "__file__", None) or installed[0]).startswith(installed):
                del sys.modules[name]
        self._modules = set(sys.modules)
        importlib.invalidate_caches()


def _process_group() -> set[int]:
    import psutil

    members = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getpgid(pid) == os.getpgrp():
                members.add(pid)
    return members
