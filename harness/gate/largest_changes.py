"""Find the tasks and episodes that changed most, so that a gate can say where to look."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.effects import measure
from ..analysis.pairs import ArmEpisodes, TaskSample
from ..record import Key
from .result import CostlyEpisode, TaskChange

SHOWN = 5


def tasks_that_moved(metric: str, samples: Sequence[TaskSample]) -> list[TaskChange]:
    def distance(sample: TaskSample) -> float:
        lower, higher = sorted((sample.arm.mean(), sample.baseline.mean()))
        if lower == higher:
            return 1
        return float(higher / lower) if lower else math.inf

    moved = sorted(samples, key=distance, reverse=True)[:SHOWN]
    return [TaskChange(task=s.task, change=measure(metric, [s]).change, pairs=s.pairs) for s in moved]


def behind_total(new: ArmEpisodes, base: ArmEpisodes, metric: str, margin: float) -> list[CostlyEpisode]:
    """Return the new arm's episodes that put its total over the margin, largest rise first.

    The list ends once the total would be within the margin without their rises, or at `SHOWN` episodes.
    """
    theirs, sizes = base.means(metric), new.episodes.groupby("task")[metric].count()
    usual = {task: float(np.mean(list(values.values()))) for task, values in theirs.items()}
    added = []
    for (task, pair), row in zip(new.keys, new.episodes.to_dict("records"), strict=True):
        if task in theirs and not math.isnan(row[metric]):
            before = theirs[task].get(pair, usual[task]) if pair[0] != "row" else usual[task]
            costly = CostlyEpisode(episode=_key(row).label, new=row[metric], base=before)
            added.append(((costly.new - costly.base) / sizes[task], costly))
    excess, found = sum(share for share, _ in added) - margin * sum(usual.values()), []
    for share, costly in sorted(added, key=lambda each: -each[0])[:SHOWN]:
        if excess <= 0:
            break
        found.append(costly)
        excess -= share
    return found


def pair_to_read(new: ArmEpisodes, base: ArmEpisodes, metric: str) -> tuple[Key, Key] | None:
    """Return the worst pair's keys, base first: a pair that now fails, or else the one that rose most."""
    pairs = base.episodes.merge(new.episodes, on=["task", "seed", "repeat"], suffixes=("_base", "_new"))
    if pairs.empty:
        return None
    lost = pairs["success_base"] > pairs["success_new"]
    rise = (pairs[f"{metric}_new"] / pairs[f"{metric}_base"]).fillna(0)
    row = pairs.assign(lost=lost, rise=rise).sort_values(["lost", "rise"]).iloc[-1]
    return _key(row, "_base"), _key(row, "_new")


def _key(row: Any, suffix: str = "") -> Key:
    seed = None if pd.isna(row["seed"]) else int(row["seed"])
    repeat = 1 if pd.isna(row["repeat"]) else int(row["repeat"])
    return Key(row["task"], seed, repeat, row[f"arm{suffix}"], row[f"player{suffix}"])
