"""Find the edit that broke a page, and undo that one alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from bimode.tasks.answers import names_only
from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import COLLEAGUES, Page
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job, key

_HOST = "rooms.ternhouse.example"
_TERMS = "<p>A <b>steward</b> must be present throughout.</p>"
_PLAIN = ("phone", "email", "hours", "deposit")


class Revert(Job):
    name = "revert"
    description = "Find in a page's history the edit that broke it, and undo only that"

    def plant(self) -> Mapping[str, Any]:
        section = self.content.add(self.content.page("Visit"), "SectionPage", "Room hire")
        pages = []
        for venue in self.content.venues:
            first = {name: self._value(name, 0) for name in (*_PLAIN, "body", "booking_link")}
            pages.append(self.content.add(section, "HirePage", f"Hire the {venue.name}", **first))
        self.page = self.random.choice(pages)
        also, *others = self.random.sample(_PLAIN, len(_PLAIN))
        for page in pages:
            earlier = [
                ["booking_link"],
                [also],
                *([name] for name in self.random.sample([*others, "body"], 3)),
            ]
            self._edit(page, self.random.sample(earlier, len(earlier)))
            if page is self.page:
                self._break(also)
            later_edits = [[self.random.choice(others)] for _ in range(self.random.randrange(5, 9))]
            for fields in later_edits[::3]:
                fields.append("body")
            self._edit(page, later_edits)
        self.restored["body"] = self.page["body"].replace("</p>", f"</p>{_TERMS}", 1)
        for page in [self.page, self.random.choice([page for page in pages if page is not self.page])]:
            pending = {others[0]: self._value(others[0], len(page.revisions))}
            page.edit(self.random.choice(COLLEAGUES), published=False, **pending)
        return {"section": section["title"], "host": _HOST, "comment": "Mended. Please try the link."}

    def _edit(self, page: Page, edits: Sequence[Sequence[str]]) -> None:
        for names in edits:
            changes = {name: self._value(name, len(page.revisions)) for name in names}
            if "body" in changes and _TERMS not in page["body"]:
                changes["body"] = changes["body"].replace(_TERMS, "")
            page.edit(self.random.choice(COLLEAGUES), **changes)

    def _break(self, also: str) -> None:
        self.culprit = self.random.choice(COLLEAGUES)
        self.restored = {name: self.page[name] for name in ("booking_link", also)}
        self.page.edit(
            self.culprit,
            booking_link=f"https://staging.{_HOST}/hire/{self.random.randrange(100, 999)}",
            body=self.page["body"].replace(_TERMS, ""),
            **{also: self._value(also, len(self.page.revisions))},
        )

    def _value(self, name: str, number: int) -> Any:
        """Each differs from that of any other `number`."""
        figure = 10 * self.random.randrange(10, 99) + 1000 * number
        notice = f"<p>Please give {7 + number} days of notice.</p>"
        return {
            "phone": f"01632 96{number:02}{figure % 89 + 10}",
            "email": f"hire{figure}@ternhouse.example",
            "hours": f"Weekdays from 9:{3 * number:02} to 17:00",
            "deposit": 100 + 15 * number,
            "body": f"<p>The room is let by the half day.</p>{_TERMS}{notice}",
            "booking_link": f"https://{_HOST}/hire/{figure}",
        }[name]

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        named = names_only(answer, "editor", self.culprit, "|".join(COLLEAGUES))
        comment = {"page_id": self.page.id, "contentpath": "booking_link", "text": self.given["comment"]}
        leaflets = {"old_path": f"/book/{self.page['slug']}", "redirect_link": self.restored["booking_link"]}
        return [
            changes.check("edit-undone", {key(self.page): self.restored | {"live": True}}),
            changes.check("title-tag", {key(self.page): {"seo_title": self.page["title"]}}),
            changes.check(
                "redirect", {changes.added("redirect", **leaflets): leaflets | {"is_permanent": False}}
            ),
            changes.check("comment", {changes.added("comment", **comment): comment}),
            Check("editor", named, "" if named else f"it was {self.culprit}"),
        ]
