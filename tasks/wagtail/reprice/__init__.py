"""A conditional edit of many pages, which no bulk action can make."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ...server import Visit
from ...task import Check
from ..database import Changes
from ..task import Job, key

_PAID = ("6.00", "7.50", "9.00", "12.00", "14.50", "15.00", "18.50", "22.00")
_LINE = Decimal(15)


class Reprice(Job):
    name = "reprice"
    description = "Raise the price of one venue's later events, by a rule with exceptions"

    def plant(self) -> Mapping[str, Any]:
        venue = self.content.venue(self.random.choice(("Studio", "Studio Annex")))
        *_, eve, first = self.content.events(venue)[:-9]
        eve.remake(date=first["date"] - timedelta(1), price="12.00")
        later = self.random.sample(self.content.events(venue)[-9:], 9)
        later.pop().remake("draft", price="9.00")
        later.pop().remake("live + draft", price="16.00")
        for _ in range(2):
            later.pop().remake(price="0.00")
        small, large = self.random.choice((("1.50", "2.50"), ("1.00", "3.00"), ("2.00", "3.50")))
        self.prices = {}
        for event, price in zip([first, *later], self.random.sample(_PAID, 6), strict=True):
            event.remake(price=price)
            self.prices[key(event)] = Decimal(price) + Decimal(small if Decimal(price) < _LINE else large)
        return {"venue": venue.name, "since": first["date"], "line": _LINE, "small": small, "large": large}

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        wanted = {event: {"price": str(price), "live": True} for event, price in self.prices.items()}
        return [changes.check("prices", wanted)]
