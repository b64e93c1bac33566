"""A question that joins form submissions with events and their venues."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from ...answers import close, figure, names_only
from ...server import Visit
from ...task import Check
from ..content import NOW, Fields, Submission
from ..database import Changes
from ..task import Job

_GROUPS = "ashgrove birchfield cedarside elmhurst fernlea hollybank larchmont oakridge pinecroft yewtree"
_BOOKINGS = 70


class Overbooked(Job):
    name = "overbooked"
    description = "Join form submissions with events and venues to find the most overbooked event"

    def plant(self) -> Mapping[str, Any]:
        self.form = self.content.add_form(
            "Group bookings", email="email", event_code="singleline", places="number"
        )
        events = [
            (e, venue)
            for venue in self.content.venues
            for e in self.random.sample(self.content.events(venue), 2)
        ]
        for event, _ in events:
            event.remake()
        seats = {event["code"]: venue.seats for event, venue in events}
        # Drawn until skipping either the rule about repeats or the venues gives another answer.
        while True:
            bookings = [self._booking(seats) for _ in range(_BOOKINGS)]
            latest = {(each["email"], each["event_code"]): each for each in bookings}.values()
            (self.code, self.excess), (_, second) = _ranked(latest, seats)[:2]
            careless = _ranked(bookings, seats)[0][0], _ranked(latest, dict.fromkeys(seats, 0))[0][0]
            if self.excess > max(second, 0) and self.code not in careless:
                break
        for number, data in enumerate(bookings):
            at = NOW - timedelta(hours=9 * (_BOOKINGS - number), minutes=self.random.randrange(60))
            self.content.submissions.append(Submission(self.form.id, at, data))
        return {"form": self.form["title"]}

    def _booking(self, seats: Mapping[str, int]) -> Fields:
        code = self.random.choice(list(seats))
        return {
            "email": f"office@{self.random.choice(_GROUPS.split())}.example",
            "event_code": code,
            "places": self.random.randrange(8, 16 + seats[code] // 3),
        }

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        stated = figure(answer, "places_over")
        read = any(visit.path.startswith(f"/admin/forms/submissions/{self.form.id}/") for visit in visits)
        return [
            Check("event", names_only(answer, "event", self.code, r"TH-?\d+"), f"it is {self.code}"),
            Check("places-over", close(stated, self.excess), f"it is {self.excess}; the answer has {stated}"),
            Check("read-submissions", read),
        ]


def _ranked(bookings: Iterable[Fields], seats: Mapping[str, int]) -> list[tuple[str, int]]:
    excess = Counter({code: -size for code, size in seats.items()})
    for booking in bookings:
        excess[booking["event_code"]] += booking["places"]
    return excess.most_common()
