"""The site's kinds of page, and its rules for an event."""

from typing import Any

from django.db import models
from modelcluster.fields import ParentalKey
from wagtail.admin.forms import WagtailAdminPageForm
from wagtail.contrib.forms.models import AbstractForm, AbstractFormField
from wagtail.fields import RichTextField
from wagtail.models import Page


def _optional(model: str) -> Any:
    return models.ForeignKey(model, models.SET_NULL, null=True, blank=True, related_name="+")


class Venue(models.Model):
    name = models.CharField(max_length=80)
    seats = models.PositiveIntegerField()
    step_free = models.BooleanField("step-free access", default=False)

    def __str__(self) -> str:
        return str(self.name)


class SectionPage(Page):
    body = RichTextField(blank=True)
    featured_page = _optional("wagtailcore.Page")

    template = "page.html"
    content_panels = (*Page.content_panels, "body", "featured_page")


class EventForm(WagtailAdminPageForm):
    def clean(self) -> Any:
        data = super().clean()
        if not (venue := data.get("venue")):
            return data
        if (data.get("places") or 0) > venue.seats:
            self.add_error("places", f"{venue} has only {venue.seats} seats.")
        others = EventPage.objects.exclude(pk=self.instance.pk)
        if data.get("date") and (other := others.filter(venue=venue, date=data["date"]).first()):
            self.add_error("date", f"{venue} is taken on that day, by {other.title}.")
        return data


class EventPage(Page):
    code = models.CharField(max_length=12)
    date = models.DateField(null=True)
    venue = models.ForeignKey(Venue, models.PROTECT, null=True)
    price = models.DecimalField("price in pounds", max_digits=6, decimal_places=2, null=True)
    places = models.PositiveIntegerField("places on sale", null=True)
    summary = models.CharField(max_length=200)
    body = RichTextField(blank=True)

    template = "page.html"
    base_form_class = EventForm
    content_panels = (*Page.content_panels, "code", "date", "venue", "price", "places", "summary", "body")


class NewsPage(Page):
    date = models.DateField(null=True)
    summary = models.CharField(max_length=200)
    image = _optional("wagtailimages.Image")
    event = _optional("centre.EventPage")
    body = RichTextField()

    template = "page.html"
    content_panels = (*Page.content_panels, "date", "summary", "image", "event", "body")


class HirePage(Page):
    phone = models.CharField(max_length=30)
    email = models.EmailField()
    hours = models.CharField("office hours", max_length=80)
    booking_link = models.URLField()
    deposit = models.PositiveIntegerField("deposit in pounds", null=True)
    body = RichTextField(blank=True)

    template = "page.html"
    content_panels = (*Page.content_panels, "phone", "email", "hours", "booking_link", "deposit", "body")


class FormField(AbstractFormField):
    page = ParentalKey("FormPage", on_delete=models.CASCADE, related_name="form_fields")


class FormPage(AbstractForm):
    template = landing_page_template = "page.html"
    content_panels = (*AbstractForm.content_panels, "form_fields")
