"""The file in which an agent command reports its model requests, one JSON object a line."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from bimode.tasks.validation import first_fault

from ...errors import BimodeError
from ...exchange.log import increase
from ...experiment.settings import Settings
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
    def __init__(self, path: Path) -> None:
        self._tail = Tail(path)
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
