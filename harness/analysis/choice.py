"""Choose among more than two arms. Neither their names nor the baseline play any part."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ..record import COMPARED
from .comparison import lead_of, reason_to_withhold, verdict_metric
from .effects import ALPHA, Effect, measure
from .metrics import RATES
from .pairs import PairId, Side, pair_up
from .preference import Obstacle, is_less_successful, obstacle


class Rival(Effect):
    """The best arm's change from another that is as successful."""

    arm: str
    standing: Literal["behind", "equivalent", "cannot tell"]
    obstacle: Obstacle | None = None
    """Why a lead that the figures show does not count."""


class Choice(BaseModel):
    model: str | None
    metric: str
    arms: int
    best: str | None = None
    rivals: list[Rival] = []
    """The nearest first. Their intervals allow for `best` having been picked."""
    less_successful: list[str] = []
    left_out: dict[str, str] = {}
    """Arms that could not be ranked, and why."""
    recommended: str | None = None
    headline: str = ""


def choose(sides: Mapping[str, Side], model: str | None, primary: str) -> Choice:
    metric = verdict_metric(primary, *(side for side in sides.values() if not _unfit(side, "success")))
    choice = Choice(model=model, metric=metric, arms=len(sides))
    choice.left_out = {name: why for name, side in sides.items() if (why := _unfit(side, metric))}
    field = {name: side for name, side in sides.items() if name not in choice.left_out}
    if len(field) < 2:
        return choice
    choice.less_successful = [
        name
        for name, side in field.items()
        if any(
            is_less_successful(ours, other)
            for ours in side.as_scored_and_at_worst()
            for other in field.values()
            if other is not side
        )
    ]
    ranked = _ranked({name: field[name] for name in field if name not in choice.less_successful}, metric)
    if not ranked:
        return choice
    choice.best = ranked[0]
    # Any two arms might have come first and second, so the risk is shared among all (Bonferroni).
    alpha = ALPHA / math.comb(len(field), 2)
    choice.rivals = [_rival(name, field[ranked[0]], field[name], metric, alpha) for name in ranked[1:]]
    if choice.rivals:
        is_clear = all(rival.standing == "behind" and not rival.obstacle for rival in choice.rivals)
    else:
        others = (field[name] for name in choice.less_successful)
        is_clear = not any(obstacle(field[choice.best], other, "success", alpha) for other in others)
    if is_clear and not any(side.has_many_errors for side in sides.values()):
        choice.recommended = choice.best
    return choice


def _unfit(side: Side, metric: str) -> str:
    if side.has_many_errors:
        return "too many errors"
    if side.episodes.empty:
        return "no episodes"
    if reason := reason_to_withhold(metric, side, side):
        return reason
    if metric != "success" and side.has_many_blanks(metric):
        return "missing data"
    return ""


def _ranked(sides: Mapping[str, Side], metric: str) -> list[str]:
    """The best first. An arm stands where it does worse: over all its episodes, or over its successes."""
    overall = _against_the_field(sides, metric, only_successes=False)
    solved = overall if metric in RATES else _against_the_field(sides, metric, only_successes=True)
    sign = 1 if COMPARED[metric].better == "lower" else -1

    def place(name: str) -> tuple[float, float, list[float]]:
        worse = max(sign * overall.get(name, math.inf), sign * solved.get(name, -sign * math.inf))
        side = sides[name]
        return round(worse, 9), -side.tally.rate, side.episodes[metric].fillna(0).tolist()

    return sorted(sides, key=place)


def _against_the_field(sides: Mapping[str, Side], metric: str, only_successes: bool) -> dict[str, float]:
    """Each arm's total over that of the average arm on the same pairs, so that easy seeds gain it nothing."""
    means = {
        name: side.means(metric, side.unsolved if only_successes else frozenset())
        for name, side in sides.items()
    }
    on_pair: dict[tuple[str, PairId], list[float]] = defaultdict(list)
    on_task: dict[str, list[float]] = defaultdict(list)
    for tasks in means.values():
        for task, values in tasks.items():
            on_task[task].append(float(np.mean(list(values.values()))))
            for pair, value in values.items():
                on_pair[task, pair].append(value)

    def average_arm(task: str, pair: PairId) -> float:
        values = on_pair[task, pair] if len(on_pair[task, pair]) > 1 else on_task[task]
        return sum(values) / len(values)

    standings = {}
    for name, tasks in means.items():
        ours = sum(sum(values.values()) / len(values) for values in tasks.values())
        theirs = sum(np.mean([average_arm(task, pair) for pair in tasks[task]]) for task in tasks)
        if tasks:
            standings[name] = float(ours / theirs) if theirs else 1.0
    return standings


def _rival(name: str, best: Side, other: Side, metric: str, alpha: float) -> Rival:
    effect = measure(metric, pair_up(best, other, metric), alpha / 2)
    rival = Rival(arm=name, standing="cannot tell", **effect.model_dump())
    if effect.is_equivalent:
        rival.standing = "equivalent"
    elif lead_of(metric, effect.direction(alpha)) > 0:
        rival.obstacle = obstacle(best, other, metric, alpha)
        if rival.obstacle in (None, "unknown success"):
            rival.standing = "behind"
    return rival
