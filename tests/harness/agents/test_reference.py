"""Each scripted solution passes through the REPL too. `bimode run --agent reference` tries any seeds."""

import pytest

from bimode.tasks.suites import load_suite
from tests.harness.agents.playing import run_episode


@pytest.mark.parametrize("task", load_suite("core"), ids=lambda task: task.name)
@pytest.mark.slow
def test_the_solution_passes_through_the_browser_alone(task):
    episode = run_episode({"agent": "reference"}, "repl", task, seed=7)
    assert (episode.success, episode.source, episode.flags) == (1, "scripted", [])
    assert episode.rounds == episode.tool_calls - 1
    assert episode.screenshot
