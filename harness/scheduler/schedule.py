"""Decide which episodes a run has and in what order, and describe it before it starts."""

import os
import platform
import random
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import product, zip_longest

from bimode.base.errors import UsageError
from bimode.runtime import VERSION, chromium
from bimode.runtime.home import Unavailable
from bimode.tasks import SetupError
from bimode.tasks.suites import declared_secrets, load_suite, rehearse, sample, select, unmet_needs

from ..episode.browser import brief_for
from ..experiment import Experiment, Job
from ..record import Key, Manifest
from ..storage.folder import RunFolder
from ..storage.redaction import Redactor
from ..terminal import join_first, note, plural

MAX_EPISODES = 200_000
MAX_BLOCKS_SHOWN = 40

Block = list[Key]
"""One player's episodes on one task, seed and repeat: one for each arm, in order of play.

A block is the unit of scheduling. The unit of the statistics is the pair, which covers all repeats of a seed.
"""


class Schedule:
    """Every combination of task, seed, repeat, arm and player, in order of play.

    Replays and gates subclass it.
    """

    default_jobs = 1

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.notes: list[str] = []
        suite = select(load_suite(experiment.suite, experiment.level), experiment.tasks)
        chosen = sample(suite, experiment.sample, experiment.sample_seed)
        self.unmet_needs = unmet_needs(chosen)
        self.tasks = {task.name: task for task in chosen if task.name not in self.unmet_needs}
        if self.unmet_needs:
            lines = "".join(f"\n  {name} needs {need}." for name, need in self.unmet_needs.items())
            if not self.tasks:
                raise UsageError(f"No task has all that it needs:{lines}")
            self.notes.append(f"Left out, because they lack something:{lines}")
        self.left_out: list[str] = []
        self._arrange(interleave(self._choose(), experiment.order_seed))

    def _arrange(self, blocks: list[Block]) -> None:
        self.blocks, self.keys = blocks, [key for block in blocks for key in block]

    def leave_out(self, names: list[str]) -> None:
        """Drop tasks that pass as soon as their start page is opened, since they would measure nothing."""
        if not names:
            return
        why = "when the start page is only opened"
        self.left_out = names
        self.tasks = {name: task for name, task in self.tasks.items() if name not in names}
        if not self.tasks:
            raise UsageError(
                f"Every task passes {why}: {join_first(names)}. Add a check that needs the work."
            )
        note(f"Left out, because they pass {why}: {', '.join(names)}.")
        self._arrange([block for block in self.blocks if block[0].task in self.tasks])

    def _choose(self) -> Iterable[Key]:
        experiment, suite = self.experiment, self.tasks.values()
        seeds = experiment.seeds or (1,)
        instances = sum(len(seeds) if task.seeded else 1 for task in suite)
        check_size(instances * experiment.repeats * len(experiment.arms) * len(experiment.players))
        if len(seeds) > 1 and (fixed := [task.name for task in suite if not task.seeded]):
            self.notes.append(
                f"These tasks have no seeds, so only --repeats plays them again: {join_first(fixed)}."
            )
        return [
            Key(task.name, seed, repeat, arm, player.name)
            for task, repeat in product(suite, range(1, experiment.repeats + 1))
            for seed in (seeds if task.seeded else (None,))
            for player, arm in product(experiment.players, experiment.arms)
        ]

    def stages(self) -> Iterator[list[Block]]:
        """Yield the blocks of each stage.

        The coordinator asks for the next stage once the previous one is played.
        """
        yield self.blocks

    def job(self, key: Key) -> Job:
        return self.experiment.job(key)

    def is_paid(self) -> bool:
        """Return whether episodes may cost money, so that one should not be dropped halfway."""
        return any(player.source == "live" for player in self.experiment.players)

    def brief(self, key: Key, own_tools: bool) -> str:
        try:
            with rehearse(self.tasks[key.task], key.seed) as instance:
                return brief_for(self.experiment.arm(key.arm).mode, instance, own_tools)
        except SetupError as error:
            return f"(The task could not be set up: {error})"

    def verify(self, folder: RunFolder) -> bool:
        """Return whether the finished run came out as expected.

        An ordinary run expects nothing, so this returns True. A replay overrides it to compare the outcomes
        with the recordings, and prints the result.
        """
        return True

    def manifest(self) -> Manifest:
        arms = list(map(self.experiment.arm, self.experiment.arms))
        secrets = declared_secrets(self.tasks.values())
        return Manifest(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            config=Redactor(secrets=secrets).redact_config(self.experiment.model_dump(mode="json")),
            versions=_versions(),
            briefs={arm.name: arm.brief_hash for arm in arms},
            tasks={name: task.fingerprint() for name, task in self.tasks.items()},
            plan=self.keys,
            left_out=self.left_out,
            unmet_needs=self.unmet_needs,
            confounded=[arm.name for arm in arms if arm.confounded],
            commit=_commit(),
            cores=os.cpu_count(),
        )

    def headline(self) -> str:
        played = {key.arm for key in self.keys}
        arms = ", ".join(arm for arm in self.experiment.arms if arm in played)
        players = ", ".join(" ".join(filter(None, (p.agent, p.model))) for p in self.experiment.players)
        size = f"{plural(len(self.keys), 'episode')} of {plural(len(self.tasks), 'task')}"
        return f"{size}; arms: {arms}; agent: {players}"

    def preview(self) -> Iterator[str]:
        """Yield the text that `--dry-run` prints."""
        budget, cap = self.experiment.budget, self.experiment.max_cost
        yield f"Budget of an episode: {', '.join(f'{name} {most:g}' for name, most in budget if most)}"
        if budget.cost_usd and self.is_paid():
            yield f"If every episode spends its budget: ${budget.cost_usd * len(self.keys):,.2f}"
        yield f"Cost cap of the run: {f'${cap:g}' if cap else 'none'}"
        yield "\nOrder of play:"
        order = [", then ".join([first.label, *(key.arm for key in rest)]) for first, *rest in self.blocks]
        yield "  " + join_first(order, "\n  ", MAX_BLOCKS_SHOWN)
        yield "\nThe briefs, at each task's first seed. A local site's port differs in every episode."
        firsts, shown = {(key.task, key.arm, key.player): key for key in reversed(self.keys)}, set()
        for where in product(self.tasks, self.experiment.arms, sorted({key.player for key in self.keys})):
            if key := firsts.get(where):
                own_tools = self.job(key).player.own_tools
                if (key.task, key.arm, own_tools) not in shown:
                    shown.add((key.task, key.arm, own_tools))
                    yield f"\n===== {key.label} =====\n{self.brief(key, own_tools)}"


