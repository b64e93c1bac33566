"""Compare one arm with the baseline on every metric, and decide what each comparison may be said to show."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from ..record import RELAYED
from .intervals import Estimate, geometric_change, holm, median_change, rate_change, ratio_change
from .metrics import LABELS, RATES, TOKENS, headline
from .pairs import TaskSample, Units, distinct, has_flag, is_estimated, is_scripted, pair_up

ALPHA = 0.05
EQUIVALENT = 0.10
SETTLED_PAIRS = 10
SCRIPTED = "scripted"
MIXED_TOKENS = "one arm's tokens are estimated and the other's are not"
NOT_PLAYED = "an arm was not played as meant"
UNLIKE_ROUNDS = "a round is one command in one arm and a whole program in the other"

Finding = Literal["lower", "higher", "equivalent", "cannot tell", "no verdict"]


class Change(BaseModel):
    change: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0


class Comparison(Change):
    arm: str
    baseline: str
    metric: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    finding: Finding = "no verdict"
    withheld: str = ""
    """Why it gets no verdict, where the data forbid one."""
    p: float | None = None
    p_adjusted: float | None = None
    primary: bool = False
    """The verdict on this arm rests on it."""
    paired: bool = True
    sizes: tuple[int, int] = (0, 0)
    """How many independent values of the arm, and of the baseline, it rests on."""
    provisional: bool = False
    geometric_change: float | None = None
    median_change: float | None = None
    both_succeeded: Change | None = None
    tasks: dict[str, Change] = Field(default_factory=dict)


def estimate(metric: str, samples: Sequence[TaskSample], level: float = 1 - ALPHA) -> Estimate:
    return (rate_change if metric in RATES else ratio_change)(samples, level)


def reason_to_withhold(metric: str, arm: Units, baseline: Units) -> str:
    both = (arm.episodes, baseline.episodes)
    if metric in TOKENS and is_estimated(both[0]) != is_estimated(both[1]):
        return MIXED_TOKENS
    if any(map(is_scripted, both)):
        return SCRIPTED
    if arm.diagnosis or baseline.diagnosis:
        return NOT_PLAYED
    if metric == "rounds" and _unlike_rounds(arm, baseline):
        return UNLIKE_ROUNDS
    if metric in TOKENS and is_estimated(both[0]):
        return "estimated"
    if metric in ("time_s", "model_s") and any(has_flag(episodes, RELAYED) for episodes in both):
        return RELAYED
    return ""


def _unlike_rounds(*arms: Units) -> bool:
    def in_commands(episodes: pd.DataFrame) -> bool:
        if units := distinct(episodes, "round_unit"):
            return "command" in units
        return any(name.partition("-")[0] == "commands" for name in distinct(episodes, "arm"))

    return len({in_commands(arm.episodes) for arm in arms}) > 1


def verdict_metric(primary: str, arm: Units, baseline: Units) -> str:
    """Tool calls stand in for rounds that mean different things in the two arms, or that one lacks."""
    if primary != "rounds" or (not _unlike_rounds(arm, baseline) and pair_up(arm, baseline, primary)):
        return primary
    return "tool_calls" if pair_up(arm, baseline, "tool_calls") else primary


def compare_arms(
    names: tuple[str, str], arm: Units, baseline: Units, model: str | None, primary: str
) -> list[Comparison]:
    """One comparison for each metric that both arms have."""
    main = verdict_metric(primary, arm, baseline)
    found = []
    for metric in LABELS:
        if samples := pair_up(arm, baseline, metric):
            result = Comparison(arm=names[0], baseline=names[1], metric=metric, model=model)
            result.primary = metric == main
            result.withheld = reason_to_withhold(metric, arm, baseline)
            if result.withheld != MIXED_TOKENS:
                _measure(result, samples, pair_up(arm, baseline, metric, only_successes=True))
            found.append(result)
    return found


def _measure(result: Comparison, samples: list[TaskSample], successes: list[TaskSample]) -> None:
    def change(part: list[TaskSample]) -> Change:
        value = estimate(result.metric, part)
        # An interval is a claim of significance, so what gets no verdict gets none.
        low, high = (None, None) if result.withheld else (value.low, value.high)
        return Change(change=value.change, low=low, high=high, pairs=sum(sample.pairs for sample in part))

    for name, value in change(samples):
        setattr(result, name, value)
    result.p = None if result.withheld else estimate(result.metric, samples).p
    result.paired = all(sample.paired for sample in samples)
    result.sizes = sum(len(s.arm) for s in samples), sum(len(s.baseline) for s in samples)
    sizes = [sample.pairs for sample in samples]
    result.provisional = (len(sizes) if max(sizes) == 1 else min(sizes)) < SETTLED_PAIRS
    result.tasks = {sample.task: change([sample]) for sample in samples}
    if result.metric not in RATES:
        result.geometric_change = geometric_change(samples)
        result.median_change = median_change(samples)
        result.both_succeeded = change(successes) if successes else None


def decide(comparisons: Sequence[Comparison]) -> None:
    """Set each finding. The primary metric was named in advance; the rest are corrected as one family."""
    relayed = any(c.withheld == RELAYED for c in comparisons)
    tested = [c for c in comparisons if not c.withheld and (c.primary or c.metric in headline(relayed))]
    family = [c for c in tested if not c.primary and c.p is not None]
    for comparison, p in zip(family, holm([c.p or 0.0 for c in family]), strict=True):
        comparison.p_adjusted = p
    for comparison in tested:
        comparison.finding = _finding(comparison)


def _finding(c: Comparison) -> Finding:
    if c.change is None or c.low is None or c.high is None or c.p is None:
        return "cannot tell"
    # Ten points of success is no small thing, so rates are never called equivalent.
    if c.metric not in RATES and c.low > -EQUIVALENT and c.high < EQUIVALENT:
        return "equivalent"
    if max(c.p, c.p_adjusted or 0) < ALPHA:
        return "lower" if c.change < 0 else "higher"
    return "cannot tell"
