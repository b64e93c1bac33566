"""A replay grades afresh, so it can fail."""

import os
from collections import defaultdict

import pytest

from bimode.harness.record import Key
from bimode.harness.sandbox import outside
from bimode.harness.scheduler.replay_schedule import BUNDLED
from bimode.harness.storage.folder import RunFolder
from bimode.tasks.site import SiteTask
from bimode.tasks.suites import load_suite
from bimode.tasks.wagtail.task import WagtailTask
from tests.harness.agents import playing

SUITES = ("core", "stateful", "wagtail")
BUNDLED_RUNS = dict.fromkeys(SUITES, "relay") | {"codex/core": "codex", "codex/wagtail": "codex"}
TASKS = {task.name: task for suite in SUITES for task in load_suite(suite)}


def replay(arm="heredoc", task=TASKS["mortgage"], **settings):
    return playing.replay(RunFolder(BUNDLED / "core").episode(Key(task.name, 1, 1, arm)), task, **settings)


@pytest.mark.parametrize("arm", ["heredoc", "repl"])
@pytest.mark.slow
def test_a_bundled_recording_passes_again(arm):
    episode = replay(arm)
    assert (episode.success, episode.source, episode.token_source) == (1, "replayed", "estimated")
    assert "relayed" in episode.flags
    assert episode.time_s == pytest.approx(episode.model_s + sum(call.duration_s for call in episode.calls))
    assert 0 < episode.exec_s < episode.time_s


@pytest.mark.slow
def test_it_fails_when_the_sites_data_have_changed():
    site = TASKS["mortgage"].site
    shifted = {"__init__": lambda self, seed: site.__init__(self, seed + 1), "folder": site.folder}
    episode = replay(task=SiteTask(type("Shifted", (site,), shifted)))
    assert episode.success == 0
    assert "diverged" in episode.flags
    assert "same-data" in [check.name for check in episode.checks if not check.passed]


@pytest.mark.slow
def test_it_fails_on_a_runtime_that_executes_nothing(tmp_path, monkeypatch):
    (tmp_path / "bimode-browser").write_text("#!/bin/sh\ncat >/dev/null\n")
    (tmp_path / "bimode-browser").chmod(0o755)
    monkeypatch.setattr(outside, "search_path", lambda: f"{tmp_path}:{os.defpath}")
    episode = replay(allow_read=[str(tmp_path)])
    assert (episode.success, episode.rounds) == (0, 0)
    assert episode.divergences[0].call == 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "agent"), BUNDLED_RUNS.items())
def test_the_recordings_were_made_with_todays_tasks_and_data(name, agent):
    """If this fails, a task has changed, and the recordings must be made again."""
    folder = RunFolder(BUNDLED / name)
    manifest = folder.manifest()
    assert manifest.tasks == {task.name: task.fingerprint() for task in load_suite(manifest.config["suite"])}
    assert sorted(each.key for each in folder.episodes(pytest.fail)) == sorted(manifest.plan)
    hashes = defaultdict(set)
    for recording in folder.episodes(pytest.fail):
        assert (recording.source, recording.agent) == ("live", agent)
        hashes[recording.task, recording.seed].add(recording.data_hash)
    for (task, seed), recorded in hashes.items():
        assert recorded == {data_hash(TASKS[task], seed)}


def data_hash(task, seed):
    if isinstance(task, WagtailTask):  # Setting one up would start a server, which takes seconds.
        return task.job(seed).data_hash()
    with task.setup(seed) as instance:
        return instance.data_hash
