"""What the readers of agents' logs share: JSON lines in, and an episode's parts out."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from bimode.tasks.nesting import TOO_DEEP, is_too_deep
from bimode.tasks.validation import Fault, first_fault

from ..errors import UsageError
from ..record import Call, Event, Usage

MAX_LOG_BYTES = 512 * 2**20

_AMOUNTS = {"input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cost_usd"}

Line = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)


class Misshapen(ValueError):
    """An event is JSON, but not of the expected shape. The message has the key and the cause."""


def parse(kind: type[Model], data: object, *place: str | int) -> Model:
    """`place` is where `data` stands in its event."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        keys, cause = first_fault(error, kind)
        raise Misshapen(str(Fault((*place, *keys), cause))) from error


@dataclass
class Log:
    """What a log says of one episode. What it does not say is None."""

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
    """Like `cost_usd`, a total from a log that does not give it request by request."""
    cost_usd: float | None = None
    id: str | None = None
    continuations: list[Path] = field(default_factory=list)
    """The further files that it was read from."""
    stated: Event = field(default_factory=dict)
    """Fields of the episode that the log gives outright. They win over what is counted."""
    _earlier_turns_s: float = 0.0
    _turn_began_s: float = 0.0

    def note_start(self, moment: datetime) -> None:
        """The first moment that is noted is kept, in UTC. One with no zone is taken to be that already."""
        if self.started is None:
            utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            self.started = utc.isoformat(timespec="seconds")

    def begin_turn(self, now_s: float) -> None:
        """The pause between two turns is the user's, and is left out of the time."""
        self._earlier_turns_s, self._turn_began_s = self.time_s or 0.0, now_s

    def turn_reached(self, now_s: float) -> None:
        self.time_s = self._earlier_turns_s + max(0.0, now_s - self._turn_began_s)


def load_json(text: str) -> Any:
    """JavaScript can cut a character in half. No file could store that half, so it becomes `?`."""
    value = json.loads(text)
    if "\\ud" in text or "\\uD" in text:
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def load_limited_json(text: str) -> Any:
    """For a file that is imported, which is refused if it is nested past the limit."""
    with suppress(RecursionError):
        if not is_too_deep(value := load_json(text)):
            return value
    raise Misshapen(f"{TOO_DEEP}.")


def events(text: str, origin: object) -> Iterator[tuple[int, Line]]:
    """Each object with its line number. A last line that was cut short by a kill is passed over."""
    lines = text.split("\n")  # Not splitlines: a JSON string may hold U+2028.
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = load_limited_json(line.strip().lstrip("\ufeff"))
        except Misshapen as error:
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
    """Content comes as a string or as a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return _text_of(content.get("content"))
    if not (isinstance(content, list) and all(isinstance(part, dict) for part in content)):
        raise ValueError("must be text, or a list of parts")
    return "\n".join(
        str(part.get("text") or f"[{part.get('type')}]" * ("text" not in part)) for part in content
    )


Text = Annotated[str, BeforeValidator(_text_of)]


def increase(total: Usage, before: Usage | None) -> Usage | None:
    """The request that took a running total from `before` to `total`, or None if the total is repeated."""
    if before is None or (total.input_tokens or 0) < (before.input_tokens or 0):
        return total  # A total that fell has started again.
    step = {
        name: max(0, amount - (getattr(before, name) or 0))
        for name, amount in total.model_dump(include=_AMOUNTS, exclude_none=True).items()
    }
    return total.model_copy(update=step) if any(step.values()) else None
