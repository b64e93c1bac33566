"""Decide which episodes a run has, and in what order."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product, zip_longest

from bimode.tasks import Task
from bimode.tasks.suites import load_suite, select

from ..agents.replay import Replay
from ..config import Experiment
from ..errors import UsageError
from ..record import Episode, Key
from .resolve import WITHOUT_A_MODEL

MAX_EPISODES = 200_000
MAX_LINES = 10

Pair = list[Key]
"""One player's episodes on one task, seed and repeat: one for each arm, in the order of play."""


@dataclass
class Plan:
    experiment: Experiment
    tasks: dict[str, Task]
    pairs: list[Pair]
    replay: Replay | None = None
    recorded_as: dict[Key, Key] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def keys(self) -> list[Key]:
        return [key for pair in self.pairs for key in pair]

    def is_paid(self) -> bool:
        """Whether an episode that is dropped halfway may have cost money."""
        return any(player.agent not in WITHOUT_A_MODEL for player in self.experiment.players)

    def recording(self, key: Key) -> Episode | None:
        return self.replay.recording(self.recorded_as[key]) if self.replay else None


def make_plan(experiment: Experiment) -> Plan:
    suite = select(load_suite(experiment.suite, experiment.level), experiment.tasks)
    tasks = {task.name: task for task in suite}
    if experiment.players[0].agent == "replay":
        return _plan_replay(experiment, tasks)
    seeds = experiment.seeds or (1,)
    instances = sum(len(seeds) if task.seeded else 1 for task in suite)
    _check_size(instances * experiment.repeats * len(experiment.arms) * len(experiment.players))
    keys = [
        Key(task.name, seed, repeat, arm, player.name)
        for task, repeat in product(suite, range(1, experiment.repeats + 1))
        for seed in (seeds if task.seeded else (None,))
        for player, arm in product(experiment.players, experiment.arms)
    ]
    plan = Plan(experiment, tasks, interleave(keys, experiment.order_seed))
    if len(seeds) > 1 and (fixed := [task.name for task in suite if not task.seeded]):
        names = ", ".join(fixed[:MAX_LINES]) + (" and more" if len(fixed) > MAX_LINES else "")
        plan.notes.append(f"These tasks have no seeds, so only --repeats plays them again: {names}.")
    return plan


def _check_size(episodes: int) -> None:
    if episodes > MAX_EPISODES:
        raise UsageError(
            f"That is {episodes:,} episodes, and a run takes at most {MAX_EPISODES:,}. Split it."
        )


def interleave(keys: Iterable[Key], seed: int) -> list[Pair]:
    """Go round the tasks in turn, so that a run which stops early has covered them evenly."""
    chance = random.Random(seed)
    streams: dict[tuple[str, str], dict[tuple[int, int], Pair]] = defaultdict(lambda: defaultdict(list))
    for key in keys:
        streams[key.task, key.player][key.repeat, key.seed or 0].append(key)
    led: Counter[tuple[str, ...]] = Counter()
    pairs = []
    for turn in zip_longest(*([stream[at] for at in sorted(stream)] for stream in streams.values())):
        present = [pair for pair in turn if pair]
        chance.shuffle(present)
        for pair in present:
            chance.shuffle(pair)
            first = min(pair, key=lambda key: (led[key.task, key.player, key.arm], led[(key.arm,)]))
            led.update([(first.task, first.player, first.arm), (first.arm,)])
            pairs.append([first, *(key for key in pair if key != first)])
    return pairs


def _plan_replay(experiment: Experiment, tasks: dict[str, Task]) -> Plan:
    replay = Replay(experiment.players[0], experiment)
    recorded = replay.recorded()
    in_suite = [key for key in recorded if key.task in tasks]
    chosen = [
        key
        for key in in_suite
        if key.arm in experiment.arms and (not experiment.seeds or key.seed in (None, *experiment.seeds))
    ]
    if not chosen:
        there = "".join(f"\n  {line}" for line in _listed(in_suite or recorded)) or " nothing."
        raise UsageError(
            "Nothing has been recorded for these tasks, arms and seeds. To play them, choose an --agent. "
            f"Recorded:{there}"
        )
    _check_size(len(chosen) * experiment.repeats)
    stride = max(key.repeat for key in chosen)
    recorded_as = {
        key._replace(repeat=key.repeat + again * stride): key
        for key, again in product(chosen, range(experiment.repeats))
    }
    played = {key.task for key in chosen}
    kept = {name: task for name, task in tasks.items() if name in played}
    plan = Plan(experiment, kept, interleave(recorded_as, experiment.order_seed), replay, recorded_as)
    # Another run's suite may have many tasks that it never set out to play.
    asked = kept if experiment.players[0].recordings and not experiment.tasks else tasks
    if missing := _not_recorded(experiment, asked, chosen):
        plan.notes.append("\n  ".join(["Asked for but not recorded, so left out:", *_listed(missing)]))
    if experiment.repeats > 1:
        plan.notes.append("Repeats of a recording repeat its decisions: they add evidence on tool time only.")
    return plan


def _not_recorded(experiment: Experiment, tasks: dict[str, Task], chosen: list[Key]) -> list[Key]:
    have = {(key.task, key.seed, key.arm, key.player) for key in chosen}
    seeds: dict[str, set[int | None]] = defaultdict(set)
    for key in chosen:
        seeds[key.task].add(key.seed)
    return [
        Key(name, seed, 1, arm, player)
        for (name, task), player in product(tasks.items(), sorted({key.player for key in chosen}))
        for seed in (task.seeded and experiment.seeds) or seeds[name] or [None]
        for arm in experiment.arms
        if (name, seed, arm, player) not in have
    ]


def _listed(keys: Sequence[Key]) -> list[str]:
    """A line for each arm and set of seeds, with the tasks that share them."""
    seeds: dict[tuple[str, str], set[int]] = defaultdict(set)
    for key in keys:
        arm = f"{key.arm} ({key.player})" if key.player else key.arm
        seeds[arm, key.task].update([] if key.seed is None else [key.seed])
    tasks = defaultdict(list)
    for (arm, task), numbers in sorted(seeds.items()):
        tasks[f"{arm}, seeds {','.join(_ranges(numbers))}" if numbers else arm].append(task)
    lines = [f"{what}: {', '.join(names)}" for what, names in tasks.items()]
    return lines[:MAX_LINES] + ([f"and {len(lines) - MAX_LINES} more"] if len(lines) > MAX_LINES else [])


def _ranges(numbers: Iterable[int]) -> Iterator[str]:
    for _, members in groupby(enumerate(sorted(numbers)), lambda item: item[1] - item[0]):
        first, *rest = (number for _, number in members)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def label(key: Key) -> str:
    seed = "" if key.seed is None else f"seed {key.seed}"
    repeat = f"repeat {key.repeat}" if key.repeat > 1 else ""
    return " ".join(filter(None, (key.task, seed, repeat, key.arm, key.player and f"({key.player})")))
