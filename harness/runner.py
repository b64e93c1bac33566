"""Plan a run and play it."""

import random
import sys
from pathlib import Path

from bimode.tasks.suites import load_suite, select

from .agents import make_agent
from .agents.replay import Replay
from .arms import find_arm
from .config import Experiment
from .errors import UsageError
from .manifest import describe
from .play import play
from .record import Key
from .slot import Slot
from .store import RunFolder


def run(experiment: Experiment, out: Path) -> None:
    tasks = {
        task.name: task for task in select(load_suite(experiment.suite, experiment.level), experiment.tasks)
    }
    (player,) = experiment.players
    agents = {
        arm: make_agent(find_arm(arm, experiment).played_by(player), experiment) for arm in experiment.arms
    }
    if isinstance(first := agents[experiment.arms[0]], Replay):
        plan = [
            key
            for key in first.recorded()
            if key.task in tasks
            and key.arm in agents
            and (not experiment.seeds or key.seed in experiment.seeds)
        ]
    else:
        plan = [
            Key(name, seed, repeat, arm)
            for name, task in tasks.items()
            for seed in ((experiment.seeds or (1,)) if task.seeded else (None,))
            for repeat in range(1, experiment.repeats + 1)
            for arm in experiment.arms
        ]
    if not plan:
        raise UsageError("Nothing has been recorded for these tasks, arms and seeds.")
    random.Random(0).shuffle(plan)
    folder = RunFolder(out)
    folder.write_manifest(describe(experiment, list(tasks.values()), plan))
    with Slot() as slot:
        for number, key in enumerate(plan, 1):
            if not folder.episode_path(key).exists():
                episode = play(key, tasks[key.task], agents[key.arm], experiment, slot)
                folder.write_episode(episode)
                outcome = episode.reason or ("passed" if episode.success else "failed")
                print(
                    f"[{number}/{len(plan)}] {key.task} seed {key.seed} {key.arm}: {outcome}", file=sys.stderr
                )
