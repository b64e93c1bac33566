"""Size a fresh run from a pilot: the pairs that an effect needs, or the effect that a budget can detect."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy import special

from ..errors import UsageError
from ..terminal import plural
from .comparison import SETTLED_PAIRS, reason_to_withhold, verdict_metric
from .effects import ALPHA
from .metrics import LABELS, RATES
from .pairs import Side, TaskSample, distinct, pair_up, split_cohorts
from .ratios import LARGEST_LOG, LogRatio, Spread, pool, spreads, typical_ratio
from .run import Run, choose_baseline, primary_metric

MIN_PAIRS, MAX_PAIRS = 3, 1_000_000


class CannotPlan(Exception):
    """The message completes "No plan: ..."."""


class Pilot:
    """Says what the two estimates of a change would look like in a run of another size.

    With one arm, each of its pairs faces the next of the same task.
    """

    def __init__(self, arm: Side | None, base: Side, metric: str) -> None:
        ours = arm or base
        if diagnosis := ours.diagnosis or base.diagnosis:
            raise CannotPlan(diagnosis.removesuffix("."))
        if reason := reason_to_withhold(metric, ours, base):
            raise CannotPlan(
                f"{LABELS[metric]} cannot size a run ({reason}); use a live pilot or another --metric"
            )
        self.samples = pair_up(arm, base, metric) if arm else _against_itself(base, metric)
        self.tasks, self.pairs = len(self.samples), sum(sample.pairs for sample in self.samples)
        self.is_seeded = any(kind == "seed" for _, (kind, _) in base.keys)
        self._spreads = spreads(self.samples)
        if not pool(self._spreads)[0]:
            more = "seeds" if self.is_seeded else "repeats"
            raise CannotPlan(f"the pilot shows no spread in {LABELS[metric]}; run one with more {more}")
        self._typical_error = typical_ratio(self.samples).error
        is_replay = "replayed" in distinct(base.episodes, "source")
        self.repeats = 1 if is_replay else round(len(base.keys) / len(set(base.keys)))
        """Of each seed. The spread of a pair holds only for as many."""
        costs = {s.task: float(s.arm.mean() + s.baseline.mean()) for s in pair_up(ours, base, "cost_usd")}
        is_priced = all(sample.task in costs for sample in self.samples)
        self._price = self.repeats * sum(costs[s.task] for s in self.samples) if is_priced else None

    def episodes(self, pairs_per_task: float) -> float:
        return 2 * self.repeats * self.tasks * pairs_per_task

    def cost_usd(self, pairs_per_task: float) -> float | None:
        return None if self._price is None else self._price * pairs_per_task

    def total(self, pairs_per_task: int, change: float) -> LogRatio:
        parts = [Spread(part.variance, pairs_per_task, max(pairs_per_task - 1, 1)) for part in self._spreads]
        variance, df = pool(parts)
        return LogRatio(math.log1p(change), math.sqrt(variance), df)

    def typical(self, pairs: int, change: float) -> LogRatio:
        return LogRatio(math.log1p(change), self._typical_error * math.sqrt(self.pairs / pairs), pairs - 1)


def _against_itself(side: Side, metric: str) -> Sequence[TaskSample]:
    tasks = {task: np.array(list(values.values())) for task, values in side.means(metric).items()}
    return [TaskSample(task, np.roll(values, 1), values) for task, values in tasks.items() if len(values) > 1]


def chance_to_exclude(expected: LogRatio, change: float, tail: float) -> float:
    """The chance that a bound with this `tail` leaves out `change`, by the noncentral t distribution.

    With a tail of 0.5, it is the chance that the estimate itself falls on the true side of `change`.
    """
    distance = abs(expected.centre - math.log1p(change)) / expected.error
    missed = float(special.nctdtr(expected.df, distance, special.stdtrit(expected.df, 1 - tail)))
    # SciPy gives NaN where the chance of a miss underflows.
    return 1.0 if math.isnan(missed) else 1 - missed


def rise_caught(seen: LogRatio, threshold: float, tail: float, power: float) -> float:
    """The rise that a run this noisy finds beyond chance and over `threshold`, with the chance `power`."""
    beyond_chance, to_spare = special.stdtrit(seen.df, [1 - tail, power]) * seen.error
    return math.expm1(min(max(beyond_chance, math.log1p(threshold)) + to_spare, LARGEST_LOG))


class Sizing(BaseModel):
    arm: str
    baseline: str
    model: str | None
    metric: str
    power: float
    effect: float | None = None
    """The reduction to detect: 0.2 is 20% fewer."""
    pairs_per_task: int | None = None
    repeats: int = 1
    episodes: int | None = None
    cost_usd: float | None = None
    problem: str = ""
    """Why this arm has no plan."""
    rough: bool = False
    """The pilot is too small to know its own spread well."""


def power_of(pilot: Pilot, pairs_per_task: int, effect: float) -> float:
    """The chance that the total's 95% interval shows a true reduction by `effect`."""
    return chance_to_exclude(pilot.total(pairs_per_task, -effect), 0, ALPHA / 2)


