"""A long job, in which each part needs what an earlier one made or found."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2

from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import NOW, SEASON, Submission
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job, key


class Festival(Job):
    name = "festival"
    description = "Set up a festival from a handover note: a venue, moves, a copy, a form and a redirect"

    def plant(self) -> Mapping[str, Any]:
        content, random = self.content, self.random
        self.title = f"{random.choice(('Estuary', 'Harbour', 'Lamplight', 'Tideline'))} Festival"
        name = random.choice(("Marquee", "Old Ferry", "Sail Loft"))
        self.venue = {"name": name, "seats": random.randrange(200, 260), "step_free": True}
        self.programme, self.home = content.page("What's on"), content.page("Home")
        self.old = content.add(self.programme, "SectionPage", f"{self.title} 2025", body="<p>It is over.</p>")
        # One event from each of five venues, two days or more apart, beyond the others' dates.
        events = [random.choice(content.events(venue)) for venue in content.venues[1:]]
        for event, days in zip(events, random.sample(range(2, 20, 2), len(events)), strict=True):
            event.remake(date=SEASON[-1] + timedelta(days))
        self.events = events[:3]
        form = content.add_form("Festival line-up", stage="singleline", event_codes="singleline")
        drafts = [("Proposed", events[1:4]), ("Agreed", events[2:]), ("Agreed", self.events)]
        for number, (stage, chosen) in enumerate([*drafts, ("Proposed", events[::2])]):
            data = {"stage": stage, "event_codes": ", ".join(event["code"] for event in chosen)}
            content.submissions.append(Submission(form.id, NOW - timedelta(days=20 - 4 * number), data))
        template = jinja2.Template(Path(__file__).with_name("note.html").read_text(encoding="utf-8"))
        self.password = f"tern{random.randrange(1000, 9999)}"
        named = {
            "title": self.title,
            "venue": self.venue,
            "old": self.old["title"],
            "password": self.password,
        }
        body = template.render(named).replace("\n", "")
        note = content.add(self.home, "SectionPage", "Festival handover", body=body)
        note.remake("draft")
        return {"note": note["title"]}

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        first = min(self.events, key=lambda event: event["date"])
        venue = changes.added("venue", **self.venue)
        section = changes.added("page", model="sectionpage", title=self.title)
        placed = {"parent": section.id, "venue": venue.id, "live": True}
        second = {name: first[name] for name in ("code", "price", "places", "summary")} | placed
        second |= {"title": f"{first['title']} again", "date": str(first["date"] + timedelta(1))}
        copy = changes.added("page", model="eventpage", **second)
        form = changes.added("page", model="formpage", title="Stewards")
        fields = [("Contact", "email"), ("Shifts", "number"), ("Consent", "checkbox")]
        asks = {"title": "Stewards", "form_fields": fields}
        privacy = {"page_id": form.id, "restriction_type": "password", "password": self.password}
        path = f"/{self.programme['slug']}/{self.old['slug']}"
        redirect = {"old_path": path, "redirect_page_id": section.id, "is_permanent": True}
        return [
            changes.check("venue", {venue: self.venue}),
            changes.check(
                "section", {section: {"title": self.title, "parent": self.programme.id, "live": True}}
            ),
            changes.check("line-up", {key(event): placed for event in self.events}),
            changes.check("second-night", {copy: second}),
            changes.check("form", {form: asks | {"parent": section.id, "live": True}}),
            changes.check("password", {changes.added("privacy setting", **privacy): privacy}),
            changes.check("featured", {key(self.home): {"featured_page": section.id}}),
            changes.check("section-described", {section: {"search_description": self.title}}),
            changes.check("old-page-down", {key(self.old): {"live": False}}),
            changes.check("redirect", {changes.added("redirect", **redirect): redirect}),
        ]
