"""The rule for live runs. A pass rules out a regression in effort, and shows no sign of one in success."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..analysis.comparison import SCRIPTED, reason_to_withhold, verdict_metric
from ..analysis.effects import Effect, measure
from ..analysis.metrics import LABELS, show_change, show_interval
from ..analysis.pairs import Side, TaskSample, is_estimated, pair_up
from ..analysis.planning import rise_caught
from ..analysis.preference import ROUNDING, is_less_successful, lost_tasks, samples_to_hold_on
from ..analysis.ratios import LogRatio, log_sample, total_ratio, typical_ratio
from ..terminal import plural, some
from .faults import faults
from .matching import Match
from .pointers import behind_total, tasks_that_moved
from .result import Ruling
from .rule import FEWEST_PAIRS, METRIC_ALPHA, PASS_ALPHA, SUCCESS_ALPHA, TASK_ALPHA, TOTAL_ALPHA, Look, Rule

BLOWN_UP, BLOWN_UP_UNTESTED = 2, 4
"""One task fails the gate alone only if it takes this many times as much. Where the pairs are too few to show
their own noise it takes the second figure, since real agents vary threefold on one task by chance."""
POWER = 0.8


def rule_on(match: Match, rule: Rule, look: Look, primary: str = "rounds") -> Ruling:
    new, base = Side(match.new), Side(match.base)
    metric = rule.metric or _default_metric(new, base, primary)
    ruling = Ruling(arm=match.name, metric=metric, episodes=len(match.base) + len(match.new))
    withheld = reason_to_withhold(metric, new, base)
    diagnoses = [
        f"In {name}, {side.diagnosis}" for name, side in (("BASE", base), ("NEW", new)) if side.diagnosis
    ]
    if diagnoses or withheld == SCRIPTED:
        ruling.broken, ruling.sentence = True, " ".join(diagnoses) or "Scripted episodes get no verdict."
        return ruling
    problems = list(faults(new, base, metric, rule))
    lost_success, success_doubt = _guard_success(ruling, new, base, rule, look)
    rise = effort_doubt = figures = ""
    if not withheld and (samples := pair_up(new, base, metric)):
        figures = _measure(ruling, samples, look)
        rise = next(_rises(new, base, metric, rule, look), "")
        effort_doubt = _doubt_about_effort(ruling, new, base, rule, look)
        ruling.tasks = tasks_that_moved(metric, samples)
    ruling.broken = bool(problems)
    if lost_success or rise:
        ruling.outcome, reasons = "regression", [lost_success, rise]
    elif problems or success_doubt or effort_doubt or look.cut_short:
        reasons = [success_doubt, effort_doubt]
    else:
        ruling.outcome = "pass"
        reasons = [
            f"A rise of {rule.margin:.0%} in the typical pair is ruled out, and the total is within it."
        ]
    if ruling.outcome != "regression" and ruling.pairs >= FEWEST_PAIRS:
        ruling.catches = rise_caught(typical_ratio(samples), rule.threshold, look.share * METRIC_ALPHA, POWER)
        figures += f" This many pairs catch a rise of {ruling.catches:.1%} four times in five."
    ruling.sentence = " ".join(filter(None, [*problems, *reasons, figures]))
    return ruling


def _default_metric(new: Side, base: Side, primary: str) -> str:
    """The base decides, so that a new version which stops reporting its tokens is not let off."""
    if base.means("tokens") and not is_estimated(base.episodes):
        return "tokens"
    return verdict_metric(primary, new, base)


def _guard_success(ruling: Ruling, new: Side, base: Side, rule: Rule, look: Look) -> tuple[str, str]:
    """Why success fails the gate, and why it keeps it from passing. Either may be empty."""
    samples = pair_up(new, base, "success")
    if not samples:
        ruling.success_sentence = "Success is unknown, and so is not guarded."
        return "", ""
    found = measure("success", samples, look.share * SUCCESS_ALPHA)
    ruling.new_success, ruling.base_success = found.arm_mean, found.baseline_mean
    ruling.missed_drop = 1.0 if found.low is None else max(0.0, -found.low)
    ruling.lost_tasks = lost_tasks(new, base)
    rates = f"from {found.baseline_mean:.0%} to {found.arm_mean:.0%} over {plural(found.pairs, 'pair')}"
    losses = [
        f"{task} went from {base.tallies[task].solved} of {base.tallies[task].episodes} solved "
        f"to {new.tallies[task].solved} of {new.tallies[task].episodes}"
        for task in ruling.lost_tasks
    ]
    named = f" {some(losses, '; ', most=3)}." if losses else ""
    if found.high is not None and found.high < 0:
        return f"Success fell {rates}, which is beyond chance.{named}", ""
    solved = (found.arm_mean or 0) * found.pairs
    minimum = (rule.min_success or 0) - ROUNDING
    if (solved + look.to_come) / (found.pairs + look.to_come) < minimum:
        return f"Success went {rates}, and so stays under the minimum of {rule.min_success:.0%}.{named}", ""
    if is_less_successful(new, base) or not new.tally.solved:
        ruling.suspect = True
        return "", f"Success went {rates}.{named} That does not prove a regression, and is too poor to pass."
    if solved / found.pairs < minimum:
        return "", f"Success went {rates}, and is so far under the minimum of {rule.min_success:.0%}."
    ruling.success_sentence = (
        f"Success went {rates}. A drop of up to {100 * ruling.missed_drop:.0f} points could have been missed."
    )
    return "", ""


def _effect(metric: str, samples: Sequence[TaskSample], look: Look) -> Effect:
    return measure(metric, samples, look.share * METRIC_ALPHA, look.share * PASS_ALPHA)


def _measure(ruling: Ruling, samples: Sequence[TaskSample], look: Look) -> str:
    """Fill in the ruling's figures, and put them into a sentence."""
    metric = ruling.metric
    for name, value in _effect(metric, samples, look):
        setattr(ruling, name, value)
    total = "from nothing" if ruling.change is None else f"by {show_change(metric, ruling.change)}"
    return (
        f"Over {plural(ruling.pairs, 'pair')} of {plural(len(samples), 'task')}, {LABELS[metric]} changed "
        f"{total} in total ({show_interval(metric, ruling.low, ruling.high)}) and by "
        f"{show_change(metric, ruling.geometric_change)} in the typical pair "
        f"({show_interval(metric, ruling.geometric_low, ruling.geometric_high)})."
    )


