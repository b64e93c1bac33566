"""The site's house rules. They are written nowhere, so an editor meets them on publishing."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from wagtail.admin.forms import WagtailAdminPageForm
from wagtail.contrib.redirects.models import Redirect

MOST_NEWS = 3
Objections = Iterator[tuple[str, str]]
"""Each with the field at which it is shown."""


class EventForm(WagtailAdminPageForm):
    """Its rules hold for drafts too."""

    def clean(self) -> Any:
        data = super().clean()
        if not (venue := data.get("venue")):
            return data
        if (data.get("places") or 0) > venue.seats:
            self.add_error("places", f"{venue} has only {venue.seats} seats.")
        others = apps.get_model("centre.EventPage").objects.exclude(pk=self.instance.pk)
        if data.get("date") and (other := others.filter(venue=venue, date=data["date"]).first()):
            self.add_error("date", f"{venue} is taken on that day, by {other.title}.")
        return data


class _CheckedOnPublishing(WagtailAdminPageForm):
    def objections(self, data: dict[str, Any]) -> Objections:
        raise NotImplementedError

    def clean(self) -> Any:
        data = super().clean()
        if not self.is_deferred_validation and (first := next(self.objections(data), None)):
            self.add_error(*first)
        return data


class SectionForm(_CheckedOnPublishing):
    def objections(self, data: dict[str, Any]) -> Objections:
        if (featured := data.get("featured_page")) and not featured.search_description:
            yield "featured_page", "That page needs a description for search engines. Its title will do."


class NewsForm(_CheckedOnPublishing):
    def objections(self, data: dict[str, Any]) -> Objections:
        if (image := data.get("image")) and not image.description:
            yield "image", 'This image has no description. Give it the one word "Poster", under Images.'
        if type(self.instance).objects.live().exclude(pk=self.instance.pk).count() >= MOST_NEWS:
            yield "date", f"Only {MOST_NEWS} news pages may be live. Unpublish the one with the oldest date."


class HireForm(_CheckedOnPublishing):
    def objections(self, data: dict[str, Any]) -> Objections:
        live = type(self.instance).objects.filter(pk=self.instance.pk).first()
        if not live or data.get("booking_link") in (None, live.booking_link):
            return
        if not data.get("seo_title"):
            yield "booking_link", "A page with a new link needs a title tag. Use the page's title."
        path = f"/book/{self.instance.slug}"
        if not Redirect.objects.filter(old_path=path, redirect_link=data["booking_link"]).exists():
            yield (
                "booking_link",
                f"Leaflets give {path}. First add a temporary redirect from there to this link.",
            )


class QuestionsForm(_CheckedOnPublishing):
    def objections(self, data: dict[str, Any]) -> Objections:
        fields = self.formsets["form_fields"]
        if fields.is_valid() and "Consent" not in [
            each.cleaned_data["label"] for each in fields.ordered_forms
        ]:
            yield "title", "Every form must end with a checkbox labelled Consent."
