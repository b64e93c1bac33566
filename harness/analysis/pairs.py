"""Group episodes for the statistics: by model, then into the independent pairs of two arms."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..record import NO_ROUNDS, REFUSED, Key
from ..terminal import plural
from .metrics import TOKENS
from .run import Run

Values = NDArray[np.float64]
PairId = tuple[str, int]
"""Which of a task's pairs: a seed, a repeat, or a row that nothing pairs."""
EpisodeId = tuple[str, PairId, int]
"""The task, the pair and the repeat."""
Means = dict[str, dict[PairId, float]]
MOST_LOST = 0.05
"""The share of an arm's episodes that may be errors, or lack a value, before its figures are in doubt."""


def pair_id(seed: int | None, repeat: int) -> PairId:
    """A pair is a seed with all its repeats, which are not independent. Without seeds, it is a repeat."""
    return ("repeat", repeat) if seed is None else ("seed", seed)


def pair_ids(episodes: pd.DataFrame) -> list[tuple[str, PairId]]:
    """The task and the pair of each row."""
    found = []
    columns = (episodes[name].tolist() for name in ("task", "seed", "repeat", "replay_of", "source"))
    for row, task, seed, repeat, replay_of, source in zip(episodes.index, *columns, strict=True):
        if seed is not pd.NA:
            pair = pair_id(seed, 1)
        elif replay_of is not pd.NA or source == "replayed":
            # Copies of a recording count once. In a table that does not say, all may be copies.
            pair = pair_id(None, 1 if replay_of is pd.NA else replay_of)
        elif repeat is pd.NA or source == "imported":
            # An import's repeat is only the order of the files.
            pair = ("row", row)
        else:
            pair = pair_id(None, repeat)
        found.append((task, pair))
    return found


def episode_keys(episodes: pd.DataFrame) -> dict[int, Key]:
    """By row."""
    columns = (episodes[name].tolist() for name in Key._fields)
    return {
        row: Key(task, None if seed is pd.NA else seed, 1 if repeat is pd.NA else repeat, arm, player)
        for row, task, seed, repeat, arm, player in zip(episodes.index, *columns, strict=True)
    }


class TaskSample(NamedTuple):
    """One task's values in two arms. If `paired`, they line up."""

    task: str
    arm: Values
    baseline: Values
    paired: bool = True

    @property
    def pairs(self) -> int:
        return min(len(self.arm), len(self.baseline))


def pooled(samples: Sequence[TaskSample]) -> tuple[Values, Values]:
    return np.concatenate([s.arm for s in samples]), np.concatenate([s.baseline for s in samples])


class Tally(NamedTuple):
    solved: int
    episodes: int

    @property
    def rate(self) -> float:
        return self.solved / self.episodes if self.episodes else 0.0


