"""Every error and warning that crosses a folder. Each reaches the user as a message, never as a traceback."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from .record import ErrorKind, NoAnswer
from .terminal import note

EXTRAS = {
    "llm": ("pydantic_ai", "--agent llm and the judge"),
    "google": ("google.genai", "--model google:NAME"),
    "bedrock": ("boto3", "--model bedrock:NAME"),
    "codex": ("openai_codex", "--agent codex"),
    "mcp": ("mcp", "the MCP server of --agent command"),
    "miniwob": ("miniwob", "--suite miniwob"),
    "wagtail": ("wagtail", "--suite wagtail"),
    "webarena": ("requests", "the verifiers of WebArena-Infinity"),
    "ray": ("ray", "--ray"),
}
"""A module that comes with each extra, and what needs it."""


class BimodeError(Exception):
    """The work cannot go on. The message says why, and what to do."""

    exit_status = 1


class UsageError(BimodeError):
    """A flag, a config or an input file is wrong."""

    exit_status = 2


class OutOfBudget(Exception):
    """The episode ends here, and is scored as a failure."""


class Declined(Exception):
    """The model gave no answer. The episode ends here, is flagged with how, and is scored as it stands."""

    def __init__(self, flag: NoAnswer, reason: str) -> None:
        super().__init__(reason)
        self.flag = flag


class EpisodeError(Exception):
    """The episode ends here through no fault of the agent's. It is counted and rerun, not scored."""

    def __init__(self, kind: ErrorKind, reason: str) -> None:
        super().__init__(reason)
        self.kind: ErrorKind = kind


class CostCapReached(EpisodeError):
    def __init__(self) -> None:
        super().__init__("cost-cap", "The run reached its cost cap.")


warning_sinks: list[Callable[[str], None]] = [lambda message: note(f"bimode: warning: {message}")]
"""The last gets each warning. A worker adds one, so that the run warns once and not once for each worker."""


@cache
def warn_once(message: str) -> None:
    warning_sinks[-1](message)


def has_extra(extra: str) -> bool:
    with suppress(ModuleNotFoundError):  # Of the package above the module.
        return find_spec(EXTRAS[extra][0]) is not None
    return False


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise UsageError(f"This needs the {extra} extra. In bimode's checkout, run: pip install '.[{extra}]'")
