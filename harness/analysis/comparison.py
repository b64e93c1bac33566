"""Compare one arm with the baseline on every metric, and decide what each comparison may be said to show."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import Field

from ..record import COMPARED, RELAYED
from .effects import ALPHA, Change, Effect, measure, median_change
from .metrics import LABELS, RATES, TOKENS, headline
from .pairs import Side, TaskSample, distinct, has_flag, is_estimated, is_scripted, pair_up

SETTLED_PAIRS = 10
SCRIPTED = "scripted"
MIXED_TOKENS = "one arm's tokens are estimated and the other's are not"
NOT_PLAYED = "an arm was not played as meant"
UNLIKE_ROUNDS = "a round is one command in one arm and a whole program in the other"

Finding = Literal["lower", "higher", "equivalent", "cannot tell", "no verdict"]


class Comparison(Effect):
    arm: str
    baseline: str
    metric: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    finding: Finding = "no verdict"
    withheld: str = ""
    """Why it gets no verdict, where the data forbid one."""
    p_adjusted: float | None = None
    primary: bool = False
    """The verdict on this arm rests on it."""
    paired: bool = True
    sizes: tuple[int, int] = (0, 0)
    """How many independent values of the arm, and of the baseline, it rests on."""
    provisional: bool = False
    median_change: float | None = None
    both_succeeded: Effect | None = None
    tasks: dict[str, Change] = Field(default_factory=dict)


def lead_of(metric: str, direction: int) -> int:
    """1 if a change in this direction is the better one, -1 if the worse, and otherwise 0."""
    return direction if COMPARED[metric].better == "higher" else -direction


def reason_to_withhold(metric: str, arm: Side, baseline: Side) -> str:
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


def _unlike_rounds(*arms: Side) -> bool:
    def in_commands(episodes: pd.DataFrame) -> bool:
        if units := distinct(episodes, "round_unit"):
            return "command" in units
        return any(name.partition("-")[0] == "commands" for name in distinct(episodes, "arm"))

    return len({in_commands(arm.episodes) for arm in arms}) > 1


def verdict_metric(primary: str, *sides: Side) -> str:
    """Tool calls stand in for rounds that mean different things in the arms, or that one of them lacks."""
    if primary != "rounds" or (not _unlike_rounds(*sides) and all(side.means(primary) for side in sides)):
        return primary
    return "tool_calls" if all(side.means("tool_calls") for side in sides) else primary


def compare_arms(
    names: tuple[str, str], arm: Side, baseline: Side, model: str | None, primary: str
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
                successes = pair_up(arm, baseline, metric, solved_by=[arm, baseline])
                _fill_in(result, samples, successes)
            found.append(result)
    return found


def _fill_in(result: Comparison, samples: list[TaskSample], successes: list[TaskSample]) -> None:
    def effect(part: list[TaskSample]) -> Effect:
        found = measure(result.metric, part)
        # An interval is a claim of significance, so what gets no verdict gets none.
        return found.without_intervals() if result.withheld else found

    for name, value in effect(samples):
        setattr(result, name, value)
    result.paired = all(sample.paired for sample in samples)
    result.sizes = sum(len(s.arm) for s in samples), sum(len(s.baseline) for s in samples)
    sizes = [sample.pairs for sample in samples]
    result.provisional = (len(sizes) if max(sizes) == 1 else min(sizes)) < SETTLED_PAIRS
    result.tasks = {sample.task: Change(**dict(effect([sample]))) for sample in samples}
    if result.metric not in RATES:
        result.median_change = median_change(samples)
        result.both_succeeded = effect(successes) if successes else None


def goes_by_size(comparisons: Sequence[Comparison]) -> bool:
    """Whether tokens get no verdict anywhere, and the size of the requests can get one."""
    usable = {c.metric for c in comparisons if not c.withheld}
    return "request_bytes" in usable and "tokens" not in usable


def decide(comparisons: Sequence[Comparison]) -> None:
    """Set each finding. The primary metric was named in advance, and the rest get Holm's correction.

    Success is a family of its own, so that what is said of it never depends on effort.
    """
    from statsmodels.stats.multitest import multipletests  # Slow to import, and the gate does not need it.

    relayed = any(c.withheld == RELAYED for c in comparisons)
    metrics = headline(relayed, goes_by_size(comparisons))
    tested = [c for c in comparisons if not c.withheld and (c.primary or c.metric in metrics)]
    secondary = [c for c in tested if not c.primary and c.p is not None]
    of_success = [c for c in secondary if c.metric == "success"]
    of_effort = [c for c in secondary if c.metric != "success"]
    for family in filter(None, (of_success, of_effort)):
        adjusted = multipletests([c.combined_p for c in family], method="holm")[1]
        for comparison, p in zip(family, adjusted, strict=True):
            comparison.p_adjusted = float(p)
    for comparison in tested:
        comparison.finding = _finding(comparison)


def _finding(c: Comparison) -> Finding:
    if c.is_equivalent:
        return "equivalent"
    if not c.direction() or (c.p_adjusted or 0) >= ALPHA:
        return "cannot tell"
    return "lower" if c.direction() < 0 else "higher"
