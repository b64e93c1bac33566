"""A question that joins form submissions with events and their venues."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from bimode.tasks.answers import close, figure, names_only
from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import NOW, Fields, Submission
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job

_GROUPS = "ashgrove birchfield cedarside elmhurst fernlea hollybank larchmont oakridge pinecroft yewtree"
_BOOKINGS, _CANCELLATIONS = 70, 12
_HELD_BACK = "<p>Doors open at 7 pm. We hold back {} seats for the company's guests.</p>"


class Overbooked(Job):
    name = "overbooked"
    description = "Join two forms' submissions with events and venues to find the most overbooked event"

    def plant(self) -> Mapping[str, Any]:
        content, random = self.content, self.random
        self.form = content.add_form("Group bookings", email="email", event="singleline", places="number")
        cancelling = content.add_form("Cancel a group booking", email="email", event="singleline")
        events = {e["code"]: e for venue in content.venues for e in random.sample(content.events(venue), 2)}
        seats = {code: content.venues[event["venue"] - 1].seats for code, event in events.items()}
        # Drawn until each rule matters: skipping any one gives another answer.
        while True:
            held = {code: random.randrange(5, seats[code] // 3) for code in random.sample(list(events), 5)}
            free = {code: size - held.get(code, 0) for code, size in seats.items()}
            sent = self._submissions(seats)
            (self.code, self.excess), (_, second) = _ranked(_latest(sent), free)[:2]
            uncancelled = _latest(each for each in sent if "places" in each)
            careless = _ranked(sent, free), _ranked(uncancelled, free), _ranked(_latest(sent), seats)
            if self.excess > max(second, 0) and all(each[0] != (self.code, self.excess) for each in careless):
                break
        for code, event in events.items():
            event.remake(body=_HELD_BACK.format(held[code]) if code in held else event["body"])
        for number, data in enumerate(sent):
            at = NOW - timedelta(hours=9 * (len(sent) - number), minutes=random.randrange(60))
            code = data["event"]
            typed = random.choices((code, code.lower(), code[3:], events[code]["title"]), (6, 1, 1, 2))[0]
            form = self.form if "places" in data else cancelling
            content.submissions.append(Submission(form.id, at, data | {"event": typed}))
        return {"form": self.form["title"], "cancelling": cancelling["title"]}

    def _submissions(self, seats: Mapping[str, int]) -> list[Fields]:
        """Of both forms, oldest first. A cancellation has no `places`, and follows a booking."""
        sent: list[Fields] = [
            {
                "email": f"office@{self.random.choice(_GROUPS.split())}.example",
                "event": code,
                "places": self.random.randrange(8, 16 + seats[code] // 3),
            }
            for code in self.random.choices(list(seats), k=_BOOKINGS)
        ]
        for booking in self.random.sample(sent, _CANCELLATIONS):
            after = self.random.randrange(sent.index(booking), len(sent))
            sent.insert(after + 1, {"email": booking["email"], "event": booking["event"]})
        return sent

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        stated = figure(answer, "places_over")
        read = any(visit.path.startswith(f"/admin/forms/submissions/{self.form.id}/") for visit in visits)
        return [
            Check("event", names_only(answer, "event", self.code, r"TH-?\d+"), f"it is {self.code}"),
            Check("places-over", close(stated, self.excess), f"it is {self.excess}; the answer has {stated}"),
            Check("read-submissions", read),
        ]


def _latest(sent: Iterable[Fields]) -> Iterable[Fields]:
    return {(each["email"], each["event"]): each for each in sent}.values()


def _ranked(sent: Iterable[Fields], seats: Mapping[str, int]) -> list[tuple[str, int]]:
    excess = Counter({code: -size for code, size in seats.items()})
    for each in sent:
        excess[each["event"]] += each.get("places", 0)
    return excess.most_common()
