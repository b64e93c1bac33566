"""Nothing outlives its episode, and a fault of the machine's is never scored."""

import os
import shlex
import shutil
import uuid
from contextlib import suppress

import psutil
import pytest

from bimode.base.errors import BimodeError
from bimode.harness.episode import faults
from bimode.tasks.suites import load_suite
from tests.harness.agents.playing import acted, run_code, run_episode, run_shell
from tests.harness.scheduler.study import kill_with_workers
from tests.programs import needs
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow

WORKER = "from bimode.harness.scheduler import worker_process as w; w.CLEAN_UP_S = 1; w.main()"
SHORT_CLEAN_UP = f"from bimode.harness.scheduler import worker; worker.PROGRAM = ['-c', {WORKER!r}]"


def running(word):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if word in " ".join(process.cmdline()):
                found.append(process)
    return found


def own_child(*words):
    """A process that this test has started, by the words of its command."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if all(word in " ".join(process.cmdline()) for word in words) and process.name() != "bwrap":
                return process
    raise LookupError(words)


@needs("tmux")
@pytest.mark.parametrize("no_sandbox", [False, True])
def test_a_repl_that_a_program_leaves_in_tmux_ends_with_the_episode(no_sandbox):
    mark = f"mark-{uuid.uuid4().hex}"
    script = (
        f"tmux new -d -s {mark} 'bimode-browser repl'; setsid sh -c 'sleep 600; : {mark}' & "
        "tmux ls | wc -l; echo 1 | bimode-browser python >/dev/null 2>&1; true"
    )
    for _ in range(2):
        player = {"agent": "command", "command": shlex.join(["sh", "-c", script])}
        assert run_episode(player, "repl", no_sandbox=no_sandbox).answer == "1"
        assert running(mark) == []


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_every_process_ends_when_bimode_and_its_workers_are_killed(study, flags):
    process = study.start_and_hold(*flags, prelude=SHORT_CLEAN_UP, real=True)
    started = psutil.Process(process.pid).children(recursive=True)
    assert {"sh", "chromium"} & {each.name() for each in started}
    kill_with_workers(process)

    def lives(each):
        with suppress(psutil.Error):
            return each.is_running() and each.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(lives, started)) and not study.leftovers(), 60)


@pytest.mark.parametrize(
    ("arm", "victim"),
    [
        ("heredoc", "--remote-debugging"),
        ("heredoc", "bimode.runtime.daemon"),
        ("heredoc", "sandbox.inside"),
        pytest.param("playwright-cli", "--remote-debugging", marks=needs("playwright-cli")),
    ],
)
def test_a_browser_that_is_killed_from_outside_is_an_error(arm, victim):
    def act(episode):
        own_child(victim).kill()
        if victim != "sandbox.inside":
            wait_until(lambda: episode.sandbox.browser_was_lost, 30)
        run_shell(episode, "true")
        raise AssertionError("The episode went on.")

    episode = acted(act, arm)
    assert (episode.error_kind, episode.success, episode.tool_calls) == ("runtime", None, 1)


def test_a_browser_that_is_killed_after_the_last_call_is_an_error_too():
    def act(episode):
        run_code(episode, "1")
        own_child("--remote-debugging").kill()
        wait_until(lambda: episode.sandbox.browser_was_lost, 30)
        return "42"

    assert acted(act).error_kind == "runtime"


@pytest.mark.parametrize(
    ("command", "status", "success"),
    [
        ("bimode-browser stop", "done", 1),
        ("echo 'import os; os.kill(os.getppid(), 9)' | bimode-browser python", "done", 1),
        ("kill $PPID", "done", 1),
        ("kill -9 $PPID", "limit", 0),
    ],
)
def test_what_the_agent_ends_by_itself_is_scored(command, status, success):
    episode = acted(lambda episode: run_shell(episode, command) and run_code(episode, "6 * 7") and "42")
    assert (episode.status, episode.success) == (status, success), episode.reason


def test_an_application_that_is_killed_is_an_error(tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[[tasks]]\nname = "a"\nprompt = "Say 42."\nstart_url = "/"\nchecks = [{ answer = "42" }]\n'
        'app.start = "exec python -m http.server --bind 127.0.0.1 $BIMODE_PORT"'
    )

    def act(episode):
        (app := own_child("http.server")).kill()
        wait_until(lambda: app.status() == psutil.STATUS_ZOMBIE, 30)
        return "I could not open it."

    episode = acted(act, task=load_suite(str(tmp_path / "suite.toml"))[0])
    assert (episode.error_kind, episode.success) == ("task-setup", None) and "ended during" in episode.reason


def test_a_disk_that_fills_during_an_episode_stops_the_run(monkeypatch):
    def act(episode):
        full = shutil.disk_usage(os.curdir)._replace(free=4096)
        monkeypatch.setattr(faults.shutil, "disk_usage", lambda path: full)
        return run_code(episode, "1")

    with pytest.raises(BimodeError, match="is full"):
        acted(act)
