"""Let only one round of code use a space at a time, because all rounds in a space share its current tab."""

import asyncio
import uuid
from collections.abc import MutableMapping

CALLER_VARIABLE = "BIMODE_CALLER"
"""The environment variable that gives the agent's code the id of its lock holder.

If that code starts another round in a subprocess, the inner round shares the lock and does not wait for it.
"""


class SpaceLock:
    def __init__(self) -> None:
        self.mutex = asyncio.Lock()
        self.holder_id: str | None = None


class SpaceLockHolder:
    """Holds the lock of the space that one namespace's running round is using.

    It holds at most one lock at a time, so two rounds cannot deadlock.
    """

    def __init__(self, locks: MutableMapping[str, SpaceLock]) -> None:
        self.id = uuid.uuid4().hex
        self._locks = locks
        self._held: SpaceLock | None = None
        self._caller_id: str | None = None
        self._is_in_round = False

    async def begin_round(self, space: str, caller_id: str | None) -> None:
        """Lock `space` for a new round. `caller_id` is the holder whose code started this round, if any."""
        self._is_in_round = True
        self._caller_id = caller_id
        await self.move_to(space)

    async def move_to(self, space: str) -> None:
        """Release the lock that is held, and wait for the lock of `space`. Between rounds, do nothing."""
        lock = self._locks.setdefault(space, SpaceLock())
        if not self._is_in_round or lock is self._held:
            return
        self._release()
        if self._caller_id and lock.holder_id == self._caller_id:
            return
        await lock.mutex.acquire()
        self._release()  # The code may have asked for two spaces at once, and got the other one meanwhile.
        self._held = lock
        lock.holder_id = self.id
        if not self._is_in_round:  # The round ended during the wait.
            self._release()

    def end_round(self) -> None:
        self._is_in_round = False
        self._release()

    def _release(self) -> None:
        if lock := self._held:
            self._held = None
            lock.holder_id = None
            lock.mutex.release()
