"""Put a seed's content into the empty database, with its history, and log the editor in.

Publishing each page as the admin does would take ten times as long, so rows are written in bulk.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import signals
from django.test import Client
from wagtail.contrib.forms.models import FormSubmission
from wagtail.models import Locale, Page, PageLogEntry, Revision, Site
from wagtail.search.backends import get_search_backend

from bimode.tasks.wagtail.content import COLLEAGUES, ROOT, USER
from bimode.tasks.wagtail.project.models import FormField, Venue

Json = dict[str, Any]


def fill(content: Json, port: int) -> Client:
    """Returns a client that has the editor's session."""
    # These would index each row as it is saved.
    receivers, signals.post_save.receivers = signals.post_save.receivers, []
    with transaction.atomic():
        users = {name: _user(name) for name in (USER, *COLLEAGUES)}
        Venue.objects.bulk_create(Venue(**venue) for venue in content["venues"])
        pages = _save_pages(content["pages"], users)
        Site.objects.create(hostname="127.0.0.1", port=port, root_page=pages[0], is_default_site=True)
        for each in content["submissions"]:
            made = FormSubmission.objects.create(page_id=each["page"], form_data=each["data"])
            FormSubmission.objects.filter(pk=made.pk).update(submit_time=each["at"])
        by_model = defaultdict(list)
        for page in pages:
            by_model[type(page)].append(page)
        for model, some in by_model.items():
            get_search_backend().add_bulk(model, some)
    signals.post_save.receivers = receivers
    signals.post_save.sender_receivers_cache.clear()
    return _log_in(users[USER])


def _user(name: str) -> User:
    first, last = name.split()
    return User.objects.create(username=first.lower(), first_name=first, last_name=last, is_superuser=True)


def _save_pages(specs: list[Json], users: dict[str, User]) -> list[Page]:
    pages, locale = {ROOT: Page.objects.get(pk=ROOT)}, Locale.get_default()
    children, placed = Counter(spec["parent"] for spec in specs), Counter[int]()
    revisions: list[Revision] = []
    entries: list[PageLogEntry] = []
    for spec in specs:
        parent, history = pages[spec["parent"]], spec["revisions"]
        placed[parent.pk] += 1
        model = apps.get_model("centre", spec["model"])
        page = pages[spec["id"]] = model(
            content_type=ContentType.objects.get_for_model(model),
            id=spec["id"],
            pk=spec["id"],
            locale=locale,
            path=Page._get_path(parent.path, parent.depth + 1, placed[parent.pk]),
            depth=parent.depth + 1,
            numchild=children[spec["id"]],
            owner=users[history[0]["user"]],
            live=False,
        )
        for each in history:
            revisions.append(_revise(page, each, len(revisions) + 1, users[each["user"]]))
            entries += _log(page, revisions[-1], each)
        if page.live:
            _assign(page, [each for each in history if each["published"]][-1]["fields"])
        if spec["locked_by"]:
            page.locked, page.locked_by, page.locked_at = (
                True,
                users[spec["locked_by"]],
                entries[-1].timestamp,
            )
        page.set_url_path(parent)
        page.save_base(force_insert=(Page,))
        if hasattr(page, "form_fields"):
            page.form_fields.commit()
    Revision.objects.bulk_create(revisions)
    PageLogEntry.objects.bulk_create(entries)
    return list(pages.values())[1:]


def _assign(page: Page, fields: Json) -> None:
    for name, value in fields.items():
        if name == "form_fields":
            page.form_fields = [FormField(sort_order=n, **each) for n, each in enumerate(value)]
        else:
            field = page._meta.get_field(name)
            setattr(page, field.attname, field.to_python(value))


def _revise(page: Page, spec: Json, number: int, user: User) -> Revision:
    at = datetime.fromisoformat(spec["at"])
    _assign(page, spec["fields"])
    page.draft_title, page.has_unpublished_changes = page.title, not spec["published"]
    page.latest_revision_id, page.latest_revision_created_at = number, at
    if spec["published"]:
        page.live, page.live_revision_id, page.last_published_at = True, number, at
        page.first_published_at = page.first_published_at or at
    return Revision(
        id=number,
        content_type_id=page.content_type_id,
        base_content_type=page.get_base_content_type(),
        object_id=str(page.pk),
        object_str=page.title,
        created_at=at,
        user=user,
        content=page.serializable_data(),
    )


def _log(page: Page, revision: Revision, spec: Json) -> Iterator[PageLogEntry]:
    for action in ("wagtail.edit", "wagtail.publish")[: 1 + spec["published"]]:
        yield PageLogEntry(
            content_type_id=page.content_type_id,
            page_id=page.pk,
            label=page.title,
            action=action,
            timestamp=revision.created_at,
            user=revision.user,
            revision_id=revision.pk,
            content_changed=True,
        )


def _log_in(user: User) -> Client:
    client = Client(SERVER_NAME="127.0.0.1")
    client.force_login(user)
    name = settings.SESSION_COOKIE_NAME
    cookie = {"name": name, "value": client.cookies[name].value, "domain": "127.0.0.1", "path": "/"}
    cookie |= {"expires": -1, "httpOnly": True, "secure": False, "sameSite": "Lax"}
    (settings.FOLDER / "login.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))
    return client
