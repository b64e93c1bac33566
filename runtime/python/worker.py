"""The worker's loop: take messages from the daemon, and give each namespace a connection of its own."""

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

from ..internals import Guard, disconnect_with_driver, start_driver
from ..wire import MAX_MESSAGE_BYTES, Message
from . import tracebacks
from .api import Api
from .interpreter import Interpreter
from .process import ProcessState


class Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._round: asyncio.Task[None] | None = None
        self._reconnected = False

    def _send(self, message: Message) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def _ask(self, method: str, **args: Any) -> Any:
        number = next(self._numbers)
        self._send({"op": "ask", "id": number, "method": method, "args": args})
        self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._asked[number]
        finally:
            del self._asked[number]

    async def serve(self) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=self._channel, limit=MAX_MESSAGE_BYTES)
        self._playwright = await start_driver(serves=False)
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
                    await self._api.arrive(message["place"])
                    value = self._interpreter.complete(message["text"])
                    self._send({"op": "reply", "text": message["text"], "value": value})
                case "answer" if (asked := self._asked.get(message["id"])) and not asked.done():
                    if "error" in message:
                        asked.set_exception(Error(message["error"]))
                    else:
                        asked.set_result(message["result"])

    async def _open_namespace(self) -> None:
        self._interpreter = Interpreter()
        await self._connect()
        self._send({"op": "ready"})

    async def _connect(self) -> None:
        self._browser = await self._playwright.chromium.connect(self._endpoint)
        disconnect_with_driver(self._playwright, self._browser)
        self._guard = Guard(self._browser, lambda text, tab: self._ask("explain", message=text, tab=tab))
        self._api = Api(self._browser, self._ask, self._interpreter.variables)

    async def _reconnect(self) -> None:
        """The code closed its connection, or Playwright's driver died. The variables are worth keeping."""
        self._reconnected = True
        self._playwright = await start_driver(serves=False)
        await self._connect()
        tracebacks.say(
            "[bimode] Reconnected to the browser. Earlier listeners and locators no longer work.\n"
        )

    async def _close_namespace(self) -> bool:
        """End all that the code started. False if something lives on, and so the process must go."""
        if self._reconnected:
            return False
        await self._cancel_strays()
        await self._browser.close()
        await asyncio.sleep(0)  # Closing fires the code's own `close` listeners.
        stubborn = await self._cancel_strays()
        self._interpreter.forget()
        clean = await self._process.restore()
        return clean and not stubborn

    async def _cancel_strays(self) -> bool:
        strays = asyncio.all_tasks() - self._own_tasks
        for task in strays:
            task.cancel()
        return bool(strays and (await asyncio.wait(strays, timeout=0.5))[1])

    async def _run(self, message: Message) -> None:
        async def enter() -> None:
            if not self._browser.is_connected():
                await self._reconnect()
            self._process.become(message["cwd"], message["env"], message["umask"])
            await self._api.begin_round(message["place"])

        status = await self._interpreter.run(message["code"], enter())
        self._api.end_round()
        self._process.flush()
        self._round = None
        self._send({"op": "done", "status": status, "acted_on": self._guard.acted_on})
        self._guard.acted_on = None

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._round is None:
            return
        self._round.get_loop().call_soon_threadsafe(self._cancel, self._round)
        if tracebacks.is_in_agent_code(frame):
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
        with suppress(KeyboardInterrupt, SystemExit):  # From one of the code's background tasks.
            loop.run_forever()
    task.result()


if __name__ == "__main__":
    _channel = socket.socket(fileno=int(sys.argv.pop()))
    _channel.set_inheritable(False)
    _run_forever(Worker(_channel).serve())
    os._exit(0)
