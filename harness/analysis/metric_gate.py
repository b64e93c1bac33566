"""The gate on one metric: all the power goes to one test, and success is only guarded."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import UsageError
from ..record import Key
from ..storage.folder import file_stem
from ..terminal import plural, some
from .comparison import SCRIPTED, reason_to_withhold
from .evidence import FEWEST_PAIRS, Shift, gap, log_samples, outlier, shift, without_giving_up
from .gate import ROUNDING, Decision, diagnoses, refuse_unless_share, worst_of
from .intervals import rate_change
from .matching import Match, match_runs, what_changed
from .metrics import LABELS, RATES, show_change, show_interval
from .notes import flagged
from .pairs import TaskSample, Units, distinct, pair_up, scored
from .run import Run
from .stages import levels, stage_ends

METRIC_ALPHA, SUCCESS_ALPHA, TASK_ALPHA = 0.025, 0.02, 0.005
"""The one-sided risks of the three ways to fail by chance. Together they are 5%."""
PASS_ALPHA = 0.05
"""The risk of passing a rise as large as the margin."""
BLOWN_UP, BLOWN_UP_ONCE = 2, 4
"""One task fails the gate alone only if it takes this many times as much. A task with one pair needs the
second figure: it cannot show its own noise, and real agents vary threefold on one task by chance."""
MOST_ERRORS = 0.1
POWER = 0.8
_TASKS_SHOWN = 5


class Rule(BaseModel):
    metric: str = "tokens"
    threshold: float = 0.10
    margin: float = 0.25
    min_success: float | None = None

    @classmethod
    def of(cls, **flags: str | float | None) -> Self:
        """From a command's flags, with None for those that were not given."""
        rule = cls.model_validate({name: value for name, value in flags.items() if value is not None})
        if rule.metric not in LABELS or rule.metric in RATES:
            choices = ", ".join(name for name in LABELS if name not in RATES)
            raise UsageError(
                f"Cannot gate {rule.metric!r}. Success is always guarded. Choose from: {choices}."
            )
        for name, share in rule.model_dump(exclude={"metric"}, exclude_none=True).items():
            refuse_unless_share(name, share)
        if rule.margin < rule.threshold or not rule.margin:
            raise UsageError(
                f"--margin ({rule.margin:g}) must be above 0 and at least --threshold ({rule.threshold:g}), "
                "or a change between the two could neither pass nor fail."
            )
        return rule

    def is_broken_by(self, found: Shift, level: float) -> bool:
        return found.bounds(level)[0] > 0 and math.expm1(found.centre) > self.threshold + ROUNDING

    def is_kept_by(self, found: Shift, level: float) -> bool:
        return _upper_bound(found, level) < self.margin


def _upper_bound(found: Shift, level: float) -> float:
    return found.bounds(level * PASS_ALPHA / METRIC_ALPHA)[1]


class Look(NamedTuple):
    """How strictly the data are read. The default is the one look of a run whose size was fixed."""

    level: float = METRIC_ALPHA
    to_come: int = 0
    """Pairs that may still be played."""
    unplayed_tasks: bool = False


class Moved(BaseModel):
    task: str
    change: float
    pairs: int


class MetricRuling(BaseModel):
    arm: str
    outcome: Decision = "cannot tell"
    sentence: str = ""
    """What the outcome rests on, and what this many episodes can see."""
    success_sentence: str = ""
    broken: bool = False
    """More episodes would not help."""
    episodes: int = 0
    pairs: int = 0
    change: float | None = None
    """The geometric mean of the pairs' ratios, less one."""
    low: float | None = None
    high: float | None = None
    catches: float | None = None
    base_success: float | None = None
    new_success: float | None = None
    missed_drop: float | None = None
    tasks: list[Moved] = []
    """Those that moved most."""
    read_first: list[str] = []
    """The files of the pair that rose most: base, then new."""

    @property
    def is_final(self) -> bool:
        return self.broken or self.outcome != "cannot tell"


class MetricGate(BaseModel):
    outcome: Decision
    rule: Rule
    rulings: list[MetricRuling]
    notes: list[str] = []
    changed: list[str] = []

    @property
    def broken(self) -> bool:
        return any(ruling.broken for ruling in self.rulings)


