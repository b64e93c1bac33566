"""The schedule of a replay: choose the recordings to play, and check that their outcomes are the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, product
from pathlib import Path

from pydantic import ValidationError

from bimode import tasks as bundled
from bimode.base.errors import UsageError
from bimode.base.validation import first_problem

from ..experiment import Experiment, Job
from ..experiment.agents import AGENTS, Player
from ..record import Episode, Key
from ..storage.folder import RunFolder
from ..terminal import join_first, plural, printable
from .progress import outcome
from .schedule import Schedule, check_size

BUNDLED = Path(bundled.__file__).with_name("recordings")
BUNDLED_JOBS = 4
"""Replays spend much of their time waiting for pages, so each needs less than a core."""


class ReplaySchedule(Schedule):
    def __init__(self, experiment: Experiment) -> None:
        self._own = experiment.players[0].recordings
        self._folder = RunFolder(Path(self._own) if self._own else BUNDLED / experiment.suite)
        self._recorded_as: dict[Key, Key] = {}
        self.default_jobs = 1 if self._own else BUNDLED_JOBS
        super().__init__(experiment)

    def _choose(self) -> Iterable[Key]:
        experiment, recorded = self.experiment, self._recorded()
        in_suite = [key for key in recorded if key.task in self.tasks]
        chosen = [
            key
            for key in in_suite
            if key.arm in experiment.arms and (not experiment.seeds or key.seed in (None, *experiment.seeds))
        ]
        if not chosen:
            there = _listed(in_suite or recorded) if recorded else " nothing."
            raise UsageError(
                "Nothing has been recorded for these tasks, arms and seeds. To play them, choose an --agent. "
                f"Recorded:{there}"
            )
        check_size(len(chosen) * experiment.repeats)
        stride, played = max(key.repeat for key in chosen), {key.task for key in chosen}
        for key, again in product(chosen, range(experiment.repeats)):
            self._recorded_as[key._replace(repeat=key.repeat + again * stride)] = key
        # Another run's suite may have many tasks that it never set out to play.
        asked = [name for name in self.tasks if name in played or experiment.tasks or not self._own]
        if missing := self._not_recorded(asked, chosen):
            self.notes.append(f"Asked for but not recorded, so left out:{_listed(missing)}")
        self.tasks = {name: task for name, task in self.tasks.items() if name in played}
        if experiment.repeats > 1:
            self.notes.append(
                "Repeats of a recording repeat its decisions: they add evidence on tool time only."
            )
        briefs = self._folder.manifest().briefs
        arms = [experiment.arm(name) for name in sorted({key.arm for key in chosen})]
        if changed := [arm.name for arm in arms if briefs.get(arm.name, arm.brief_hash) != arm.brief_hash]:
            self.notes.append(
                f"The brief of {', '.join(changed)} has changed, so the recorded model saw an older one."
            )
        return self._recorded_as

    def _recorded(self) -> list[Key]:
        """Return the episodes that can be replayed.

        Errors have no outcome to reproduce, and imports have no site.
        """

        def refuse(problem: str) -> None:
            raise UsageError(f"{problem}\nMove that file away to replay the rest.")

        episodes = self._folder.episodes(refuse)
        return [each.key for each in episodes if each.status != "error" and each.source != "imported"]

    def _not_recorded(self, asked: Sequence[str], chosen: Sequence[Key]) -> list[Key]:
        have = {key._replace(repeat=1) for key in chosen}
        seeds: dict[str, set[int | None]] = defaultdict(set)
        for key in chosen:
            seeds[key.task].add(key.seed)

        def wanted_seeds(task: str) -> Iterable[int | None]:
            if self.tasks[task].seeded and self.experiment.seeds:
                return self.experiment.seeds
            return seeds[task] or [None]

        wanted = (
            Key(name, seed, 1, arm, player)
            for name, player in product(asked, sorted({key.player for key in chosen}))
            for seed in wanted_seeds(name)
            for arm in self.experiment.arms
        )
        return [key for key in wanted if key not in have]

    def job(self, key: Key) -> Job:
        recording = self._folder.episode(self._recorded_as[key])
        player = self._program if recording.turns and self._program else self.experiment.players[0]
        return Job(key, self.experiment.arm(key.arm), player, recording)

    @cached_property
    def _program(self) -> Player | None:
        """The agent program that an external model played through, if any. The replay runs it again."""
        (stored, *_) = self._folder.manifest().config.get("players") or [{}]
        if not stored.get("external"):
            return None
        try:
            player = Player.model_validate(stored | {"recordings": str(self._folder.path)})
        except ValidationError as error:
            raise UsageError(f"The player in {self._folder.path}: {first_problem(error, Player)}") from error
        if player.agent not in (*AGENTS, *self.experiment.programs()):
            raise UsageError(
                f"{self._folder.path} was played through {player.agent}, which is no known agent."
            )
        return player

    def brief(self, key: Key, own_tools: bool) -> str:
        return self._folder.episode(self._recorded_as[key]).brief

    def verify(self, folder: RunFolder) -> bool:
        reproduced = 0
        diverged: dict[str, list[str]] = {}
        others: list[str] = []
        for episode in folder.episodes(lambda problem: others.append(f"  {problem}")):
            if episode.key not in self._recorded_as:
                continue
            recording = self._folder.episode(self._recorded_as[episode.key])
            if _same_outcome(recording, episode):
                reproduced += 1
            else:
                others.append(f"  {episode.key.label}: recorded {outcome(recording)}, now {outcome(episode)}")
            if episode.divergences:
                first = episode.divergences[0]
                difference = f"    recorded: {first.recorded}\n    replayed: {first.replayed}"
                diverged.setdefault(difference, []).append(f"{episode.key.label}, call {first.call + 1}")
        lines = [f"\nReproduced {reproduced} of {len(self._recorded_as)} recorded outcomes."]
        if others:
            lines += ["Not reproduced:", *others]
        if diverged:
            count = sum(map(len, diverged.values()))
            lines += [
                f"In {plural(count, 'episode')}, a tool's output differed from the recording. "
                "That alone is no failure. The first differences:"
            ]
            shown = [
                f"  {join_first(places, limit=1)}:\n{difference}" for difference, places in diverged.items()
            ]
            lines += [join_first(shown, "\n", limit=5)]
        print(printable("\n".join(lines)), flush=True)
        return reproduced >= len(self._recorded_as)


def _same_outcome(*both: Episode) -> bool:
    """Return whether both have the same status and fail the same checks.

    Rubrics count only if both were judged.
    """
    judged = all(any(check.judged_by for check in each.checks) for each in both)
    before, now = (
        (each.status, {c.name for c in each.checks if not c.passed and (judged or not c.judged_by)})
        for each in both
    )
    return before == now


def _listed(keys: Sequence[Key]) -> str:
    """List episodes compactly: one line for each arm and set of seeds, with the tasks that share them."""
    seeds: dict[tuple[str, str], set[int]] = defaultdict(set)
    for key in keys:
        arm = f"{key.arm} ({key.player})" if key.player else key.arm
        seeds[arm, key.task].update([] if key.seed is None else [key.seed])
    tasks = defaultdict(list)
    for (arm, task), numbers in sorted(seeds.items()):
        tasks[f"{arm}, seeds {','.join(_ranges(numbers))}" if numbers else arm].append(task)
    return "\n  " + join_first([f"{what}: {', '.join(names)}" for what, names in tasks.items()], "\n  ")


def _ranges(numbers: Iterable[int]) -> Iterator[str]:
    """Write runs of consecutive numbers as ranges, such as `1-5`."""
    for _, members in groupby(enumerate(sorted(numbers)), lambda item: item[1] - item[0]):
        first, *rest = (number for _, number in members)
        yield f"{first}-{rest[-1]}" if rest else str(first)
