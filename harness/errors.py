"""Errors that reach the user as a message and an exit status, never as a traceback."""

from importlib.util import find_spec


class BimodeError(Exception):
    """The work cannot go on. The message says why, and what to do."""

    exit_status = 1


class UsageError(BimodeError):
    """A flag, a config or an input file is wrong."""

    exit_status = 2


def require_extra(extra: str, module: str) -> None:
    """Give the install command if `module`, which comes with `extra`, is missing."""
    if find_spec(module) is None:
        raise UsageError(f"This needs the {extra} extra. In bimode's checkout, run: pip install '.[{extra}]'")