class Side:
    """One arm's episodes, as its side of each pair."""

    def __init__(self, played: pd.DataFrame) -> None:
        self.played = played
        self.episodes = scored(played)
        """Those that are scored, which leaves out errors."""
        self.keys = pair_ids(self.episodes)
        self.played_pairs = set(pair_ids(played))
        self.has_source = bool(distinct(played, "source"))
        self.errors = len(played) - len(self.episodes)
        self._means: dict[tuple[str, frozenset[EpisodeId]], Means] = {}

    @property
    def has_many_errors(self) -> bool:
        return self.errors > MOST_LOST * len(self.played)

    def blanks(self, metric: str) -> int:
        return int(self.episodes[metric].isna().sum())

    def has_many_blanks(self, metric: str) -> bool:
        return self.blanks(metric) > MOST_LOST * len(self.episodes)

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By task, of the episodes whose success is known."""
        outcomes = defaultdict(list)
        for (task, _), success in zip(self.keys, self.episodes["success"].tolist(), strict=True):
            if not math.isnan(success):
                outcomes[task].append(success)
        return {task: Tally(int(sum(each)), len(each)) for task, each in sorted(outcomes.items())}

    @cached_property
    def tally(self) -> Tally:
        tallies = self.tallies.values()
        return Tally(sum(each.solved for each in tallies), sum(each.episodes for each in tallies))

    @property
    def has_failures(self) -> bool:
        return self.tally.solved < self.tally.episodes

    def as_scored_and_at_worst(self) -> list["Side"]:
        """Itself, and itself with any errors taken as failures at the effort that they had reached."""
        return [self, self._with_errors_as_failures] if self.errors else [self]

    @cached_property
    def _with_errors_as_failures(self) -> "Side":
        success = self.played["success"].mask(self.played["status"] == "error", 0.0)
        return Side(self.played.assign(success=success, status="done"))

    @cached_property
    def diagnosis(self) -> str:
        """What went wrong, if most of the episodes did not play the arm's mode."""
        flags = [set(each.split()) for each in self.episodes["flags"]]
        misplayed = [found for each in flags if (found := each & {REFUSED, NO_ROUNDS})]
        if 2 * len(misplayed) <= len(flags):
            return ""
        causes = {REFUSED: "had calls refused as another mode's", NO_ROUNDS: "ran no browser code"}
        sizes = {cause: sum(flag in each for each in misplayed) for flag, cause in causes.items()}
        told = " and ".join(f"{size:,} {cause}" for cause, size in sizes.items() if size)
        return (
            f"{self.episodes['arm'].iloc[0]} was not played as meant: of {plural(len(flags), 'episode')}, "
            f"{told}. Read a transcript, and check that the agent has this arm's tools and brief."
        )

    @cached_property
    def _episode_ids(self) -> list[EpisodeId]:
        repeats = zip(self.keys, self.episodes.index, self.episodes["repeat"].tolist(), strict=True)
        return [(*key, row if repeat is pd.NA else repeat) for key, row, repeat in repeats]

    @cached_property
    def unsolved(self) -> frozenset[EpisodeId]:
        outcomes = zip(self._episode_ids, self.episodes["success"].tolist(), strict=True)
        return frozenset(episode for episode, success in outcomes if success != 1)

    def means(self, metric: str, left_out: frozenset[EpisodeId] = frozenset()) -> Means:
        """By task and pair, the mean over its repeats."""
        if (metric, left_out) not in self._means:
            seen = defaultdict(list)
            for episode, value in zip(self._episode_ids, self.episodes[metric].tolist(), strict=True):
                if not math.isnan(value) and episode not in left_out:
                    seen[episode[:2]].append(value)
            tasks = self._means[metric, left_out] = {}
            for (task, pair), repeats in seen.items():
                tasks.setdefault(task, {})[pair] = sum(repeats) / len(repeats)
        return self._means[metric, left_out]


def pair_up(arm: Side, baseline: Side, metric: str, *, solved_by: Sequence[Side] = ()) -> list[TaskSample]:
    """The pairs that both arms have. Where nothing pairs their episodes, they are independent samples.

    An episode that a side in `solved_by` did not solve is left out, and so is the one that faced it.
    """
    independent, samples = _independent_tasks(arm, baseline), []

    def means(side: Side) -> Means:
        unsolved = (
            episode
            for solver in solved_by
            for episode in solver.unsolved
            if solver is side or episode[0] not in independent
        )
        return side.means(metric, frozenset(unsolved))

    ours, theirs = means(arm), means(baseline)
    for task in sorted(ours.keys() & theirs.keys()):
        a, b = ours[task], theirs[task]
        if task in independent:
            samples.append(TaskSample(task, _values(a, a), _values(b, b), len(a) == len(b) == 1))
        elif shared := sorted(a.keys() & b.keys()):
            samples.append(TaskSample(task, _values(a, shared), _values(b, shared)))
    return samples


def pair_weights(arm: Side, baseline: Side, metric: str) -> list["pd.Series[float]"]:
    """For each of the two arms, by row: what an episode weighs in the mean that `metric` is compared on."""
    independent, means = _independent_tasks(arm, baseline), (arm.means(metric), baseline.means(metric))
    shared = {
        task: means[0][task].keys() & means[1][task].keys() for task in means[0].keys() & means[1].keys()
    }
    weights = []
    for side, own in zip((arm, baseline), means, strict=True):
        used = {task: own[task].keys() if task in independent else pairs for task, pairs in shared.items()}
        known = zip(side.episodes.index, side.keys, side.episodes[metric].notna(), strict=True)
        rows = {row: key for row, key, is_known in known if is_known and key[1] in used.get(key[0], ())}
        repeats, tasks = Counter(rows.values()), sum(map(bool, used.values()))
        shares = {row: 1 / (repeats[key] * len(used[key[0]]) * tasks) for row, key in rows.items()}
        weights.append(pd.Series(shares, dtype=float))
    return weights


