"""Stop a check that would otherwise never end."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Late(BaseException):
    """Not an Exception, which the check might catch."""


@contextmanager
def deadline(seconds: float, error: Exception) -> Iterator[None]:
    """Raise `error` if the block takes longer. Deadlines may nest.

    It takes a signal to stop a regular expression, and only the main thread gets one. Episodes run there.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    began = time.monotonic()

    def ring(*_: object) -> None:
        raise _Late

    outer_handler = signal.signal(signal.SIGALRM, ring)
    outer_s, _ = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except _Late:
        raise error from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_s:
            signal.setitimer(signal.ITIMER_REAL, max(outer_s - (time.monotonic() - began), 0.001))
