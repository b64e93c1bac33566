"""The label under which the site's tables are named."""

from django.apps import AppConfig


class Centre(AppConfig):
    name = __package__
    label = "centre"
