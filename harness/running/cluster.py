"""Seats on a Ray cluster. Each is an actor that keeps a local seat on its node, and passes messages on."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError

from ..errors import UsageError
from .seat import Event, Gone, Job, LocalSeat, Terms

_HOW = "Start a cluster with `ray start --head` and give its address, or use --jobs on one machine."


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Yields the cluster's number of CPUs."""
    if address != "auto":
        _knock(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UsageError(f"Cannot join the Ray cluster at {address}: {error}\n{_HOW}") from error
    try:
        yield int(ray.cluster_resources().get("CPU", 0))
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself retries a dead address for many minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it is neither HOST:PORT nor auto")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise UsageError(f"There is no Ray cluster at {address}: {error}. {_HOW}") from error


class _NodeSeat(LocalSeat):
    def __init__(self, terms: Terms) -> None:
        node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
        super().__init__(terms, env={"BIMODE_NODE": node, **os.environ})


class RaySeat:
    """It stays silent until the cluster has a CPU for it, so it is given no work that would wait."""

    def __init__(self, terms: Terms) -> None:
        # One thread waits in `receive`, and the other takes `send` and `dismiss`.
        actor = ray.remote(_NodeSeat).options(num_cpus=1, max_concurrency=2, scheduling_strategy="SPREAD")
        self._actor: Any = actor.remote(terms)
        self._placed = False

    def send(self, job: Job) -> None:
        self._actor.send.remote(job)

    def receive(self) -> Event:
        try:
            event: Event = ray.get(self._actor.receive.remote())
        except (RayError, ConnectionError) as error:
            event = Gone(f"Ray lost the worker: {' '.join(str(error).split())[-300:]}")
        self._placed = True
        if isinstance(event, Gone):
            ray.kill(self._actor)  # Frees its CPU, and ends one that was only out of reach.
        return event

    def dismiss(self) -> None:
        if self._placed:
            self._actor.dismiss.remote()
        else:
            ray.kill(self._actor)
