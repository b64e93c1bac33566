"""Add venues, a flat listing of events and one script to the admin, in the ways that Wagtail documents."""

from pathlib import Path

from wagtail import hooks
from wagtail.admin.ui.tables import Column
from wagtail.admin.viewsets.pages import PageListingViewSet
from wagtail.snippets.models import register_snippet

from bimode.tasks.wagtail.project.models import EventPage, Venue

register_snippet(Venue)


class Events(PageListingViewSet):
    model = EventPage
    icon = "date"
    menu_label = "Events"
    add_to_admin_menu = True

    def __init__(self) -> None:
        ours = [Column("code"), Column("date", sort_key="date"), Column("venue")]
        super().__init__("events", columns=[*PageListingViewSet.columns, *ours])


def script_against_races() -> str:
    return f"<script>{Path(__file__).with_name('races.js').read_text()}</script>"


hooks.register("register_admin_viewset", Events)
hooks.register("insert_global_admin_js", script_against_races)
