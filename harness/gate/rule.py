"""The gate's rule for live runs.

To pass, a rise in effort must be ruled out, and success must not look worse.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..analysis.comparison import SCRIPTED, reason_to_withhold, verdict_metric
from ..analysis.effects import Effect, measure
from ..analysis.pairs import ArmEpisodes, TaskSample, is_estimated, pair_up
from ..analysis.power import detectable_rise
from ..analysis.preference import TOLERANCE, is_less_successful, lost_tasks, samples_to_test
from ..analysis.ratios import LogRatio, log_sample, total_ratio, typical_ratio
from ..metrics import LABELS
from ..report.numbers import show_change, show_interval
from ..report.phrases import misplay_words
from ..terminal import join_first, plural
from .faults import faults
from .largest_changes import behind_total, tasks_that_moved
from .matching import Match
from .result import GateVerdict
from .settings import (
    METRIC_ALPHA,
    MIN_PAIRS_TO_PASS,
    PASS_ALPHA,
    SUCCESS_ALPHA,
    TASK_ALPHA,
    TOTAL_ALPHA,
    Look,
    Rule,
)

TASK_FACTOR = 2
"""A single task fails the gate only if its effort has grown by at least this factor."""
UNTESTED_FACTOR = 4
"""The factor by which effort must grow to fail the gate, when there are too few pairs to measure noise.

