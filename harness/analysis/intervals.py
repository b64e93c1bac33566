"""Estimates, intervals and tests, as pure functions. docs/statistics.md gives their measured coverage."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .pairs import TaskSample, Values

_NO_SPREAD = 1e-18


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
    change = ours / theirs - 1
    variance, df = pool(spreads(samples))
    if not variance:
        return Estimate(change)
    centre, error = math.log(ours / theirs), math.sqrt(variance)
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
    """The difference of two rates, with an exact test.

    Pairs get the interval of Bonett and Price (2012) and McNemar's exact test; independent samples get that
    of Agresti and Caffo (2000) and Fisher's. The interval is stretched to zero unless the test rejects zero.
    """
    if not samples:
        return Estimate()
    a, b = pooled(samples)
    change = float(a.mean() - b.mean())
    if min(len(a), len(b)) < 2:
        return Estimate(change)
    if all(sample.paired for sample in samples):
        padded = np.append(a - b, [1, -1])
        centre, variance, p = padded.mean(), padded.var() / len(padded), sign_test(samples)
    else:
        from scipy.stats import fisher_exact  # Slow to import, and paired runs never need it.

        x, y = np.append(a, [0, 1]), np.append(b, [0, 1])
        centre, variance = x.mean() - y.mean(), x.var() / len(x) + y.var() / len(y)
        counts = np.array([[round(v.sum()), len(v) - round(v.sum())] for v in (a, b)])
        p = float(fisher_exact(counts).pvalue)
    reach = float(special.ndtri((1 + level) / 2)) * math.sqrt(variance)
    ends = [float(centre - reach), float(centre + reach), change] + ([0.0] if p >= 1 - level else [])
    return Estimate(change, max(min(ends), -1.0), min(max(ends), 1.0), p)


def pooled(samples: Sequence[TaskSample]) -> tuple[Values, Values]:
    return np.concatenate([s.arm for s in samples]), np.concatenate([s.baseline for s in samples])


def sign_test(samples: Sequence[TaskSample], factor: float = 1.0) -> float:
    """The exact two-sided p that the arm is as often above `factor` times the baseline as below it."""
    gaps = np.concatenate([s.arm[: s.pairs] - factor * s.baseline[: s.pairs] for s in samples])
    above, below = int((gaps > 0).sum()), int((gaps < 0).sum())
    return 1.0 if above == below else min(1.0, 2 * float(special.bdtr(min(above, below), above + below, 0.5)))


def wilson(rate: float, size: int) -> tuple[float, float]:
    """The 95% interval of Wilson (1927) for a rate."""
    z = float(special.ndtri(0.975))
    centre = (rate * size + z * z / 2) / (size + z * z)
    reach = z * math.sqrt(rate * (1 - rate) * size + z * z / 4) / (size + z * z)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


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
