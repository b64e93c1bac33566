"""The main program of a worker process.

It plays the jobs and grades the episodes that it is sent, and never writes the run folder.
"""

import errno
import logging
import os
import signal
import sys
import threading
import traceback
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from bimode.base.errors import BimodeError
from bimode.base.watchdog import Watchdog
from bimode.runtime.home import Unavailable
from bimode.tasks import Task
from bimode.tasks.suites import load_suite, select

from ..agents import make_agent
from ..agents.agent import Agent
from ..episode.judge import Judge
from ..episode.play import play
from ..errors import warning_sinks
from ..experiment import Job
from ..experiment.arms import brief_hash
from ..record import Episode, Event
from ..sandbox.outside import temporary_folder
from ..storage.redaction import Redactor
from ..terminal import note
from .suite_archive import unpack_suite
from .worker import Crashed, Message, NewEvents, Ready, SpendingQuery, Warned, WorkerSetup

CLEAN_UP_S = 30


class JobRunner:
    """Plays each job and grades each episode that it receives, and sends back the events and the record."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._sending = connection, threading.Lock()
        self._agents: dict[tuple[str, str], Agent] = {}
        self._asking = threading.Lock()
        self.dismissed = False

    def serve(self) -> None:
        setup: WorkerSetup = self._connection.recv()
        try:
            with ExitStack() as stack:
                tasks = _load(setup, _unpacked(setup, stack))
                self._send(Ready())
                while not self.dismissed:
                    job: Job | Episode = self._connection.recv()
                    result = self._play(job, tasks[job.key.task], setup)
                    # Libraries turn an interrupt into errors of their own, which are no cause to report.
                    if not self.dismissed or (isinstance(result, Episode) and result.status != "error"):
                        self._send(result)
        except (BimodeError, Unavailable) as error:
            self._send(error)
        except OSError as error:
            self._send(BimodeError(f"A worker cannot go on: {error}. Earlier episodes are intact."))

    def stop(self, *_: object) -> None:
        if not self.dismissed:  # Once is enough, and a second would cut the clean-up short.
            self.dismissed = True
            logging.disable()  # asyncio would log each request that this leaves unanswered.
            raise KeyboardInterrupt

    def warn(self, message: str) -> None:
        self._send(Warned(message))

    def _send(self, message: Message) -> None:
        with self._sending, suppress(OSError):  # If the coordinator has gone, the watchdog ends us.
            self._connection.send(message)

    def _dollars_left(self, grading_usd: float = 0) -> float:
        with self._asking:
            self._send(SpendingQuery(grading_usd))
            return float(self._connection.recv())

    def _play(self, job: Job | Episode, task: Task, setup: WorkerSetup) -> Message:
        experiment, redactor = setup.experiment, Redactor()
        dollars_left = self._dollars_left if experiment.max_cost else None
        try:
            if isinstance(job, Episode):
                Judge(experiment).grade(job, dollars_left)
                return job
            if (who := (job.key.player, job.key.arm)) not in self._agents:
                self._agents[who] = make_agent(job.player, experiment)
            agent = self._agents[who]
            return play(job, task, agent, experiment, self._save, dollars_left, redactor)
        except BimodeError as error:
            raise type(error)(redactor.redact(str(error))) from None
        except Exception as error:
            if self.dismissed or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
                raise
            note(redactor.redact(traceback.format_exc()))
            return Crashed(redactor.redact(f"{type(error).__name__}: {error}"))

    def _save(self, events: list[Event]) -> None:
        self._send(NewEvents(events))


def _unpacked(setup: WorkerSetup, stack: ExitStack) -> str:
    """Return the suite's name or path on this machine, unpacking it first if it was sent as an archive."""
    if not setup.suite_archive:
        return setup.experiment.suite
    return unpack_suite(setup.suite_archive, setup.experiment.suite, stack.enter_context(temporary_folder()))


def _load(setup: WorkerSetup, suite: str) -> dict[str, Task]:
    experiment = setup.experiment
    tasks = select(load_suite(suite, experiment.level), setup.fingerprints)
    changed = [f"task {t.name}" for t in tasks if t.fingerprint() != setup.fingerprints[t.name]]
    arms = map(experiment.arm, experiment.arms)
    changed += [f"the brief of {arm.name}" for arm in arms if brief_hash(arm.mode) != arm.brief_hash]
    if changed:
        raise BimodeError(
            f"On {os.uname().nodename}, {changed[0]} is not as the run began with it. "
            "Every node needs the same bimode and suite, unchanged while the run lasts."
        )
    return {task.name: task for task in tasks}


def _serve_until_dismissed(worker: JobRunner) -> None:
    """A lost connection dismisses a worker as SIGTERM does. Only errors from before that are raised."""
    try:
        worker.serve()
    except BaseException as error:
        if not (worker.dismissed or isinstance(error, EOFError | ConnectionError)):
            raise
    worker.dismissed = True


def main() -> None:
    line, lifeline = map(int, sys.argv[1:])
    Watchdog(group=os.getpgrp(), grace_s=CLEAN_UP_S, lifeline=lifeline)
    worker = JobRunner(Connection(line))
    warning_sinks.append(worker.warn)
    with suppress(KeyboardInterrupt):  # `stop` can raise it on any line, until the worker is dismissed.
        signal.signal(signal.SIGTERM, worker.stop)
        _serve_until_dismissed(worker)
    # An ordinary exit would wait for any thread that a library has left. This also ends the watchdog.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
