"""Warnings that a run gives once, however many episodes meet their cause."""

import sys
from collections.abc import Callable
from functools import cache

listeners: list[Callable[[str], None]] = []
"""A worker adds one, so that a warning is given once by the run and not once by each job."""


@cache
def warn_once(message: str) -> None:
    for listener in listeners:
        listener(message)
    if not listeners:
        print(f"bimode: warning: {message}", file=sys.stderr)
