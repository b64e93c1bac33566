"""Match two arms' episodes into the independent pairs that the statistics work on."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
        columns = (episodes[name].tolist() for name in ("task", "seed", "repeat"))
        for row, (task, seed, repeat) in enumerate(zip(*columns, strict=True)):
            unit = ("row", row) if repeat is pd.NA else ("repeat", repeat)
            self.keys.append((task, unit if seed is pd.NA else ("seed", seed)))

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
    """The pairs that both arms have. Arms with no seed or repeat in common are independent samples."""
    paired = any(unit[0] != "row" for _, unit in set(arm.keys) & set(baseline.keys))
    ours, theirs = arm.means(metric, only_successes), baseline.means(metric, only_successes)
    samples = []
    for task in sorted(ours.keys() & theirs.keys()):
        a, b = ours[task], theirs[task]
        shared = sorted(unit for unit in a.keys() & b.keys() if unit[0] != "row")
        if shared:
            samples.append(TaskSample(task, *_values(a, b, shared, shared)))
        elif not paired or all(kind == "row" for kind, _ in (*a, *b)):
            samples.append(TaskSample(task, *_values(a, b, list(a), list(b)), len(a) == len(b) == 1))
    return samples


def _values(
    a: dict[Unit, float], b: dict[Unit, float], ours: list[Unit], theirs: list[Unit]
) -> tuple[Values, Values]:
    return np.array([a[unit] for unit in ours]), np.array([b[unit] for unit in theirs])
