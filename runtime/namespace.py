"""A namespace as the daemon sees it: a worker, a selected space, and rounds that can be stopped.

Every front end runs its code through `Namespace.run`. They differ only in when they call `close`.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from . import journal
from .failures import explain
from .mistake import Mistake
from .output import STDERR, Cap, Sink
from .spaces import Spaces
from .turns import CALLER
from .visit import Visit
from .wire import DEFAULT_MAX_OUTPUT, Message
from .workers import Pool, Worker

GRACE_S = 2.0
LONGEST_TURN_S = 60.0
"""How long a round waits for its turn. A client waits 90 s longer than the round's own limit."""
FLOOD_CHARS = 50_000_000
_LOST = "Variables are lost; tabs and cookies are kept."


class Namespace:
    def __init__(self, pool: Pool, spaces: Spaces, language: str, space: str) -> None:
        self.sink: Sink = lambda stream, text: None
        self.turn = asyncio.Lock()
        self._pool, self._spaces, self._language = pool, spaces, language
        self._visit = Visit(spaces, space)
        self._worker: Worker | None = None
        self._cap = Cap(DEFAULT_MAX_OUTPUT, self._emit)
        self._mid_line = False
        self._asks: set[asyncio.Task[None]] = set()
        self._stop: asyncio.Future[str] | None = None
        self._unfinished: str | None = None
        """The last code that was journalled as unfinished."""

    def _emit(self, stream: int, text: str) -> None:
        self._mid_line = not text.endswith("\n")
        self.sink(stream, text)

    def tell(self, text: str) -> None:
        self._emit(STDERR, ("\n" if self._mid_line else "") + f"[bimode] {text}\n")

    def _on_output(self, stream: int, text: str) -> None:
        self._cap.write(stream, text)
        if self._cap.total > FLOOD_CHARS and self._worker:
            if self._stop:
                self.stop("flood")
            else:
                self._worker.kill()

    def _restart_cap(self, limit: int) -> None:
        self._cap.finish()
        self._cap = Cap(limit, self._emit)

    async def _ready_worker(self) -> Worker:
        if self._worker and self._worker.dead:
            self.tell(f"The process that held this namespace died between calls. {_LOST}")
            self.close()
        if self._worker is None:
            self._worker = await self._pool.take(self._language)
            self._worker.on_output, self._worker.on_ask = self._on_output, self._on_ask
        return self._worker

    def stop(self, why: str) -> None:
        if self._stop and not self._stop.done():
            self._stop.set_result(why)

    async def run(self, request: Message, journal_path: str | None) -> str:
        """Execute one round, and return its status."""
        self._stop = asyncio.get_running_loop().create_future()
        if request["code"].strip() == self._unfinished:  # An empty line has been added, and it counts once.
            journal_path = None
        self._unfinished = None
        try:
            if not await self._await_turn(request, self._stop):
                return self._stop.result()
            space = await self._visit.space()
            self._restart_cap(request["max_output"])
            for url in await space.close_crashed():
                self.tell(f"The tab at {url} crashed and was closed.")
            place = await space.place()
            self._spaces.last_used = space.name
            worker = await self._ready_worker()
            # A single command is run as Python, and journalled as the command line that it was.
            line = request.get("command")
            language = "command" if line else self._language
            entry = journal.Entry(space.name, request["front_end"], language, line or request["code"])
            with journal.recording(journal_path, entry):
                if self._stop.done():
                    entry.status = "interrupted"
                else:
                    self.sink(0, "")  # Tells the client that the code is starting, so it must not resend it.
                    env = request["env"] | {CALLER: self._visit.turn.id}
                    message = {key: request[key] for key in ("op", "code", "cwd", "umask")}
                    worker.send(message | {"env": env, "place": place})
                    entry.status = await self._await_end(worker, request, self._stop)
                entry.space = self._visit.space_name
            return entry.status
        finally:
            self._visit.turn.end()
            self._stop = None
            self._mid_line = False

    async def _await_turn(self, request: Message, stop: "asyncio.Future[str]") -> bool:
        """False if the round was interrupted, or its time was up, while another had the space."""
        name, limit = self._visit.space_name, request["timeout"]
        turn = asyncio.create_task(self._visit.turn.begin(name, request["env"].get(CALLER)))
        either: list[asyncio.Future[Any]] = [turn, stop]
        await asyncio.wait(either, timeout=min(limit, LONGEST_TURN_S), return_when=asyncio.FIRST_COMPLETED)
        if turn.done():
            return True
        turn.cancel()
        if not stop.done():
            self.tell(f"The code was not run: another call is still at work in space {name!r}.")
            self.stop("timeout")
        return False

    async def _await_end(self, worker: Worker, request: Message, stop: "asyncio.Future[str]") -> str:
        done = asyncio.create_task(worker.expect("done"))
        timer = asyncio.get_running_loop().call_later(request["timeout"], self.stop, "timeout")
        either: list[asyncio.Future[Any]] = [done, stop]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        timer.cancel()
        why = None if done.done() else stop.result()
        if why:
            self._cancel_asks()
            worker.interrupt()
            if not (await asyncio.wait([done], timeout=GRACE_S))[0]:
                worker.kill()
        result = await done
        worker.drain()
        self._restart_cap(request["max_output"])
        if why == "timeout":
            self.tell(f"Timed out after {request['timeout']:g} s. --timeout sets this limit.")
        elif why == "flood":
            self.tell(f"Stopped: the code printed more than {FLOOD_CHARS:,} characters.")
        if result["op"] == "exit":
            status = result["exit"]
            how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
            self.tell(f"The code's process {'would not stop and was killed' if why else how}. {_LOST}")
            self.close()
        for line in await self._visit.news(result.get("acted_on")):
            self.tell(line)
        return "error" if why == "flood" else why or str(result["status"])

    def note_unfinished(self, request: Message, journal_path: str | None) -> None:
        """Code that a REPL was sent and cannot run yet counts as it would in a heredoc: as a failure."""
        entry = journal.Entry(self._visit.space_name, request["front_end"], self._language, request["text"])
        with journal.recording(journal_path, entry):
            entry.status = "error"
        self._unfinished = request["text"].strip()

    async def query(self, op: str, text: str) -> object:
        """Ask the worker about a piece of code without running it. None if it is too busy to say."""
        worker = await self._ready_worker()
        place = await (await self._visit.space()).place()  # So that `page` can be completed.
        worker.send({"op": op, "text": text, "place": place})
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S):
                while (reply := await worker.expect("reply"))["op"] == "reply":
                    if reply["text"] == text:
                        return reply["value"]
        return None

    def _on_ask(self, message: Message) -> None:
        task = asyncio.create_task(self._answer(message))
        self._asks.add(task)
        task.add_done_callback(self._asks.discard)

    async def _answer(self, message: Message) -> None:
        worker = self._worker
        reply: Message = {"error": "Interrupted."}
        try:
            reply = {"result": await self._visit.serve(message["method"], message["args"])}
        except Mistake as error:
            reply = {"error": str(error)}
        except Error as error:  # It opens with the name of our own call, which the code did not make.
            reply = {"error": explain(re.sub(r"^\w+\.\w+: ", "", error.message))}
        except (TypeError, AttributeError) as error:
            reply = {"error": f"Wrong argument to {message['method']}: {error}"}
        finally:
            if worker:
                worker.send({"op": "answer", "id": message["id"]} | reply)

    def _cancel_asks(self) -> None:
        for task in self._asks:
            task.cancel()

    def close(self) -> None:
        self._cancel_asks()
        if self._worker:
            self._pool.give_back(self._worker)
            self._worker = None