def _independent_tasks(arm: Side, baseline: Side) -> set[str]:
    """It goes by what was played, so that an error never turns pairs into independent samples."""
    ours, theirs = arm.played_pairs, baseline.played_pairs
    if all(kind == "row" for _, (kind, _) in ours & theirs):
        return {task for task, _ in ours}
    tasks = {task for task, (kind, _) in ours | theirs if kind == "row"}
    if not (arm.has_source and baseline.has_source):
        # A run plays the two sides of a repeat together. Others' tables may only be counting their rows.
        tasks |= {task for task, (kind, _) in ours ^ theirs if kind == "repeat"}
    return tasks


def _values(means: dict[PairId, float], pairs: Iterable[PairId]) -> Values:
    return np.array([means[pair] for pair in pairs])


@dataclass
class Cohort:
    """The episodes of one model, by arm. `model` is None in a run that has only one."""

    model: str | None
    arms: dict[str, pd.DataFrame]
    confounded: set[str] = field(default_factory=set)


def scored(episodes: pd.DataFrame) -> pd.DataFrame:
    """One arm's episodes without errors. Where it has both kinds of token count, estimates are dropped."""
    kept = episodes[episodes["status"] != "error"].copy()
    estimated = kept["token_source"] == "estimated"
    if kept.loc[~estimated, list(TOKENS)].notna().any(axis=None):
        kept.loc[estimated, list(TOKENS)] = float("nan")
        kept.loc[estimated, "token_source"] = ""
    return kept


def has_flag(episodes: pd.DataFrame, flag: str) -> bool:
    return any(flag in flags.split() for flags in episodes["flags"].unique())


def is_estimated(episodes: pd.DataFrame) -> bool:
    return bool((episodes["token_source"] == "estimated").any())


def is_scripted(episodes: pd.DataFrame) -> bool:
    return bool((episodes["source"] == "scripted").any())


def distinct(episodes: pd.DataFrame, column: str) -> list[str]:
    return sorted(set(episodes[column].unique()) - {""})


def split_cohorts(run: Run, baseline: str) -> list[Cohort]:
    table = run.table
    confounded = set(run.manifest.confounded if run.manifest else [])
    if table["player"].nunique() > 1:
        names = table["player"]
        # A player is called by its model wherever that is enough to tell the players apart.
        ours = table[table["arm"] == baseline]
        models = {player: distinct(rows, "model") for player, rows in ours.groupby("player")}
        single = {player: found[0] for player, found in models.items() if len(found) == 1}
        if len(set(single.values())) == names.nunique():
            names = names.map(single)
    else:
        names = _players(table)
        home = names[table["arm"] == baseline].unique()
        for arm in table["arm"].unique():
            rows = table["arm"] == arm
            own = names[rows].unique()
            if len(home) == 1 and home[0] not in own and (len(own) == 1 or arm in confounded):
                names = names.mask(rows, home[0])
                if home[0] and own[0] and not (run.manifest and run.manifest.gate):
                    confounded.add(arm)
    several = names.nunique() > 1
    return [
        Cohort(
            (str(name) or "unknown model") if several else None,
            {str(arm): episodes for arm, episodes in cohort.groupby("arm")},
            confounded,
        )
        for name, cohort in table.groupby(names)
    ]


def _players(table: pd.DataFrame) -> "pd.Series[str]":
    """Who played each episode: its model, and also its agent if one model had several in an arm."""
    names = table["model"].copy()
    for _, rows in table.groupby("arm"):
        # An episode that failed before its first request may not know its model.
        if len(known := distinct(rows, "model")) == 1:
            names.loc[rows.index[rows["source"] != "scripted"]] = known[0]
    if len(table) and table.groupby([table["arm"], names])["agent"].nunique().max() > 1:
        return (names + " via " + table["agent"]).str.removeprefix(" via ")
    return names
