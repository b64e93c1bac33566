"""A suite file that starts a copy of an application for each episode."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from bimode.harness.cli.task_check import try_task
from bimode.harness.experiment import Experiment
from bimode.harness.scheduler.start_page import login_problem
from bimode.tasks import SetupError, SuiteError, application
from bimode.tasks.suites import load_suite, rehearse
from tests.harness.agents.playing import run_episode
from tests.runtime.processes import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/sqlite-web"
SERVE = 'echo "$BIMODE_APP_DIR" > "$BIMODE_APP_DIR/where"; echo $$ > pid; '
SERVE += 'python3 -m http.server --bind 127.0.0.1 --directory "$BIMODE_APP_DIR" $BIMODE_PORT'


def declare(folder, start, **more):
    task = {
        "name": "t",
        "prompt": "p",
        "start_url": "/",
        "checks": [{"answer": "a"}],
        "app": {"start": start},
    }
    (folder / "suite.yaml").write_text(json.dumps({"tasks": [task | more]}))
    return load_suite(str(folder / "suite.yaml"))[0]


def fetch(instance, name):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(instance.start_url + name) as response:
        return response.read().decode().strip()


def family(folder):
    leader = psutil.Process(int((folder / "pid").read_text()))
    return [leader, *leader.children(recursive=True)]


def gone(processes):
    return not any(map(application._lives, processes))


def test_copies_run_side_by_side_each_with_its_own_folder_and_leave_nothing(tmp_path):
    task = declare(tmp_path, SERVE, setup='echo $BIMODE_PORT > "$BIMODE_APP_DIR/port"')
    with task.setup(None) as one, task.setup(None) as other:
        folders, processes = {fetch(each, "where") for each in (one, other)}, family(tmp_path)
        assert f":{fetch(one, 'port')}/" in one.start_url != other.start_url
    assert len(folders) == 2 and not any(Path(each).exists() for each in folders) and gone(processes)
    assert not (task.exclusive or task.needs_network)


def test_one_that_ignores_the_request_to_end_is_killed(tmp_path, monkeypatch):
    with declare(tmp_path, f"trap '' TERM; {SERVE}").setup(None):
        processes = family(tmp_path)
        monkeypatch.setattr(application, "GRACE_S", 0.3)
    wait_until(lambda: gone(processes), timeout=10)


def test_it_ends_when_the_harness_is_killed(tmp_path):
    declare(tmp_path, SERVE)
    code = "from bimode.tasks import suites\nwith suites.load_suite('suite.yaml')[0].setup(None): input(1)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as harness:
        assert harness.stdout.read(1) == b"1"
        processes = family(tmp_path)
        harness.kill()
    wait_until(lambda: gone(processes))


@pytest.mark.parametrize(
    ("start", "seconds", "cause"),
    [("exit 3", 30, "exited with status 3"), ("sleep 99", 0.5, "did not answer at /")],
)
def test_one_that_does_not_start_shows_its_log_and_a_rehearsal_starts_none(tmp_path, start, seconds, cause):
    task = declare(tmp_path, f"echo no $((2+2))th table >&2; {start}", command_timeout=seconds)
    with rehearse(task, None) as instance:
        assert instance.start_url in instance.prompt
    with pytest.raises(SetupError, match=f"(?s){cause}.*no 4th table"), task.setup(None):
        pass


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"start_url": "http://127.0.0.1:8000/"}, "with app, start_url is a path"),
        ({"serve": "."}, "serve and app"),
        ({"app": {"start": "x", "login": "y"}, "login": "z"}, "login and app.login"),
        ({"app": {"start": "x", "ready": "health"}}, "app.ready: must be a path"),
    ],
)
def test_a_contradiction_is_named(tmp_path, more, cause):
    with pytest.raises(SuiteError, match=cause):
        declare(tmp_path, "x", **more)


@pytest.mark.slow
def test_the_example_logs_in_off_the_clock_and_its_solution_passes():
    (task,) = load_suite(str(EXAMPLE / "suite.toml"))
    episode = run_episode({"agent": "reference"}, "repl", task)
    assert (episode.success, episode.rounds) == (1, 1) and "sesame" not in episode.model_dump_json()


@pytest.mark.slow
def test_login_code_that_fails_or_gets_nowhere_is_found_with_no_model(tmp_path):
    text = (EXAMPLE / "suite.toml").read_text().replace("orders.py", str(EXAMPLE / "orders.py"))
    (tmp_path / "wrong.toml").write_text(text.replace('fill("open-sesame")', 'fill("shut")'))
    assert "still a login page" in login_problem(
        load_suite(str(tmp_path / "wrong.toml"))[0], None, Experiment()
    )
    task = declare(tmp_path, SERVE, app={"start": SERVE, "login": "1 / 0"})
    assert "The login code failed" in try_task(task, None, Experiment())[0].detail


@pytest.mark.slow
def test_a_suite_file_sets_the_wait_for_an_element_and_the_brief_says_so(tmp_path):
    task = declare(tmp_path, SERVE, element_timeout=0.25, solution="await page.click('#late')")
    episode = run_episode({"agent": "reference"}, task=task, seed=None)
    assert "Timeout 250ms exceeded" in episode.calls[0].output
    assert "waits up to 0.25 s for an element" in episode.brief
