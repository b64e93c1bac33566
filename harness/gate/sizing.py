"""Predict from a pilot what a staged gate of each size will cost, and what it will detect."""

import math

from pydantic import BaseModel

from bimode.base.errors import UsageError

from ..analysis.loading import Run, choose_baseline
from ..analysis.pairs import ArmEpisodes, split_by_player
from ..analysis.power import Pilot, chance_to_exclude
from ..report.plan import CannotPlan, make_pilot, pairs_afforded
from .settings import METRIC_ALPHA, MIN_PAIRS_TO_PASS, PASS_ALPHA, Rule
from .stages import looks

_MAX_GATE_PAIRS = 2000
_PAIRS_A_TASK = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 150, 250, 500)
_ESTIMATE_ITSELF = 0.5
"""A one-sided bound with this tail is the estimate itself."""


class GateSize(BaseModel):
    pairs_per_task: int
    most_episodes: int
    most_cost_usd: float | None
    usual_episodes: float
    """The mean number of episodes that are played when nothing has changed."""
    usual_cost_usd: float | None
    passes: float
    """The probability of passing when nothing has changed."""
    catches: float
    """The probability of failing when the metric has risen by the effect."""


class GateSizes(BaseModel):
    rule: Rule
    metric: str
    effect: float
    power: float
    arm: str
    pilot_pairs: int
    setting: str
    """The experiment's key that controls the number of pairs: `seeds` or `repeats`."""
    repeats: int
    """The repeats of each seed, which must be the same as in the pilot."""
    sizes: list[GateSize]
    advised: GateSize | None
    """The smallest size that both passes and catches with the wanted power, or the largest within a budget.
    """


def size_gate(
    run: Run, rule: Rule, *, effect: float, power: float, budget: float | None, baseline: str | None
) -> GateSizes:
    arm, metric = choose_baseline(run, baseline), rule.metric or "tokens"
    players = [player for player in split_by_player(run, arm) if arm in player.arms]
    if len(players) != 1:
        raise UsageError(f"A gate has one model, and the pilot has {len(players)} in {arm or 'its arms'}.")
    others = [ArmEpisodes(episodes) for name, episodes in players[0].arms.items() if name != arm]
    try:
        pilot = make_pilot(others[0] if len(others) == 1 else None, ArmEpisodes(players[0].arms[arm]), metric)
        setting = "seeds" if pilot.is_seeded else "repeats"
        if pilot.pairs < MIN_PAIRS_TO_PASS:
            raise CannotPlan(
                f"the pilot has {pilot.pairs} pairs and needs {MIN_PAIRS_TO_PASS}; give it more {setting}"
            )
        fewest, most = math.ceil(MIN_PAIRS_TO_PASS / pilot.tasks), max(1, _MAX_GATE_PAIRS // pilot.tasks)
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
    """Predict the cost of a gate of this size, and its chances of passing and of catching `effect`.

    The chance of having stopped at or before a look is approximated by the chance that this look alone would
    stop the gate, which is slightly too low.
    """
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
