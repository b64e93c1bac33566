"""Split the gap between two arms' tokens, and between their costs, into causes that add up to it."""

from collections.abc import Callable
from typing import Any, Literal, get_args

import pandas as pd
from pydantic import BaseModel, Field

from .comparison import MIXED_TOKENS, reason_to_withhold
from .ledger import Totals
from .pairs import ArmEpisodes, is_estimated, pair_weights

CauseName = Literal["requests", "first-request", "tool-output", "model-output", "cache-misses", "unexplained"]
_COLUMNS = [*Totals._fields, "input_tokens", "cached_tokens", "output_tokens", "tokens", "cost_usd"]
Means = Any
"""One task's mean of each of `_COLUMNS` in one arm, as a named tuple."""
Split = dict[CauseName, float]
ArmAndBaseline = tuple[float, float]


class Cause(BaseModel):
    """How much more the arm used than the baseline because of one cause, as a mean over episodes."""

    arm: str
    baseline: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    cause: CauseName
    tokens: float
    cost_usd: float | None
    estimated: bool
    arm_level: float | None
    """The quantity behind the cause: a number of requests or tokens, or the cached share of the input."""
    baseline_level: float | None


def find_causes(
    names: tuple[str, str], arm: ArmEpisodes, baseline: ArmEpisodes, model: str | None = None
) -> list[Cause]:
    """Split the gap into its causes. Returns nothing unless both arms have requests and comparable tokens."""
    if not all(_has_requests(side) for side in (arm, baseline)):
        return []
    if reason_to_withhold("tokens", arm, baseline) == MIXED_TOKENS:
        return []
    by_tokens, by_cost = (_task_means(arm, baseline, metric) for metric in ("tokens", "cost_usd"))
    if by_tokens[0].empty:
        return []
    tokens, costs = _mean_split(by_tokens, _split_tokens), _mean_split(by_cost, _split_cost)
    ours, theirs = (_levels(side.mean()) for side in by_tokens)
    return [
        Cause(
            arm=names[0],
            baseline=names[1],
            model=model,
            cause=cause,
            tokens=round(tokens.get(cause, 0), 3) + 0.0,
            cost_usd=round(costs[cause], 9) + 0.0 if costs else None,
            estimated=is_estimated(arm.episodes),
            arm_level=ours.get(cause),
            baseline_level=theirs.get(cause),
        )
        for cause in get_args(CauseName)
        if cause in tokens or costs
    ]


def token_split(side: ArmEpisodes) -> dict[str, float]:
    """Split one arm's mean tokens into the parts that they were spent on."""
    if not _has_requests(side):
        return {}
    means = _task_means(side, side, "tokens")[0].mean()
    parts = {
        "first-request": means.first_sent + means.side_first_sent,
        "tool-output": means.printed_sent,
        "model-output": means.written_sent + means.output_tokens,
    }
    parts["unexplained"] = means.tokens - sum(parts.values())
    return {name: round(float(tokens), 3) + 0.0 for name, tokens in parts.items()}


def _has_requests(side: ArmEpisodes) -> bool:
    return bool((side.episodes["tokens"].notna() & (side.episodes["requests"] > 0)).any())


def _task_means(arm: ArmEpisodes, baseline: ArmEpisodes, metric: str) -> list[pd.DataFrame]:
    """Return each arm's means by task, over the pairs that `metric` is compared on."""
    means = []
    for side, weights in zip((arm, baseline), pair_weights(arm, baseline, metric), strict=True):
        episodes = side.episodes.loc[weights.index]
        weighted = episodes[_COLUMNS].fillna(0).mul(weights * episodes["task"].nunique(), axis=0)
        means.append(weighted.groupby(episodes["task"]).sum())
    return means


def _mean_split(means: list[pd.DataFrame], split: Callable[[Means, Means], Split]) -> Split:
    """Split each task's gap separately and average the results, since tasks differ far more than arms do."""
    splits = list(map(split, means[0].itertuples(), means[1].itertuples()))
    return {cause: sum(each[cause] for each in splits) / len(splits) for cause in splits[0]} if splits else {}


def _split_product(counts: ArmAndBaseline, totals: ArmAndBaseline) -> tuple[float, float]:
    """Split the gap in a total, which is a count times a size, into the count's part and the size's part.

    Each factor's change is multiplied by the mean of the other factor, so swapping the arms only changes the
    sign.
    """
    if not all(counts):
        return totals[0] - totals[1], 0
    sizes = totals[0] / counts[0], totals[1] / counts[1]
    return (counts[0] - counts[1]) * sum(sizes) / 2, (sizes[0] - sizes[1]) * sum(counts) / 2


