"""A run that is stopped, killed or starved of disk loses nothing, and buys nothing twice."""

import signal

import psutil
import pytest

from tests.harness.agents.model_server import ModelServer
from tests.harness.agents.playing import shell
from tests.harness.scheduler.kills import kill_repeatedly
from tests.harness.scheduler.study import PRICE, ended
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow

AT_THE_THIRD_EPISODE = """
import errno, glob, os, signal
def fsync(descriptor, real=os.fsync):
    if glob.glob("run/episodes/.*.tmp") and len(glob.glob("run/episodes/*.json")) == 2:
        os.ftruncate(descriptor, 100)
        {fault}
    real(descriptor)
os.fsync = fsync
"""


def test_a_run_killed_while_writing_and_resumed_twice_has_each_episode_once(study):
    kill = AT_THE_THIRD_EPISODE.format(fault="os.kill(os.getpid(), signal.SIGKILL)")
    ended(study.start("paid.toml", prelude=kill, real=True), -signal.SIGKILL)
    finished = study.episodes()
    assert len(finished) == 2

    said = study.run("paid.toml", "--jobs", 2)
    assert "4/4 done, 0 failed, $1.25 spent" in said
    after_one = study.episodes()
    assert "Resuming: 4 finished" in study.run("paid.toml")

    assert study.episodes() == after_one and len(after_one) == 4
    assert all(after_one[key] == episode for key, episode in finished.items())
    (attempt,) = study.attempts()
    assert (attempt.error_kind, attempt.cost_usd) == ("interrupted", PRICE) and attempt.brief
    assert len(study.bought()) == 5
    assert not list(study.out.glob("*/.*.tmp"))


def test_a_full_disk_gives_a_clear_error_and_earlier_episodes_still_open(study):
    full = AT_THE_THIRD_EPISODE.format(fault="raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))")
    said = ended(study.start("paid.toml", prelude=full), 1)
    assert "No space left on device" in said and "2 episodes kept" in said
    assert [episode.success for episode in study.episodes().values()] == [1, 1]
    assert len(study.bought()) == 3
    assert not study.leftovers()


def test_kills_at_random_moments_lose_and_repeat_nothing(study):
    kill_repeatedly(study, kills=3, seeds=5)


def test_ctrl_c_lets_a_paid_episode_end_and_a_second_run_cannot_write_the_folder(study):
    process = study.start_and_hold()
    assert "Another run is writing" in study.run("paid.toml", status=2)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in iter(process.stdout.readline, ""))
    study.hold.unlink()
    assert "Stopped at 3 of 4 episodes" in ended(process, 130)
    assert [episode.success for episode in study.episodes().values()] == [1, 1, 1]
    assert not study.leftovers()


def test_a_lost_worker_is_replaced_and_a_terminated_run_keeps_what_was_paid(study):
    process = study.start_and_hold()
    (worker,) = psutil.Process(process.pid).children()
    worker.kill()
    wait_until(lambda: study.attempts() and study.partials(), 180)
    process.terminate()
    ended(process, 143)
    dropped = [episode for episode in study.episodes().values() if episode.status == "error"]
    assert [(each.error_kind, each.cost_usd) for each in study.attempts() + dropped] == [
        ("worker-lost", PRICE),
        ("interrupted", PRICE),
    ]
    wait_until(lambda: not study.leftovers())


def test_the_cost_cap_starts_only_whole_pairs_and_a_resume_may_raise_it(study):
    words = ("paid.toml", "--seeds", "1-3", "--jobs", 2)
    assert "cost cap stopped the run at 2 of 6 episodes" in study.run(*words, "--max-cost", 0.9)
    assert sorted(study.bought()) == ["1 heredoc", "1 repl"]
    assert "cost cap stopped the run at 4 of 6 episodes" in study.run(*words, "--max-cost", 1)


STUCK = """
import os, signal
from bimode.harness.scheduler import worker_process
from bimode.tasks.declared import checks

def stuck(*arguments):
    open(os.environ["STUCK_FILE"], "w").close()
    return sum(range(10**12))  # C code that looks for no signal, and lets no other thread run.

checks._holds, worker_process.CLEAN_UP_S = stuck, 1
worker_process.main()
"""


def test_a_worker_that_is_stuck_in_a_check_does_not_outlive_a_killed_run(study):
    study.env["STUCK_FILE"] = str(stuck := study.folder / "stuck")
    prelude = f"from bimode.harness.scheduler import worker; worker.PROGRAM = ['-c', {STUCK!r}]"
    process = study.start("paid.toml", prelude=prelude)
    wait_until(stuck.exists, 180)
    (worker,) = psutil.Process(process.pid).children()
    process.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    wait_until(lambda: not study.leftovers())


def test_a_second_ctrl_c_during_a_request_drops_the_episode_without_a_traceback(study):
    asked = []
    with ModelServer(lambda seen: asked.append(seen) or (None if seen.outputs else shell("true"))) as server:
        model = ("--agent", "llm", "--model", "scripted", "--base-url", server.url)
        process = study.start("scripted.toml", *model, "--out", "run")
        wait_until(lambda: any(seen.outputs for seen in asked), 180)
        process.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in line for line in iter(process.stdout.readline, ""))
        process.send_signal(signal.SIGINT)
        ended(process, 130)
    (episode,) = study.episodes().values()
    assert (episode.error_kind, episode.model_calls, episode.tool_calls) == ("interrupted", 1, 1)
