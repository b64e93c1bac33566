"""A conditional edit of many pages, which no bulk action can make."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import NOW, Page
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job, key

_PAID = ("6.00", "7.50", "9.00", "12.00", "14.50", "15.00", "18.50", "22.00")
_LINE = Decimal(15)
_SMALL_VENUE = 120
_LATER = 12
_WORDING = {
    "summary": "An evening for all ages, at £{} a ticket.",
    "body": "<p>Doors open at 7 pm. Tickets are <b>£{}</b>, and a programme is £2.00.</p>",
}


class Reprice(Job):
    name = "reprice"
    description = "Raise the price of some venues' later events, by a rule with exceptions"

    def plant(self) -> Mapping[str, Any]:
        eve, first, *later = self._last_events()
        eve.remake(date=first["date"] - timedelta(1), price="12.00")
        self.random.shuffle(later)
        later.pop().remake("draft", price="9.00")
        later.pop().remake("live + draft", price="16.00")
        later.pop().remake(price="0.00")
        self._promise_to_hold([later.pop(), later.pop()])

        small, large = self.random.choice((("1.50", "2.50"), ("1.00", "3.00"), ("2.00", "3.50")))
        self.prices, self.wording = {}, {}
        unworded = list(_WORDING.items())
        for event, price in zip([*later, first], self.random.sample(_PAID, len(later) + 1), strict=True):
            raised = Decimal(price) + Decimal(small if Decimal(price) < _LINE else large)
            event.remake(price=price)
            self.prices[key(event)] = {"price": str(raised), "live": True}
            if unworded:
                field, words = unworded.pop()
                event.remake("live", **{field: words.format(price)})
                self.wording[key(event)] = {field: words.format(raised)}
        return {"seats": _SMALL_VENUE, "since": first["date"], "line": _LINE, "small": small, "large": large}

    def _last_events(self) -> list[Page]:
        """Of the venues that the rule names: those that it reaches, after the one that it just misses."""
        venues = [venue for venue in self.content.venues if venue.seats < _SMALL_VENUE]
        spared = self.random.choice(venues)
        for venue in venues:
            venue.step_free = venue is not spared
        named = {venue.id for venue in venues if venue.step_free}
        events = [event for event in self.content.events() if event["venue"] in named]
        start = -_LATER if events[-_LATER - 1]["date"] < events[-_LATER]["date"] else 1 - _LATER
        return events[start - 1 :]

    def _promise_to_hold(self, events: Sequence[Page]) -> None:
        for event in events:
            event.remake(price="14.50")
        items = "".join(f"<li>{event['title']}</li>" for event in events)
        self.content.add(
            self.content.page("News"),
            "NewsPage",
            "A word from the box office",
            date=NOW.date() - timedelta(9),
            summary="Our promise for the summer.",
            body=f"<p>Whatever else goes up, we will hold the prices of:</p><ul>{items}</ul>",
        )

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        return [changes.check("prices", self.prices), changes.check("wording", self.wording)]
