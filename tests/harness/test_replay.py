"""A replay grades afresh, so it can fail."""

import pytest

from bimode.harness.agents import make_agent
from bimode.harness.agents.replay import BUNDLED
from bimode.harness.arms import find_arm
from bimode.harness.config import Experiment, Player
from bimode.harness.play import play
from bimode.harness.record import Key
from bimode.harness.store import RunFolder
from bimode.tasks.site import SiteTask
from bimode.tasks.suites import load_suite

TASKS = {task.name: task for suite in ("core", "stateful") for task in load_suite(suite)}


def replay(slot, arm="heredoc", task=TASKS["timeline"]):
    return play(Key("timeline", 1, 1, arm), task, make_agent(Player(), Experiment()), Experiment(), slot)


@pytest.mark.parametrize("arm", ["heredoc", "repl"])
def test_a_bundled_recording_passes_again(slot, arm):
    episode = replay(slot, arm)
    assert (episode.success, episode.source, episode.token_source) == (1, "replayed", "estimated")
    assert "relayed" in episode.flags
    assert episode.time_s == pytest.approx(episode.model_s + sum(call.duration_s for call in episode.calls))
    assert 0 < episode.exec_s < episode.time_s


def test_it_fails_when_the_sites_data_have_changed(slot):
    site = TASKS["timeline"].site
    shifted = {"__init__": lambda self, seed: site.__init__(self, seed + 1), "folder": site.folder}
    episode = replay(slot, task=SiteTask(type("Shifted", (site,), shifted)))
    assert episode.success == 0
    assert "diverged" in episode.flags
    assert "same-data" in [check.name for check in episode.checks if not check.passed]


def test_it_fails_on_a_runtime_that_executes_nothing(slot, tmp_path, monkeypatch):
    (tmp_path / "bimode-browser").write_text("#!/bin/sh\ncat >/dev/null\n")
    (tmp_path / "bimode-browser").chmod(0o755)
    monkeypatch.setitem(slot.env, "PATH", f"{tmp_path}:{slot.env['PATH']}")
    episode = replay(slot)
    assert (episode.success, episode.rounds) == (0, 0)
    assert episode.divergences[0].call == 0


@pytest.mark.parametrize("suite", ["core", "stateful"])
def test_the_recordings_were_made_with_todays_briefs_and_data(suite):
    """If this fails, what the agent sees has changed, and the recordings must be made again."""
    folder = RunFolder(BUNDLED / suite)
    manifest = folder.manifest()
    assert manifest.briefs == {arm: find_arm(arm, Experiment()).brief_hash() for arm in manifest.briefs}
    assert manifest.tasks == {task.name: task.fingerprint() for task in load_suite(suite)}
    assert sorted(each.key for each in folder.episodes(pytest.fail)) == sorted(manifest.plan)
    for recording in folder.episodes(pytest.fail):
        assert (recording.source, recording.agent) == ("live", "relay")
        with TASKS[recording.task].setup(recording.seed) as instance:
            assert instance.data_hash == recording.data_hash
