"""Say from a pilot what a staged gate of each size will cost and catch, by resampling the pilot's noise."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from ..errors import UsageError
from .comparison import reason_to_withhold
from .evidence import FEWEST_PAIRS, log_samples, paired_shift, without_giving_up
from .metric_gate import Rule, looks
from .metrics import LABELS
from .pairs import Units, Values, scored, split_cohorts
from .run import Run, choose_baseline

DRAWS = 1000
MOST_PAIRS = 2000
_PAIRS_A_TASK = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 150, 250, 500)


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
    effect: float
    power: float
    arm: str
    pilot_pairs: int
    sizes: list[GateSize]
    advised: GateSize | None
    """The smallest that passes and catches as often as `power` asks, or the largest within a budget."""


def size_gate(
    pilot: Run, rule: Rule, *, effect: float, power: float, budget: float | None, baseline: str | None
) -> GateSizes:
    arm = choose_baseline(pilot, baseline)
    cohorts = [cohort for cohort in split_cohorts(pilot, arm) if arm in cohort.arms]
    if len(cohorts) != 1:
        raise UsageError(f"A gate has one model, and the pilot has {len(cohorts)} in {arm or 'its arms'}.")
    base = Units(scored(cohorts[0].arms[arm]))
    if reason := reason_to_withhold(rule.metric, base, base):
        raise UsageError(f"{LABELS[rule.metric]} cannot be gated in this pilot ({reason}).")
    others = [Units(scored(episodes)) for name, episodes in cohorts[0].arms.items() if name != arm]
    noise = _noise(base, others[0] if len(others) == 1 else None, rule.metric)
    tasks, costs = len(base.means(rule.metric)), base.means("cost_usd")
    each = float(np.mean([np.mean(list(task.values())) for task in costs.values()])) if costs else None
    if budget is not None and not each:
        raise UsageError("A budget needs the pilot's cost_usd. Leave out --budget.")
    sizes, advised = list[GateSize](), None
    for size in _sizes(noise, tasks, each, rule, effect):
        if budget is not None and (size.most_cost_usd or 0) > budget and sizes:
            break
        sizes.append(size)
        if budget is not None:
            advised = size if (size.most_cost_usd or 0) <= budget else None
        elif min(size.passes, size.catches) >= power:
            advised = size
            break
    return GateSizes(
        rule=rule, effect=effect, power=power, arm=arm, pilot_pairs=len(noise), sizes=sizes, advised=advised
    )


def _noise(base: Units, other: Units | None, metric: str) -> Values:
    """The log ratios of a pilot's two arms, less their mean. Else those between one arm's own episodes."""
    new, base = without_giving_up((other or base).episodes, base.episodes, metric)
    samples = log_samples(new, base, metric)
    if other and all(sample.paired for sample in samples):
        gaps = np.concatenate([[], *(s.arm - s.baseline for s in samples)])
        gaps = (gaps - gaps.mean()) * math.sqrt(len(gaps) / (len(gaps) - 1)) if len(gaps) > 1 else gaps
    else:
        gaps = np.concatenate([[], *(np.diff(sample.baseline) for sample in samples)])
    if len(gaps) < FEWEST_PAIRS:
        raise UsageError(
            f"The pilot has {len(gaps)} pairs with {LABELS[metric]}, and a plan needs {FEWEST_PAIRS}. "
            "Play it with more seeds or repeats."
        )
    return gaps


def _sizes(noise: Values, tasks: int, cost: float | None, rule: Rule, effect: float) -> Iterator[GateSize]:
    random = np.random.default_rng(0)
    for count in _PAIRS_A_TASK:
        pairs = count * tasks
        if pairs < FEWEST_PAIRS or (pairs > MOST_PAIRS and count > 1):
            continue
        draws = random.choice(np.append(noise, -noise), (DRAWS, pairs))
        same = np.array([_play(gaps, tasks, rule) for gaps in draws])
        risen = np.array([_play(gaps + math.log1p(effect), tasks, rule) for gaps in draws])
        usual = 2 * float(same[:, 1].mean())
        yield GateSize(
            pairs_per_task=count,
            most_episodes=2 * pairs,
            most_cost_usd=cost and cost * 2 * pairs,
            usual_episodes=usual,
            usual_cost_usd=cost and cost * usual,
            passes=float((same[:, 0] == 1).mean()),
            catches=float((risen[:, 0] == -1).mean()),
        )


def _play(gaps: Values, tasks: int, rule: Rule) -> tuple[int, int]:
    """1 for a pass, -1 for a regression and 0 for neither, with the pairs that it took."""
    for end, look in looks(len(gaps), tasks).items():
        found = paired_shift(gaps[:end])
        if rule.is_broken_by(found, look.level):
            return -1, end
        if rule.is_kept_by(found, look.level) and not look.unplayed_tasks:
            return 1, end
    return 0, len(gaps)
