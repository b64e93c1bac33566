"""Find the edit that broke a page, and undo that one alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...answers import names_only
from ...server import Visit
from ...task import Check
from ..content import COLLEAGUES
from ..database import Changes
from ..task import Job, key

_HOST = "rooms.ternhouse.example"


class Revert(Job):
    name = "revert"
    description = "Find in a page's history the edit that broke it, and undo only that"

    def plant(self) -> Mapping[str, Any]:
        random, names = self.random, ["phone", "email", "hours", "deposit"]
        first = {name: self._value(name, 0) for name in (*names, "body", "booking_link")}
        page = self.page = self.content.add(self.content.page("Visit"), "HirePage", "Hire a room", **first)
        also = names.pop(random.randrange(len(names)))
        earlier = [["booking_link"], [also], *([name] for name in random.sample([*names, "body"], 3))]
        random.shuffle(earlier)
        later = [[random.choice(names)] + ["body"] * (n % 3 == 0) for n in range(random.randrange(5, 9))]
        for number, changed in enumerate([*earlier, ["booking_link", also], *later], 1):
            user, changes = random.choice(COLLEAGUES), {name: self._value(name, number) for name in changed}
            if number == len(earlier) + 1:
                self.culprit, self.restored = user, {name: page[name] for name in changed}
                changes["booking_link"] = f"https://staging.{_HOST}/hire/{random.randrange(100, 999)}"
            page.edit(user, **changes)
        return {"title": page["title"], "host": _HOST}

    def _value(self, name: str, number: int) -> Any:
        """Each differs from that of any other `number`."""
        figure = 10 * self.random.randrange(10, 99) + 1000 * number
        return {
            "phone": f"01632 96{number:02}{figure % 89 + 10}",
            "email": f"hire{figure}@ternhouse.example",
            "hours": f"Weekdays from 9:{3 * number:02} to 17:00",
            "deposit": 100 + 15 * number,
            "body": f"<p>Rooms are let by the half day.</p><p>Please give {7 + number} days of notice.</p>",
            "booking_link": f"https://{_HOST}/hire/{figure}",
        }[name]

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        named = names_only(answer, "editor", self.culprit, "|".join(COLLEAGUES))
        return [
            changes.check("edit-undone", {key(self.page): self.restored | {"live": True}}),
            Check("editor", named, "" if named else f"it was {self.culprit}"),
        ]
