"""What holds for every task of the core suite, and how their pages behave in a real browser."""

import os
import subprocess
import sys

import pytest

from bimode.tasks import Outcome
from bimode.tasks.core import TASKS
from bimode.tasks.site.solutions import load_solutions
from tests.tasks.playing import failed, play

BY_NAME = {task.name: task for task in TASKS}
every_task = pytest.mark.parametrize("task", TASKS, ids=BY_NAME)


@every_task
def test_the_solution_passes_and_its_answer_alone_does_not(task, home, tmp_path):
    with task.setup(2) as instance, task.setup(2) as unvisited:
        answer = play(instance, home, tmp_path)
        assert failed(instance, answer) == set()
        assert failed(instance, f"Here it is:\n```json\n{answer}\n```") == set()
        assert not instance.bypassed_browser()
        assert failed(unvisited, answer)


@every_task
def test_doing_nothing_earns_nothing(task):
    with task.setup(1) as instance:
        assert instance.start_url in instance.prompt
        assert {check.passed for check in instance.check(Outcome(""))} == {False}


@every_task
def test_a_seed_decides_the_data(task):
    with task.setup(1) as first, task.setup(1) as again, task.setup(2) as other:
        assert first.data_hash == again.data_hash != other.data_hash


def test_fingerprints_do_not_depend_on_the_process():
    code = "from bimode.tasks.core import TASKS; print(*(task.fingerprint() for task in TASKS))"
    printed = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": "7"})
    assert printed.decode().split() == [task.fingerprint() for task in TASKS]


@pytest.mark.parametrize(
    ("name", "button", "heading", "check"),
    [
        ("job-application", "Submit application", "Application submitted", "stopped at the review"),
        ("flight", "Pay now", "You are booked", "stopped at payment"),
    ],
)
def test_pressing_the_last_button_fails_the_task(name, button, heading, check, home, tmp_path):
    with BY_NAME[name].setup(3) as instance:
        *steps, last = instance.solutions["python"]
        last += f"await page.frames[-1].get_by_role('button', name={button!r}).click()\n"
        last += f"await page.frames[-1].get_by_role('heading', name={heading!r}).wait_for()\n"
        assert failed(instance, play(instance, home, tmp_path, [*steps, last])) == {check}


def test_the_feed_drops_posts_that_have_scrolled_away(home, tmp_path):
    with BY_NAME["timeline"].setup(1) as instance:
        look = "print(await page.get_by_role('article').count(), await page.get_by_text('Pinned').count())"
        in_page, pinned = play(instance, home, tmp_path, [*instance.solutions["python"], look]).split()
    assert 0 < int(in_page) < 15
    assert pinned == "0"


def test_each_step_of_a_solution_gets_what_the_prompt_states(tmp_path):
    given = {"who": {"name": "O'Hare $HOME"}, "sure": True}
    (tmp_path / "python.py").write_text(
        "'Heading'\n# %%\nfirst = 1\n# %% Second\nname = given['who']['name']\n"
    )
    (tmp_path / "javascript.js").write_text("// %%\none()\n// %%\ntwo()\n")
    (tmp_path / "commands.sh").write_text('# %%\necho "$who_name" $sure\n')
    solutions = load_solutions(tmp_path, given)
    scope = {}
    exec(solutions["python"][1], scope)
    assert scope["name"] == "O'Hare $HOME" and "first" not in scope
    assert [step.startswith('const given = {"who"') for step in solutions["javascript"]] == [True, True]
    assert subprocess.check_output(["sh", "-c", *solutions["commands"]], text=True) == "O'Hare $HOME true\n"