def _split_sent(arm: Means, base: Means) -> Split:
    """Split the gap in input tokens, as far as the ledger explains it."""
    split: Split = dict.fromkeys(("requests", "first-request", "tool-output", "model-output"), 0)
    if not (arm.requests and base.requests):
        return split
    for counts, totals in (
        ((arm.requests, base.requests), (arm.first_sent, base.first_sent)),
        ((arm.side_requests, base.side_requests), (arm.side_first_sent, base.side_first_sent)),
    ):
        of_count, of_size = _split_product(counts, totals)
        split["requests"] += of_count
        split["first-request"] += of_size
    more_requests = arm.requests + arm.side_requests - base.requests - base.side_requests
    outputs: dict[CauseName, tuple[ArmAndBaseline, ArmAndBaseline]] = {
        "tool-output": ((arm.printed_new, base.printed_new), (arm.printed_sent, base.printed_sent)),
        "model-output": ((arm.written_new, base.written_new), (arm.written_sent, base.written_sent)),
    }
    for cause, (once, sent) in outputs.items():
        of_requests = _resent_by_extra_requests(once, sent, more_requests)
        split["requests"] += of_requests
        split[cause] += sent[0] - sent[1] - of_requests
    return split


def _resent_by_extra_requests(once: ArmAndBaseline, sent: ArmAndBaseline, more_requests: float) -> float:
    """Return the tokens that come from resending outputs more often because there are more requests.

    An output can also be resent more often because it came earlier. That part is left to the output itself.
    """
    if not all(once):
        return 0
    more_often = sent[0] / once[0] - sent[1] / once[1]
    least, most = sorted((0, more_requests))
    return min(max(more_often, least), most) * sum(once) / 2


def _split_tokens(arm: Means, base: Means) -> Split:
    split = _split_sent(arm, base)
    split["model-output"] += arm.output_tokens - base.output_tokens
    return split | {"unexplained": arm.tokens - base.tokens - sum(split.values())}


def _split_cost(arm: Means, base: Means) -> Split:
    """Split the gap in cost into its causes.

    The tokens of both arms are valued at their pooled prices. If one arm paid other prices than the other,
    that part of the gap is "unexplained".
    """

    def both(value: Callable[[Means], float]) -> ArmAndBaseline:
        return value(arm), value(base)

    def ratio(top: Callable[[Means], float], bottom: Callable[[Means], float]) -> float:
        whole = sum(both(bottom))
        return sum(both(top)) / whole if whole else 0

    def gap(column: str) -> float:
        return float(getattr(arm, column) - getattr(base, column))

    fresh = ratio(lambda m: m.fresh_usd, lambda m: m.input_tokens - m.cached_tokens)
    saving = fresh - ratio(lambda m: m.cached_usd, lambda m: m.cached_tokens)
    """What is saved on each token that is read from the cache."""
    resent = both(lambda m: m.input_tokens - m.first_new - m.printed_new - m.written_new)
    resent_cached = both(lambda m: m.cached_tokens - m.first_cached)
    first, first_cached = both(lambda m: m.first_new), both(lambda m: m.first_cached)
    resent_price = fresh - saving * _mean_share(resent_cached, resent)
    first_price = fresh - saving * _mean_share(first_cached, first)

    # First price every token as if it were resent. Then correct the price of the first time that it is sent.
    split: Split = {cause: tokens * resent_price for cause, tokens in _split_sent(arm, base).items()}
    if arm.requests and base.requests:
        split["first-request"] += gap("first_new") * (first_price - resent_price)
        split["tool-output"] += gap("printed_new") * (fresh - resent_price)
        split["model-output"] += gap("written_new") * (fresh - resent_price)
    split["model-output"] += gap("output_tokens") * ratio(lambda m: m.output_usd, lambda m: m.output_tokens)
    hits = _split_product(resent, resent_cached)[1] + _split_product(first, first_cached)[1]
    split["cache-misses"] = -saving * hits
    return split | {"unexplained": gap("cost_usd") - sum(split.values())}


def _mean_share(parts: ArmAndBaseline, wholes: ArmAndBaseline) -> float:
    shares = [part / whole for part, whole in zip(parts, wholes, strict=True) if whole]
    return sum(shares) / len(shares) if shares else 0


def _levels(means: Means) -> Split:
    """Return the quantity behind each cause. See `Cause.arm_level`."""
    levels: Split = {
        "requests": means.requests + means.side_requests,
        "first-request": means.first_sent / means.requests if means.requests else 0,
        "tool-output": means.printed_new,
        "model-output": means.output_tokens,
        "cache-misses": means.cached_tokens / means.input_tokens if means.input_tokens else 0,
    }
    return {cause: round(float(level), 4) for cause, level in levels.items()}
