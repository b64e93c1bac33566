"""Measure one metric's change between two arms. The report, the gate and the planner all use this."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ..metrics import RATES
from .pairs import TaskSample, pooled
from .rates import rate_change, rate_means
from .ratios import LogRatio, task_totals, total_ratio, typical_ratio

ALPHA = 0.05
EQUIVALENT = 0.10
"""Two arms are equivalent if neither saves this share of what the other uses."""
TYPICAL_PENALTY = 5
"""The typical pair is a second test of the same question, so its p-value is multiplied by this."""


class Change(BaseModel):
    """The change in a metric's total, with its interval.

    It is a difference for a rate, and relative otherwise.
    """

    change: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0


class Effect(Change):
    """A change with its test, and a second estimate of it that outliers affect less."""

    arm_mean: float | None = None
    baseline_mean: float | None = None
    """`change` is computed from this and `arm_mean`."""
    p: float | None = None
    geometric_change: float | None = None
    """The change in the typical pair: the geometric mean of the pairs' ratios, minus one."""
    geometric_low: float | None = None
    geometric_high: float | None = None
    geometric_p: float | None = None

    @property
    def combined_p(self) -> float | None:
        """The smaller of the total's p-value and `TYPICAL_PENALTY` times the typical pair's.

        The typical pair counts only if it changed in the same direction as the total.
        """
        same_direction = (self.change or 0) * (self.geometric_change or 0) > 0
        if self.p is None or self.geometric_p is None or not same_direction:
            return self.p
        return min(self.p, TYPICAL_PENALTY * self.geometric_p)

    def direction(self, alpha: float = ALPHA) -> int:
        """Return 1 if the arm's value is significantly higher, -1 if significantly lower, and else 0."""
        if self.combined_p is None or self.combined_p >= alpha:
            return 0
        return int(np.sign(self.change or 0))

    @property
    def is_equivalent(self) -> bool:
        """True if the interval shows that neither arm saves 10% of what the other uses.

        Never true of a rate.
        """
        figures = (self.low, self.high, self.geometric_change)
        return all(each is not None and 1 - EQUIVALENT < 1 + each < 1 / (1 - EQUIVALENT) for each in figures)

    @property
    def is_split(self) -> bool:
        """True if the typical pair moves significantly one way, while the total points the other way."""
        is_shown = self.geometric_p is not None and self.geometric_p < ALPHA
        return is_shown and (self.change or 0) * (self.geometric_change or 0) < 0

    @property
    def typical_differs(self) -> bool:
        """True if the total alone would mislead, so that a report should show the typical pair too."""
        if self.change is None or self.geometric_change is None:
            return False
        lower, higher = sorted((1 + self.change, 1 + self.geometric_change))
        rests_on_typical = self.direction() != 0 and (self.low or 0) <= 0 <= (self.high or 0)
        return higher > lower * (1 + EQUIVALENT) or rests_on_typical or self.is_split

    def without_intervals(self) -> "Effect":
        kept = {"change", "pairs", "arm_mean", "baseline_mean", "geometric_change"}
        return Effect(**self.model_dump(include=kept))


def measure(
    metric: str, samples: Sequence[TaskSample], low_tail: float = ALPHA / 2, high_tail: float | None = None
) -> Effect:
    """Estimate a metric's change from the baseline, with its interval and p-value.

    The true change is below the interval with probability `low_tail`, and above it with `high_tail`. If
    `high_tail` is not given, or the metric is a rate, `low_tail` is used for both.
    """
    if not samples:
        return Effect()
    effect = Effect(pairs=sum(sample.pairs for sample in samples))
    if metric in RATES:
        effect.arm_mean, effect.baseline_mean = rate_means(samples)
        effect.change, effect.low, effect.high, effect.p = rate_change(samples, 1 - 2 * low_tail)
        return effect
    high_tail = high_tail or low_tail
    effect.arm_mean, effect.baseline_mean = (total / len(samples) for total in task_totals(samples))
    if effect.baseline_mean:
        effect.change = effect.arm_mean / effect.baseline_mean - 1
    if total := total_ratio(samples):
        effect.low, effect.high, effect.p = total.low(low_tail), total.high(high_tail), total.p
    typical = typical_ratio(samples)
    effect.geometric_change, effect.geometric_p = typical.change, typical.p
    effect.geometric_low, effect.geometric_high = typical.low(low_tail), typical.high(high_tail)
    return effect


def as_change(ratio: LogRatio | None, pairs: int) -> Change:
    if ratio is None:
        return Change(pairs=pairs)
    return Change(change=ratio.change, low=ratio.low(ALPHA / 2), high=ratio.high(ALPHA / 2), pairs=pairs)


def median_change(samples: Sequence[TaskSample]) -> float | None:
    ours, theirs = (float(np.median(values)) for values in pooled(samples))
    return ours / theirs - 1 if theirs else None
