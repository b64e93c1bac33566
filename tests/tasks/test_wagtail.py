"""The jobs in the Wagtail admin: each solution passes, and each check fails on its own kind of mistake."""

import copy
import json

import pytest

from bimode.tasks import Outcome
from bimode.tasks.suites import load_suite
from bimode.tasks.wagtail.database import Changes, Key
from bimode.tasks.wagtail.task import WagtailTask, key
from tests.harness.agents.playing import run_episode

TASKS = {task.name: task for task in load_suite("wagtail")}
each_task = pytest.mark.parametrize("name", TASKS)


class Left:
    """What a solution left, to be spoiled and graded again."""

    def __init__(self, job, changes, answer, visits):
        self.job, self.before, self.after = job, changes.before, copy.deepcopy(changes.after)
        self.answer, self.visits = answer, visits

    def page(self, page):
        return self.after[key(page)]

    def new(self, kind, **like):
        added = (record for at, record in self.after.items() if at.kind == kind and at not in self.before)
        return next(record for record in added if like.items() <= record.items())

    def undo(self, at, field):
        self.after[at][field] = self.before[at][field]

    def rewrite(self, old, new):
        self.new("page")["body"] = self.new("page")["body"].replace(old, new)

    def say(self, **fields):
        self.answer = json.dumps(json.loads(self.answer) | fields)

    def failed(self):
        checks = self.job.grade(Changes(self.before, self.after), self.answer, self.visits)
        return [check for check in checks if not check.passed]


MISTAKES = {
    "reprice": {
        "prices": lambda it: it.undo(next(iter(it.job.prices)), "price"),
        "wording": lambda it: it.undo(next(iter(it.job.wording)), "body"),
    },
    "announce": {
        "published": lambda it: it.new("page").update(live=False),
        "promoted": lambda it: it.new("page").update(search_description=""),
        "slug-freed": lambda it: it.undo(key(it.job.other), "slug"),
        "document": lambda it: it.new("document").update(title="seating"),
        "featured": lambda it: it.undo(key(it.job.content.page("News")), "featured_page"),
        "image": lambda it: it.new("image").update(title="poster"),
        "image-described": lambda it: it.new("image").update(description="A poster"),
        "oldest-news-down": lambda it: it.undo(key(it.job.content.page("Volunteers")), "live"),
        "event": lambda it: it.new("page").update(event=None),
        "text": lambda it: it.rewrite("ul>", "ol>"),
        "formatting": lambda it: it.rewrite('id="6"', 'id="7"'),
    },
    "revert": {
        "edit-undone": lambda it: it.undo(key(it.job.page), list(it.job.restored)[1]),
        "title-tag": lambda it: it.page(it.job.page).update(seo_title="Hire"),
        "redirect": lambda it: it.new("redirect").update(is_permanent=1),
        "comment": lambda it: it.new("comment").update(contentpath="title"),
        "editor": lambda it: it.say(editor="Maren Okafor or Ines Duarte"),
    },
    "overbooked": {
        "event": lambda it: it.say(event="TH-1"),
        "places-over": lambda it: it.say(places_over=it.job.excess + 1),
        "read-submissions": lambda it: setattr(it, "visits", [v for v in it.visits if "forms" not in v.path]),
    },
    "relocate": {
        "moved": lambda it: it.undo(key(it.job.locked), "venue"),
        "places-cut": lambda it: it.page(it.job.large).update(places=10),
        "next-free-day": lambda it: it.undo(key(it.job.clashing), "date"),
        "summary": lambda it: it.page(it.job.terse).update(summary="An evening."),
        "locked-again": lambda it: it.page(it.job.locked).update(locked=False),
    },
    "festival": {
        "venue": lambda it: it.new("venue").update(step_free=0),
        "section": lambda it: it.new("page", model="sectionpage").update(parent=it.job.home.id),
        "line-up": lambda it: it.undo(key(it.job.events[1]), "parent"),
        "second-night": lambda it: it.new("page", model="eventpage").update(live=False),
        "form": lambda it: it.new("page", model="formpage")["form_fields"].reverse(),
        "password": lambda it: it.new("privacy setting").update(restriction_type="login"),
        "featured": lambda it: it.page(it.job.home).update(featured_page=it.job.old.id),
        "section-described": lambda it: it.new("page", model="sectionpage").update(search_description="-"),
        "old-page-down": lambda it: it.undo(key(it.job.old), "live"),
        "redirect": lambda it: it.new("redirect").update(is_permanent=0),
    },
}
COLLATERAL = (
    lambda it: it.page(it.job.content.page("Access")).update(draft={"title": "Acces"}),
    lambda it: it.after.pop(key(it.job.content.page("Getting here"))),
    lambda it: it.after[Key("venue", 1)].update(seats=999),
    lambda it: it.after.update({Key("page", 999): {"title": "Untitled", "model": "newspage"}}),
)


@each_task
@pytest.mark.slow
def test_the_solution_passes_in_a_heredoc_and_each_mistake_fails_only_its_own_check(name):
    graded = []

    class Watched(TASKS[name].job):
        __module__ = TASKS[name].job.__module__

        def grade(self, *left):
            graded.append((self, *left))
            return super().grade(*left)

    episode = run_episode({"agent": "reference"}, "heredoc", WagtailTask(Watched), seed=7)
    failed = [str(check) for check in episode.checks if not check.passed]
    what_happened = "\n".join([*(call.output for call in episode.calls), *failed])
    assert (episode.success, episode.flags) == (1, []), what_happened
    mistakes = [*MISTAKES[name].items(), *(("nothing-else-changed", each) for each in COLLATERAL)]
    assert {check for check, _ in mistakes} == {check.name for check in episode.checks}
    for check, spoil in mistakes:
        job, *left = graded[0]
        spoil(spoiled := Left(job, *left))
        assert [failed.name for failed in spoiled.failed()] == [check]


