"""The errors that reach the user as a message and an exit status, never as a traceback."""


class BimodeError(Exception):
    """The work cannot go on. The message says why, and what to do."""

    exit_status = 1


class UsageError(BimodeError):
    """A flag, an experiment file or another input is wrong."""

    exit_status = 2


def how_to_install(extra: str) -> str:
    """Return a sentence for a message about a missing extra."""
    return (
        f"In bimode's checkout, run `make extra-{extra}`, "
        f"or `pip install '.[{extra}]'` if you installed bimode with pip."
    )