def _rises(new: Side, base: Side, metric: str, rule: Rule, look: Look) -> Iterator[str]:
    """Each way in which a regression in effort is shown.

    An arm that fails early looks cheap, so the pairs where both succeeded are tested by themselves. All pairs
    are not tested if the new arm solved any that the base failed, since that may be what it spent more on.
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
    if (typical.low(look.share * METRIC_ALPHA) or 0) > 0 and typical.change > rule.threshold + ROUNDING:
        yield f"{shown}, which is beyond chance and over the threshold of {rule.threshold:.0%}."
    if sum(sample.pairs for sample in samples) < FEWEST_PAIRS and 1 + typical.change >= BLOWN_UP_UNTESTED:
        yield f"{shown}, which is too much to need a test."
    if total and total.change > rule.margin and (total.low(look.share * TOTAL_ALPHA) or 0) > rule.threshold:
        yield (
            f"The total{where} rose by {total.change:.1%}, which is beyond chance and over the margin of "
            f"{rule.margin:.0%}."
        )
    if worst := _worst_task(samples):
        sample, found = worst
        times, least = 1 + found.change, BLOWN_UP if sample.pairs > 1 else BLOWN_UP_UNTESTED
        if times >= least and (found.low(look.share * TASK_ALPHA / len(samples)) or 0) > 0:
            yield f"{sample.task} alone takes {times:.1f} times as much{where}, which is beyond chance."


def _worst_task(samples: Sequence[TaskSample]) -> tuple[TaskSample, LogRatio] | None:
    """The task that rose most. It is taken to be as noisy as the others, or as it shows itself to be."""
    logs = [log_sample(sample) for sample in samples]
    gaps = [float(sample.arm.mean() - sample.baseline.mean()) for sample in logs]
    at = int(np.argmax(gaps))
    worst, others = logs[at], [*samples[:at], *samples[at + 1 :]]
    if (pairs := sum(sample.pairs for sample in others)) < FEWEST_PAIRS:
        return None
    rest = typical_ratio(others)
    variance = rest.error**2 * pairs
    if worst.pairs > 1:
        sides = [worst.arm - worst.baseline] if worst.paired else [worst.arm, worst.baseline]
        variance = max(variance, sum(float(side.var(ddof=1)) for side in sides))
    return worst, LogRatio(gaps[at], math.sqrt(variance / worst.pairs), rest.df)


def _doubt_about_effort(ruling: Ruling, new: Side, base: Side, rule: Rule, look: Look) -> str:
    """What keeps the effort from passing, if anything."""
    metric, margin = ruling.metric, f"{rule.margin:.0%}"
    effects = [_effect(metric, samples, look) for samples in samples_to_hold_on(new, base, metric)]
    wheres = ["", *[" once failed episodes are left out"] * (len(effects) - 1)]
    for effect, where in zip(effects, wheres, strict=True):
        if (effect.arm_mean or 0) > (1 + rule.margin + ROUNDING) * (effect.baseline_mean or 0):
            ruling.suspect = True
            ruling.behind_total = behind_total(new, base, metric, rule.margin)
            return f"The total is over the margin of {margin}{where}, so it cannot pass."
    for effect, where in zip(effects, wheres, strict=True):
        if effect.pairs < FEWEST_PAIRS:
            return f"Only {plural(effect.pairs, 'pair')} can be used{where}, and a pass needs {FEWEST_PAIRS}."
        if effect.geometric_high is None or effect.geometric_high >= rule.margin:
            ruling.suspect |= any((each.geometric_change or 0) > rule.margin for each in effects)
            return f"A rise of {margin} is neither shown nor ruled out{where}."
    return "Some tasks have not been played." if look.unplayed_tasks else ""