Real agents vary threefold by chance.
"""
POWER = 0.8


def apply_rule(match: Match, rule: Rule, look: Look, primary: str = "rounds") -> GateVerdict:
    new, base = ArmEpisodes(match.new), ArmEpisodes(match.base)
    metric = rule.metric or _default_metric(new, base, primary)
    verdict = GateVerdict(arm=match.name, metric=metric, episodes=len(match.base) + len(match.new))
    withheld = reason_to_withhold(metric, new, base)
    diagnoses = [
        f"In {name}, {misplay_words(side)}" for name, side in (("BASE", base), ("NEW", new)) if side.misplayed
    ]
    if diagnoses or withheld == SCRIPTED:
        verdict.broken, verdict.sentence = True, " ".join(diagnoses) or "Scripted episodes get no verdict."
        return verdict
    problems = list(faults(new, base, metric, rule))
    lost_success, success_doubt = _guard_success(verdict, new, base, rule, look)
    rise = effort_doubt = figures = ""
    if not withheld and (samples := pair_up(new, base, metric)):
        figures = _measure(verdict, samples, look)
        rise = next(_rises(new, base, metric, rule, look), "")
        effort_doubt = _doubt_about_effort(verdict, new, base, rule, look)
        verdict.tasks = tasks_that_moved(metric, samples)
    verdict.broken = bool(problems)
    if lost_success or rise:
        verdict.outcome, reasons = "regression", [lost_success, rise]
    elif problems or success_doubt or effort_doubt or look.cut_short:
        reasons = [success_doubt, effort_doubt]
    else:
        verdict.outcome = "pass"
        reasons = [
            f"A rise of {rule.margin:.0%} in the typical pair is ruled out, and the total is within it."
        ]
    if verdict.outcome != "regression" and verdict.pairs >= MIN_PAIRS_TO_PASS:
        verdict.catches = detectable_rise(
            typical_ratio(samples), rule.threshold, look.share * METRIC_ALPHA, POWER
        )
        figures += f" This many pairs catch a rise of {verdict.catches:.1%} four times in five."
    verdict.sentence = " ".join(filter(None, [*problems, *reasons, figures]))
    return verdict


def _default_metric(new: ArmEpisodes, base: ArmEpisodes, primary: str) -> str:
    """Choose the metric from the base, so that a new version cannot escape by reporting no tokens."""
    if base.means("tokens") and not is_estimated(base.episodes):
        return "tokens"
    return verdict_metric(primary, new, base)


def _guard_success(
    verdict: GateVerdict, new: ArmEpisodes, base: ArmEpisodes, rule: Rule, look: Look
) -> tuple[str, str]:
    """Test the success rate, and fill in the verdict's fields on success.

    Returns two reasons: why success fails the gate, and why it prevents a pass without failing it. A reason
    that does not apply is empty.
    """
    samples = pair_up(new, base, "success")
    if not samples:
        verdict.success_sentence = "Success is unknown, and so is not guarded."
        return "", ""
    found = measure("success", samples, look.share * SUCCESS_ALPHA)
    verdict.new_success, verdict.base_success = found.arm_mean, found.baseline_mean
    verdict.missed_drop = 1.0 if found.low is None else max(0.0, -found.low)
    verdict.lost_tasks = lost_tasks(new, base)
    rates = f"from {found.baseline_mean:.0%} to {found.arm_mean:.0%} over {plural(found.pairs, 'pair')}"
    losses = [
        f"{task} went from {base.tallies[task].solved} of {base.tallies[task].episodes} solved "
        f"to {new.tallies[task].solved} of {new.tallies[task].episodes}"
        for task in verdict.lost_tasks
    ]
    named = f" {join_first(losses, '; ', limit=3)}." if losses else ""
    if found.high is not None and found.high < 0:
        return f"Success fell {rates}, which is beyond chance.{named}", ""
    solved = (found.arm_mean or 0) * found.pairs
    minimum = (rule.min_success or 0) - TOLERANCE
    if (solved + look.to_come) / (found.pairs + look.to_come) < minimum:
        return f"Success went {rates}, and so stays under the minimum of {rule.min_success:.0%}.{named}", ""
    if is_less_successful(new, base) or not new.tally.solved:
        verdict.suspect = True
        return "", f"Success went {rates}.{named} That does not prove a regression, and is too poor to pass."
    if solved / found.pairs < minimum:
        return "", f"Success went {rates}, and is so far under the minimum of {rule.min_success:.0%}."
    verdict.success_sentence = (
        f"Success went {rates}. A drop of up to {100 * verdict.missed_drop:.0f} points "
        "could have been missed."
    )
    return "", ""


def _effect(metric: str, samples: Sequence[TaskSample], look: Look) -> Effect:
    return measure(metric, samples, look.share * METRIC_ALPHA, look.share * PASS_ALPHA)


def _measure(verdict: GateVerdict, samples: Sequence[TaskSample], look: Look) -> str:
    """Fill in the verdict's figures, and return them as a sentence."""
    metric = verdict.metric
    for name, value in _effect(metric, samples, look):
        setattr(verdict, name, value)
    total = "from nothing" if verdict.change is None else f"by {show_change(metric, verdict.change)}"
    return (
        f"Over {plural(verdict.pairs, 'pair')} of {plural(len(samples), 'task')}, {LABELS[metric]} changed "
        f"{total} in total ({show_interval(metric, verdict.low, verdict.high)}) and by "
        f"{show_change(metric, verdict.geometric_change)} in the typical pair "
        f"({show_interval(metric, verdict.geometric_low, verdict.geometric_high)})."
    )


def _rises(new: ArmEpisodes, base: ArmEpisodes, metric: str, rule: Rule, look: Look) -> Iterator[str]:
    """Yield a sentence for each test that shows a regression in effort.

    An arm that fails early looks cheap, so the pairs where both arms succeeded are tested separately. All
    pairs together are not tested if the new arm solved more, since that may be what the extra effort bought.
    """
    solved_more = any((s.arm > s.baseline).any() for s in pair_up(new, base, "success") if s.paired)
    if not solved_more and new.tally.rate <= base.tally.rate:
        yield from _rises_in(pair_up(new, base, metric), metric, rule, look, "")
    if new.has_failures or base.has_failures or solved_more:
        samples = pair_up(new, base, metric, solved_by=[new, base])
        yield from _rises_in(samples, metric, rule, look, " where both succeeded")