def check_size(episodes: int) -> None:
    if episodes > MAX_EPISODES:
        raise UsageError(
            f"That is {episodes:,} episodes, and a run takes at most {MAX_EPISODES:,}. Split it."
        )


def interleave(keys: Iterable[Key], seed: int) -> list[Block]:
    """Group the episodes into blocks, and put those in a random but balanced order.

    The blocks cycle through the tasks, so that a run which stops early has covered them evenly. Within a
    block, the arm that has gone first least often goes first.
    """
    shuffler = random.Random(seed)
    by_task: dict[tuple[str, str], dict[tuple[int, int], Block]] = defaultdict(lambda: defaultdict(list))
    for key in keys:
        by_task[key.task, key.player][key.repeat, key.seed or 0].append(key)
    queues = [[blocks[at] for at in sorted(blocks)] for blocks in by_task.values()]
    first_on_task: Counter[tuple[str, str, str]] = Counter()
    first_overall: Counter[str] = Counter()
    ordered = []
    for cycle in zip_longest(*queues):
        blocks = [block for block in cycle if block]
        shuffler.shuffle(blocks)
        for block in blocks:
            shuffler.shuffle(block)
            first = min(
                block, key=lambda key: (first_on_task[key.task, key.player, key.arm], first_overall[key.arm])
            )
            first_on_task[first.task, first.player, first.arm] += 1
            first_overall[first.arm] += 1
            ordered.append([first, *(key for key in block if key != first)])
    return ordered


def _commit() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout.strip() or None
    return None


def _versions() -> dict[str, str]:
    versions = {
        "bimode": VERSION,
        "playwright": version("playwright"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    with suppress(Unavailable, OSError, subprocess.SubprocessError):
        said = subprocess.run([chromium.find(), "--version"], capture_output=True, text=True, timeout=20)
        versions["chromium"] = said.stdout.strip()
    return versions
