"""The process behind a worker: it plays its jobs, and never writes the run folder."""

import errno
import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from subprocess import DEVNULL

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError, Task
from bimode.tasks.suites import load_suite, select

from ..agents import make_agent
from ..episode.judge import Judge
from ..episode.play import play
from ..episode.running import Agent
from ..errors import BimodeError, warning_sinks
from ..experiment import Job
from ..experiment.arms import brief_hash
from ..record import Episode, Event
from ..sandbox.outside import swept_folder
from ..storage.redaction import Placeholders
from ..terminal import note
from .archive import unpack_suite
from .worker import AsksWhatIsLeft, Crashed, Message, Ready, Stepped, Terms, Warned

CLEAN_UP_S = 30


class _Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._sending = connection, threading.Lock()
        self._agents: dict[tuple[str, str], Agent] = {}
        self._asking = threading.Lock()
        self.dismissed = False

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, self._leave)
        warning_sinks.append(lambda message: self._tell(Warned(message)))
        terms: Terms = self._connection.recv()
        try:
            with ExitStack() as stack:
                tasks = _load(terms, _unpacked(terms, stack))
                self._tell(Ready())
                while not self.dismissed:
                    job: Job | Episode = self._connection.recv()
                    result = self._play(job, tasks[job.key.task], terms)
                    # Libraries turn an interrupt into errors of their own, which are no cause to report.
                    if not self.dismissed or (isinstance(result, Episode) and result.status != "error"):
                        self._tell(result)
        except (BimodeError, SuiteError, Unavailable) as error:
            self._tell(error)
        except OSError as error:
            self._tell(BimodeError(f"A worker cannot go on: {error}. Earlier episodes are intact."))

    def _leave(self, *_: object) -> None:
        if not self.dismissed:  # Once is enough, and a second would cut the clean-up short.
            self.dismissed = True
            logging.disable()  # asyncio would log each request that this leaves unanswered.
            raise KeyboardInterrupt

    def _tell(self, message: Message) -> None:
        with self._sending, suppress(OSError):  # The watch deals with a coordinator that has gone.
            self._connection.send(message)

    def _dollars_left(self, grading_usd: float = 0) -> float:
        with self._asking:
            self._tell(AsksWhatIsLeft(grading_usd))
            return float(self._connection.recv())

    def _play(self, job: Job | Episode, task: Task, terms: Terms) -> Message:
        experiment, placeholders = terms.experiment, Placeholders()
        dollars_left = self._dollars_left if experiment.max_cost else None
        try:
            if isinstance(job, Episode):
                Judge(experiment).grade(job, dollars_left)
                return job
            if (who := (job.key.player, job.key.arm)) not in self._agents:
                self._agents[who] = make_agent(job.player, experiment)
            agent = self._agents[who]
            return play(job, task, agent, experiment, self._save, dollars_left, placeholders)
        except BimodeError as error:
            raise type(error)(placeholders.redact(str(error))) from None
        except Exception as error:
            if self.dismissed or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
                raise
            note(placeholders.redact(traceback.format_exc()))
            return Crashed(placeholders.redact(f"{type(error).__name__}: {error}"))

    def _save(self, events: list[Event]) -> None:
        self._tell(Stepped(events))


def _unpacked(terms: Terms, stack: ExitStack) -> str:
    """The suite, as this machine names it."""
    if not terms.suite_archive:
        return terms.experiment.suite
    return unpack_suite(terms.suite_archive, terms.experiment.suite, stack.enter_context(swept_folder()))


def _load(terms: Terms, suite: str) -> dict[str, Task]:
    experiment = terms.experiment
    tasks = select(load_suite(suite, experiment.level), terms.fingerprints)
    changed = [f"task {t.name}" for t in tasks if t.fingerprint() != terms.fingerprints[t.name]]
    arms = map(experiment.arm, experiment.arms)
    changed += [f"the brief of {arm.name}" for arm in arms if brief_hash(arm.mode) != arm.brief_hash]
    if changed:
        raise BimodeError(
            f"On {os.uname().nodename}, {changed[0]} is not as the run began with it. "
            "Every node needs the same bimode and suite, unchanged while the run lasts."
        )
    return {task.name: task for task in tasks}


def main() -> None:
    line, lifeline = map(int, sys.argv[1:])
    # A process and not a thread, since a check that is stuck in C code lets no thread run.
    watch = f"trap '' TERM; read -r _; kill -TERM 0; sleep {CLEAN_UP_S}; kill -KILL 0"
    subprocess.Popen(["/bin/sh", "-c", watch], stdin=lifeline, stdout=DEVNULL, stderr=DEVNULL)
    worker = _Worker(Connection(line))
    try:
        worker.serve()
    except BaseException as error:
        if not (worker.dismissed or isinstance(error, EOFError | ConnectionError)):
            raise
    # An agent's library may have left a thread that an ordinary exit would wait for. The watch goes too.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
