"""Run rounds of an agent's code in a namespace, and stop them on a timeout or an interrupt.

A namespace is one set of variables, held by a worker process, together with a selected space. A round is one
piece of code that runs in it. Every front end runs its code through `Namespace.run`; the front ends differ
only in when they call `close`.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from . import journal
from .api_error import ApiError
from .api_handler import ApiHandler
from .output import OutputCap, Sink
from .playwright_errors import explain_error
from .space_locks import CALLER_VARIABLE
from .spaces import Spaces
from .wire import CODE_STARTED, DEFAULT_MAX_OUTPUT, STDERR, Message
from .workers import WorkerHandle, WorkerPool

WORKER_RESPONSE_TIMEOUT_S = 2.0
MAX_SPACE_WAIT_S = 60.0
"""How long a round waits for a busy space.

A client waits 90 s beyond the round's timeout, which covers it.
"""
MAX_PRINTED_CHARS = 50_000_000
_VARIABLES_LOST = "Variables are lost; tabs and cookies are kept."


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with status {status}"


class Namespace:
    def __init__(self, pool: WorkerPool, spaces: Spaces, language: str, space: str) -> None:
        self.sink: Sink = lambda stream, text: None
        """Receives the output. The service points it at the client whose round is running."""
        self.round_lock = asyncio.Lock()
        """Held during a round, because heredocs that keep their variables share one namespace."""
        self._pool = pool
        self._spaces = spaces
        self._language = language
        self._api = ApiHandler(spaces, space)
        self._worker: WorkerHandle | None = None
        self._cap = OutputCap(DEFAULT_MAX_OUTPUT, self._emit)
        self._mid_line = False
        self._api_tasks: set[asyncio.Task[None]] = set()
        self._stop_reason: asyncio.Future[str] | None = None
        """Exists while a round runs. Setting its result stops the round."""
        self._unfinished_code: str | None = None
        """The last code that was journalled as unfinished."""

    def _emit(self, stream: int, text: str) -> None:
        self._mid_line = not text.endswith("\n")
        self.sink(stream, text)

    def notify(self, text: str) -> None:
        """Add a `[bimode]` message to the output, on a line of its own."""
        line_break = "\n" if self._mid_line else ""
        self._emit(STDERR, f"{line_break}[bimode] {text}\n")

    def _on_output(self, stream: int, text: str) -> None:
        self._cap.write(stream, text)
        if self._cap.total > MAX_PRINTED_CHARS and self._worker:
            if self._stop_reason:
                self.stop("flood")
            else:
                self._worker.kill()  # No round is running, so a background task is flooding the output.

    def _restart_cap(self, limit: int) -> None:
        self._cap.finish()
        self._cap = OutputCap(limit, self._emit)

    async def _ensure_worker(self) -> WorkerHandle:
        """Return this namespace's worker, taking one from the pool if there is none or it has died."""
        if self._worker and self._worker.dead:
            self.notify(f"The process that held this namespace died between calls. {_VARIABLES_LOST}")
            self.close()
        if self._worker is None:
            self._worker = await self._pool.take(self._language)
            self._worker.on_output = self._on_output
            self._worker.on_ask = self._on_api_request
        return self._worker

    def stop(self, reason: str) -> None:
        """Stop the running round, if any.

        `reason` is `interrupted`, `timeout` or `flood` (too much output).
        """
        if self._stop_reason and not self._stop_reason.done():
            self._stop_reason.set_result(reason)

    async def run(self, request: Message, journal_path: str | None) -> str:
        """Execute one round, and return its status."""
        self._stop_reason = asyncio.get_running_loop().create_future()
        # If this code is already in the journal as unfinished and has only gained an empty line, do not count
        # it twice.
        if request["code"].strip() == self._unfinished_code:
            journal_path = None
        self._unfinished_code = None
        try:
            if not await self._wait_for_space(request, self._stop_reason):
                return self._stop_reason.result()
            space = await self._api.space()
            self._restart_cap(request["max_output"])
            for url in await space.close_crashed():
                self.notify(f"The tab at {url} crashed and was closed.")
            place = await space.place()
            self._spaces.last_used = space.name
            worker = await self._ensure_worker()
            # A single command, such as `click e12`, runs as Python but is journalled as its command line.
            command_line = request.get("command")
            if command_line:
                entry = journal.JournalEntry(space.name, request["front_end"], "command", command_line)
            else:
                entry = journal.JournalEntry(
                    space.name, request["front_end"], self._language, request["code"]
                )
            with journal.recording(journal_path, entry):
                if self._stop_reason.done():
                    entry.status = "interrupted"
                else:
                    self.sink(CODE_STARTED, "")
                    env = request["env"] | {CALLER_VARIABLE: self._api.lock_holder.id}
                    message = {key: request[key] for key in ("op", "code", "cwd", "umask")}
                    worker.send(message | {"env": env, "place": place})
                    entry.status = await self._wait_for_result(worker, request, self._stop_reason)
                entry.space = self._api.space_name
            return entry.status
        finally:
            self._api.lock_holder.end_round()
            self._stop_reason = None
            self._mid_line = False

    async def _wait_for_space(self, request: Message, stop: "asyncio.Future[str]") -> bool:
        """Wait until no other round is using the selected space, and lock it.

        Returns False if this round was interrupted or timed out while it waited.
        """
        name = self._api.space_name
        caller = request["env"].get(CALLER_VARIABLE)
        locking = asyncio.create_task(self._api.lock_holder.begin_round(name, caller))
        either: list[asyncio.Future[Any]] = [locking, stop]
        timeout = min(request["timeout"], MAX_SPACE_WAIT_S)
        await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if locking.done():
            return True
        locking.cancel()
        if not stop.done():
            self.notify(f"The code was not run: another call is still at work in space {name!r}.")
            self.stop("timeout")
        return False

    async def _wait_for_result(
        self, worker: WorkerHandle, request: Message, stop: "asyncio.Future[str]"
    ) -> str:
        """Wait until the worker finishes the round, print the closing messages, and return the status.

        If the round is stopped, the worker is interrupted, and then killed if it does not respond.
        """
        done = asyncio.create_task(worker.expect("done"))
        timer = asyncio.get_running_loop().call_later(request["timeout"], self.stop, "timeout")
        either: list[asyncio.Future[Any]] = [done, stop]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        timer.cancel()
        reason = None if done.done() else stop.result()
        if reason:
            self._cancel_api_requests()
            worker.interrupt()
            await asyncio.wait([done], timeout=WORKER_RESPONSE_TIMEOUT_S)
            if not done.done():
                worker.kill()
        result = await done
        worker.drain()
        self._restart_cap(request["max_output"])
        if reason == "timeout":
            self.notify(f"Timed out after {request['timeout']:g} s. --timeout sets this limit.")
        elif reason == "flood":
            self.notify(f"Stopped: the code printed more than {MAX_PRINTED_CHARS:,} characters.")
        if result["op"] == "exit":
            how = "would not stop and was killed" if reason else _describe_exit(result["exit"])
            self.notify(f"The code's process {how}. {_VARIABLES_LOST}")
            self.close()
        for line in await self._api.end_of_round_notes(result.get("acted_on")):
            self.notify(line)
        if reason == "flood":
            return "error"
        return reason or str(result["status"])

    def note_unfinished(self, request: Message, journal_path: str | None) -> None:
        """Journal incomplete code that was pasted into a REPL as a failed round.

        The same code would fail in a heredoc, and both front ends must be counted alike.
        """
        entry = journal.JournalEntry(
            self._api.space_name, request["front_end"], self._language, request["text"]
        )
        with journal.recording(journal_path, entry):
            entry.status = "error"
        self._unfinished_code = request["text"].strip()

    async def query(self, op: str, text: str) -> object:
        """Ask the worker about a piece of code without running it, and return the answer.

        `op` is `complete` or `is_whole`. The result is None if the worker does not answer in time.
        """
        worker = await self._ensure_worker()
        space = await self._api.space()
        place = await space.place()  # The worker needs the current tab to complete names on `page`.
        worker.send({"op": op, "text": text, "place": place})
        with suppress(TimeoutError):
            async with asyncio.timeout(WORKER_RESPONSE_TIMEOUT_S):
                while True:
                    reply = await worker.expect("reply")
                    if reply["op"] == "exit":
                        break
                    if reply["text"] == text:  # Any other reply is a late one, to an earlier query.
                        return reply["value"]
        return None

    def _on_api_request(self, message: Message) -> None:
        task = asyncio.create_task(self._answer_api_request(message))
        self._api_tasks.add(task)
        task.add_done_callback(self._api_tasks.discard)

    async def _answer_api_request(self, message: Message) -> None:
        """Handle an API call from the agent's code, such as a snapshot, and send the worker the outcome."""
        worker = self._worker
        reply: Message = {"error": "Interrupted."}
        try:
            reply = {"result": await self._api.handle(message["method"], message["args"])}
        except ApiError as error:
            reply = {"error": str(error)}
        except Error as error:
            # Drop the name of the daemon's own Playwright call, which the agent's code did not make.
            reply = {"error": explain_error(re.sub(r"^\w+\.\w+: ", "", error.message))}
        except (TypeError, AttributeError) as error:
            reply = {"error": f"Wrong argument to {message['method']}: {error}"}
        finally:
            if worker:
                worker.send({"op": "answer", "id": message["id"]} | reply)

    def _cancel_api_requests(self) -> None:
        for task in self._api_tasks:
            task.cancel()

    def close(self) -> None:
        """Discard the variables, and return the worker to the pool."""
        self._cancel_api_requests()
        if self._worker:
            self._pool.give_back(self._worker)
            self._worker = None
