"""Write and publish a page, with rich text, an upload and chooser dialogs."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import timedelta
from io import BytesIO
from typing import Any

from bs4 import BeautifulSoup, Tag
from PIL import Image

from bimode.tasks.server import Visit
from bimode.tasks.task import Check
from bimode.tasks.wagtail.content import NOW
from bimode.tasks.wagtail.database import Changes
from bimode.tasks.wagtail.task import Job, key

_POSTER, _PLAN = "poster.gif", "seating.txt"
_POINTS = (
    "Bring your ticket",
    "Arrive by the quay gate",
    "No interval",
    "The bar stays open",
    "Ages 8 and up",
)


class Announce(Job):
    name = "announce"
    description = "Publish a news page with rich text, an uploaded image and chosen links"

    def plant(self) -> Mapping[str, Any]:
        self.event = self.random.choice(self.content.events())
        self.event.remake()
        # A GIF of one colour has the same bytes whatever compression library Pillow was built with.
        poster = BytesIO()
        Image.new("RGB", (600, 400), tuple(self.random.randbytes(3))).save(poster, "GIF")
        self.files[_POSTER] = poster.getvalue()
        self.files[_PLAN] = f"Rows A to {self.random.choice('FGHJK')} face the stage.\n".encode()
        slug = f"extra-seats-{self.event['code'].lower()}"
        notes = {"date": NOW.date(), "summary": "Not for publication.", "body": "<p>Ask the box office.</p>"}
        title = self.random.choice(("Notes for March", "Box office ideas", "To be decided"))
        self.other = self.content.add(self.content.page("News"), "NewsPage", title, **notes)
        self.other.remake("draft", slug=slug)
        return {
            "title": f"Extra seats for {self.event['title']}",
            "date": NOW.date() + timedelta(self.random.randrange(1, 6)),
            "summary": f"We have released {self.random.randrange(12, 40)} more seats.",
            "slug": slug,
            "search_description": f"More seats for {self.event['title']} at Tern House.",
            "poster": _POSTER,
            "image_title": f"{self.event['title']} poster",
            "code": self.event["code"],
            "heading": "Before you come",
            "sentence": "Seats are not reserved, so please read our access guide and the seating plan first.",
            "plan": _PLAN,
            "plan_title": f"{self.event['title']} seating",
            "plan_link": "seating plan",
            "bold": "not reserved",
            "link": "access guide",
            "points": self.random.sample(_POINTS, 3),
        }

    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]:
        given = self.given
        fields = {name: str(given[name]) for name in ("title", "date", "summary")}
        fields["model"] = "newspage"
        upload = {"title": given["image_title"], "file_hash": hashlib.sha1(self.files[_POSTER]).hexdigest()}
        page, image = changes.added("page", **fields), changes.added("image", **upload)
        body = BeautifulSoup(changes.after.get(page, {}).get("body", ""), "html.parser")
        blocks = [("h2", given["heading"]), ("p", given["sentence"]), *(("ul", p) for p in given["points"])]
        marks = [("b", given["bold"], None), ("a", given["link"], str(self.content.page("Access").id))]
        plan = changes.added("document", title=given["plan_title"])
        marks.append(("a", given["plan_link"], str(plan.id)))
        news = self.content.page("News")
        return [
            changes.check("published", {page: fields | {"live": True, "parent": news.id}}),
            changes.check("promoted", {page: {name: given[name] for name in ("slug", "search_description")}}),
            changes.check("slug-freed", {key(self.other): {"slug": f"{given['slug']}-old"}}),
            changes.check("document", {plan: {"title": given["plan_title"]}}),
            changes.check("featured", {key(news): {"featured_page": page.id}}),
            changes.check("image", {image: upload, page: {"image": image.id}}),
            changes.check("image-described", {image: {"description": "Poster"}}),
            changes.check("oldest-news-down", {key(self.content.page("Volunteers")): {"live": False}}),
            changes.check("event", {page: {"event": self.event.id}}),
            _same(
                "text", blocks, [(_kind(t), _text(t)) for t in body.select("h2, h3, h4, p, li") if _text(t)]
            ),
            _same("formatting", marks, [(t.name, _text(t), t.get("id")) for t in body.select("b, i, a")]),
        ]


def _kind(block: Tag) -> str:
    return block.parent.name if block.name == "li" and block.parent else block.name


def _text(tag: Tag) -> str:
    return " ".join(tag.get_text().split())


def _same(name: str, wanted: Sequence[object], found: Sequence[object]) -> Check:
    return Check(
        name, wanted == found, "" if wanted == found else f"the body needs {wanted}, and has {found}"
    )
