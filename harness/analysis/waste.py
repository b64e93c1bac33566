"""Add up the waste in an arm's transcripts, rank it by cost, and compare it with the baseline's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from ..record import Key
from .comparison import MIXED_TOKENS, reason_to_withhold
from .pairs import ArmEpisodes, episode_keys, is_estimated, pair_weights
from .waste_rules import WasteCase, WasteKind

MAX_LISTED = 30
EXAMPLES = 3
Group = tuple[WasteKind, str]


class Example(BaseModel):
    episode: Key
    call: int | None
    """The index of the tool call."""
    tokens: float


class Amount(BaseModel):
    """How often a kind of waste occurs and what it costs, as means over episodes.

    An unknown amount is None.
    """

    per_episode: float = 0
    tokens: float | None = None
    cost_usd: float | None = None
    seconds: float | None = None


class Waste(Amount):
    """One kind of waste in one arm. Failed calls are listed separately for each error."""

    arm: str
    model: str | None = Field(default=None, exclude_if=lambda model: model is None)
    kind: WasteKind
    subject: str
    count: int
    episodes: int
    """The number of episodes in which it occurs."""
    share: float | None
    """Its share of the arm's tokens."""
    estimated: bool
    examples: list[Example]
    """The most expensive cases."""
    difference: Amount | None = None
    """The arm's amount minus the baseline's, over the pairs that both have."""


class _RowCase(NamedTuple):
    row: int
    mark: WasteCase


def total_waste(
    name: str, side: ArmEpisodes, baseline: ArmEpisodes | None, model: str | None = None
) -> list[Waste]:
    """Return an arm's waste by kind and subject, most expensive first, up to `MAX_LISTED` entries.

    Waste that only the baseline has is included with a count of 0, if the two arms can be compared.
    """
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
    found.sort(key=lambda each: (*(-size for size in ranking_key(each)), each.kind, each.subject))
    return found[:MAX_LISTED]


def ranking_key(amount: Amount) -> tuple[float, ...]:
    """Rank waste by dollars where they are known, then by tokens, then by seconds."""
    return amount.cost_usd or 0, amount.tokens or 0, amount.seconds or 0, amount.per_episode


def _cases(side: ArmEpisodes) -> dict[Group, list[_RowCase]]:
    groups = defaultdict(list)
    for row, marks in zip(side.episodes.index, side.episodes["waste"].tolist(), strict=True):
        for mark in marks or ():
            groups[mark.kind, mark.subject].append(_RowCase(row, mark))
    return dict(groups)


def _can_compare(side: ArmEpisodes, baseline: ArmEpisodes) -> bool:
    have_transcripts = all(each.episodes["waste"].notna().any() for each in (side, baseline))
    return have_transcripts and reason_to_withhold("tokens", side, baseline) != MIXED_TOKENS


def _weights(side: ArmEpisodes, other: ArmEpisodes) -> list[dict[int, float]]:
    """Return each row's weight in the two arms' means of tokens, or failing that of rounds or calls."""
    known = (name for name in ("tokens", "rounds") if side.means(name) and other.means(name))
    metric = next(known, "tool_calls")
    return [dict(zip(each.index, each.tolist(), strict=True)) for each in pair_weights(side, other, metric)]


def _amount(cases: list[_RowCase], weights: dict[int, float], side: ArmEpisodes) -> Amount:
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