def gate_metric(base: Run, new: Run, rule: Rule, arms: tuple[str, str] | None = None) -> MetricGate:
    matches = match_runs(base, new, arms)
    if any("replayed" in distinct(side, "source") for match in matches for side in (match.base, match.new)):
        raise UsageError("A replay repeats its decisions, so it needs no test. Leave out --metric.")
    rulings = [judge(match, rule, Look(METRIC_ALPHA / len(matches))) for match in matches]
    outcomes, notes = [ruling.outcome for ruling in rulings], list[str]()
    for side, run in (("BASE", base), ("NEW", new)):
        notes += run.damaged + [f"{side}: {warning}" for warning in flagged(run)]
        if lost := len(run.missing) or len(run.damaged):
            outcomes.append("cannot tell")
            notes.append(f"{side} cannot pass with {plural(lost, 'episode')} missing or damaged. Resume it.")
    if not (base.manifest and new.manifest):
        rulings = [ruling.model_copy(update={"read_first": []}) for ruling in rulings]
    changed = list(what_changed(base, new, matches))
    return MetricGate(outcome=worst_of(outcomes), rule=rule, rulings=rulings, notes=notes, changed=changed)


def looks(pairs: int, tasks: int) -> dict[int, Look]:
    """Those of a staged gate, by the pairs that have been played. Pairs go round the tasks in turn."""
    ends = stage_ends(pairs)
    found = zip(ends, levels(ends, METRIC_ALPHA), strict=True)
    return {end: Look(level, pairs - end, end < tasks) for end, level in found}


def judge_cut_short(match: Match, rule: Rule) -> MetricRuling:
    """Between two looks no risk is left to spend on a test. The minimum of success needs none."""
    ruling = MetricRuling(arm=match.name, episodes=len(match.base) + len(match.new))
    samples = pair_up(Units(scored(match.new)), Units(scored(match.base)), "success")
    _guard_success(ruling, samples, Rule(), Look())
    ruling.sentence = f"The gate was stopped inside a stage, after {plural(ruling.episodes, 'episode')}."
    if samples and (ruling.new_success or 0) < (rule.min_success or 0) - ROUNDING:
        ruling.outcome = "regression"
        ruling.sentence += f" Success is under the minimum of {rule.min_success:.0%}."
    return ruling


def judge(match: Match, rule: Rule, look: Look) -> MetricRuling:
    ruling = MetricRuling(arm=match.name, episodes=len(match.base) + len(match.new))
    new, base = Units(scored(match.new)), Units(scored(match.base))
    withheld, astray = reason_to_withhold(rule.metric, new, base), " ".join(diagnoses(match))
    if astray or withheld == SCRIPTED:
        ruling.broken, ruling.sentence = True, astray or "Scripted episodes get no verdict."
        return ruling
    lost_success = _guard_success(ruling, pair_up(new, base, "success"), rule, look)
    errors = ruling.episodes - len(new.episodes) - len(base.episodes)
    if withheld or not pair_up(new, base, rule.metric):
        ruling.broken = True
        ruling.sentence = f"There is no verdict on {LABELS[rule.metric]} ({withheld or 'no pair has it'})."
    else:
        _test_metric(ruling, match, rule, look)
    if lost_success:
        ruling.outcome, ruling.sentence = "regression", lost_success
    elif errors > MOST_ERRORS * ruling.episodes and ruling.outcome != "regression":
        ruling.outcome, ruling.broken = "cannot tell", True
        ruling.sentence = (
            f"{errors:,} of {ruling.episodes:,} episodes ended in an error: mend that, and resume."
        )
    return ruling


def _guard_success(ruling: MetricRuling, samples: list[TaskSample], rule: Rule, look: Look) -> str:
    """Why success fails the gate, if it does."""
    if not samples:
        if rule.min_success is not None and ruling.episodes and not look.to_come:
            raise UsageError("--min-success cannot be kept: no pair of episodes has a known success.")
        ruling.success_sentence = "Success is unknown, and so is not guarded."
        return ""
    new, base = np.concatenate([s.arm for s in samples]), np.concatenate([s.baseline for s in samples])
    ruling.new_success, ruling.base_success = float(new.mean()), float(base.mean())
    level = look.level * SUCCESS_ALPHA / METRIC_ALPHA
    found = rate_change(samples, 1 - 2 * level)
    ruling.missed_drop = 1.0 if found.low is None else max(0.0, -found.low)
    rates = f"{ruling.base_success:.0%} to {ruling.new_success:.0%}"
    ruling.success_sentence = f"Success went from {rates}."
    basis = f"over {plural(min(len(new), len(base)), 'pair')}"
    if found.high is not None and found.high < 0:
        return f"Success fell from {rates} {basis}, which is beyond chance."
    at_best = (new.sum() + look.to_come) / (len(new) + look.to_come)
    if rule.min_success is not None and at_best < rule.min_success - ROUNDING:
        return f"Success went from {rates} {basis}, and so stays under the minimum of {rule.min_success:.0%}."
    ruling.success_sentence += (
        f" A drop of up to {100 * ruling.missed_drop:.0f} points could have been missed."
    )
    return ""


