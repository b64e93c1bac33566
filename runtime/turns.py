"""Rounds in one space take turns, since they share its current tab."""

import asyncio
import uuid
from weakref import WeakValueDictionary

CALLER = "BIMODE_CALLER"
"""In the environment of the code. A round that the code itself starts is part of its turn."""


class _Queue:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.holder: str | None = None


class Turns:
    """The queue of each space that a round is in or is waiting for."""

    def __init__(self) -> None:
        self._queues: WeakValueDictionary[str, _Queue] = WeakValueDictionary()

    def queue_for(self, space: str) -> _Queue:
        return self._queues.setdefault(space, _Queue())


class Turn:
    """One namespace's place in the queues. It holds one space at a time, so none can deadlock."""

    def __init__(self, turns: Turns) -> None:
        self.id = uuid.uuid4().hex
        self._turns = turns
        self._held: _Queue | None = None
        self._caller: str | None = None
        self._is_in_round = False

    async def begin(self, space: str, caller: str | None) -> None:
        self._is_in_round, self._caller = True, caller
        await self.move_to(space)

    async def move_to(self, space: str) -> None:
        queue = self._turns.queue_for(space)
        if not self._is_in_round or queue is self._held:
            return
        self._release()
        if self._caller and queue.holder == self._caller:
            return
        await queue.lock.acquire()
        self._release()  # The code may have asked for two spaces at once.
        self._held, queue.holder = queue, self.id
        if not self._is_in_round:
            self._release()

    def end(self) -> None:
        self._is_in_round = False
        self._release()

    def _release(self) -> None:
        if queue := self._held:
            self._held = queue.holder = None
            queue.lock.release()