def pairs_needed(pilot: Pilot, effect: float, power: float) -> int:
    sizes = range(MIN_PAIRS, MAX_PAIRS + 1)
    index = bisect_left(sizes, power, key=lambda pairs: power_of(pilot, pairs, effect))
    if index == len(sizes):
        raise CannotPlan(f"that effect needs more than {MAX_PAIRS:,} pairs a task")
    return sizes[index]


def detectable(pilot: Pilot, pairs_per_task: int, power: float) -> float:
    from scipy import optimize  # Slow to import, and only a budget needs it.

    if power_of(pilot, pairs_per_task, 0.999) < power:
        raise CannotPlan(f"the budget buys {pairs_per_task} pairs a task, too few to detect any effect")
    return float(optimize.brentq(lambda effect: power_of(pilot, pairs_per_task, effect) - power, 0, 0.999))


def pairs_afforded(pilot: Pilot, budget: float, fewest: int) -> int:
    """A task. Fewer than `fewest` are of no use."""
    if not (price := pilot.cost_usd(1)):
        raise CannotPlan("a budget needs the pilot's cost_usd for every task; leave out --budget")
    if (pairs := int(min(budget / price + 1e-9, MAX_PAIRS))) < fewest:
        raise CannotPlan(
            f"the smallest useful run, {plural(fewest, 'pair')} a task, costs about ${fewest * price:,.2f}"
        )
    return pairs


def plan_run(
    pilot: Run,
    *,
    effect: float = 0.2,
    budget: float | None = None,
    power: float = 0.8,
    metric: str | None = None,
    baseline: str | None = None,
) -> list[Sizing]:
    """A plan for each arm against the baseline, as a run of those two. A `budget` overrides `effect`."""
    named = bool(metric)
    metric, baseline = metric or primary_metric(pilot), choose_baseline(pilot, baseline)
    if metric not in LABELS or metric in RATES:
        choices = ", ".join(name for name in LABELS if name not in RATES)
        raise UsageError(f"Cannot plan for {metric!r}. Choose --metric from: {choices}.")
    plans = []
    for cohort in split_cohorts(pilot, baseline):
        base = Side(cohort.arms.get(baseline, pilot.table.iloc[:0]))
        for arm in sorted(cohort.arms.keys() - {baseline}):
            ours = Side(cohort.arms[arm])
            main = metric if named else verdict_metric(metric, ours, base)
            plan = Sizing(arm=arm, baseline=baseline, model=cohort.model, metric=main, power=power)
            try:
                _size(plan, Pilot(ours, base, main), effect, budget)
            except CannotPlan as problem:
                plan.problem = str(problem)
            plans.append(plan)
    if all(plan.problem for plan in plans):
        cause = plans[0].problem if plans else "the pilot needs two arms with the same model"
        raise UsageError(f"Cannot plan: {cause}.")
    return plans


def _size(plan: Sizing, pilot: Pilot, effect: float, budget: float | None) -> None:
    if budget is None:
        pairs, plan.effect = pairs_needed(pilot, effect, plan.power), effect
    else:
        pairs = pairs_afforded(pilot, budget, MIN_PAIRS)
        plan.effect = detectable(pilot, pairs, plan.power)
    plan.pairs_per_task, plan.repeats = pairs, pilot.repeats
    plan.episodes, plan.cost_usd = round(pilot.episodes(pairs)), pilot.cost_usd(pairs)
    plan.rough = min(sample.pairs for sample in pilot.samples) < SETTLED_PAIRS
