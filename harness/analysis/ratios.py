"""The two estimates of a change in effort: the change in the total, and the change in the typical pair.

Both are ratios, and are handled as logarithms. docs/statistics.md gives their measured coverage.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .pairs import TaskSample, Values

_NO_SPREAD = 1e-18
LARGEST_LOG = 50
_SMALLEST_STEP = 0.01
"""The smallest relative difference assumed between two values, unless they are small whole numbers."""


class LogRatio(NamedTuple):
    """The log of an arm's effort divided by the baseline's, with a standard error on Student's t."""

    centre: float
    error: float = 0.0
    df: float = 0
    """The degrees of freedom. With one pair it is 0, and there is no interval."""

    @property
    def change(self) -> float:
        return math.expm1(self.centre)

    @property
    def p(self) -> float | None:
        """The two-sided p-value."""
        return 2 * float(special.stdtr(self.df, -abs(self.centre) / self.error)) if self.df else None

    def low(self, tail: float) -> float | None:
        """Return the lower bound of the change. The true change is below it with probability `tail`."""
        return math.expm1(self.centre - self._reach(tail)) if self.df else None

    def high(self, tail: float) -> float | None:
        return math.expm1(self.centre + self._reach(tail)) if self.df else None

    def _reach(self, tail: float) -> float:
        return min(float(special.stdtrit(self.df, 1 - tail)) * self.error, LARGEST_LOG)


class Spread(NamedTuple):
    """One independent part of a log ratio's variance.

    It contributes `variance / size`, on `df` degrees of freedom.
    """

    variance: float
    size: int
    df: float


def task_totals(samples: Sequence[TaskSample]) -> tuple[float, float]:
    """Return the sum of the task means, for the arm and for the baseline."""
    return sum(float(s.arm.mean()) for s in samples), sum(float(s.baseline.mean()) for s in samples)


def total_ratio(samples: Sequence[TaskSample]) -> LogRatio | None:
    """Estimate the ratio of the two arms' totals. Returns None if either total is zero.

    The error is by the delta method, stratified by task, on Satterthwaite's degrees of freedom (Cochran,
    Sampling Techniques, chapters 5 and 6).
    """
    ours, theirs = task_totals(samples)
    if ours <= 0 or theirs <= 0:
        return None
    return _with_minimum_error(math.log(ours / theirs), *pool(spreads(samples)), samples)


def product_ratio(steps: Sequence[Sequence[TaskSample]]) -> LogRatio | None:
    """Estimate the product of several steps' total ratios. All the steps must have the same pairs."""
    totals = [task_totals(samples) for samples in steps]
    if min(map(min, totals)) <= 0:
        return None
    # A value's pull on the log of the product is its share of its own arm's total.
    shares = [
        task[0]._replace(
            arm=np.sum([s.arm / ours for s, (ours, _) in zip(task, totals, strict=True)], axis=0),
            baseline=np.sum(
                [s.baseline / theirs for s, (_, theirs) in zip(task, totals, strict=True)], axis=0
            ),
        )
        for task in zip(*steps, strict=True)
    ]
    parts = [part._replace(variance=part.variance * len(steps) ** 2) for part in spreads(shares)]
    centre = sum(math.log(ours / theirs) for ours, theirs in totals)
    return _with_minimum_error(centre, *pool(parts), steps[0])


def typical_ratio(samples: Sequence[TaskSample]) -> LogRatio:
    """Estimate the geometric mean of the pairs' ratios, by a paired t test on logs.

    The log keeps one outlier from dominating. Unpaired samples are compared within each task, with one pooled
    variance.
    """
    logs = [log_sample(sample) for sample in samples]
    if all(sample.paired for sample in samples):
        gaps = np.concatenate([s.arm - s.baseline for s in logs])
        variance = float(gaps.var(ddof=1)) / len(gaps) if len(gaps) > 1 else 0.0
        return _with_minimum_error(float(gaps.mean()), variance, len(gaps) - 1, samples)
    sides = [side for s in logs for side in (s.arm, s.baseline)]
    df = sum(len(side) - 1 for side in sides)
    within = sum(float(side.var()) * len(side) for side in sides) / df
    variance = within * sum(1 / len(side) for side in sides) / len(samples) ** 2
    centre = float(np.mean([s.arm.mean() - s.baseline.mean() for s in logs]))
    return _with_minimum_error(centre, variance, df, samples)


