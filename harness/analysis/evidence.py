"""What two arms' episodes say of one metric, on a log scale, where one runaway is one value among many."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from .pairs import TaskSample, Units, Values, pair_up

FEWEST_PAIRS = 6
"""With fewer, not even a change in every pair is beyond chance at 2.5%."""
_FLOOR = 0.01
"""A value of zero has no logarithm, so none counts as less than this share of the mean."""


class Shift(NamedTuple):
    """A mean log ratio of new to base."""

    centre: float
    error: float
    df: int

    def bounds(self, level: float) -> tuple[float, float]:
        """As changes. Each is wrong with the chance `level`."""
        reach = float(special.stdtrit(self.df, 1 - level)) * self.error
        return math.expm1(self.centre - reach), math.expm1(min(self.centre + reach, 50))

    def catches(self, level: float, power: float) -> float:
        """The rise that a test at `level` finds with this chance."""
        return math.expm1(min(float(special.stdtrit(self.df, [1 - level, power]).sum()) * self.error, 50))


def without_giving_up(new: pd.DataFrame, base: pd.DataFrame, metric: str) -> tuple[Units, Units]:
    """A failure counts only if it cost more than its task's median success. Both arms are treated alike."""
    both = pd.concat([new, base])
    usual = both[both["success"] != 0].groupby("task")[metric].median()

    def kept(episodes: pd.DataFrame) -> Units:
        costly = episodes[metric] > episodes["task"].map(usual).astype(float)
        return Units(episodes.assign(**{metric: episodes[metric].where((episodes["success"] != 0) | costly)}))

    return kept(new), kept(base)


def log_samples(new: Units, base: Units, metric: str) -> list[TaskSample]:
    samples = pair_up(new, base, metric)
    mean = np.mean([side.mean() for s in samples for side in (s.arm, s.baseline)]) if samples else 0
    floor = _FLOOR * float(mean) or 1
    return [
        s._replace(arm=np.log(np.maximum(s.arm, floor)), baseline=np.log(np.maximum(s.baseline, floor)))
        for s in samples
    ]


def gap(sample: TaskSample) -> float:
    return float(sample.arm.mean() - sample.baseline.mean())


def paired_shift(gaps: Values) -> Shift:
    return Shift(float(gaps.mean()), float(gaps.std(ddof=1)) / math.sqrt(len(gaps)), len(gaps) - 1)


def shift(samples: Sequence[TaskSample]) -> Shift | None:
    """A paired t statistic. Samples that nothing pairs are compared within each task, with one variance."""
    if sum(sample.pairs for sample in samples) < FEWEST_PAIRS:
        return None
    if all(sample.paired for sample in samples):
        return paired_shift(np.concatenate([s.arm - s.baseline for s in samples]))
    sides = [side for s in samples for side in (s.arm, s.baseline)]
    df = sum(len(side) - 1 for side in sides)
    variance = sum(float(side.var()) * len(side) for side in sides) / df
    error = math.sqrt(variance * sum(1 / len(side) for side in sides)) / len(samples)
    return Shift(float(np.mean([gap(sample) for sample in samples])), error, df)


def outlier(samples: Sequence[TaskSample]) -> tuple[TaskSample, Shift] | None:
    """The task that rose most. It is taken to be as noisy as the others, or as it shows itself to be."""
    worst = max(samples, key=gap)
    others = [sample for sample in samples if sample is not worst]
    if not (rest := shift(others)):
        return None
    variance = rest.error**2 * sum(sample.pairs for sample in others)
    if worst.pairs > 1:
        sides = [worst.arm - worst.baseline] if worst.paired else [worst.arm, worst.baseline]
        variance = max(variance, sum(float(side.var(ddof=1)) for side in sides))
    return worst, Shift(gap(worst), math.sqrt(variance / worst.pairs), rest.df)
