"""Estimates, intervals and tests, as pure functions. docs/statistics.md gives their measured coverage."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .pairs import TaskSample, Values

_NO_SPREAD = 1e-18
_GRID = math.lcm(*range(1, 13))
"""It holds the mean of up to 12 repeats exactly."""


class Estimate(NamedTuple):
    change: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


class Spread(NamedTuple):
    """An independent part of the log ratio's variance: `variance / size`, on `df` degrees of freedom."""

    variance: float
    size: int
    df: int


def ratio_change(samples: Sequence[TaskSample], level: float = 0.95) -> Estimate:
    """The sum of the arm's task means over the baseline's, less one.

    The interval is the delta method on the log ratio, stratified by task, with Student's t on
    Satterthwaite's degrees of freedom (Cochran, Sampling Techniques, chapters 5 and 6).
    """
    ours, theirs = _totals(samples)
    if theirs <= 0:
        return Estimate()
    return _around(ours / theirs, spreads(samples), level)


def product_change(steps: Sequence[Sequence[TaskSample]], level: float = 0.95) -> Estimate:
    """The change of several steps taken together, by `ratio_change`'s method. All have the same pairs."""
    totals = [_totals(samples) for samples in steps]
    if min(map(min, totals)) <= 0:
        return ratio_change(steps[0], level) if len(steps) == 1 else Estimate()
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
    return _around(math.prod(ours / theirs for ours, theirs in totals), parts, level)


def _around(ratio: float, parts: Sequence[Spread], level: float) -> Estimate:
    change, (variance, df) = ratio - 1, pool(parts)
    if not variance:
        return Estimate(change)
    centre, error = math.log(ratio), math.sqrt(variance)
    reach = min(float(special.stdtrit(df, (1 + level) / 2)) * error, 50)
    p = 2 * float(special.stdtr(df, -abs(centre) / error))
    return Estimate(change, math.expm1(centre - reach), math.expm1(centre + reach), p)


def _totals(samples: Sequence[TaskSample]) -> tuple[float, float]:
    return sum(float(s.arm.mean()) for s in samples), sum(float(s.baseline.mean()) for s in samples)


def spreads(samples: Sequence[TaskSample]) -> list[Spread]:
    ours, theirs = _totals(samples)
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
    """The total variance and its degrees of freedom (Satterthwaite, 1946). Both are 0 without any spread."""
    variance = sum(part.variance / part.size for part in parts)
    if variance < _NO_SPREAD:
        return 0.0, 0.0
    return variance, variance**2 / sum((part.variance / part.size) ** 2 / part.df for part in parts)


def rate_change(samples: Sequence[TaskSample], level: float = 0.95) -> Estimate:
    """The difference of two rates, taken within each task. Its interval and its test concern that alone.

    A finding needs both: p is the larger of the test's and the interval's own, and the interval is
    stretched to zero unless p rejects zero. A value may be a fraction, such as the mean of a seed's repeats.
    """
    if not samples:
        return Estimate()
    paired = all(sample.paired for sample in samples)
    change, centre, variance, p = (_paired_rates if paired else _independent_rates)(samples)
    if min(map(len, pooled(samples))) < 2:
        return Estimate(change)
    error = math.sqrt(variance)
    p = max(p, 2 * float(special.ndtr(-abs(centre) / error))) if centre * change > 0 else 1.0
    reach = float(special.ndtri((1 + level) / 2)) * error
    ends = [centre - reach, centre + reach, change] + ([0.0] if p >= 1 - level else [])
    return Estimate(change, max(min(ends), -1.0), min(max(ends), 1.0), p)


def _paired_rates(samples: Sequence[TaskSample]) -> tuple[float, float, float, float]:
    """The change, the centre and variance of the interval of Bonett and Price (2012), and p."""
    gaps = np.subtract(*pooled(samples))
    padded = np.append(gaps, [1, -1])
    return float(gaps.mean()), float(padded.mean()), float(padded.var()) / len(padded), sign_flip_test(gaps)


