"""Add up the waste in an arm's transcripts, rank it by cost, and set it against the baseline's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from ..record import Key
from .comparison import MIXED_TOKENS, reason_to_withhold
from .pairs import Side, episode_keys, is_estimated, pair_weights
from .waste_rules import Kind, Mark

MOST_FINDINGS = 30
EXAMPLES = 3
Group = tuple[Kind, str]


class Example(BaseModel):
    episode: Key
    call: int | None
    """Its index."""
    tokens: float


class Amount(BaseModel):
    """Means an episode. What is not known is None."""

    per_episode: float = 0
    tokens: float | None = None
    cost_usd: float | None = None
    seconds: float | None = None


class Waste(Amount):
    """One kind of waste in one arm. Failures are one finding for each error."""

    arm: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    kind: Kind
    subject: str
    count: int
    episodes: int
    """How many of them have it."""
    share: float | None
    """Of the arm's tokens."""
    estimated: bool
    examples: list[Example]
    """The costliest first."""
    difference: Amount | None = None
    """From the baseline, on the pairs that both have."""
    finding: str = ""
    remedy: str = ""


class _Case(NamedTuple):
    row: int
    mark: Mark


def find_waste_in(name: str, side: Side, baseline: Side | None, model: str | None = None) -> list[Waste]:
    """The costliest first. With a baseline, they include what only the baseline has, at a count of 0."""
    ours, theirs = _cases(side), _cases(baseline) if baseline else {}
    if not (ours or theirs):
        return []
    keys, weights = episode_keys(side.episodes), _weights(side, side)[0]
    paired = _weights(side, baseline) if baseline and _can_compare(side, baseline) else None
    tokens = sum(side.episodes.loc[list(weights), "tokens"].fillna(0) * pd.Series(weights, dtype=float))
    found = []
    for group in ours | (theirs if paired else {}):
        cases = ours.get(group, [])
        amount = _amount(cases, weights, side)
        costliest = sorted(cases, key=lambda case: (-case.mark.cost.tokens, -(case.mark.seconds or 0)))
        waste = Waste(
            arm=name,
            model=model,
            kind=group[0],
            subject=group[1],
            count=len(cases),
            episodes=len({case.row for case in cases}),
            share=round((amount.tokens or 0) / tokens, 4) if tokens else None,
            estimated=is_estimated(side.episodes),
            examples=[
                Example(episode=keys[row], call=mark.call, tokens=round(mark.cost.tokens))
                for row, mark in costliest[:EXAMPLES]
            ],
            **dict(amount),
        )
        if baseline and paired and paired[0]:
            before = _amount(theirs.get(group, []), paired[1], baseline)
            waste.difference = _minus(_amount(cases, paired[0], side), before)
        found.append(waste)
    found.sort(key=lambda each: (*(-size for size in size_of(each)), each.kind, each.subject))
    return found[:MOST_FINDINGS]


def size_of(amount: Amount) -> tuple[float, ...]:
    """What findings are ranked by: dollars where they are known, then tokens, then seconds."""
    return amount.cost_usd or 0, amount.tokens or 0, amount.seconds or 0, amount.per_episode


def _cases(side: Side) -> dict[Group, list[_Case]]:
    groups = defaultdict(list)
    for row, marks in zip(side.episodes.index, side.episodes["waste"].tolist(), strict=True):
        for mark in marks or ():
            groups[mark.kind, mark.subject].append(_Case(row, mark))
    return dict(groups)


def _can_compare(side: Side, baseline: Side) -> bool:
    have_transcripts = all(each.episodes["waste"].notna().any() for each in (side, baseline))
    return have_transcripts and reason_to_withhold("tokens", side, baseline) != MIXED_TOKENS


def _weights(side: Side, other: Side) -> list[dict[int, float]]:
    """By row, over the episodes whose tokens compare. If no tokens are known, over those that have rounds."""
    known = (name for name in ("tokens", "rounds") if side.means(name) and other.means(name))
    metric = next(known, "tool_calls")
    return [dict(zip(each.index, each.tolist(), strict=True)) for each in pair_weights(side, other, metric)]


def _amount(cases: list[_Case], weights: dict[int, float], side: Side) -> Amount:
    def mean(values: Iterator[tuple[int, float | None]], digits: int) -> float:
        return round(sum(weights.get(row, 0) * (value or 0) for row, value in values), digits)

    amount = Amount(per_episode=mean(((row, 1) for row, _ in cases), 4))
    if side.means("tokens"):
        amount.tokens = mean(((row, mark.cost.tokens) for row, mark in cases), 1)
    if side.means("cost_usd"):
        amount.cost_usd = mean(((row, mark.cost.usd) for row, mark in cases), 7)
    if any(mark.seconds is not None for _, mark in cases):
        amount.seconds = mean(((row, mark.seconds) for row, mark in cases), 3)
    return amount


def _minus(ours: Amount, theirs: Amount) -> Amount:
    difference = Amount(per_episode=round(ours.per_episode - theirs.per_episode, 4))
    if ours.tokens is not None and theirs.tokens is not None:
        difference.tokens = round(ours.tokens - theirs.tokens, 1)
    if ours.cost_usd is not None and theirs.cost_usd is not None:
        difference.cost_usd = round(ours.cost_usd - theirs.cost_usd, 7)
    if ours.seconds is not None or theirs.seconds is not None:
        difference.seconds = round((ours.seconds or 0) - (theirs.seconds or 0), 3)
    return difference
