"""Read what an editor could have changed from Wagtail's tables, and set it against what was wanted."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from bs4 import BeautifulSoup

from bimode.tasks.task import Check

_TABLES = {
    "venue": "SELECT * FROM centre_venue",
    "image": "SELECT id, title, description, file_hash, collection_id FROM wagtailimages_image",
    "document": "SELECT id, title FROM wagtaildocs_document",
    # Wagtail adds a redirect of its own when a page moves.
    "redirect": "SELECT * FROM wagtailredirects_redirect WHERE NOT automatically_created",
    "comment": "SELECT id, page_id, contentpath, text FROM wagtailcore_comment",
    "submission": "SELECT * FROM wagtailforms_formsubmission",
    "privacy setting": "SELECT * FROM wagtailcore_pageviewrestriction",
    "collection": "SELECT id, name FROM wagtailcore_collection",
    "site": "SELECT * FROM wagtailcore_site",
    "user": "SELECT id, username, email, password, is_active, is_superuser FROM auth_user",
    "group": "SELECT * FROM auth_group",
}
_PAGES = """
    SELECT page.id, page.title, page.live, page.locked, parent.id AS parent, kind.model,
           latest.content AS latest, published.content AS published
    FROM wagtailcore_page page
    JOIN django_content_type kind ON kind.id = page.content_type_id
    JOIN wagtailcore_page parent ON parent.path = substr(page.path, 1, length(page.path) - 4)
    LEFT JOIN wagtailcore_revision latest ON latest.id = page.latest_revision_id
    LEFT JOIN wagtailcore_revision published ON published.id = page.live_revision_id
"""
_BOOKKEEPING = frozenset(
    "pk path depth numchild translation_key locale latest_revision live has_unpublished_changes url_path "
    "first_published_at last_published_at live_revision expired locked locked_at locked_by draft_title "
    "content_type owner latest_revision_created_at alias_of wagtail_admin_comments".split()
)
_SHOWN = 5


class Key(NamedTuple):
    kind: str
    id: int


Record = dict[str, Any]
State = dict[Key, Record]
"""A page's record has its published fields, or its latest if it is not live. What a later draft would change
is under `draft`."""


def read_state(database: Path) -> State:
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        state = {Key("page", row["id"]): _page(row) for row in connection.execute(_PAGES)}
        for kind, query in _TABLES.items():
            state |= {Key(kind, row["id"]): dict(row) for row in connection.execute(query)}
    return state


def _page(row: sqlite3.Row) -> Record:
    latest = _fields(row["latest"])
    shown = _fields(row["published"]) if row["live"] else latest
    draft = {name: value for name, value in latest.items() if value != shown.get(name)}
    place = {name: row[name] for name in ("title", "model", "parent")}
    return place | shown | {"live": bool(row["live"]), "locked": bool(row["locked"]), "draft": draft}


def _fields(revision: str | None) -> Record:
    """Spelled so that opening a page and saving it changes nothing."""
    fields = {name: value for name, value in json.loads(revision or "{}").items() if name not in _BOOKKEEPING}
    if fields.get("price") is not None:
        fields["price"] = f"{Decimal(fields['price']):.2f}"
    if "body" in fields:
        body = BeautifulSoup(fields["body"] or "", "html.parser")
        for tag in body.find_all(True):
            del tag["data-block-key"]
        fields["body"] = str(body).replace("<p></p>", "")
    if "form_fields" in fields:
        fields["form_fields"] = [(each["label"], each["field_type"]) for each in fields["form_fields"]]
    return fields


class Changes:
    """The site before and after an episode. A change that no check has asked about is collateral."""

    def __init__(self, before: State, after: State) -> None:
        self.before, self.after = before, after
        self._asked: set[tuple[Key, str]] = set()
        self._claimed: set[Key] = set()

    def added(self, kind: str, **like: object) -> Key:
        """The new record that is most `like` this. If there is none, a key that nothing has."""
        new = [key for key in self.after if key.kind == kind and key not in {*self.before, *self._claimed}]
        new = [key for key in new if like.get("model") == self.after[key].get("model")]
        found = max(new, key=lambda key: -len(list(self._faults(key, like))), default=Key(kind, 0))
        self._claimed.add(found)
        return found

    def check(self, name: str, wanted: Mapping[Key, Mapping[str, object]]) -> Check:
        self._asked |= {(key, field) for key, fields in wanted.items() for field in fields}
        return _check(name, [fault for key, fields in wanted.items() for fault in self._faults(key, fields)])

    def collateral(self) -> Check:
        """Call it last."""
        faults = [f"{self._name(key)} was deleted" for key in self.before if key not in self.after]
        for key, record in self.after.items():
            if key in self.before:
                kept = {name: old for name, old in self.before[key].items() if (key, name) not in self._asked}
                faults += self._faults(key, kept)
            elif key not in self._claimed:
                faults.append(f"{self._name(key)} was added")
            elif record.get("draft"):
                faults += self._faults(key, {"draft": {}})
        return _check("nothing-else-changed", faults)

    def _faults(self, key: Key, wanted: Mapping[str, object]) -> Iterator[str]:
        if key not in self.after:
            yield f"{self._name(key)} is gone" if key in self.before else f"there is no new {key.kind}"
            return
        for name, value in wanted.items():
            if (found := self.after[key].get(name)) != value:
                yield f"{self._name(key)}: {name} should be {value!r}, and is {found!r}"

    def _name(self, key: Key) -> str:
        record = self.before.get(key) or self.after[key]
        return f"{key.kind} {record.get('title') or record.get('name') or key.id!r}"


def _check(name: str, faults: list[str]) -> Check:
    more = f"; and {len(faults) - _SHOWN} more" if len(faults) > _SHOWN else ""
    return Check(name, not faults, "; ".join(faults[:_SHOWN]) + more)