def _rises_in(
    samples: Sequence[TaskSample], metric: str, rule: Rule, look: Look, where: str
) -> Iterator[str]:
    if not samples:
        return
    typical, total = typical_ratio(samples), total_ratio(samples)
    shown = f"The typical pair{where} rose by {typical.change:.1%}"
    if (typical.low(look.share * METRIC_ALPHA) or 0) > 0 and typical.change > rule.threshold + TOLERANCE:
        yield f"{shown}, which is beyond chance and over the threshold of {rule.threshold:.0%}."
    if sum(sample.pairs for sample in samples) < MIN_PAIRS_TO_PASS and 1 + typical.change >= UNTESTED_FACTOR:
        yield f"{shown}, which is too much to need a test."
    if total and total.change > rule.margin and (total.low(look.share * TOTAL_ALPHA) or 0) > rule.threshold:
        yield (
            f"The total{where} rose by {total.change:.1%}, which is beyond chance and over the margin of "
            f"{rule.margin:.0%}."
        )
    if worst := _worst_task(samples):
        sample, found = worst
        times, least = 1 + found.change, TASK_FACTOR if sample.pairs > 1 else UNTESTED_FACTOR
        if times >= least and (found.low(look.share * TASK_ALPHA / len(samples)) or 0) > 0:
            yield f"{sample.task} alone takes {times:.1f} times as much{where}, which is beyond chance."


def _worst_task(samples: Sequence[TaskSample]) -> tuple[TaskSample, LogRatio] | None:
    """Return the task that rose most, on a log scale, with its ratio.

    The ratio's error comes from the task's own variance or the other tasks', whichever is larger. Returns
    None if the other tasks have too few pairs to estimate theirs.
    """
    logs = [log_sample(sample) for sample in samples]
    gaps = [float(sample.arm.mean() - sample.baseline.mean()) for sample in logs]
    at = int(np.argmax(gaps))
    worst, others = logs[at], [*samples[:at], *samples[at + 1 :]]
    if (pairs := sum(sample.pairs for sample in others)) < MIN_PAIRS_TO_PASS:
        return None
    rest = typical_ratio(others)
    variance = rest.error**2 * pairs
    if worst.pairs > 1:
        sides = [worst.arm - worst.baseline] if worst.paired else [worst.arm, worst.baseline]
        variance = max(variance, sum(float(side.var(ddof=1)) for side in sides))
    return worst, LogRatio(gaps[at], math.sqrt(variance / worst.pairs), rest.df)


def _doubt_about_effort(
    verdict: GateVerdict, new: ArmEpisodes, base: ArmEpisodes, rule: Rule, look: Look
) -> str:
    """Return why effort prevents a pass, or an empty string if it does not.

    It also sets the verdict's `suspect` and `behind_total`, where they apply.
    """
    metric, margin = verdict.metric, f"{rule.margin:.0%}"
    effects = [_effect(metric, samples, look) for samples in samples_to_test(new, base, metric)]
    wheres = [" once failed episodes are left out" if index else "" for index in range(len(effects))]
    for effect, where in zip(effects, wheres, strict=True):
        if (effect.arm_mean or 0) > (1 + rule.margin + TOLERANCE) * (effect.baseline_mean or 0):
            verdict.suspect = True
            verdict.behind_total = behind_total(new, base, metric, rule.margin)
            return f"The total is over the margin of {margin}{where}, so it cannot pass."
    for effect, where in zip(effects, wheres, strict=True):
        if effect.pairs < MIN_PAIRS_TO_PASS:
            return (
                f"Only {plural(effect.pairs, 'pair')} can be used{where}, "
                f"and a pass needs {MIN_PAIRS_TO_PASS}."
            )
        if effect.geometric_high is None or effect.geometric_high >= rule.margin:
            verdict.suspect |= any((each.geometric_change or 0) > rule.margin for each in effects)
            return f"A rise of {margin} is neither shown nor ruled out{where}."
    return "Some tasks have not been played." if look.unplayed_tasks else ""
