"""Group episodes for the statistics: by player, then by arm, then into the pairs that two arms share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..metrics import TOKENS
from ..record import NO_ROUNDS, REFUSED, Key
from .loading import Run

Values = NDArray[np.float64]
PairId = tuple[str, int]
"""Identifies a pair within its task: `("seed", N)`, `("repeat", N)`, or `("row", N)` for an unpaired episode.
"""
EpisodeId = tuple[str, PairId, int]
"""An episode's task, pair and repeat."""
Means = dict[str, dict[PairId, float]]
MAX_LOST_SHARE = 0.05
"""If more than this share of an arm's episodes are errors, or lack a value, its figures are not trusted."""


def pair_id(seed: int | None, repeat: int) -> PairId:
    """Return the id of the pair that an episode belongs to.

    All repeats of a seed are one pair, because they are not independent. Without a seed, each repeat is its
    own pair.
    """
    return ("repeat", repeat) if seed is None else ("seed", seed)


def pair_ids(episodes: pd.DataFrame) -> list[tuple[str, PairId]]:
    """Return the task and the pair of each row."""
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
    """Return each episode's key, by its row in the table."""
    columns = (episodes[name].tolist() for name in Key._fields)
    return {
        row: Key(task, None if seed is pd.NA else seed, 1 if repeat is pd.NA else repeat, arm, player)
        for row, task, seed, repeat, arm, player in zip(episodes.index, *columns, strict=True)
    }


class TaskSample(NamedTuple):
    """One task's values in two arms. If `paired`, the values at the same index belong to the same pair."""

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


class ArmEpisodes:
    """One arm's episodes, which make up its side of each pair."""

    def __init__(self, played: pd.DataFrame) -> None:
        self.played = played
        self.episodes = scored(played)
        """The episodes that are scored: all that were `played`, except for errors."""
        self.keys = pair_ids(self.episodes)
        self.played_pairs = set(pair_ids(played))
        self.has_source = bool(distinct(played, "source"))
        self.errors = len(played) - len(self.episodes)
        self._means: dict[tuple[str, frozenset[EpisodeId]], Means] = {}

    @property
    def has_many_errors(self) -> bool:
        return self.errors > MAX_LOST_SHARE * len(self.played)

    def blanks(self, metric: str) -> int:
        return int(self.episodes[metric].isna().sum())

    def has_many_blanks(self, metric: str) -> bool:
        return self.blanks(metric) > MAX_LOST_SHARE * len(self.episodes)

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """The successes of each task, among the episodes whose success is known."""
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

    def as_scored_and_at_worst(self) -> list["ArmEpisodes"]:
        """Return this arm and, if it has errors, a copy in which they count as failures."""
        return [self, self._with_errors_as_failures] if self.errors else [self]

    @cached_property
    def _with_errors_as_failures(self) -> "ArmEpisodes":
        success = self.played["success"].mask(self.played["status"] == "error", 0.0)
        return ArmEpisodes(self.played.assign(success=success, status="done"))

    @cached_property
    def misplayed(self) -> Counter[str]:
        """The number of episodes with each flag that shows that the arm's mode was not used.

        It is empty unless more than half of the episodes have such a flag.
        """
        flags = [set(each.split()) & {REFUSED, NO_ROUNDS} for each in self.episodes["flags"]]
        if 2 * sum(map(bool, flags)) <= len(flags):
            return Counter()
        return Counter(flag for each in flags for flag in each)

    @cached_property
    def _episode_ids(self) -> list[EpisodeId]:
        repeats = zip(self.keys, self.episodes.index, self.episodes["repeat"].tolist(), strict=True)
        return [(*key, row if repeat is pd.NA else repeat) for key, row, repeat in repeats]

    @cached_property
    def unsolved(self) -> frozenset[EpisodeId]:
        outcomes = zip(self._episode_ids, self.episodes["success"].tolist(), strict=True)
        return frozenset(episode for episode, success in outcomes if success != 1)

    def means(self, metric: str, left_out: frozenset[EpisodeId] = frozenset()) -> Means:
        """Return a metric's mean over the repeats of each pair, by task and then by pair."""
        if (metric, left_out) not in self._means:
            seen = defaultdict(list)
            for episode, value in zip(self._episode_ids, self.episodes[metric].tolist(), strict=True):
                if not math.isnan(value) and episode not in left_out:
                    seen[episode[:2]].append(value)
            tasks = self._means[metric, left_out] = {}
            for (task, pair), repeats in seen.items():
                tasks.setdefault(task, {})[pair] = sum(repeats) / len(repeats)
        return self._means[metric, left_out]


