"""Put the causes of a gap between two arms into a sentence and into tables."""

from collections.abc import Sequence

from ..analysis.causes import Cause
from ..analysis.effects import EQUIVALENT, Effect
from ..analysis.terminal_share import TerminalShare
from ..metrics import LABELS
from ..terminal import TextTable
from .numbers import show_difference, show_value

SMALLEST_GAP = 0.005
"""No cause is named for a gap that is smaller than this share of the baseline."""
OFFSET = 0.25
"""An opposing cause is named too, if it cancels more than this share of the largest cause."""


def largest_cause(causes: Sequence[Cause], tokens: Effect, cost: Effect, metric: str) -> str:
    """Return a sentence on the largest cause of the gap in tokens or cost, or "" if the gap is negligible.

    The sentence is about cost if cost is the `metric`, or if cost has changed much more than tokens have.
    """
    by_cost = cost.change is not None and (
        metric == "cost_usd" or abs(cost.change) > 2 * abs(tokens.change or 0) + EQUIVALENT
    )
    effect, measure = (cost, "cost_usd") if by_cost else (tokens, "tokens")
    sizes = [getattr(cause, measure) or 0 for cause in causes]
    gap = sum(sizes)
    if not gap or abs(effect.change or 0) < SMALLEST_GAP:
        return ""
    ranked = sorted(zip(sizes, causes, strict=True), key=lambda each: each[0] / gap)
    (against, opposite), (size, cause) = ranked[0], ranked[-1]
    offset = (
        f", against {show_difference(measure, against)} for {opposite.cause}"
        if -against / size > OFFSET
        else ""
    )
    amount = show_value(measure, abs(gap))
    if by_cost:
        fact = f"cost {amount} {'more' if gap > 0 else 'less'}"
    else:
        amount = f"an estimated {amount}" if cause.estimated else amount
        fact = f"took {amount} {'more' if gap > 0 else 'fewer'} tokens"
    doubt = ", which may be chance," if not (cause.estimated or effect.direction()) else ","
    return (
        f"{cause.arm} {fact} an episode than {cause.baseline}{doubt} and the largest cause is {cause.cause} "
        f"({show_difference(measure, size)}{offset}): {_explanation(cause)}."
    )


def _explanation(cause: Cause) -> str:
    ours, theirs = cause.arm_level or 0, cause.baseline_level or 0
    tokens = f"{ours:,.0f} tokens against {theirs:,.0f}"
    match cause.cause:
        case "requests":
            return f"it asked the model {ours:,.1f} times against {theirs:,.1f}"
        case "first-request":
            return f"its system prompt, tools and brief hold {tokens}, and every request sends them"
        case "tool-output":
            return f"its tools printed {tokens}, and every later request sends that again"
        case "model-output":
            return f"its model wrote {tokens}"
        case "cache-misses":
            return f"the prompt cache held {ours:.0%} of its input against {theirs:.0%}"
    return "a difference in price, or text that the transcripts do not show"


def cause_table(causes: Sequence[Cause]) -> TextTable:
    """Return the causes of one arm's gap from its baseline. The last row is the sum of the others."""
    if not causes:
        return TextTable([], [])
    has_cost = causes[0].cost_usd is not None
    parts = [(cause.cause, cause.tokens, cause.cost_usd or 0, _levels(cause)) for cause in causes]
    whole = ("whole gap", sum(part[1] for part in parts), sum(part[2] for part in parts), "")
    header = ["cause", "estimated tokens an episode" if causes[0].estimated else "tokens an episode"]
    rows = [
        [
            name,
            show_difference("tokens", tokens),
            *([show_difference("cost_usd", usd)] if has_cost else []),
            levels,
        ]
        for name, tokens, usd, levels in (*parts, whole)
    ]
    return TextTable(
        [*header, *(["cost"] if has_cost else []), f"{causes[0].baseline} to {causes[0].arm}"], rows
    )


def terminal_share_table(shares: Sequence[TerminalShare]) -> TextTable:
    """Return the parts of one arm's gaps, with a column for each metric. The last row is their sum."""
    header = [f"estimated {LABELS[s.metric]}" if s.estimated else LABELS[s.metric] for s in shares]
    rows = [
        ["control calls", *(_part(share, share.control_calls) for share in shares)],
        ["timers", *(_part(share, share.timers) for share in shares)],
        ["the rest", *(_part(share, share.rest) for share in shares)],
        ["whole gap", *(show_difference(share.metric, share.gap) for share in shares)],
    ]
    return TextTable(["part of the gap, an episode", *header], rows)


def _part(share: TerminalShare, value: float) -> str:
    """Format one part of a gap. It also gets a percentage, unless some parts cancel others."""
    if not value:
        return "none"
    shown = show_difference(share.metric, value)
    parts = (share.control_calls, share.timers, share.rest)
    if min(parts) < 0 < max(parts):
        return shown
    return f"{shown} ({value / share.gap:.0%})"


def _levels(cause: Cause) -> str:
    if cause.arm_level is None or cause.baseline_level is None:
        return ""
    layout = {
        "requests": "{:,.1f} to {:,.1f} requests",
        "first-request": "{:,.0f} to {:,.0f} tokens in it",
        "tool-output": "{:,.0f} to {:,.0f} tokens printed",
        "model-output": "{:,.0f} to {:,.0f} tokens written",
        "cache-misses": "{:.0%} to {:.0%} of input cached",
    }
    return layout[cause.cause].format(cause.baseline_level, cause.arm_level)
