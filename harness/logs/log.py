"""The parts that all log readers share: parsing JSON lines, and the `Log` that a reader fills in."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from bimode.base.errors import UsageError
from bimode.base.nesting import TOO_DEEP, is_too_deep
from bimode.base.validation import Problem, first_problem

from ..record import Call, Event, Usage

MAX_LOG_BYTES = 512 * 2**20

_AMOUNTS = {"input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cost_usd"}

Line = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)


class MalformedLog(ValueError):
    """A log's event is valid JSON but has the wrong shape. The message names the key and the cause."""


def parse(kind: type[Model], data: object, *place: str | int) -> Model:
    """Validate `data` as `kind`.

    `place` is the path of keys to `data` within its event, for the error message.
    """
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        keys, cause = first_problem(error, kind)
        raise MalformedLog(str(Problem((*place, *keys), cause))) from error


@dataclass
class Log:
    """What a log says about one episode. A value that it does not give is None."""

    agent: str
    model: str | None = None
    brief: str = ""
    calls: list[Call] = field(default_factory=list)
    requests: list[Usage] = field(default_factory=list)
    answer: str | None = None
    started: str | None = None
    time_s: float | None = None
    finished: bool = False
    limit: str | None = None
    error: str | None = None
    error_status: int | None = None
    """The HTTP status of the last request, if that failed."""
    refused: bool = False
    output_tokens: int | None = None
    """This and `cost_usd` are totals, for a log that does not give them for each request."""
    cost_usd: float | None = None
    id: str | None = None
    continuations: list[Path] = field(default_factory=list)
    """The other files that this log was read from."""
    stated: Event = field(default_factory=dict)
    """Fields of the episode that the log gives directly. They override the counted values."""
    _earlier_turns_s: float = 0.0
    _turn_began_s: float = 0.0

    def note_start(self, moment: datetime) -> None:
        """Record `moment` as the start, in UTC, unless a start has been recorded already.

        A time without a zone is taken as UTC.
        """
        if self.started is None:
            utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            self.started = utc.isoformat(timespec="seconds")

    def begin_turn(self, now_s: float) -> None:
        """Start timing a turn. The pause before it was the user's, and is not counted."""
        self._earlier_turns_s, self._turn_began_s = self.time_s or 0.0, now_s

    def turn_reached(self, now_s: float) -> None:
        self.time_s = self._earlier_turns_s + max(0.0, now_s - self._turn_began_s)

    def set_failure(self, cause: str | None, is_limit: bool) -> None:
        """Record why the episode ended early, as either a limit or an error. None clears both."""
        self.limit = cause if is_limit else None
        self.error = None if is_limit else cause


def load_json(text: str) -> Any:
    """Parse JSON, replacing each lone surrogate with `?`.

    JavaScript produces them, and they cannot be stored.
    """
    value = json.loads(text)
    if "\\ud" in text or "\\uD" in text:
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def load_limited_json(text: str) -> Any:
    """Parse JSON, and raise MalformedLog if it is nested too deeply."""
    with suppress(RecursionError):
        if not is_too_deep(value := load_json(text)):
            return value
    raise MalformedLog(f"{TOO_DEEP}.")


def events(text: str, origin: object) -> Iterator[tuple[int, Line]]:
    """Yield each JSON object with its line number. A last line that a kill cut short is skipped."""
    lines = text.split("\n")  # Not splitlines: a JSON string may hold U+2028.
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = load_limited_json(line.strip().lstrip("\ufeff"))
        except MalformedLog as error:
            raise UsageError(f"{origin}:{number}: {error}") from error
        except ValueError as error:
            if 1 < number == len(lines) and line.startswith("{"):
                return
            raise UsageError(
                f"{origin}:{number}: not JSON ({error}). Give one JSON object a line."
            ) from error
        if not isinstance(event, dict):
            raise UsageError(f"{origin}:{number}: not a JSON object. Give one JSON object a line.")
        yield number, event


def _text_of(content: Any) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return _text_of(content.get("content"))
    if not (isinstance(content, list) and all(isinstance(part, dict) for part in content)):
        raise ValueError("must be text, or a list of parts")
    texts = ((part["text"] or "") if "text" in part else f"[{part.get('type')}]" for part in content)
    return "\n".join(map(str, texts))


Text = Annotated[str, BeforeValidator(_text_of)]


def increase(total: Usage, before: Usage | None) -> Usage | None:
    """Return the usage of one request, given the running totals after and before it.

    None if nothing changed.
    """
    if before is None or (total.input_tokens or 0) < (before.input_tokens or 0):
        return total  # A total that fell has started again.
    step = {
        name: max(0, amount - (getattr(before, name) or 0))
        for name, amount in total.model_dump(include=_AMOUNTS, exclude_none=True).items()
    }
    return total.model_copy(update=step) if any(step.values()) else None
