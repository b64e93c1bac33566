"""Compare one arm with the baseline on every metric, and give each comparison its verdict."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import Field

from ..metrics import HEADLINE, LABELS, METRICS, RATES, TOKENS
from ..record import RELAYED
from .effects import ALPHA, Change, Effect, measure, median_change
from .pairs import ArmEpisodes, TaskSample, distinct, has_flag, is_estimated, is_scripted, pair_up

SETTLED_PAIRS = 10
"""An interval is marked as provisional if a task has fewer pairs than this.

If every task has only one pair, the number of tasks is counted instead.
"""

# The reasons for withholding a verdict, beside the `relayed` flag. report/phrases.py has their wording.
SCRIPTED = "scripted"
ESTIMATED = "estimated"
MIXED_TOKENS = "mixed-tokens"
NOT_PLAYED = "not-played"
UNLIKE_ROUNDS = "unlike-rounds"

Verdict = Literal["lower", "higher", "equivalent", "cannot tell", "no verdict"]


class Comparison(Effect):
    arm: str
    baseline: str
    metric: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    verdict: Verdict = "no verdict"
    withheld: str = ""
    """The reason for having no verdict, if the data do not allow one."""
    p_adjusted: float | None = None
    primary: bool = False
    """True if this is the metric that decides between the two arms."""
    paired: bool = True
    sizes: tuple[int, int] = (0, 0)
    """The number of independent values in the arm and in the baseline."""
    provisional: bool = False
    median_change: float | None = None
    both_succeeded: Effect | None = None
    tasks: dict[str, Change] = Field(default_factory=dict)


def improvement_sign(metric: str, direction: int) -> int:
    """Return 1 if a change in this direction is better, -1 if it is worse, and 0 for no change."""
    return direction if METRICS[metric].better == "higher" else -direction


def reason_to_withhold(metric: str, arm: ArmEpisodes, baseline: ArmEpisodes) -> str:
    """Return why these arms can get no verdict on this metric, or "" if they can."""
    both = (arm.episodes, baseline.episodes)
    if metric in TOKENS and is_estimated(both[0]) != is_estimated(both[1]):
        return MIXED_TOKENS
    if any(map(is_scripted, both)):
        return SCRIPTED
    if arm.misplayed or baseline.misplayed:
        return NOT_PLAYED
    if metric == "rounds" and _unlike_rounds(arm, baseline):
        return UNLIKE_ROUNDS
    if metric in TOKENS and is_estimated(both[0]):
        return ESTIMATED
    if metric in ("time_s", "model_s") and any(has_flag(episodes, RELAYED) for episodes in both):
        return RELAYED
    return ""


def _unlike_rounds(*arms: ArmEpisodes) -> bool:
    """Return whether a round is a single command in some of the arms, and a whole program in others."""

    def in_commands(episodes: pd.DataFrame) -> bool:
        if units := distinct(episodes, "round_unit"):
            return "command" in units
        return any(name.partition("-")[0] == "commands" for name in distinct(episodes, "arm"))

    return len({in_commands(arm.episodes) for arm in arms}) > 1


def verdict_metric(primary: str, *sides: ArmEpisodes) -> str:
    """Return the metric that decides between these arms, which is usually `primary`.

    Tool calls replace rounds if an arm's rounds are unknown, or if the arms count rounds differently.
    """
    if primary != "rounds":
        return primary
    if not _unlike_rounds(*sides) and all(side.means("rounds") for side in sides):
        return "rounds"
    return "tool_calls" if all(side.means("tool_calls") for side in sides) else "rounds"


def compare_arms(
    names: tuple[str, str], arm: ArmEpisodes, baseline: ArmEpisodes, model: str | None, primary: str
) -> list[Comparison]:
    """Return a comparison for each metric that both arms have. `set_verdicts` completes them."""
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
        # An interval implies a verdict, so it is withheld too.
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


def tested_metrics(comparisons: Sequence[Comparison], relayed: bool) -> list[str]:
    """Return the headline metrics, with substitutes for two that may not be measurable.

    Tool time replaces time in a relayed run, whose thinking time includes the relay's delay. Request size
    replaces tokens if no comparison of tokens is usable, and one of sizes is.
    """
    usable = {c.metric for c in comparisons if not c.withheld}
    substitutes = {}
    if relayed:
        substitutes["time_s"] = "tool_s"
    if "request_bytes" in usable and "tokens" not in usable:
        substitutes["tokens"] = "request_bytes"
    return [substitutes.get(name, name) for name in HEADLINE]


def set_verdicts(comparisons: Sequence[Comparison]) -> None:
    """Set the verdicts on the primary metric and the `tested_metrics`, except for those that are withheld.

    The p-values of all but the primary metric get Holm's correction. Success is corrected separately, so that
    its verdict never depends on the effort metrics.
    """
    from statsmodels.stats.multitest import multipletests  # Slow to import, and the gate does not need it.

    metrics = tested_metrics(comparisons, relayed=any(c.withheld == RELAYED for c in comparisons))
    tested = [c for c in comparisons if not c.withheld and (c.primary or c.metric in metrics)]
    secondary = [c for c in tested if not c.primary and c.p is not None]
    of_success = [c for c in secondary if c.metric == "success"]
    of_effort = [c for c in secondary if c.metric != "success"]
    for family in filter(None, (of_success, of_effort)):
        adjusted = multipletests([c.combined_p for c in family], method="holm")[1]
        for comparison, p in zip(family, adjusted, strict=True):
            comparison.p_adjusted = float(p)
    for comparison in tested:
        comparison.verdict = _verdict(comparison)


def _verdict(c: Comparison) -> Verdict:
    if c.is_equivalent:
        return "equivalent"
    if not c.direction() or (c.p_adjusted or 0) >= ALPHA:
        return "cannot tell"
    return "lower" if c.direction() < 0 else "higher"
