"""Worker processes as the daemon sees them, and the pool that keeps them warm."""

import asyncio
import codecs
import json
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from .executor import EXECUTORS
from .home import Unavailable
from .output import STDERR, STDOUT, Sink
from .processes import signal_group
from .wire import MAX_MESSAGE_BYTES, Message

START_TIMEOUT_S = 60.0
RESET_TIMEOUT_S = 5.0
MAX_IDLE = 2
# The worker's stdin is a pipe from the daemon. When that closes, however the daemon died, this shell kills
# the worker's process group, even if the worker is spinning and cannot notice.
_LIFELINE = 'exec 3<&0; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" </dev/null 3<&-'


def _discard(stream: int, text: str) -> None:
    pass


class Worker:
    def __init__(self, language: str) -> None:
        self.language = language
        self.on_output: Sink = _discard
        self.on_ask: Callable[[Message], None] = lambda message: None
        self.dead = False
        self._replies: asyncio.Queue[Message] = asyncio.Queue()
        self._pipes: dict[int, tuple[int, codecs.IncrementalDecoder]] = {}

    async def start(self) -> None:
        ours, theirs = socket.socketpair()
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        lifeline_end, self._lifeline = os.pipe()
        command = [*EXECUTORS[self.language].command(), str(theirs.fileno())]
        self._process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _LIFELINE, "sh", *command),
            stdin=lifeline_end,
            stdout=out_end,
            stderr=err_end,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        for descriptor in (out_end, err_end, lifeline_end, theirs.detach()):
            os.close(descriptor)
        for stream, pipe in ((STDOUT, out), (STDERR, err)):
            os.set_blocking(pipe, False)
            self._pipes[stream] = pipe, codecs.getincrementaldecoder("utf-8")("replace")
            asyncio.get_running_loop().add_reader(pipe, self.drain)
        reader, self._writer = await asyncio.open_unix_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
        self._tasks = [asyncio.create_task(self._listen(reader)), asyncio.create_task(self._mourn())]

    @property
    def pid(self) -> int:
        return self._process.pid

    def drain(self) -> None:
        """Pass on what the pipes hold. One read takes a whole pipe, so a flood cannot keep us here."""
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

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError, ValueError):
            async for line in reader:
                message = json.loads(line)
                if message["op"] == "ask":
                    self.on_ask(message)
                else:
                    self._replies.put_nowait(message)

    async def _mourn(self) -> None:
        status = await self._process.wait()
        self.kill()
        self.drain()
        for stream in list(self._pipes):
            self._close_pipe(stream)
        os.close(self._lifeline)
        self._writer.close()
        self._replies.put_nowait({"op": "exit", "status": "crashed", "exit": status})

    def send(self, message: Message) -> None:
        if not self.dead:
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def expect(self, op: str) -> Message:
        """The next message of that kind, or `exit` if the worker has died."""
        while (message := await self._replies.get())["op"] not in (op, "exit"):
            pass
        if message["op"] == "exit":
            self._replies.put_nowait(message)
        return message

    async def becomes_ready(self, message: Message, timeout: float) -> bool:
        self.send(message)
        with suppress(TimeoutError):
            if (await asyncio.wait_for(self.expect("ready"), timeout))["op"] == "ready":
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


def _retire(spare: "asyncio.Task[Worker]") -> None:
    if not spare.cancelled() and not spare.exception():
        spare.result().kill()


class Pool:
    """Each entry is a worker that is ready or on its way. A used one is taken before a new one is started,
    so the next call also waits until the last call's routes and listeners are gone."""

    def __init__(self, endpoint: "asyncio.Future[str]") -> None:
        self._endpoint = endpoint
        self._idle: dict[str, list[asyncio.Task[Worker]]] = {language: [] for language in EXECUTORS}
        self._workers: list[Worker] = []

    def pids(self) -> list[int]:
        self._workers = [worker for worker in self._workers if not worker.dead]
        return [worker.pid for worker in self._workers]

    def warm(self, language: str) -> "asyncio.Task[Worker]":
        if not self._idle[language]:
            self._idle[language].append(asyncio.create_task(self._start(language)))
        return self._idle[language][-1]

    async def take(self, language: str) -> Worker:
        while True:
            self.warm(language)
            worker = await self._idle[language].pop()
            if not worker.dead:
                return worker

    def give_back(self, worker: Worker) -> None:
        worker.on_output, worker.on_ask = _discard, lambda message: None
        idle = self._idle[worker.language]
        if worker.dead and idle:
            return
        idle.append(asyncio.create_task(self._reset(worker)))
        if len(idle) > MAX_IDLE:
            idle.pop(0).add_done_callback(_retire)

    async def _reset(self, worker: Worker) -> Worker:
        if await worker.becomes_ready({"op": "reset"}, RESET_TIMEOUT_S):
            return worker
        return await self._start(worker.language)

    async def _start(self, language: str) -> Worker:
        said: list[str] = []
        for _attempt in range(2):
            worker = Worker(language)
            worker.on_output = lambda stream, text: said.append(text)
            await worker.start()
            self.pids()
            self._workers.append(worker)
            if await worker.becomes_ready(
                {"op": "connect", "endpoint": await self._endpoint}, START_TIMEOUT_S
            ):
                worker.on_output = _discard
                return worker
        raise Unavailable(f"The {language} worker did not start.\n{''.join(said)[-1500:]}")

    def kill_all(self) -> None:
        for worker in self._workers:
            worker.kill()
