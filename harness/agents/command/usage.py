"""Learn of a program's model requests while it runs: from its usage file, or from Claude Code's output."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from bimode.tasks.validation import first_fault

from ...errors import BimodeError, Declined, EpisodeError, OutOfBudget
from ...exchange.claude_code import ClaudeCodeStream
from ...exchange.log import Misshapen, increase, load_json
from ...experiment.settings import Settings
from ...providers.endings import raise_if_the_agents
from ...providers.services import split_model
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
    """The figures are totals so far, not this request's."""

    @model_validator(mode="after")
    def _input_includes_the_cache(self) -> Self:
        if (self.cached_tokens or 0) + (self.cache_write_tokens or 0) > self.input_tokens:
            raise ValueError("input_tokens must include cached_tokens and cache_write_tokens")
        return self


class UsageFile:
    def __init__(self, path: Path, opener: Callable[[str, int], int]) -> None:
        self._tail, self.exists = Tail(path, opener), path.exists
        self._total: Usage | None = None

    def new_requests(self, ended: bool = False) -> list[Usage]:
        requests = []
        for text in self._tail.new_lines(ended):
            try:
                line = _Line.model_validate_json(text)
            except ValidationError as error:
                raise BimodeError(
                    f"The agent wrote a line to BIMODE_USAGE_FILE that cannot be read: "
                    f"{first_fault(error, _Line)} "
                    f"Write one JSON object a line, in UTF-8, with the keys {', '.join(_Line.model_fields)}."
                ) from None
            usage: Usage | None = Usage(**line.model_dump(exclude={"cumulative"}))
            if usage and line.cumulative:
                usage, self._total = increase(usage, self._total), usage
            if usage:
                requests.append(usage)
        return requests


class ClaudeCodeOutput:
    """A program's output, if that is Claude Code's stream-json. Any other output leaves `found` false."""

    def __init__(self, path: Path, model: str | None) -> None:
        self._tail, self._stream, self._model = Tail(path), ClaudeCodeStream(), model
        self._given = 0
        self.log, self.found = self._stream.log, False

    def new_requests(self, ended: bool = False) -> list[Usage]:
        """Raises BimodeError if the log shows another model than the run names, or a wrong key."""
        for text in self._tail.new_lines(ended):
            self._read(text)
        log, asked = self.log, split_model(self._model or "")[1]
        # `--model sonnet` is logged as the whole name.
        if log.model and asked.lower() not in log.model.lower():
            raise BimodeError(
                f"The run names the model {self._model}, and the agent's log shows {log.model}. "
                "Put `--model {model}` in its command, and give the model's name as the program knows it."
            )
        if log.error_status in (401, 403, 404):
            raise BimodeError(
                f"The agent cannot use {log.model}: its provider answers {log.error_status}.\n"
                "Check the model's name, and pass the key with BIMODE_PASS_ENV."
            )
        # The last request's output is still being counted.
        open_ended = not ended and any(each.output_tokens is None for each in log.requests[-1:])
        new = log.requests[self._given : len(log.requests) - open_ended]
        self._given += len(new)
        return new

    def _read(self, text: str) -> None:
        try:
            if isinstance(event := load_json(text), dict):
                self.found |= self._stream.recognises(event)
                if self.found:
                    self._stream.feed(event)
        except Misshapen as error:
            raise BimodeError(f"Claude Code's output cannot be counted. In one event, {error}") from error
        except (ValueError, RecursionError):
            return  # A program may print plain text too.

    def raise_if_it_failed(self) -> None:
        log = self.log
        if log.limit:
            raise OutOfBudget(log.limit)
        if log.refused:
            raise Declined("refusal", log.error or "")
        if log.error:
            raise_if_the_agents(log.error)
            if log.error_status == 400 and not log.requests:
                raise BimodeError(f"The agent cannot use {log.model}: {log.error}")
            raise EpisodeError("provider", log.error)
