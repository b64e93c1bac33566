"""The change in a rate, such as success, with its interval and its test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .pairs import TaskSample, Values, pooled

_GRID = math.lcm(*range(1, 13))
"""The mean of up to 12 repeats is an exact multiple of one over this."""


class RateChange(NamedTuple):
    change: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def rate_means(samples: Sequence[TaskSample]) -> tuple[float, float]:
    """Return the arm's rate and the baseline's, with the tasks weighted as in `rate_change`."""
    means = [(sample.arm.mean(), sample.baseline.mean()) for sample in samples]
    ours, theirs = np.average(means, axis=0, weights=_weights(samples))
    return float(ours), float(theirs)


def _weights(samples: Sequence[TaskSample]) -> list[float]:
    """Return the Mantel-Haenszel weight of each task.

    For paired tasks it is proportional to the number of pairs.
    """
    return [1 / (1 / len(s.arm) + 1 / len(s.baseline)) for s in samples]


def rate_change(samples: Sequence[TaskSample], level: float = 0.95) -> RateChange:
    """Estimate the difference between two rates, stratified by task.

    The test and the interval are made to agree: p is the larger of the test's and the interval's, and the
    interval is extended to zero unless p rejects zero.
    """
    if not samples:
        return RateChange()
    paired = all(sample.paired for sample in samples)
    change, centre, variance, p = _paired_rates(samples) if paired else _independent_rates(samples)
    if min(map(len, pooled(samples))) < 2:
        return RateChange(change)
    error = math.sqrt(variance)
    p = max(p, 2 * float(special.ndtr(-abs(centre) / error))) if centre * change > 0 else 1.0
    reach = float(special.ndtri((1 + level) / 2)) * error
    ends = [centre - reach, centre + reach, change] + ([0.0] if p >= 1 - level else [])
    return RateChange(change, max(min(ends), -1.0), min(max(ends), 1.0), p)


def _paired_rates(samples: Sequence[TaskSample]) -> tuple[float, float, float, float]:
    """Return the change, the centre and variance of Bonett and Price's (2012) interval, and p."""
    gaps = np.subtract(*pooled(samples))
    padded = np.append(gaps, [1, -1])
    return float(gaps.mean()), float(padded.mean()), float(padded.var()) / len(padded), sign_flip_test(gaps)


def _independent_rates(samples: Sequence[TaskSample]) -> tuple[float, float, float, float]:
    """Return the same as `_paired_rates`, with the weights and corrected test of Mantel and Haenszel (1959).

    The interval is that of Agresti and Caffo (2000), with its added outcomes divided among the tasks.
    """
    weights = _weights(samples)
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
    p = 2 * float(special.ndtr(-excess / by_chance**0.5)) if excess > 0 else 1.0
    return change, centre, variance, p


def sign_flip_test(gaps: Values) -> float:
    """Return the two-sided p-value of the gaps' sum, over all ways of flipping their signs (Fisher, 1935).

    For gaps of 1, 0 and -1 this is McNemar's exact test. SciPy's version would sample the flips at random.
    Here the gaps are rounded to a grid, and the whole distribution comes from its characteristic function.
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
