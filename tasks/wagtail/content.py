"""What the site holds at the start: the pages, venues and form submissions of an invented arts centre."""

import itertools
import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from random import Random
from typing import Any, Literal

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
"""Where the server's clock starts, whatever the real date."""
SEASON = [date(2026, 3, 9) + timedelta(days) for days in range(112)]
EVENTS = 114
"""Wagtail lists 50 pages at a time."""
ROOT = 1
USER = "Robin Ashby"
COLLEAGUES = ("Maren Okafor", "Tobias Lindqvist", "Priya Raman", "Callum Reyes", "Ines Duarte")

_VENUES = {"Main Hall": 300, "Boathouse": 170, "Courtyard": 140, "Long Room": 90, "Studio": 60}
_VENUES |= {"Studio Annex": 35}
_MOODS = "Amber Borrowed Coastal Distant Early Folded Gilded Hidden Inland Late Northern Paper Quiet Salt"
_FORMS = "Ballads Cabaret Dances Fables Lanterns Letters Puppets Quartet Sketches Strings Tales Voices"
_PRICES = ("0.00", "6.00", "7.50", "9.00", "12.00", "14.50", "16.00", "18.50", "22.00", "27.50")

Status = Literal["live", "draft", "live + draft"]
Fields = dict[str, Any]


@dataclass
class Revision:
    user: str
    at: datetime
    fields: Fields
    published: bool = True


@dataclass
class Page:
    id: int
    parent: int
    model: str
    revisions: list[Revision]
    locked_by: str | None = None

    def __getitem__(self, name: str) -> Any:
        return self.revisions[-1].fields[name]

    def edit(self, user: str, *, published: bool = True, **changes: Any) -> None:
        last = self.revisions[-1]
        at = last.at + timedelta(days=3, minutes=97)
        self.revisions.append(Revision(user, at, last.fields | changes, published))

    def remake(self, status: Status = "live", **changes: object) -> None:
        """As if it had been written so in the first place."""
        first = self.revisions[0]
        self.revisions = [Revision(first.user, first.at, first.fields | changes, status != "draft")]
        if status == "live + draft":
            self.edit(first.user, published=False, summary="New wording, still to be agreed.")


@dataclass
class Venue:
    id: int
    name: str
    seats: int
    step_free: bool


@dataclass
class Submission:
    page: int
    at: datetime
    data: Fields


@dataclass
class Content:
    pages: list[Page] = field(default_factory=list)
    """A parent comes before its children."""
    venues: list[Venue] = field(default_factory=list)
    submissions: list[Submission] = field(default_factory=list)

    def add(self, parent: Page | None, model: str, title: str, **fields: object) -> Page:
        number = ROOT + 1 + len(self.pages)
        first = Revision(
            COLLEAGUES[number % len(COLLEAGUES)],
            NOW - timedelta(days=120, hours=-7 * number),
            {"title": title, "slug": re.sub(r"\W+", "-", title.lower().replace("'", "")), **fields},
        )
        self.pages.append(Page(number, parent.id if parent else ROOT, model, [first]))
        return self.pages[-1]

    def add_form(self, title: str, **kinds: str) -> Page:
        """`kinds` are Wagtail's field types, by the names under which a submission stores them."""
        fields = [
            {"label": name.replace("_", " ").capitalize(), "clean_name": name, "field_type": kind}
            for name, kind in kinds.items()
        ]
        return self.add(self.page("Home"), "FormPage", title, form_fields=fields)

    def page(self, title: str) -> Page:
        return next(page for page in self.pages if page["title"] == title)

    def venue(self, name: str) -> Venue:
        return next(venue for venue in self.venues if venue.name == name)

    def events(self, venue: Venue | None = None) -> list[Page]:
        """By date."""
        events = [page for page in self.pages if page.model == "EventPage"]
        return sorted((e for e in events if not venue or e["venue"] == venue.id), key=lambda e: e["date"])


def arts_centre(random: Random) -> Content:
    """What every task starts from. Each then plants its own cases."""
    content = Content()
    for number, (name, seats) in enumerate(_VENUES.items(), 1):
        content.venues.append(Venue(number, name, seats + random.randrange(20), random.random() < 0.7))
    home = content.add(None, "SectionPage", "Home", body="<p>Music, theatre and talks at Tern House.</p>")
    programme, news, visit = (content.add(home, "SectionPage", t) for t in ("What's on", "News", "Visit"))
    for title in ("Access", "Access scheme for artists", "Getting here", "Cafe and bar"):
        content.add(visit, "SectionPage", title, body=f"<p>{title}: ask at the front desk.</p>")
    for days, title in enumerate(
        ("The spring season is on sale", "New seats in the Studio", "Volunteers"), 1
    ):
        day = NOW.date() - timedelta(19 * days)
        content.add(news, "NewsPage", title, date=day, summary=f"{title}.", body="<p>More soon.</p>")
    _add_events(content, programme, random)
    return content


def _add_events(content: Content, parent: Page, random: Random) -> None:
    each = EVENTS // len(content.venues)
    slots = [(venue, day) for venue in content.venues for day in random.sample(SEASON, each)]
    random.shuffle(slots)
    titles = random.sample(list(map(" ".join, itertools.product(_MOODS.split(), _FORMS.split()))), len(slots))
    for (venue, day), title, code in zip(slots, titles, random.sample(range(100, 1000), EVENTS), strict=True):
        event = content.add(parent, "EventPage", title, code=f"TH-{code}", date=day, venue=venue.id)
        statuses: tuple[Status, ...] = ("live", "draft", "live + draft")
        event.remake(
            random.choices(statuses, (17, 2, 1))[0],
            price=random.choice(_PRICES),
            places=venue.seats - random.randrange(15),
            summary=f"An evening of {title.lower()}.",
            body=f"<p>Doors open at {random.choice((6, 7))} pm. <b>Latecomers</b> wait for a pause.</p>",
        )
