"""Run the Python worker's main loop, which handles the daemon's messages (see executor.py).

Each namespace gets its own connection to the browser, and closing that connection removes its listeners and
routes.
"""

import asyncio
import gc
import itertools
import json
import os
import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from types import FrameType
from typing import Any

from playwright.async_api import Error

from ..internals import CallInterceptor, disconnect_with_driver, start_driver
from ..wire import MAX_MESSAGE_BYTES, Message
from . import tracebacks
from .api import Api
from .interpreter import Interpreter
from .process import ProcessState


class PythonWorker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._request_ids = itertools.count()
        self._pending_answers: dict[int, asyncio.Future[Any]] = {}
        self._round: asyncio.Task[None] | None = None
        self._reconnected = False

    def _send(self, message: Message) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def _ask(self, method: str, **args: Any) -> Any:
        """Send an API call to the daemon, and return its result."""
        number = next(self._request_ids)
        self._send({"op": "ask", "id": number, "method": method, "args": args})
        self._pending_answers[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._pending_answers[number]
        finally:
            del self._pending_answers[number]

    async def serve(self) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=self._channel, limit=MAX_MESSAGE_BYTES)
        self._playwright = await start_driver(for_daemon=False)
        self._process = ProcessState()
        self._own_tasks = asyncio.all_tasks()
        gc.freeze()  # What is loaded by now stays for good, so collections after each call can skip it.
        signal.signal(signal.SIGINT, self._interrupt)
        async for line in reader:
            message = json.loads(line)
            match message["op"]:
                case "connect":
                    self._endpoint = message["endpoint"]
                    await self._open_namespace()
                case "reset":
                    if not await self._close_namespace():
                        return
                    await self._open_namespace()
                case "run":
                    self._round = asyncio.create_task(self._run(message))
                case "complete":
                    await self._api.sync_with(message["place"])
                    value = self._interpreter.complete(message["text"])
                    self._send({"op": "reply", "text": message["text"], "value": value})
                case "answer":
                    self._deliver_answer(message)

    def _deliver_answer(self, message: Message) -> None:
        pending = self._pending_answers.get(message["id"])
        if pending is None or pending.done():  # The call was cancelled.
            return
        if "error" in message:
            pending.set_exception(Error(message["error"]))
        else:
            pending.set_result(message["result"])

    async def _open_namespace(self) -> None:
        self._interpreter = Interpreter()
        await self._connect()
        self._send({"op": "ready"})

    async def _connect(self) -> None:
        self._browser = await self._playwright.chromium.connect(self._endpoint)
        disconnect_with_driver(self._playwright, self._browser)
        self._interceptor = CallInterceptor(
            self._browser, lambda text, tab: self._ask("explain", message=text, tab=tab)
        )
        self._api = Api(self._browser, self._ask, self._interpreter.variables)

    async def _reconnect(self) -> None:
        """Connect to the browser again, keeping the variables.

        This is needed after the agent's code has closed its connection, or Playwright's driver has died.
        """
        self._reconnected = True
        self._playwright = await start_driver(for_daemon=False)
        await self._connect()
        tracebacks.write_stderr(
            "[bimode] Reconnected to the browser. Earlier listeners and locators no longer work.\n"
        )

    async def _close_namespace(self) -> bool:
        """Stop everything that the code started.

        Return False if something survives, so the worker must exit.
        """
        if self._reconnected:
            return False
        await self._cancel_leftover_tasks()
        await self._browser.close()
        await asyncio.sleep(0)  # Closing fires the code's own `close` listeners.
        tasks_survived = await self._cancel_leftover_tasks()
        self._interpreter.forget()
        clean = await self._process.restore()
        return clean and not tasks_survived

    async def _cancel_leftover_tasks(self) -> bool:
        """Cancel the tasks that the agent's code left running, and return whether any refused to end."""
        leftovers = asyncio.all_tasks() - self._own_tasks
        if not leftovers:
            return False
        for task in leftovers:
            task.cancel()
        _done, still_running = await asyncio.wait(leftovers, timeout=0.5)
        return bool(still_running)

    async def _run(self, message: Message) -> None:
        async def prepare() -> None:
            if not self._browser.is_connected():
                await self._reconnect()
            self._process.adopt_caller(message["cwd"], message["env"], message["umask"])
            await self._api.begin_round(message["place"])

        status = await self._interpreter.run(message["code"], prepare())
        self._api.end_round()
        self._process.flush()
        self._round = None
        self._send({"op": "done", "status": status, "acted_on": self._interceptor.acted_on})
        self._interceptor.acted_on = None

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """Handle SIGINT: raise KeyboardInterrupt in executing code, or cancel a round that is awaiting.

        The round gets only one of the two, so that an `await` in its `finally` block can still finish.
        """
        if self._round is None:
            return
        loop = self._round.get_loop()
        is_executing = tracebacks.is_in_agent_code(frame)
        if not (is_executing and asyncio.current_task(loop) is self._round):
            loop.call_soon_threadsafe(self._cancel, self._round)
        if is_executing:
            raise KeyboardInterrupt

    def _cancel(self, interrupted: "asyncio.Task[None]") -> None:
        if interrupted is self._round:
            interrupted.cancel()


def _run_forever(main: Coroutine[Any, Any, None]) -> None:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    tracebacks.report_background_errors(loop)
    task = loop.create_task(main)
    task.add_done_callback(lambda _: loop.stop())
    while not task.done():
        # A background task of the agent's code may raise either.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()
    task.result()


if __name__ == "__main__":
    _channel = socket.socket(fileno=int(sys.argv.pop()))
    _channel.set_inheritable(False)
    _run_forever(PythonWorker(_channel).serve())
    os._exit(0)
