"""Power calculations: how many pairs an effect needs, and what effect a number of pairs can detect."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from scipy import special

from .effects import ALPHA
from .pairs import ArmEpisodes, TaskSample, distinct, pair_up
from .ratios import LARGEST_LOG, LogRatio, Spread, pool, spreads, typical_ratio

MIN_PAIRS, MAX_PAIRS = 3, 1_000_000


class Pilot:
    """A small run, from whose spread we predict the estimates of a run of another size.

    If `arm` is None, each of the baseline's pairs is compared with the next pair of the same task.
    """

    def __init__(self, arm: ArmEpisodes | None, base: ArmEpisodes, metric: str) -> None:
        ours = arm or base

        self.samples = pair_up(arm, base, metric) if arm else _against_itself(base, metric)
        self.tasks, self.pairs = len(self.samples), sum(sample.pairs for sample in self.samples)
        self.is_seeded = any(kind == "seed" for _, (kind, _) in base.keys)
        self._spreads = spreads(self.samples)
        self.has_spread = bool(pool(self._spreads)[0])
        """False if the pilot's pairs do not vary. The methods must then not be called."""
        if not self.has_spread:
            return
        self._typical_error = typical_ratio(self.samples).error
        is_replay = "replayed" in distinct(base.episodes, "source")
        self.repeats = 1 if is_replay else round(len(base.keys) / len(set(base.keys)))
        """The repeats of each seed. The measured spread holds only for a run with as many."""
        costs = {s.task: float(s.arm.mean() + s.baseline.mean()) for s in pair_up(ours, base, "cost_usd")}
        is_priced = all(sample.task in costs for sample in self.samples)
        self._price = self.repeats * sum(costs[s.task] for s in self.samples) if is_priced else None

    def episodes(self, pairs_per_task: float) -> float:
        return 2 * self.repeats * self.tasks * pairs_per_task

    def cost_usd(self, pairs_per_task: float) -> float | None:
        return None if self._price is None else self._price * pairs_per_task

    def total(self, pairs_per_task: int, change: float) -> LogRatio:
        """Predict the estimate of the total's change, if the true change is `change`."""
        parts = [Spread(part.variance, pairs_per_task, max(pairs_per_task - 1, 1)) for part in self._spreads]
        variance, df = pool(parts)
        return LogRatio(math.log1p(change), math.sqrt(variance), df)

    def typical(self, pairs: int, change: float) -> LogRatio:
        """Predict the estimate of the typical pair's change, if the true change is `change`."""
        return LogRatio(math.log1p(change), self._typical_error * math.sqrt(self.pairs / pairs), pairs - 1)


def _against_itself(side: ArmEpisodes, metric: str) -> Sequence[TaskSample]:
    tasks = {task: np.array(list(values.values())) for task, values in side.means(metric).items()}
    return [TaskSample(task, np.roll(values, 1), values) for task, values in tasks.items() if len(values) > 1]


def chance_to_exclude(expected: LogRatio, change: float, tail: float) -> float:
    """Return the probability that a one-sided bound excludes `change`, by the noncentral t distribution.

    With a `tail` of 0.5, the bound is the estimate itself.
    """
    distance = abs(expected.centre - math.log1p(change)) / expected.error
    missed = float(special.nctdtr(expected.df, distance, special.stdtrit(expected.df, 1 - tail)))
    # SciPy gives NaN where the chance of a miss underflows.
    return 1.0 if math.isnan(missed) else 1 - missed


def detectable_rise(seen: LogRatio, threshold: float, tail: float, power: float) -> float:
    """Return the smallest true rise that a run as noisy as `seen` detects with probability `power`.

    A rise is detected if its estimate is over `threshold`, and is significant at the one-sided level `tail`.
    """
    beyond_chance, to_spare = special.stdtrit(seen.df, [1 - tail, power]) * seen.error
    return math.expm1(min(max(beyond_chance, math.log1p(threshold)) + to_spare, LARGEST_LOG))


def power_of(pilot: Pilot, pairs_per_task: int, effect: float) -> float:
    """Return the probability that the total's 95% interval detects a true reduction by `effect`."""
    return chance_to_exclude(pilot.total(pairs_per_task, -effect), 0, ALPHA / 2)


def pairs_needed(pilot: Pilot, effect: float, power: float) -> int | None:
    """Return how many pairs each task needs to detect `effect` with `power`, or None if over `MAX_PAIRS`."""
    sizes = range(MIN_PAIRS, MAX_PAIRS + 1)
    index = bisect_left(sizes, power, key=lambda pairs: power_of(pilot, pairs, effect))
    return sizes[index] if index < len(sizes) else None


def detectable(pilot: Pilot, pairs_per_task: int, power: float) -> float | None:
    """Return the smallest reduction that this many pairs detect with `power`, or None if they detect none."""
    from scipy import optimize  # Slow to import, and only a budget needs it.

    if power_of(pilot, pairs_per_task, 0.999) < power:
        return None
    return float(optimize.brentq(lambda effect: power_of(pilot, pairs_per_task, effect) - power, 0, 0.999))
