"""Workers on a Ray cluster. Each is an actor that relays messages to and from a local worker on its node."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError

from bimode.base.errors import UsageError

from ..experiment import Job
from ..record import Episode
from .suite_archive import pack_suite
from .worker import Exited, LocalWorker, Message, Worker, WorkerSetup

_HOW = "Start a cluster with `ray start --head` and give its address, or use --jobs on one machine."


@contextmanager
def connected(address: str, setup: WorkerSetup) -> Iterator[tuple[Callable[[], Worker], int]]:
    """Join the cluster. Yields a function that starts a worker there, and the cluster's number of CPUs."""
    setup = setup._replace(suite_archive=pack_suite(setup.experiment.suite, setup.fingerprints))
    if address != "auto":
        _check_reachable(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UsageError(f"Cannot join the Ray cluster at {address}: {error}\n{_HOW}") from error
    try:
        yield lambda: RayWorker(setup), int(ray.cluster_resources().get("CPU", 0))
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Fail quickly if nothing listens at the address. Ray itself would retry for many minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it is neither HOST:PORT nor auto")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise UsageError(f"There is no Ray cluster at {address}: {error}. {_HOW}") from error


class _NodeWorker(LocalWorker):
    def __init__(self, setup: WorkerSetup) -> None:
        node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
        super().__init__(setup, env={"BIMODE_NODE": node, **os.environ})


class RayWorker:
    """A worker on Ray. It sends `Ready` only once it has a CPU, so its work never has to wait."""

    def __init__(self, setup: WorkerSetup) -> None:
        # One thread waits in `receive`, and the other takes `send` and `dismiss`.
        actor = ray.remote(_NodeWorker).options(num_cpus=1, max_concurrency=2, scheduling_strategy="SPREAD")
        self._actor: Any = actor.remote(setup)
        self._placed = False

    def send(self, job: Job | Episode | float) -> None:
        self._actor.send.remote(job)

    def receive(self) -> Message:
        try:
            message: Message = ray.get(self._actor.receive.remote())
        except (RayError, ConnectionError) as error:
            message = Exited(f"Ray lost the worker: {' '.join(str(error).split())[-300:]}")
        self._placed = True
        if isinstance(message, Exited):
            ray.kill(self._actor)  # Frees its CPU, and ends one that was only out of reach.
        return message

    def dismiss(self) -> None:
        if self._placed:
            self._actor.dismiss.remote()
        else:
            ray.kill(self._actor)