def _independent_rates(samples: Sequence[TaskSample]) -> tuple[float, float, float, float]:
    """The same with the weights and the continuity-corrected test of Mantel and Haenszel (1959).

    The interval is that of Agresti and Caffo (2000), with its added outcomes shared among the tasks.
    """
    weights = [1 / (1 / len(s.arm) + 1 / len(s.baseline)) for s in samples]
    change = centre = variance = by_chance = 0.0
    for sample, weight in zip(samples, weights, strict=True):
        share = weight / sum(weights)
        by_chance += weight * float(np.append(sample.arm, sample.baseline).var(ddof=1))
        for sign, values in ((1, sample.arm), (-1, sample.baseline)):
            size = len(values) + 2 * share
            mean = (float(values.sum()) + share) / size
            spread = (float(values @ values) + share) / size - mean**2
            # Many small tasks would each understate their spread. One value has the most that a rate can.
            spread = spread + float(values.var()) / (len(values) - 1) if len(values) > 1 else 0.25
            change += sign * share * float(values.mean())
            centre += sign * share * mean
            variance += share**2 * spread / size
    excess = abs(change) * sum(weights) - 0.5
    return change, centre, variance, 2 * float(special.ndtr(-excess / by_chance**0.5)) if excess > 0 else 1.0


def pooled(samples: Sequence[TaskSample]) -> tuple[Values, Values]:
    return np.concatenate([s.arm for s in samples]), np.concatenate([s.baseline for s in samples])


def sign_flip_test(gaps: Values) -> float:
    """The two-sided p of the gaps' sum, among all the ways to flip their signs (Fisher, 1935).

    On gaps of 1, 0 and -1 it is McNemar's exact test. SciPy's would sample the flips. Here the gaps are
    put on a grid, so that the whole distribution comes from its characteristic function.
    """
    if not gaps.any():
        return 1.0
    steps = np.rint(gaps / np.abs(gaps).max() * _GRID).astype(np.int64)
    steps //= np.gcd.reduce(steps)
    if (coarser := np.abs(steps).sum() / max(2**13, 8 * len(steps))) > 1:
        steps = np.rint(steps / coarser).astype(np.int64)
    observed, points = abs(int(steps.sum())), 2 * int(np.abs(steps).sum()) + 1
    angles = 2 * np.pi * np.fft.rfftfreq(points)
    spectrum = np.ones_like(angles)
    for step, times in zip(*np.unique(np.abs(steps), return_counts=True), strict=True):
        spectrum *= np.cos(step * angles) ** times
    tail = float(np.fft.irfft(spectrum, points)[observed : points - observed + 1].sum())
    return min(max(round(tail, 12), 0.0), 1.0)


def wilson(rate: float, size: int) -> tuple[float, float]:
    """The 95% interval of Wilson (1927) for a rate."""
    z = float(special.ndtri(0.975))
    centre = (rate * size + z * z / 2) / (size + z * z)
    reach = z * math.sqrt(rate * (1 - rate) * size + z * z / 4) / (size + z * z)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def mean_interval(tasks: Sequence[Values]) -> tuple[float, float] | None:
    """The 95% interval of the mean of the tasks' means, on a log scale. Each task needs two values."""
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


def geometric_change(samples: Sequence[TaskSample]) -> float | None:
    """The geometric mean of the tasks' ratios, less one: every task counts the same."""
    means = [(float(s.arm.mean()), float(s.baseline.mean())) for s in samples]
    if not means or min(map(min, means)) <= 0:
        return None
    return math.expm1(sum(math.log(a / b) for a, b in means) / len(means))


def median_change(samples: Sequence[TaskSample]) -> float | None:
    if not samples:
        return None
    a, b = (float(np.median(values)) for values in pooled(samples))
    return a / b - 1 if b else None


def holm(ps: Sequence[float]) -> list[float]:
    """P-values adjusted for their number (Holm, 1979)."""
    adjusted, floor = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, ps[index] * (len(ps) - rank)))
    return adjusted
