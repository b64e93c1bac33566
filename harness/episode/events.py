"""The log of an episode's events, from which its record is built."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from ..record import Episode, Event, from_events
from ..storage.redaction import Redactor

Save = Callable[[list[Event]], None]


class EventLog:
    """The events of one episode, in order.

    Each event is redacted once, when it is added, and is passed to `save` once.
    """

    def __init__(self, blank: Episode, save: Save | None, redactor: Redactor) -> None:
        self.redactor = redactor
        self._events = [blank.model_dump(exclude_defaults=True)]
        self._saved = 0
        self._save = save

    def add(self, **fields: Any) -> None:
        """Set fields of the record. A list is appended to the field's earlier value."""
        event = {name: _as_json_data(value) for name, value in fields.items()}
        self._events.append(self.redactor.redact_event(event))

    def save(self) -> None:
        """Pass on the unsaved events, so that a crash loses none."""
        unsaved = self._events[self._saved :]
        self._saved += len(unsaved)
        if self._save:
            self._save(unsaved)

    def record(self) -> Episode:
        return from_events(self._events)


def _as_json_data(part: object) -> object:
    if isinstance(part, list):
        return list(map(_as_json_data, part))
    return part.model_dump() if isinstance(part, BaseModel) else part
