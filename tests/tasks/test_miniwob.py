"""MiniWoB++ pages are seeded, have no clock, and give one try."""

import csv
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from bimode.tasks import Outcome, SuiteError
from bimode.tasks.suites import load_suite, select
from tests.tasks.playing import failed, play

pytestmark = pytest.mark.skipif(find_spec("miniwob") is None, reason="needs the miniwob extra")

SUBMIT = 'await page.locator("#area button").last.click()'
WRONG_ACTIONS = {
    "choose-list": 'await page.get_by_role("combobox").select_option(label=await other("option"))\n' + SUBMIT,
    "click-button": 'await page.get_by_role("button", name=await other("button"), exact=True).first.click()',
    "click-checkboxes": 'await page.get_by_label(await other("label"), exact=True).check()\n' + SUBMIT,
    "click-dialog-2": 'await page.get_by_text("OK" if "Cancel" in query else "Cancel").click()',
    "click-link": 'await page.locator(".alink", has_text=await other(".alink")).first.click()',
    "click-option": 'await page.get_by_label(await other("label"), exact=True).check()\n' + SUBMIT,
    "click-test-2": 'await page.get_by_role("button", name="TWO").press("Enter")',
    **dict.fromkeys(
        ["enter-password", "enter-text", "login-user", "read-table", "simple-arithmetic"], SUBMIT
    ),
}
OTHER = """
query = await page.locator("#query").inner_text()
async def other(selector):
    texts = await page.locator(f"#area {selector}").all_inner_texts()
    return next(text.strip() for text in texts if text.strip() not in query)
"""


def task(name):
    return select(load_suite("miniwob"), [name])[0]


@pytest.mark.slow
def test_a_task_is_solved_through_both_modes(tmp_path):
    command = [Path(sys.executable).with_name("bimode"), "run", "--suite", "miniwob", "--agent", "reference"]
    subprocess.run([*command, "--tasks", "login-user", "--out", tmp_path / "run"], check=True)
    rows = csv.DictReader((tmp_path / "run" / "episodes.csv").read_text().splitlines())
    assert {row["arm"] for row in rows if float(row["success"]) == 1} == {"heredoc", "repl"}


@pytest.mark.parametrize("name", WRONG_ACTIONS)
def test_the_solution_passes(name, home, tmp_path):
    with task(name).setup(1) as instance:
        answer = play(instance, home, tmp_path, instance.solutions["python"])
        (check,) = instance.check(Outcome(answer))
    assert check.passed, check.detail


@pytest.mark.parametrize("name", WRONG_ACTIONS)
def test_a_wrong_action_ends_the_episode_and_fails(name, home, tmp_path):
    with task(name).setup(3) as instance:
        play(instance, home, tmp_path, [instance.solutions["python"][0] + OTHER + WRONG_ACTIONS[name]])
        (check,) = instance.check(Outcome("done"))
    assert not check.passed
    assert check.detail.startswith("raw reward")


def test_neither_a_reload_nor_a_spare_tab_gives_a_second_try(home, tmp_path):
    with task("click-test-2").setup(1) as instance:
        tries = f"""
spare = await page.context.new_page()
await spare.goto({instance.start_url!r})
for tab, name in ((page, "TWO"), (spare, "ONE")):
    await tab.get_by_role("button", name=name).press("Enter")
await page.reload()
print(await page.title())
"""
        assert play(instance, home, tmp_path, [instance.solutions["python"][0] + tries]) == "Episode ended"
        assert failed(instance, "done") == {"reward"}


def test_a_seed_fixes_the_problem_and_an_hour_does_not_end_it(home, tmp_path):
    queries = []
    for seed in (1, 1, 2):
        with task("login-user").setup(seed) as instance:
            code = f"""
await page.clock.install()
await page.goto({instance.start_url!r})
await page.clock.fast_forward("01:00:00")
print(await page.locator("#query").inner_text())
"""
            queries.append(play(instance, home, tmp_path, [code]))
            assert instance.check(Outcome("done"))[0].detail == "the page's episode never ended"
    assert queries[0] == queries[1] != queries[2]


def test_loading_the_suite_imports_neither_selenium_nor_gymnasium():
    code = "import sys, bimode.tasks.miniwob; sys.exit(bool({'selenium', 'gymnasium'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    from bimode.tasks.miniwob.task import find_tasks

    monkeypatch.setitem(sys.modules, "miniwob", None)
    with pytest.raises(SuiteError, match=r"make extra-miniwob.*pip install '\.\[miniwob\]'"):
        find_tasks()
