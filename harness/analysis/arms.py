"""Summarise one arm by itself: what became of its episodes, its means, and where its time and tokens went."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from statsmodels.stats.proportion import proportion_confint

from ..metrics import LABELS, RATES
from .causes import token_split
from .pairs import ArmEpisodes, distinct, is_estimated
from .ratios import mean_interval

TIME_COLUMNS = ("model_s", "exec_s", "overhead_s", "wait_s")


class RubricFigures(BaseModel):
    """The three figures that Odysseys reports. All are model-judged."""

    judges: list[str]
    mean_score: float
    """The mean over all rubrics, as in Odysseys' own script, so a task with more rubrics counts more."""
    perfect_rate: float
    score_per_step: float | None
    """The mean over episodes of the rubric score divided by the tool calls."""
    judge_cost_usd: float | None


class ArmSummary(BaseModel):
    arm: str
    model: str | None
    confounded: bool
    sources: list[str]
    scored: int
    limits: int
    errors: dict[str, int]
    flags: dict[str, int]
    estimated_tokens: bool
    means: dict[str, float]
    """For each metric, the mean of the tasks' means. For success, it is the rate over all pairs."""
    intervals: dict[str, tuple[float, float]] = {}
    """The 95% interval of each mean that has one."""
    median_time_s: float | None
    tokens_per_success: float | None
    cost_per_success: float | None
    time_split: dict[str, float]
    token_split: dict[str, float]
    rubric: RubricFigures | None


def float_or_none(value: Any) -> float | None:
    return None if pd.isna(value) else float(value)


def describe_arm(arm: str, model: str | None, side: ArmEpisodes, confounded: bool) -> ArmSummary:
    episodes, kept = side.played, side.episodes
    means, intervals = {}, {}
    for metric in LABELS:
        tasks = [list(task.values()) for task in side.means(metric).values()]
        if tasks and metric == "success":
            size = sum(map(len, tasks))
            means[metric] = sum(map(sum, tasks)) / size
            low, high = proportion_confint(means[metric] * size, size, method="wilson")
            intervals[metric] = float(low), float(high)
        elif tasks:
            means[metric] = sum(sum(task) / len(task) for task in tasks) / len(tasks)
            if metric not in RATES and (ends := mean_interval(list(map(np.array, tasks)))):
                intervals[metric] = ends
    errors = episodes.loc[episodes["status"] == "error", "error_kind"]
    return ArmSummary(
        arm=arm,
        model=model,
        confounded=confounded,
        sources=distinct(episodes, "source"),
        scored=len(kept),
        limits=int((kept["status"] == "limit").sum()),
        errors=Counter(kind or "error" for kind in errors),
        flags=Counter(flag for flags in episodes["flags"] for flag in flags.split()),
        estimated_tokens=is_estimated(kept),
        means=means,
        intervals=intervals,
        median_time_s=float_or_none(kept["time_s"].dropna().median()),
        tokens_per_success=_per_success(kept, "tokens"),
        cost_per_success=_per_success(kept, "cost_usd"),
        time_split=_time_split(kept),
        token_split=token_split(side),
        rubric=_rubric(kept),
    )


def _per_success(episodes: pd.DataFrame, metric: str) -> float | None:
    """Divide a metric's total by the number of successes.

    Failed episodes cost too, so they are in the total.
    """
    known = episodes[[metric, "success"]].dropna()
    successes = known["success"].sum()
    return float(known[metric].sum() / successes) if successes else None


def _time_split(episodes: pd.DataFrame) -> dict[str, float]:
    """Return the mean of each part of the time.

    Without a journal, all time inside calls is one part, `unsplit_s`.
    """
    inside = [name for name in TIME_COLUMNS if name != "model_s"]
    unsplit = episodes["tool_s"].where(episodes[inside].isna().all(axis=1))
    parts = episodes.assign(unsplit_s=unsplit).groupby("task")[[*TIME_COLUMNS, "unsplit_s"]]
    return {str(name): float(value) for name, value in parts.mean().mean().dropna().items()}


def _rubric(episodes: pd.DataFrame) -> RubricFigures | None:
    judged = episodes[episodes["rubric_score"].notna()]
    if judged.empty:
        return None
    scores, steps = judged["rubric_score"], judged["tool_calls"]
    return RubricFigures(
        judges=distinct(judged, "judged_by"),
        mean_score=(scores * judged["rubrics"]).sum() / judged["rubrics"].sum(),
        perfect_rate=(scores == 1).mean(),
        score_per_step=float_or_none((scores / steps.where(steps > 0)).mean()),
        judge_cost_usd=float_or_none(judged["judge_cost_usd"].sum(min_count=1)),
    )
