"""Each scripted solution passes through the REPL too. `bimode run --agent reference` tries any seeds."""

import pytest

from bimode.harness.agents import make_agent
from bimode.harness.config import Experiment, Player
from bimode.harness.play import play
from bimode.harness.record import Key
from bimode.tasks.suites import load_suite


@pytest.mark.parametrize("task", load_suite("core"), ids=lambda task: task.name)
def test_the_solution_passes_through_the_browser_alone(task, slot):
    agent = make_agent(Player(agent="reference"), Experiment())
    episode = play(Key(task.name, 7, 1, "repl"), task, agent, Experiment(), slot)
    assert (episode.success, episode.source, episode.flags) == (1, "scripted", [])
    assert episode.rounds == episode.tool_calls - 1
    assert episode.screenshot
