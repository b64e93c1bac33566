"""Short ways to play one episode with a live agent."""

from contextlib import nullcontext
from dataclasses import dataclass

from bimode.harness.agents import make_agent
from bimode.harness.config import Experiment, Player
from bimode.harness.play import play
from bimode.harness.record import Key, Manifest
from bimode.harness.store import RunFolder
from bimode.tasks import Check, Instance
from tests.harness.agents.model_server import core_task

DUMMY_KEY = "dummy-key-0123456789"


@dataclass
class Errand:
    """A task with no site, whose answer is `42`."""

    prompt: str = "Say 42."
    origin: str | None = None
    name = "errand"

    def setup(self, seed):
        def check(outcome):
            return [Check("answer", outcome.answer == "42")]

        return nullcontext(Instance(self.prompt, "about:blank", check, origin=self.origin))


def run_episode(slot, player, arm="heredoc", task=None, **settings):
    """`player` is a Player's fields. `task` is a task, or the name of a core one."""
    task = core_task(task) if isinstance(task, str) else task or Errand()
    experiment = Experiment(players=(Player(**player),), **settings)
    agent = make_agent(experiment.players[0], experiment)
    return play(Key(task.name, 1, 1, arm), task, agent, experiment, slot)


def llm(server, model="scripted", **more):
    return {"agent": "llm", "model": model, "base_url": server.url, **more}


def shell(command):
    return [("shell", {"command": command})]


def counts(episode, server):
    return {name: getattr(episode, name) for name in server.counts()}


def replay(slot, episode, folder):
    run = RunFolder(folder)
    run.write_manifest(Manifest(created="2026-01-01T00:00:00+00:00"))
    run.write_episode(episode)
    return run_episode(slot, {"agent": "replay", "recordings": str(folder)}, episode.arm, episode.task)
