"""Plan a fresh run from a pilot, and say why if that is not possible: `bimode plan`."""

from pydantic import BaseModel

from bimode.base.errors import UsageError

from ..analysis.comparison import SETTLED_PAIRS, reason_to_withhold, verdict_metric
from ..analysis.loading import Run, choose_baseline, primary_metric
from ..analysis.pairs import ArmEpisodes, split_by_player
from ..analysis.power import MAX_PAIRS, MIN_PAIRS, Pilot, detectable, pairs_needed
from ..metrics import LABELS, RATES
from ..terminal import plural
from .phrases import misplay_words, withheld_words


class CannotPlan(Exception):
    """The pilot cannot give a plan. The message is written to follow "No plan: "."""


class RunPlan(BaseModel):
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
    """Why there is no plan for this arm."""
    rough: bool = False
    """True if the pilot is too small to estimate its own spread well."""


def make_pilot(arm: ArmEpisodes | None, base: ArmEpisodes, metric: str) -> Pilot:
    """Build a `Pilot` from these episodes, or raise CannotPlan if they cannot predict another run."""
    ours = arm or base
    if problem := misplay_words(ours) or misplay_words(base):
        raise CannotPlan(problem.removesuffix("."))
    if reason := reason_to_withhold(metric, ours, base):
        raise CannotPlan(
            f"{LABELS[metric]} cannot size a run ({withheld_words(reason)}); "
            "use a live pilot or another --metric"
        )
    pilot = Pilot(arm, base, metric)
    if arm and not pilot.samples:
        raise CannotPlan(f"no pair of the pilot has {LABELS[metric]} in both arms; choose another --metric")
    if not pilot.has_spread:
        more = "seeds" if pilot.is_seeded else "repeats"
        raise CannotPlan(f"the pilot shows no spread in {LABELS[metric]}; run one with more {more}")
    return pilot


def pairs_afforded(pilot: Pilot, budget: float, fewest: int) -> int:
    """Return how many pairs per task the budget pays for.

    Raises CannotPlan if that is less than `fewest`, or if the pilot's cost is unknown.
    """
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
) -> list[RunPlan]:
    """Plan a two-arm run for each arm against the baseline. A `budget` overrides `effect`."""
    named = bool(metric)
    metric, baseline = metric or primary_metric(pilot), choose_baseline(pilot, baseline)
    if metric not in LABELS or metric in RATES:
        choices = ", ".join(name for name in LABELS if name not in RATES)
        raise UsageError(f"Cannot plan for {metric!r}. Choose --metric from: {choices}.")
    plans = []
    for player in split_by_player(pilot, baseline):
        base = ArmEpisodes(player.arms.get(baseline, pilot.table.iloc[:0]))
        for arm in sorted(player.arms.keys() - {baseline}):
            ours = ArmEpisodes(player.arms[arm])
            main = metric if named else verdict_metric(metric, ours, base)
            plan = RunPlan(arm=arm, baseline=baseline, model=player.model, metric=main, power=power)
            try:
                _size(plan, make_pilot(ours, base, main), effect, budget)
            except CannotPlan as problem:
                plan.problem = str(problem)
            plans.append(plan)
    if all(plan.problem for plan in plans):
        cause = plans[0].problem if plans else "the pilot needs two arms with the same model"
        raise UsageError(f"Cannot plan: {cause}.")
    return plans


def _size(plan: RunPlan, pilot: Pilot, effect: float, budget: float | None) -> None:
    """Fill in the plan: the pairs that the effect needs, or the effect that the budget can detect."""
    if budget is None:
        pairs = pairs_needed(pilot, effect, plan.power)
        if pairs is None:
            raise CannotPlan(f"that effect needs more than {MAX_PAIRS:,} pairs a task")
        plan.effect = effect
    else:
        pairs = pairs_afforded(pilot, budget, MIN_PAIRS)
        plan.effect = detectable(pilot, pairs, plan.power)
        if plan.effect is None:
            raise CannotPlan(f"the budget buys {pairs} pairs a task, too few to detect any effect")
    plan.pairs_per_task = pairs
    plan.repeats = pilot.repeats
    plan.episodes = round(pilot.episodes(pairs))
    plan.cost_usd = pilot.cost_usd(pairs)
    plan.rough = min(sample.pairs for sample in pilot.samples) < SETTLED_PAIRS
