"""Short ways to play one episode with a live agent."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from bimode.harness.agents import make_agent
from bimode.harness.agents.agent import Agent
from bimode.harness.episode.play import play
from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.record import Episode, Key
from bimode.tasks import Check, Instance
from tests.harness.agents.model_server import core_task

DUMMY_KEY = "dummy-key-0123456789"


@dataclass
class Errand:
    """A task with no site, whose answer is `42`."""

    prompt: str = "Say 42."
    origin: str | None = None
    parts: dict = field(default_factory=dict)
    """Other fields of its instance."""
    needs_network: bool = False
    name = "errand"

    def setup(self, seed):
        def check(outcome):
            return [Check("answer", outcome.answer == "42")]

        return nullcontext(
            replace(Instance(self.prompt, "about:blank", check, origin=self.origin), **self.parts)
        )


class Acting(Agent):
    """An agent that is a function of the running episode."""

    def __init__(self, act):
        self.play = act


def run_episode(player, arm="heredoc", task=None, seed=1, agent=None, save=None, **settings):
    """`player` is a Player's fields. `task` is a task, or the name of a core one."""
    task = core_task(task) if isinstance(task, str) else task or Errand()
    experiment = Experiment(players=(Player(**player),), **settings)
    job = experiment.job(Key(task.name, seed, 1, arm))
    return play(job, task, agent or make_agent(job.player, experiment), experiment, save)


def acted(act, arm="heredoc", task=None, **settings):
    return run_episode({"agent": "relay"}, arm, task, agent=Acting(act), **settings)


def run_shell(episode, command):
    return episode.call("shell", {"command": command}).output


def run_code(episode, code):
    return [episode.call(*call).output for call in episode.mode.script([code])][-1]


def llm(server, model="scripted", **more):
    return {"agent": "llm", "model": model, "base_url": server.url, **more}


def shell(command):
    return [("shell", {"command": command})]


def counts(episode, server):
    return {name: getattr(episode, name) for name in server.counts()}


def replay(recording, task=None, **settings):
    """The recording goes through JSON, as a stored one does."""
    experiment, task = Experiment(**settings), task or core_task(recording.task)
    stored = Episode.model_validate_json(recording.model_dump_json())
    job = replace(experiment.job(recording.key), recording=stored)
    return play(job, task, make_agent(job.player, experiment), experiment)
