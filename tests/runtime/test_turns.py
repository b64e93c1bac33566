"""Rounds that are sent to one space at once take turns."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.modes.driving import browser, printed


@contextmanager
def at_work(env, first=""):
    """A round that has begun, and goes on until the block ends."""
    code = f"{first}\nimport asyncio\nprint('begun', flush=True)\nawait asyncio.sleep(100)"
    with subprocess.Popen(
        ["bimode-browser", "python"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as call:
        call.stdin.write(code.encode())
        call.stdin.close()
        assert call.stdout.readline() == b"begun\n"
        yield
        call.kill()


@pytest.mark.parametrize("chooses", [False, True])
def test_each_of_several_calls_reads_its_own_page(env, site, chooses):
    """With `chooses`, they start in different spaces and meet in the one that their code names."""

    def call(number):
        url, space = site.add(f"<title>{number}</title>"), env["BIMODE_SPACE"]
        code = f"await task_spaces.use_or_create({space!r})\nawait page.goto({url!r})\n"
        start = f"{space} {number}" if chooses else space
        title = printed(
            env | {"BIMODE_SPACE": start},
            f"{code}await page.wait_for_timeout(200)\nprint(await page.title())",
        )
        if chooses:
            printed(env, f"await task_spaces.close({start!r})")
        return title

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(call, range(3))) == ["0", "1", "2"]


def test_a_call_whose_turn_does_not_come_is_not_run_and_says_why(env, tmp_path):
    with at_work(env):
        late = browser(env, "python", "--timeout=0.3", code="open('ran', 'w')", cwd=tmp_path)
    assert late.returncode == 124 and "another call is still at work" in late.stderr
    assert printed(env, "1 + 1") == "2" and not (tmp_path / "ran").exists()


def test_a_round_that_has_left_a_space_does_not_hold_it(env):
    elsewhere = f"{env['BIMODE_SPACE']} too"
    with at_work(env, f"await task_spaces.use_or_create({elsewhere!r})"):
        assert browser(env, "python", "--timeout=20", code="1 + 1").stdout == "2\n"
    printed(env, f"await task_spaces.close({elsewhere!r})")


def test_a_call_that_the_code_itself_makes_is_part_of_its_turn(env):
    code = "import subprocess\nsubprocess.run(['bimode-browser', 'url', '--timeout=20']).returncode"
    assert printed(env, code) == "about:blank\n0"