def _test_metric(ruling: MetricRuling, match: Match, rule: Rule, look: Look) -> None:
    label = LABELS[rule.metric]
    new, base = without_giving_up(scored(match.new), scored(match.base), rule.metric)
    samples = log_samples(new, base, rule.metric)
    ruling.pairs = sum(sample.pairs for sample in samples)
    moved = [Moved(task=s.task, change=math.expm1(gap(s)), pairs=s.pairs) for s in samples]
    ruling.tasks = sorted(moved, key=lambda each: -abs(math.log1p(each.change)))[:_TASKS_SHOWN]
    ruling.read_first = _pair_that_rose_most(new.episodes, base.episodes, rule.metric)
    if not (found := shift(samples)):
        ruling.sentence = f"Only {plural(ruling.pairs, 'pair')} can be used, and a test needs {FEWEST_PAIRS}."
        return
    ruling.change, ruling.catches = (
        math.expm1(found.centre),
        max(found.catches(look.level, POWER), rule.threshold),
    )
    ruling.low, ruling.high = found.bounds(look.level)[0], _upper_bound(found, look.level)
    if rule.is_broken_by(found, look.level):
        ruling.outcome, so = (
            "regression",
            f"which is beyond chance and over the threshold of {rule.threshold:.0%}",
        )
    elif blown_up := _blown_up(samples, look):
        ruling.outcome, so = "regression", f"but {blown_up}"
    elif not rule.is_kept_by(found, look.level):
        so = f"so a rise of {rule.margin:.0%} is neither shown nor ruled out"
    elif doubt := _doubt(ruling, match, rule, look):
        so = f"but {doubt}"
    else:
        ruling.outcome, so = "pass", f"so a rise of {rule.margin:.0%} is ruled out"
    interval = show_interval(rule.metric, ruling.low, ruling.high)
    ruling.sentence = (
        f"Over {plural(ruling.pairs, 'pair')} of {plural(len(samples), 'task')}, {label} changed by "
        f"{show_change(rule.metric, ruling.change)} ({interval}), {so}; "
        f"this many pairs catch a rise of {ruling.catches:.0%} four times in five."
    )


def _blown_up(samples: Sequence[TaskSample], look: Look) -> str:
    if not (worst := outlier(samples)):
        return ""
    sample, found = worst
    low, _ = found.bounds(look.level * TASK_ALPHA / METRIC_ALPHA / len(samples))
    times = math.exp(found.centre)
    if low <= 0 or times < (BLOWN_UP if sample.pairs > 1 else BLOWN_UP_ONCE):
        return ""
    return f"{sample.task} alone takes {times:.1f} times as much, beyond chance"


def _doubt(ruling: MetricRuling, match: Match, rule: Rule, look: Look) -> str:
    """What keeps a good interval from being a pass."""
    if rule.min_success is not None and (ruling.new_success or 0) < rule.min_success - ROUNDING:
        return f"success is so far under the minimum of {rule.min_success:.0%}"
    if look.unplayed_tasks:
        return "some tasks have not been played"
    played = set(scored(match.base)["task"]) & set(scored(match.new)["task"])
    if unseen := set(match.base["task"]) - played:
        return f"every pair of {some(sorted(unseen), most=3)} has an error"
    return ""


def _pair_that_rose_most(new: pd.DataFrame, base: pd.DataFrame, metric: str) -> list[str]:
    """A lost success comes before any rise."""
    pairs = base.merge(new, on=["task", "seed", "repeat"], suffixes=("_base", "_new"))
    if pairs.empty:
        return []
    lost = pairs["success_base"] > pairs["success_new"]
    rise = (pairs[f"{metric}_new"] / pairs[f"{metric}_base"]).fillna(0)
    row = pairs.assign(lost=lost, rise=rise).sort_values(["lost", "rise"]).iloc[-1]
    seed, repeat = None if pd.isna(row["seed"]) else row["seed"], row["repeat"]
    keys = (
        Key(row["task"], seed, repeat, row[f"arm_{side}"], row[f"player_{side}"]) for side in ("base", "new")
    )
    return [f"episodes/{file_stem(key)}.json" for key in keys]