def pair_up(
    arm: ArmEpisodes, baseline: ArmEpisodes, metric: str, *, solved_by: Sequence[ArmEpisodes] = ()
) -> list[TaskSample]:
    """Return a sample for each task, with the metric's values on the pairs that both arms have.

    If a task's episodes cannot be paired, its sample is unpaired and has all their values. An episode of an
    arm in `solved_by` is left out unless it succeeded, and its counterpart in the other arm goes with it.
    """
    independent, samples = _independent_tasks(arm, baseline), []

    def means(side: ArmEpisodes) -> Means:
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


def pair_weights(arm: ArmEpisodes, baseline: ArmEpisodes, metric: str) -> list["pd.Series[float]"]:
    """Return, for each of the two arms, the weight of each row in the mean that `metric` is compared on."""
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


def _independent_tasks(arm: ArmEpisodes, baseline: ArmEpisodes) -> set[str]:
    """Return the tasks whose episodes cannot be paired.

    Errors count as played, so that they never undo the pairing.
    """
    ours, theirs = arm.played_pairs, baseline.played_pairs
    if all(kind == "row" for _, (kind, _) in ours & theirs):
        return {task for task, _ in ours}
    tasks = {task for task, (kind, _) in ours | theirs if kind == "row"}
    if not (arm.has_source and baseline.has_source):
        # bimode plays both arms of a repeat together. In other tables, a repeat may be just a counter.
        tasks |= {task for task, (kind, _) in ours ^ theirs if kind == "repeat"}
    return tasks


def _values(means: dict[PairId, float], pairs: Iterable[PairId]) -> Values:
    return np.array([means[pair] for pair in pairs])


@dataclass
class PlayerEpisodes:
    """One player's episodes, by arm.

    `model` is the player's name in reports, or None if the run has only one player.
    """

    model: str | None
    arms: dict[str, pd.DataFrame]
    confounded: set[str] = field(default_factory=set)


def scored(episodes: pd.DataFrame) -> pd.DataFrame:
    """Return one arm's episodes, without those that ended in an error.

    If some episodes have real token counts, the estimated counts of the others are set to unknown.
    """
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


def split_by_player(run: Run, baseline: str) -> list[PlayerEpisodes]:
    """Group a run's episodes so that an arm is compared only with other arms of the same player."""
    confounded = set(run.manifest.confounded if run.manifest else [])
    if run.table["player"].nunique() > 1:
        names = _configured_players(run.table, baseline)
    else:
        names = _inferred_players(run.table)
        names, with_another_model = _join_to_baseline(names, run.table, baseline, confounded)
        if not (run.manifest and run.manifest.gate):  # In a gate, the other model is what is being tested.
            confounded |= with_another_model
    has_several = names.nunique() > 1
    return [
        PlayerEpisodes(
            (str(name) or "unknown model") if has_several else None,
            {str(arm): episodes for arm, episodes in rows.groupby("arm")},
            confounded,
        )
        for name, rows in run.table.groupby(names)
    ]


def _configured_players(table: pd.DataFrame, baseline: str) -> "pd.Series[str]":
    """Name each row's player by its model if that tells the players apart, and otherwise by its own name."""
    in_baseline = table[table["arm"] == baseline]
    models = {player: distinct(rows, "model") for player, rows in in_baseline.groupby("player")}
    single_model = {player: found[0] for player, found in models.items() if len(found) == 1}
    if len(set(single_model.values())) == table["player"].nunique():
        return table["player"].map(single_model)
    return table["player"]


def _join_to_baseline(
    names: "pd.Series[str]", table: pd.DataFrame, baseline: str, confounded: set[str]
) -> tuple["pd.Series[str]", set[str]]:
    """Give the baseline's player to each arm that has a model of its own, so that the two can be compared.

    Also returns the arms whose model is known to differ from the baseline's.
    """
    baseline_players = names[table["arm"] == baseline].unique()
    with_another_model: set[str] = set()
    if len(baseline_players) != 1:
        return names, with_another_model
    (player,) = baseline_players
    for arm in table["arm"].unique():
        rows = table["arm"] == arm
        own = names[rows].unique()
        if player not in own and (len(own) == 1 or arm in confounded):
            names = names.mask(rows, player)
            if player and own[0]:
                with_another_model.add(arm)
    return names, with_another_model


def _inferred_players(table: pd.DataFrame) -> "pd.Series[str]":
    """Name each row's player by its model.

    If an arm has the same model under several agents, every name includes the agent too.
    """
    names = table["model"].copy()
    for _, rows in table.groupby("arm"):
        # An episode that failed before its first request may not know its model.
        if len(known := distinct(rows, "model")) == 1:
            names.loc[rows.index[rows["source"] != "scripted"]] = known[0]
    if len(table) and table.groupby([table["arm"], names])["agent"].nunique().max() > 1:
        return (names + " via " + table["agent"]).str.removeprefix(" via ")
    return names
