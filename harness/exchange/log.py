"""What the readers of agents' logs share: JSON lines in, and an episode's parts out."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..record import Call, Usage

Line = dict[str, Any]
MISSHAPEN = (KeyError, TypeError, AttributeError, ValueError)
"""What reading an event raises if it is JSON but not of the expected shape."""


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
    retried: bool = False
    output_tokens: int | None = None
    """Like `cost_usd`, a total from a log that does not give it request by request."""
    cost_usd: float | None = None


def events(text: str, origin: object) -> Iterator[tuple[int, Line]]:
    """Each object with its line number. A last line that was cut short by a kill is passed over."""
    lines = text.split("\n")  # Not splitlines: a JSON string may hold U+2028.
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = json.loads(line.strip().lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            if 1 < number == len(lines) and line.startswith("{"):
                return
            raise UsageError(
                f"{origin}:{number}: not JSON ({error}). Give one JSON object a line."
            ) from error
        if not isinstance(event, dict):
            raise UsageError(f"{origin}:{number}: not a JSON object. Give one JSON object a line.")
        yield number, event


def text_of(content: Any) -> str:
    """Both vendors give content as a string or as a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return text_of(content.get("content"))
    return "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)


def increase(total: Usage, before: Usage | None) -> Usage | None:
    """The request that took a running total from `before` to `total`, or None if the total is repeated."""
    if before is None or total.input_tokens < before.input_tokens:  # A total that fell has started again.
        return total
    step = {
        name: amount - (getattr(before, name) or 0)
        for name, amount in total.model_dump(exclude={"model"}, exclude_none=True).items()
    }
    return total.model_copy(update=step) if any(step.values()) else None
