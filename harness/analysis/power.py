"""Size a fresh run from a pilot: the pairs that an effect needs, or the effect that a budget can detect."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from pydantic import BaseModel
from scipy import special

from ..errors import UsageError
from .comparison import ALPHA, SETTLED_PAIRS, reason_to_withhold, verdict_metric
from .intervals import Spread, pool, spreads
from .metrics import LABELS, RATES
from .pairs import Units, pair_up, scored, split_cohorts
from .run import Run, choose_baseline
from .summary import primary_metric

MIN_PAIRS, MAX_PAIRS = 3, 1_000_000


class Sizing(BaseModel):
    arm: str
    baseline: str
    model: str | None
    metric: str
    power: float
    effect: float | None = None
    """The reduction to detect: 0.2 is 20% fewer."""
    pairs_per_task: int | None = None
    episodes: int | None = None
    cost_usd: float | None = None
    problem: str = ""
    """Why this arm has no plan."""
    rough: bool = False
    """The pilot is too small to know its own spread well."""


def power_of(parts: Sequence[Spread], pairs: int, effect: float) -> float:
    """The chance that a 95% interval from `pairs` a task shows a true reduction by `effect`."""
    variance, df = pool([Spread(part.variance, pairs, pairs - 1) for part in parts])
    shift = -math.log1p(-effect) / math.sqrt(variance)
    missed = float(special.nctdtr(df, shift, special.stdtrit(df, 1 - ALPHA / 2)))
    # SciPy gives NaN where the chance of a miss underflows.
    return 1.0 if math.isnan(missed) else 1 - missed


def pairs_needed(parts: Sequence[Spread], effect: float, power: float) -> int | None:
    sizes = range(MIN_PAIRS, MAX_PAIRS + 1)
    index = bisect_left(sizes, power, key=lambda pairs: power_of(parts, pairs, effect))
    return sizes[index] if index < len(sizes) else None


def detectable(parts: Sequence[Spread], pairs: int, power: float) -> float | None:
    from scipy import optimize  # Slow to import, and only a budget needs it.

    if power_of(parts, pairs, 0.999) < power:
        return None
    return float(optimize.brentq(lambda effect: power_of(parts, pairs, effect) - power, 0, 0.999))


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
        base = Units(scored(cohort.arms.get(baseline, pilot.table.iloc[:0])))
        for arm in sorted(cohort.arms.keys() - {baseline}):
            ours = Units(scored(cohort.arms[arm]))
            main = metric if named else verdict_metric(metric, ours, base)
            plans.append(Sizing(arm=arm, baseline=baseline, model=cohort.model, metric=main, power=power))
            plans[-1].problem = _size(plans[-1], ours, base, effect, budget)
    if all(plan.problem for plan in plans):
        problem = plans[0].problem if plans else "the pilot needs two arms with the same model"
        raise UsageError(f"Cannot plan: {problem}.")
    return plans


def _size(plan: Sizing, arm: Units, base: Units, effect: float, budget: float | None) -> str:
    """Fill in the plan, or say why not."""
    if diagnosis := arm.diagnosis or base.diagnosis:
        return diagnosis.removesuffix(".")
    if reason := reason_to_withhold(plan.metric, arm, base):
        return f"{LABELS[plan.metric]} cannot size this run ({reason}); use a live pilot or another --metric"
    samples = pair_up(arm, base, plan.metric)
    parts = spreads(samples)
    if not pool(parts)[0]:
        return f"the pilot shows no spread in {LABELS[plan.metric]}; run one with more seeds"
    costs = {s.task: float(s.arm.mean() + s.baseline.mean()) for s in pair_up(arm, base, "cost_usd")}
    price = sum(costs[s.task] for s in samples) if all(s.task in costs for s in samples) else None
    if budget is None:
        pairs, plan.effect = pairs_needed(parts, effect, plan.power), effect
        if pairs is None:
            return f"that effect needs more than {MAX_PAIRS:,} pairs a task"
    elif not price:
        return "a budget needs the pilot's cost_usd for every task; use --effect"
    else:
        pairs = int(min(budget / price + 1e-9, MAX_PAIRS))
        if pairs < MIN_PAIRS:
            return f"the smallest useful run, {MIN_PAIRS} pairs a task, costs about ${MIN_PAIRS * price:,.2f}"
        plan.effect = detectable(parts, pairs, plan.power)
        if plan.effect is None:
            return f"the budget buys {pairs} pairs a task, too few to detect any effect"
    plan.pairs_per_task, plan.episodes = pairs, 2 * pairs * len(samples)
    plan.cost_usd = None if price is None else pairs * price
    plan.rough = min(sample.pairs for sample in samples) < SETTLED_PAIRS
    return ""
