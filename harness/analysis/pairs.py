"""Group episodes for the statistics: by model, then into the independent pairs of two arms."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..record import NO_ROUNDS, REFUSED
from ..terminal import plural
from .metrics import TOKENS
from .run import Run

Values = NDArray[np.float64]
Unit = tuple[str, int]


class TaskSample(NamedTuple):
    """One task's values in two arms. If `paired`, they line up."""

    task: str
    arm: Values
    baseline: Values
    paired: bool = True

    @property
    def pairs(self) -> int:
        return min(len(self.arm), len(self.baseline))


class Units:
    """One arm's episodes as independent units: a seed with all its repeats, or a repeat that has no seed."""

    def __init__(self, episodes: pd.DataFrame) -> None:
        self.episodes = episodes
        self.keys: list[tuple[str, Unit]] = []
        columns = (episodes[name].tolist() for name in ("task", "seed", "repeat", "replay_of", "source"))
        for row, (task, seed, repeat, replay_of, source) in enumerate(zip(*columns, strict=True)):
            if seed is not pd.NA:
                unit = ("seed", seed)
            elif replay_of is not pd.NA or source == "replayed":
                # Copies of a recording are one unit. In a table that does not say, all may be copies.
                unit = ("repeat", 1 if replay_of is pd.NA else replay_of)
            elif repeat is pd.NA or source == "imported":
                # An import's repeat is only the order of the files.
                unit = ("row", row)
            else:
                unit = ("repeat", repeat)
            self.keys.append((task, unit))

    @cached_property
    def diagnosis(self) -> str:
        """What went wrong, if most of the episodes did not play the arm's mode."""
        flags = [set(each.split()) for each in self.episodes["flags"]]
        astray = [found for each in flags if (found := each & {REFUSED, NO_ROUNDS})]
        if 2 * len(astray) <= len(flags):
            return ""
        causes = {REFUSED: "had calls refused as another mode's", NO_ROUNDS: "ran no browser code"}
        sizes = {cause: sum(flag in each for each in astray) for flag, cause in causes.items()}
        told = " and ".join(f"{size:,} {cause}" for cause, size in sizes.items() if size)
        return (
            f"{self.episodes['arm'].iloc[0]} was not played as meant: of {plural(len(flags), 'episode')}, "
            f"{told}. Read a transcript, and check that the agent has this arm's tools and brief."
        )

    def means(self, metric: str, only_successes: bool = False) -> dict[str, dict[Unit, float]]:
        values = self.episodes[metric]
        if only_successes:
            values = values.where(self.episodes["success"] == 1)
        seen: dict[tuple[str, Unit], list[float]] = defaultdict(list)
        for key, value in zip(self.keys, values.tolist(), strict=True):
            if not math.isnan(value):
                seen[key].append(value)
        tasks: dict[str, dict[Unit, float]] = defaultdict(dict)
        for (task, unit), repeats in seen.items():
            tasks[task][unit] = sum(repeats) / len(repeats)
        return tasks


def pair_up(arm: Units, baseline: Units, metric: str, *, only_successes: bool = False) -> list[TaskSample]:
    """The pairs that both arms have. Where nothing pairs their episodes, they are independent samples."""
    ours, theirs = arm.means(metric, only_successes), baseline.means(metric, only_successes)
    independent, samples = _independent_tasks(arm, baseline), []
    for task in sorted(ours.keys() & theirs.keys()):
        a, b = ours[task], theirs[task]
        if task in independent:
            samples.append(TaskSample(task, *_values(a, b, list(a), list(b)), len(a) == len(b) == 1))
        elif shared := sorted(a.keys() & b.keys()):
            samples.append(TaskSample(task, *_values(a, b, shared, shared)))
    return samples


def _independent_tasks(arm: Units, baseline: Units) -> set[str]:
    ours, theirs = set(arm.keys), set(baseline.keys)
    if all(kind == "row" for _, (kind, _) in ours & theirs):
        return {task for task, _ in ours}
    tasks = {task for task, (kind, _) in ours | theirs if kind == "row"}
    if not (distinct(arm.episodes, "source") and distinct(baseline.episodes, "source")):
        # A run plays the two sides of a repeat together. Others' tables may only be counting their rows.
        tasks |= {task for task, (kind, _) in ours ^ theirs if kind == "repeat"}
    return tasks


def _values(
    a: dict[Unit, float], b: dict[Unit, float], ours: list[Unit], theirs: list[Unit]
) -> tuple[Values, Values]:
    return np.array([a[unit] for unit in ours]), np.array([b[unit] for unit in theirs])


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