@pytest.mark.slow
def test_a_solution_passes_in_the_repl_too():
    """The jobs share their helpers, and the modes their runtime, so one job stands for all."""
    episode = run_episode({"agent": "reference"}, "repl", TASKS["overbooked"], seed=7)
    assert (episode.success, episode.flags) == (1, []), episode.calls[-1].output


BLUNT = """
await redirect(f"/book/{good['slug']}", good["booking_link"])
await visit(f"pages/{number}/revisions/{comparison.split('/')[-2].split('.')[0]}/revert/")
await page.get_by_role("tab", name="Promote").click()
await fill(seo_title=good["title"])
assert not await publish()
"""


@pytest.mark.slow
def test_going_back_to_the_revision_before_the_edit_loses_later_edits_and_fails():
    class Blunt(WagtailTask):
        def _solutions(self, given):
            (step,) = super()._solutions(given)["python"]
            return {"python": [step[: step.index("cut = ")] + BLUNT]}

    episode = run_episode({"agent": "reference"}, "heredoc", Blunt(TASKS["revert"].job), seed=7)
    failed = {check.name: check.detail for check in episode.checks if not check.passed}
    assert list(failed) == ["edit-undone", "comment", "nothing-else-changed"], episode.calls[-1].output
    assert "body should be" in failed["edit-undone"]


SLOW_EDITOR = """
await page.add_init_script("{ const later = setTimeout; setTimeout = (f, ms, ...rest) => "
                           "later(f, ms === 250 ? 1500 : ms, ...rest) }")
"""


@pytest.mark.slow
def test_announce_saves_its_last_link_however_late_the_editor_fills_the_form():
    class Hurried(WagtailTask):
        def _solutions(self, given):
            until_saved, _ = super()._solutions(given)["python"]
            return {"python": [SLOW_EDITOR + until_saved + "print(await page.input_value('#id_body'))"]}

    episode = run_episode({"agent": "reference"}, "heredoc", Hurried(TASKS["announce"].job), seed=7)
    assert '"DOCUMENT"' in episode.calls[-1].output


QUICK_STEPS = """await page.goto({url!r} + "pages/20/edit/")
await page.settle()
for fields in ("id_date", "id_code"), ("id_date",):
    await page.evaluate("ids => ids.forEach((id) => document.getElementById(id).focus())", fields)
    await page.settle()
    print(await page.locator(".xdsoft_datetimepicker:visible").count(), end=" ")
await page.goto({url!r} + "pages/add/centre/sectionpage/3/")
await page.settle()
await page.fill("#id_title", "Late Nights")
soon = "new Promise((done) => setTimeout(() => done(id_slug.value), 20))"
print(await page.evaluate("id_title.blur(), " + soon))"""


@pytest.mark.slow
def test_neither_the_date_picker_nor_the_slug_lags_behind_a_quick_step():
    class Hurried(WagtailTask):
        def _solutions(self, given):
            return {"python": [QUICK_STEPS.format(url=given["start_url"])]}

    episode = run_episode({"agent": "reference"}, "heredoc", Hurried(TASKS["relocate"].job), seed=1)
    assert episode.calls[-1].output.startswith("0 1 late-nights")


UPLOADS = """await page.goto({start_url!r} + "pages/add/centre/newspage/3/")
await page.get_by_role("button", name="Choose an image").click()
await page.get_by_role("dialog").get_by_role("tab", name="Upload").click()
await page.get_by_role("dialog").locator("input[type=file]").set_input_files({poster!r})
await page.settle()
titles = [await page.get_by_role("dialog").get_by_role("textbox", name="Title").input_value()]
await page.goto({start_url!r} + "documents/add/")
await page.locator("input[type=file]").set_input_files({plan!r})
await page.settle()
print([*titles, await page.input_value("#id_title")])"""


@pytest.mark.slow
def test_an_upload_leaves_its_title_for_the_agent_to_fill_in():
    class Uploading(WagtailTask):
        def _solutions(self, given):
            return {"python": [UPLOADS.format(**given)]}

    episode = run_episode({"agent": "reference"}, "heredoc", Uploading(TASKS["announce"].job), seed=1)
    assert episode.calls[-1].output.startswith("['', '']")


@pytest.mark.slow
@each_task
def test_doing_nothing_fails_and_changes_nothing(name):
    with TASKS[name].setup(3) as instance:
        passed = {check.name for check in instance.check(Outcome("done")) if check.passed}
    assert passed - {"locked-again"} == {"nothing-else-changed"}


@each_task
def test_a_seed_fixes_the_content_and_no_two_events_share_a_room_on_a_day(name):
    job = TASKS[name].job
    assert job(1).content == job(1).content != job(2).content
    for seed in range(40):
        content = job(seed).content
        assert len({(event["venue"], event["date"]) for event in content.events()}) == len(content.events())
        seats = {venue.id: venue.seats for venue in content.venues}
        assert all(event["places"] <= seats[event["venue"]] for event in content.events())
