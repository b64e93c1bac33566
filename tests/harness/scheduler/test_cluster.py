"""A run on Ray comes out as a local one does."""

import shutil
import subprocess
import sys

import pytest

from bimode.runtime import chromium
from tests.harness.scheduler import two_nodes
from tests.harness.scheduler.study import ended
from tests.runtime.processes import wait_until

pytestmark = pytest.mark.slow

pytest.importorskip("ray")


@pytest.fixture
def cluster(study):
    study.env |= two_nodes.environment(study.temporary) | {"BIMODE_CHROMIUM": chromium.find()}
    command, pipe = [sys.executable, "-P", two_nodes.__file__], subprocess.PIPE
    with subprocess.Popen(command, env=study.env, stdin=pipe, stdout=pipe, text=True) as process:
        yield process


def outcomes(episodes):
    counts = ("status", "success", "answer", "rounds", "tool_calls", "control_calls")
    return {key: [getattr(episode, name) for name in counts] for key, episode in episodes.items()}


def test_two_nodes_with_one_killed_midway_give_the_outcomes_and_counts_of_a_local_run(study, cluster):
    words = ("scripted.toml", "--seeds", "1-4")
    study.run(*words, "--jobs", 2, "--out", "local")
    address, doomed = cluster.stdout.readline().split()

    study.hold.touch()
    process = study.start(*words, "--ray", address, "--out", "run")
    wait_until(lambda: process.poll() is not None or (study.out / "manifest.json").exists(), 120)
    shutil.rmtree(study.folder / "suite")  # The nodes must not need our disk.
    wait_until(lambda: process.poll() is not None or sum(p.seed > 2 for p in study.partials()) == 2, 180)
    print(file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "killed\n"
    study.hold.unlink()
    ended(process)

    episodes = study.episodes()
    assert outcomes(episodes) == outcomes(study.episodes("local"))
    assert [episode.success for episode in episodes.values()] == [1] * 8
    (lost,) = study.attempts()
    assert lost.error_kind == "worker-lost" and lost.node.endswith(doomed[:8])
    assert len({(key.seed, episode.node) for key, episode in episodes.items()}) == 4
