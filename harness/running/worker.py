"""The process behind a seat: it owns one slot, plays what it is sent, and never writes the run folder."""

import errno
import os
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError, Task
from bimode.tasks.suites import load_suite, select

from .. import notices
from ..agents import make_agent
from ..agents.agent import Agent
from ..agents.replay import Replay
from ..arms import find_arm
from ..errors import BimodeError
from ..play import play
from ..slot import Slot
from .archive import unpack_suite
from .seat import Crashed, Event, Finished, Job, Ready, Refused, Stepped, Terms, Warned

CLEAN_UP_S = 30


class _Dismissed(KeyboardInterrupt):
    """A kind of interrupt, since libraries let that through."""


class _Worker:
    def __init__(self, connection: Connection, terms: Terms) -> None:
        self._connection, self._terms, self._experiment = connection, terms, terms.experiment
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._agents: dict[tuple[str, str], Agent] = {}
        self._sending = threading.Lock()

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        notices.listeners.append(lambda message: self._tell(Warned(message)))
        try:
            with Slot() as slot:
                tasks = self._load(slot)
                self._tell(Ready())
                while True:
                    job = self._jobs.get()
                    self._tell(self._play(job, tasks[job.key.task], slot))
        except (BimodeError, SuiteError, Unavailable) as error:
            self._tell(Refused(error))
        except OSError as error:
            self._tell(Refused(BimodeError(f"A worker cannot go on: {error}. Earlier episodes are intact.")))

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._jobs.put(self._connection.recv())
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(CLEAN_UP_S)
        os._exit(1)

    def _tell(self, event: Event) -> None:
        with self._sending, suppress(OSError):  # `_listen` deals with a coordinator that has gone.
            self._connection.send(event)

    def _load(self, slot: Slot) -> dict[str, Task]:
        terms, suite = self._terms, self._experiment.suite
        if terms.suite_archive:
            suite = unpack_suite(terms.suite_archive, suite, slot.folder / "suite")
        tasks = select(load_suite(suite, self._experiment.level), terms.fingerprints)
        changed = [f"task {t.name}" for t in tasks if t.fingerprint() != terms.fingerprints[t.name]]
        arms = (find_arm(name, self._experiment) for name in terms.briefs)
        changed += [f"the brief of {arm.name}" for arm in arms if arm.brief_hash() != terms.briefs[arm.name]]
        if changed:
            raise BimodeError(
                f"On {os.uname().nodename}, {changed[0]} is not as the run began with it. "
                "Every node needs the same bimode and suite, unchanged while the run lasts."
            )
        return {task.name: task for task in tasks}

    def _agent(self, job: Job) -> Agent:
        experiment, key = self._experiment, job.key
        if job.recording:
            return Replay(experiment.players[0], experiment, job.recording)
        if (key.player, key.arm) not in self._agents:
            player = next(player for player in experiment.players if player.name == key.player)
            agent = make_agent(find_arm(key.arm, experiment).played_by(player), experiment)
            self._agents[key.player, key.arm] = agent
        return self._agents[key.player, key.arm]

    def _play(self, job: Job, task: Task, slot: Slot) -> Event:
        try:
            agent = self._agent(job)
            return Finished(
                play(job.key, task, agent, self._experiment, slot, lambda e: self._tell(Stepped(e)))
            )
        except BimodeError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            traceback.print_exc()
            return Crashed(f"{type(error).__name__}: {error}")


def _leave(*_: object) -> None:
    signal.signal(
        signal.SIGTERM, signal.SIG_IGN
    )  # Once is enough, and a second would cut the clean-up short.
    raise _Dismissed


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _leave)
    _connection = Connection(int(sys.argv[1]))
    with suppress(_Dismissed, EOFError, ConnectionError):
        _Worker(_connection, _connection.recv()).serve()
    # An agent's library may have left a thread that an ordinary exit would wait for.
    os._exit(0)
