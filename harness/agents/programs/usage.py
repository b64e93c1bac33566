"""Read the usage that a command reports itself, in the usage file or in Claude Code's output."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from bimode.base.errors import BimodeError
from bimode.base.validation import first_problem

from ...errors import Declined, OutOfBudget
from ...experiment.settings import Settings
from ...logs.claude_code import ClaudeCodeStream
from ...logs.log import Log, MalformedLog, increase, load_json
from ...providers.endings import failure, outcome
from ...record import Usage
from ...storage.files import Tail


class _Line(Settings):
    input_tokens: int = Field(ge=0)
    output_tokens: int = Field(ge=0)
    cached_tokens: int | None = Field(default=None, ge=0)
    cache_write_tokens: int | None = Field(default=None, ge=0)
    model: str | None = None
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    cumulative: bool = False
    """True if the figures are running totals, and not those of one request."""

    @model_validator(mode="after")
    def _input_includes_the_cache(self) -> Self:
        if (self.cached_tokens or 0) + (self.cache_write_tokens or 0) > self.input_tokens:
            raise ValueError("input_tokens must include cached_tokens and cache_write_tokens")
        return self


class UsageFile:
    def __init__(self, path: Path, opener: Callable[[str, int], int]) -> None:
        self._tail = Tail(path, opener)
        self._total: Usage | None = None

    def new_requests(self, ended: bool = False) -> list[Usage]:
        requests = []
        for text in self._tail.new_lines(ended):
            try:
                line = _Line.model_validate_json(text)
            except ValidationError as error:
                raise BimodeError(
                    f"The agent wrote a line to BIMODE_USAGE_FILE that cannot be read: "
                    f"{first_problem(error, _Line)} "
                    f"Write one JSON object a line, in UTF-8, with the keys {', '.join(_Line.model_fields)}."
                ) from None
            usage: Usage | None = Usage(**line.model_dump(exclude={"cumulative"}))
            if usage and line.cumulative:
                usage, self._total = increase(usage, self._total), usage
            if usage:
                requests.append(usage)
        return requests


def parse_claude_code_output(printed: str) -> Log | None:
    """Parse a program's output as Claude Code's stream-json. Returns None if it is something else."""
    stream, is_found = ClaudeCodeStream(), False
    for line in printed.split("\n"):
        try:
            if line.startswith("{") and isinstance(event := load_json(line), dict):
                is_found |= stream.recognises(event)
                if is_found:
                    stream.feed(event)
        except MalformedLog as error:
            raise BimodeError(f"Claude Code's output cannot be counted. In one event, {error}") from error
        except (ValueError, RecursionError):
            continue  # A program may print plain text too.
    return stream.log if is_found else None


def raise_logged_failure(log: Log) -> None:
    """Raise if the log ends in a limit, a refusal or an error.

    A limit raises OutOfBudget, and a refusal raises Declined. An error raises the exception that `outcome` in
    providers/endings.py chooses, such as EpisodeError for an outage or BimodeError for a wrong key.
    """
    if log.limit:
        raise OutOfBudget(log.limit)
    if log.refused:
        raise Declined("refusal", log.error or "")
    if log.error:
        reply, has_answered = failure(log.error_status, log.error), bool(log.requests)
        if ending := outcome(reply, log.model or "The agent's model", not has_answered, has_answered):
            raise ending
