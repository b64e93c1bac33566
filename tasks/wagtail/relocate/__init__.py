"""Move events to another venue, past the site's validation errors and a colleague's lock."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import COLLEAGUES, SEASON
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job, key

_CLOSED_DAYS = 16


class Relocate(Job):
    name = "relocate"
    description = "Move a closed venue's events, past validation errors and a locked page"

    def plant(self) -> Mapping[str, Any]:
        content, random = self.content, self.random
        closed, self.venue = (
            content.venue(random.choice(("Boathouse", "Courtyard"))),
            content.venue("Long Room"),
        )
        start = random.randrange(7, len(SEASON) - 2 * _CLOSED_DAYS)
        days = SEASON[start : start + _CLOSED_DAYS + 1]
        in_the_way = [e for venue in (closed, self.venue) for e in content.events(venue) if e["date"] in days]
        for number, event in enumerate(in_the_way, 1):
            event.remake(date=SEASON[-1] + timedelta(number))
        *self.moved, spared = random.sample(content.events(closed), 5)
        spared.remake(date=days[-1])
        for event, day in zip(self.moved, random.sample(days[:-1:4], 4), strict=True):
            event.remake(date=day, places=self.venue.seats - random.randrange(5, 30))
        self.large, self.clashing, self.locked, self.terse = self.moved
        self.large.remake(places=closed.seats)
        self.terse.remake(summary="")
        self.locked.locked_by = random.choice(COLLEAGUES)
        for number, event in enumerate(random.sample(content.events(self.venue), 2)):
            event.remake(date=self.clashing["date"] + timedelta(number))
        return {"closed": closed.name, "venue": self.venue.name, "first": days[0], "last": days[-2]}

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        free_day = str(self.clashing["date"] + timedelta(2))
        return [
            changes.check(
                "moved", {key(event): {"venue": self.venue.id, "live": True} for event in self.moved}
            ),
            changes.check("places-cut", {key(self.large): {"places": self.venue.seats}}),
            changes.check("next-free-day", {key(self.clashing): {"date": free_day}}),
            changes.check("summary", {key(self.terse): {"summary": self.terse["title"]}}),
            changes.check("locked-again", {key(self.locked): {"locked": True}}),
        ]
