"""Define the exceptions that end an episode, print warnings, and check that optional extras are installed."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from bimode.base.errors import UsageError, how_to_install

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
"""For each optional extra: a module that it installs, and the feature that needs it."""


class OutOfBudget(Exception):
    """The episode ends with status `limit` and counts as failed."""


class Declined(Exception):
    """The model gave no answer. The episode is flagged with the reason, and is graded as it stands."""

    def __init__(self, flag: NoAnswer, reason: str) -> None:
        super().__init__(reason)
        self.flag = flag


class EpisodeError(Exception):
    """The episode ends with status `error`, through no fault of the agent's. It is rerun, not scored."""

    def __init__(self, kind: ErrorKind, reason: str) -> None:
        super().__init__(reason)
        self.kind: ErrorKind = kind


class CostCapReached(EpisodeError):
    def __init__(self) -> None:
        super().__init__("cost-cap", "The run reached its cost cap.")


warning_sinks: list[Callable[[str], None]] = [lambda message: note(f"bimode: warning: {message}")]
"""Each warning goes to the last function in this list.

A worker appends one that forwards to the coordinator, so that a run with many workers still warns once.
"""


@cache
def warn_once(message: str) -> None:
    warning_sinks[-1](message)


def has_extra(extra: str) -> bool:
    with suppress(ModuleNotFoundError):  # Raised if the module's parent package is missing.
        return find_spec(EXTRAS[extra][0]) is not None
    return False


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise UsageError(f"This needs the {extra} extra. {how_to_install(extra)}")