def log_sample(sample: TaskSample) -> TaskSample:
    """Take the logarithm of each value. A zero is treated as half of the task's smallest other value."""
    values = np.append(sample.arm, sample.baseline)
    least = values[values > 0].min() / 2 if values.any() else 1
    arm, baseline = (np.log(np.maximum(side, least)) for side in (sample.arm, sample.baseline))
    return sample._replace(arm=arm, baseline=baseline)


def _with_minimum_error(centre: float, variance: float, df: float, samples: Sequence[TaskSample]) -> LogRatio:
    """Build a LogRatio whose error is at least what one pair that differed by one unit would give.

    Otherwise pairs that all agree would have an error of zero.
    """
    pairs = sum(sample.pairs for sample in samples)
    if variance < _NO_SPREAD:
        df = pairs - 1
    values = np.concatenate([side for s in samples for side in (s.arm, s.baseline)])
    step = _SMALLEST_STEP
    if values.any() and not (values % 1).any():
        step = max(step, 1 / float(values.mean()))
    return LogRatio(centre, max(math.sqrt(variance), step / pairs), df)


def spreads(samples: Sequence[TaskSample]) -> list[Spread]:
    """Return the independent parts of the total ratio's variance."""
    ours, theirs = task_totals(samples)
    if ours <= 0 or theirs <= 0:
        return []
    parts, lone, relative = [], [], [0.0]
    for sample in samples:
        a, b = sample.arm / ours, sample.baseline / theirs
        weight = float(a.mean() + b.mean()) / 2
        if sample.pairs == 1:
            lone.append((float(a.mean() - b.mean()), weight))
            continue
        found = [
            Spread(float(x.var(ddof=1)), len(x), len(x) - 1) for x in ([a - b] if sample.paired else [a, b])
        ]
        parts += found
        relative.append(sum(part.variance for part in found) / weight**2 if weight else 0)
    if len(lone) > 1:
        # Tasks with one pair have no spread of their own, so they are paired across tasks.
        parts.append(Spread(len(lone) * float(np.var([gap for gap, _ in lone], ddof=1)), 1, len(lone) - 1))
    elif lone and parts:
        # A single such task is taken to be as noisy as the noisiest other, or as its own distance shows.
        gap, weight = lone[0]
        parts.append(Spread(max(gap**2, max(relative) * weight**2), 1, min(part.df for part in parts)))
    return parts


def pool(parts: Sequence[Spread]) -> tuple[float, float]:
    """Return the total variance and its degrees of freedom (Satterthwaite, 1946).

    Both are 0 if the parts have no spread.
    """
    variance = sum(part.variance / part.size for part in parts)
    if variance < _NO_SPREAD:
        return 0.0, 0.0
    return variance, variance**2 / sum((part.variance / part.size) ** 2 / part.df for part in parts)


def mean_interval(tasks: Sequence[Values]) -> tuple[float, float] | None:
    """Return the 95% interval of the mean of the task means, computed on a log scale.

    Returns None if a task has fewer than two values, or if no task's values vary.
    """
    total = sum(float(task.mean()) for task in tasks)
    if total <= 0 or min(map(len, tasks)) < 2:
        return None
    variance, df = pool(
        [Spread(float(task.var(ddof=1)) / total**2, len(task), len(task) - 1) for task in tasks]
    )
    if not variance:
        return None
    reach = math.exp(float(special.stdtrit(df, 0.975)) * math.sqrt(variance))
    return total / len(tasks) / reach, total / len(tasks) * reach
