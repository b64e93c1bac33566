"""Start and control the worker processes that run an agent's code, and keep a pool of them ready."""

import asyncio
import codecs
import json
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from bimode.base.watchdog import Watchdog

from .executor import EXECUTORS
from .home import Unavailable
from .output import Sink
from .processes import signal_group
from .wire import MAX_MESSAGE_BYTES, STDERR, STDOUT, Message

START_TIMEOUT_S = 60.0
RESET_TIMEOUT_S = 5.0
MAX_IDLE = 2


def _discard_output(stream: int, text: str) -> None:
    pass


class WorkerHandle:
    """The daemon's handle on one worker process. executor.py describes the messages that they exchange."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.on_output: Sink = _discard_output
        self.on_ask: Callable[[Message], None] = lambda message: None
        self.dead = False
        self._replies: asyncio.Queue[Message] = asyncio.Queue()
        self._pipes: dict[int, tuple[int, codecs.IncrementalDecoder]] = {}

    async def start(self) -> None:
        daemon_socket, worker_socket = socket.socketpair()
        stdout_read, stdout_write = os.pipe()
        stderr_read, stderr_write = os.pipe()

        command = [*EXECUTORS[self.language].command(), str(worker_socket.fileno())]
        self._process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=stdout_write,
            stderr=stderr_write,
            pass_fds=[worker_socket.fileno()],
            start_new_session=True,
        )
        # If the daemon dies, this kills the worker's group, even if the worker is too busy to notice.
        self._watchdog = Watchdog(group=self._process.pid)
        for descriptor in (stdout_write, stderr_write, worker_socket.detach()):
            os.close(descriptor)
        for stream, pipe in ((STDOUT, stdout_read), (STDERR, stderr_read)):
            os.set_blocking(pipe, False)
            self._pipes[stream] = pipe, codecs.getincrementaldecoder("utf-8")("replace")
            asyncio.get_running_loop().add_reader(pipe, self.drain)
        reader, self._writer = await asyncio.open_unix_connection(sock=daemon_socket, limit=MAX_MESSAGE_BYTES)
        self._tasks = [
            asyncio.create_task(self._read_messages(reader)),
            asyncio.create_task(self._clean_up_after_exit()),
        ]

    @property
    def pid(self) -> int:
        return self._process.pid

    def drain(self) -> None:
        """Pass whatever is waiting in the worker's stdout and stderr to `on_output`.

        Each pipe is read only once, which is enough to empty it, so endless output cannot block the daemon
        here.
        """
        for stream, (pipe, decoder) in list(self._pipes.items()):
            with suppress(BlockingIOError):
                data = os.read(pipe, 1 << 20)
                if text := decoder.decode(data):
                    self.on_output(stream, text)
                if not data:
                    self._close_pipe(stream)

    def _close_pipe(self, stream: int) -> None:
        pipe, _ = self._pipes.pop(stream)
        asyncio.get_running_loop().remove_reader(pipe)
        os.close(pipe)

    async def _read_messages(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError, ValueError):
            async for line in reader:
                message = json.loads(line)
                if message["op"] == "ask":
                    self.on_ask(message)
                else:
                    self._replies.put_nowait(message)

    async def _clean_up_after_exit(self) -> None:
        status = await self._process.wait()
        self.kill()
        self.drain()
        for stream in list(self._pipes):
            self._close_pipe(stream)
        self._watchdog.cancel()
        self._writer.close()
        self._replies.put_nowait({"op": "exit", "status": "crashed", "exit": status})

    def send(self, message: Message) -> None:
        if not self.dead:
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def expect(self, op: str) -> Message:
        """Return the worker's next message of the kind `op`, or an `exit` message if the worker has died."""
        while True:
            message = await self._replies.get()
            if message["op"] == "exit":
                self._replies.put_nowait(message)  # Every later call must see the exit too.
                return message
            if message["op"] == op:
                return message

    async def send_and_await_ready(self, message: Message, timeout: float) -> bool:
        """Send a message, and return whether the worker reports `ready` in time. If not, kill the worker."""
        self.send(message)
        with suppress(TimeoutError):
            reply = await asyncio.wait_for(self.expect("ready"), timeout)
            if reply["op"] == "ready":
                self.drain()
                return True
        self.kill()
        return False

    def interrupt(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGINT)

    def kill(self) -> None:
        if not self.dead:
            self.dead = True
            signal_group(self.pid)


def _kill_spare(spare: "asyncio.Task[WorkerHandle]") -> None:
    if not spare.cancelled() and not spare.exception():
        spare.result().kill()


class WorkerPool:
    """Keeps idle workers for each language, so that a call does not have to wait for a process to start.

    Each idle entry is a task whose result is a ready worker. A worker that is still being reset is preferred
    to starting a new one, so the next call also waits until the last call's routes and listeners are gone.
    """

    def __init__(self, endpoint: "asyncio.Future[str]") -> None:
        self._endpoint = endpoint
        self._idle: dict[str, list[asyncio.Task[WorkerHandle]]] = {language: [] for language in EXECUTORS}
        self._workers: list[WorkerHandle] = []

    def pids(self) -> list[int]:
        self._forget_dead_workers()
        return [worker.pid for worker in self._workers]

    def _forget_dead_workers(self) -> None:
        self._workers = [worker for worker in self._workers if not worker.dead]

    def warm(self, language: str) -> "asyncio.Task[WorkerHandle]":
        """Start a worker for the language unless one is idle, and return the task that makes it ready."""
        if not self._idle[language]:
            self._idle[language].append(asyncio.create_task(self._start(language)))
        return self._idle[language][-1]

    async def take(self, language: str) -> WorkerHandle:
        while True:
            self.warm(language)
            worker = await self._idle[language].pop()
            if not worker.dead:
                return worker

    def give_back(self, worker: WorkerHandle) -> None:
        """Reset a used worker in the background, so that another namespace can take it."""
        worker.on_output = _discard_output
        worker.on_ask = lambda message: None
        idle = self._idle[worker.language]
        if worker.dead and idle:
            return
        idle.append(asyncio.create_task(self._reset(worker)))
        if len(idle) > MAX_IDLE:
            idle.pop(0).add_done_callback(_kill_spare)

    async def _reset(self, worker: WorkerHandle) -> WorkerHandle:
        if await worker.send_and_await_ready({"op": "reset"}, RESET_TIMEOUT_S):
            return worker
        return await self._start(worker.language)

    async def _start(self, language: str) -> WorkerHandle:
        output: list[str] = []
        for _attempt in range(2):
            worker = WorkerHandle(language)
            worker.on_output = lambda stream, text: output.append(text)
            await worker.start()
            self._forget_dead_workers()
            self._workers.append(worker)
            connect = {"op": "connect", "endpoint": await self._endpoint}
            if await worker.send_and_await_ready(connect, START_TIMEOUT_S):
                worker.on_output = _discard_output
                return worker
        raise Unavailable(f"The {language} worker did not start.\n{''.join(output)[-1500:]}")

    def kill_all(self) -> None:
        for worker in self._workers:
            worker.kill()
