"""The site's kinds of page."""

from typing import Any

from django.db import models
from modelcluster.fields import ParentalKey
from wagtail.contrib.forms.models import AbstractForm, AbstractFormField
from wagtail.fields import RichTextField
from wagtail.models import Page

from bimode.tasks.wagtail.project import rules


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
    base_form_class = rules.SectionForm
    content_panels = (*Page.content_panels, "body", "featured_page")


class EventPage(Page):
    code = models.CharField(max_length=12)
    date = models.DateField(null=True)
    venue = models.ForeignKey(Venue, models.PROTECT, null=True)
    price = models.DecimalField("price in pounds", max_digits=6, decimal_places=2, null=True)
    places = models.PositiveIntegerField("places on sale", null=True)
    summary = models.CharField(max_length=200)
    body = RichTextField(blank=True)

    template = "page.html"
    base_form_class = rules.EventForm
    content_panels = (*Page.content_panels, "code", "date", "venue", "price", "places", "summary", "body")


class NewsPage(Page):
    date = models.DateField(null=True)
    summary = models.CharField(max_length=200)
    image = _optional("wagtailimages.Image")
    event = _optional("centre.EventPage")
    body = RichTextField()

    template = "page.html"
    base_form_class = rules.NewsForm
    content_panels = (*Page.content_panels, "date", "summary", "image", "event", "body")


class HirePage(Page):
    phone = models.CharField(max_length=30)
    email = models.EmailField()
    hours = models.CharField("office hours", max_length=80)
    booking_link = models.URLField()
    deposit = models.PositiveIntegerField("deposit in pounds", null=True)
    body = RichTextField(blank=True)

    template = "page.html"
    base_form_class = rules.HireForm
    content_panels = (*Page.content_panels, "phone", "email", "hours", "booking_link", "deposit", "body")


class FormField(AbstractFormField):
    page = ParentalKey("FormPage", on_delete=models.CASCADE, related_name="form_fields")


class FormPage(AbstractForm):
    template = landing_page_template = "page.html"
    base_form_class = rules.QuestionsForm
    content_panels = (*AbstractForm.content_panels, "form_fields")
