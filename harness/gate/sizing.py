"""Say from a pilot what a staged gate of each size will cost and catch."""

import math

from pydantic import BaseModel

from ..analysis.pairs import Side, split_cohorts
from ..analysis.planning import CannotPlan, Pilot, chance_to_exclude, pairs_afforded
from ..analysis.run import Run, choose_baseline
from ..errors import UsageError
from .rule import FEWEST_PAIRS, METRIC_ALPHA, PASS_ALPHA, Rule
from .stages import looks

MOST_PAIRS = 2000
_PAIRS_A_TASK = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 150, 250, 500)
_ESTIMATE_ITSELF = 0.5
"""The tail at which a bound is the estimate."""


class GateSize(BaseModel):
    pairs_per_task: int
    most_episodes: int
    most_cost_usd: float | None
    usual_episodes: float
    """The mean with no change."""
    usual_cost_usd: float | None
    passes: float
    """How often it passes with no change."""
    catches: float
    """How often it fails on a rise by the effect."""


class GateSizes(BaseModel):
    rule: Rule
    metric: str
    effect: float
    power: float
    arm: str
    pilot_pairs: int
    setting: str
    """The experiment's key that sets the pairs a task: `seeds` or `repeats`."""
    repeats: int
    """Of each seed, as in the pilot."""
    sizes: list[GateSize]
    advised: GateSize | None
    """The smallest that passes and catches as often as `power` asks, or the largest within a budget."""


def size_gate(
    run: Run, rule: Rule, *, effect: float, power: float, budget: float | None, baseline: str | None
) -> GateSizes:
    arm, metric = choose_baseline(run, baseline), rule.metric or "tokens"
    cohorts = [cohort for cohort in split_cohorts(run, arm) if arm in cohort.arms]
    if len(cohorts) != 1:
        raise UsageError(f"A gate has one model, and the pilot has {len(cohorts)} in {arm or 'its arms'}.")
    others = [Side(episodes) for name, episodes in cohorts[0].arms.items() if name != arm]
    try:
        pilot = Pilot(others[0] if len(others) == 1 else None, Side(cohorts[0].arms[arm]), metric)
        setting = "seeds" if pilot.is_seeded else "repeats"
        if pilot.pairs < FEWEST_PAIRS:
            raise CannotPlan(
                f"the pilot has {pilot.pairs} pairs and needs {FEWEST_PAIRS}; give it more {setting}"
            )
        fewest, most = math.ceil(FEWEST_PAIRS / pilot.tasks), max(1, MOST_PAIRS // pilot.tasks)
        if budget is not None:
            most = min(most, pairs_afforded(pilot, budget, fewest))
    except CannotPlan as problem:
        raise UsageError(f"Cannot plan: {problem}.") from None
    sizes: list[GateSize] = []
    for count in sorted({fewest, *(count for count in _PAIRS_A_TASK if fewest <= count <= most)}):
        sizes.append(_size(pilot, count, rule, effect))
        is_enough = min(sizes[-1].passes, sizes[-1].catches) >= power
        if is_enough and budget is None:
            break
    return GateSizes(
        rule=rule,
        metric=metric,
        effect=effect,
        power=power,
        arm=arm,
        pilot_pairs=pilot.pairs,
        setting=setting,
        repeats=pilot.repeats,
        sizes=sizes,
        advised=sizes[-1] if is_enough or budget is not None else None,
    )


def _size(pilot: Pilot, pairs_per_task: int, rule: Rule, effect: float) -> GateSize:
    """The chance of having stopped by a look is taken as that of stopping at it, which is a little less."""
    passes = catches = usual = 0.0
    played = 0
    for end, look in looks(pairs_per_task * pilot.tasks, pilot.tasks).items():
        usual += (end - played) * (1 - passes)
        played = end
        risen = pilot.typical(end, effect)
        over_threshold = chance_to_exclude(risen, rule.threshold, _ESTIMATE_ITSELF)
        if effect < rule.threshold:
            over_threshold = 1 - over_threshold
        catches = min(chance_to_exclude(risen, 0, look.share * METRIC_ALPHA), over_threshold)
        if not look.unplayed_tasks:
            passes = min(
                chance_to_exclude(pilot.typical(end, 0), rule.margin, look.share * PASS_ALPHA),
                chance_to_exclude(pilot.total(end // pilot.tasks, 0), rule.margin, _ESTIMATE_ITSELF),
            )
    return GateSize(
        pairs_per_task=pairs_per_task,
        most_episodes=round(pilot.episodes(pairs_per_task)),
        most_cost_usd=pilot.cost_usd(pairs_per_task),
        usual_episodes=pilot.episodes(usual / pilot.tasks),
        usual_cost_usd=pilot.cost_usd(usual / pilot.tasks),
        passes=passes,
        catches=catches,
    )
