"""Put the causes of a gap, and the waste in an arm, into words and tables."""

from collections.abc import Sequence

from ..analysis.causes import Cause
from ..analysis.effects import EQUIVALENT, Effect
from ..analysis.metrics import UNKNOWN, show_value
from ..analysis.waste import Amount, Waste
from ..analysis.waste_rules import LARGE_OUTPUT_TOKENS, Kind
from ..terminal import Grid, plural

SMALLEST_GAP = 0.005
"""A smaller share of the baseline has no cause worth naming."""
OFFSET = 0.25
"""A cause that takes back this share of the largest is named beside it."""
_FINDINGS: dict[Kind, str] = {
    "failed": "Failed",
    "retry": "Sent nearly the same code again after a failure",
    "lost-variable": "Used a variable that an earlier round had set, and that was gone",
    "set-up-again": "Repeated an import, a definition or the opening of a page",
    "control-call": "Only started, polled or left a REPL",
    "sleep": "Slept for a fixed time",
    "large-output": f"Printed over {LARGE_OUTPUT_TOKENS:,} tokens",
    "repeated-output": "Printed lines that the episode had already seen",
}
_REMEDIES: dict[Kind, str] = {
    "retry": "Have the agent look at the page or the error before it tries again.",
    "lost-variable": "Have the agent keep its data in a file, or let heredocs keep their variables.",
    "set-up-again": "Tell the agent what lasts between rounds, or give it a mode that keeps variables.",
    "control-call": "A heredoc or a code tool needs no such call, and a terminal that waits for the prompt "
    "needs no poll.",
    "sleep": "Have the agent wait for an element, or for the page to settle.",
    "large-output": "Have the agent filter in code, and print only what it needs.",
    "repeated-output": "Have the agent print only the part of the page that has changed.",
}
_REMEDIES_BY_SUBJECT = {
    "snapshot": "Have the agent take the snapshot of one element, or search the page.",
    "Cannot read properties of null": "Have the agent allow for an element that lacks what it looks for, as "
    "a table's heading row may.",
    "matches nothing": "Have the agent take names from a snapshot, and not guess them.",
    "resolved to N elements": "Have the agent use a ref, or narrow the locator to one element.",
    "is stale": "Have the agent take a new snapshot after the page has changed.",
    "malformed": "Check the tool's schema and description against what the model sends.",
    "Unknown option": "Put the command's options into the agent's instructions.",
    "exceeds maximum allowed tokens": "Have the tool return a part of the page at a time.",
}


def largest_cause(causes: Sequence[Cause], tokens: Effect, cost: Effect, metric: str) -> str:
    """One sentence on tokens, or on cost if that is the `metric` or has moved much more than they have."""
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
    offset = f", against {signed(measure, against)} for {opposite.cause}" if -against / size > OFFSET else ""
    amount = show_value(measure, abs(gap))
    if by_cost:
        fact = f"cost {amount} {'more' if gap > 0 else 'less'}"
    else:
        amount = f"an estimated {amount}" if cause.estimated else amount
        fact = f"took {amount} {'more' if gap > 0 else 'fewer'} tokens"
    doubt = ", which may be chance," if not (cause.estimated or effect.direction()) else ","
    return (
        f"{cause.arm} {fact} an episode than {cause.baseline}{doubt} and the largest cause is {cause.cause} "
        f"({signed(measure, size)}{offset}): {_behind(cause)}."
    )


def _behind(cause: Cause) -> str:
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


def signed(metric: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    shown = f"{abs(value):,.0f}" if metric == "tokens" else show_value(metric, abs(value))
    if not shown.strip("$0. s"):
        return shown
    return f"{'+' if value > 0 else '-'}{shown}"


def cause_grid(causes: Sequence[Cause]) -> Grid:
    """Of one arm against its baseline. The rows above the last add up to it."""
    if not causes:
        return Grid([], [])
    has_cost = causes[0].cost_usd is not None
    parts = [(cause.cause, cause.tokens, cause.cost_usd or 0, _levels(cause)) for cause in causes]
    whole = ("whole gap", sum(part[1] for part in parts), sum(part[2] for part in parts), "")
    header = ["cause", "estimated tokens an episode" if causes[0].estimated else "tokens an episode"]
    rows = [
        [name, signed("tokens", tokens), *([signed("cost_usd", usd)] if has_cost else []), levels]
        for name, tokens, usd, levels in (*parts, whole)
    ]
    return Grid([*header, *(["cost"] if has_cost else []), f"{causes[0].baseline} to {causes[0].arm}"], rows)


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


def finding_words(kind: Kind, subject: str) -> str:
    if kind == "large-output" and subject:
        return f"{_FINDINGS[kind]} with a {subject}"
    return f"{_FINDINGS[kind]}: {subject}" if subject else _FINDINGS[kind]


def with_words(waste: Waste) -> Waste:
    particular = (remedy for words, remedy in _REMEDIES_BY_SUBJECT.items() if words in waste.subject)
    remedy = next(particular, _REMEDIES.get(waste.kind, ""))
    return waste.model_copy(update={"finding": finding_words(waste.kind, waste.subject), "remedy": remedy})


def how_often(waste: Waste) -> str:
    return f"{plural(waste.count, 'time')} in {plural(waste.episodes, 'episode')}"


def what_it_cost(waste: Waste) -> str:
    """Such as "1,200 tokens (4% of all), $0.0031 and 2.0 s"."""
    parts = []
    if waste.tokens:
        unit = "estimated tokens" if waste.estimated else "tokens"
        share = waste.share or 0
        parts.append(f"{waste.tokens:,.0f} {unit} ({f'{share:.0%}' if share >= 0.01 else 'under 1%'} of all)")
    if waste.cost_usd:
        parts.append(show_value("cost_usd", waste.cost_usd))
    if waste.seconds:
        parts.append(f"{'at least ' if waste.kind == 'sleep' else ''}{show_value('time_s', waste.seconds)}")
    return ", ".join(parts) or UNKNOWN


def difference_words(difference: Amount | None) -> str:
    if difference is None:
        return UNKNOWN
    parts = [f"{difference.per_episode:+.2f} times"]
    if difference.tokens:
        parts.append(f"{signed('tokens', difference.tokens)} tokens")
    if difference.cost_usd:
        parts.append(signed("cost_usd", difference.cost_usd))
    if difference.seconds:
        parts.append(signed("time_s", difference.seconds))
    return ", ".join(parts)


def waste_sentence(waste: Waste) -> str:
    cost = what_it_cost(waste)
    cost = "" if cost == UNKNOWN else f" An episode pays {cost}."
    return f"{waste.finding.rstrip('.')}: {how_often(waste)}.{cost} {waste.remedy}".strip()


def worth_telling(found: Sequence[Waste], most: int) -> list[Waste]:
    """Of one arm: the costliest, and its commonest error if that came more than once."""
    own = [waste for waste in found if waste.count]
    errors = [waste for waste in own if waste.kind == "failed" and waste.count > 1]
    commonest = max(errors, key=lambda waste: waste.count, default=None)
    return [waste for at, waste in enumerate(own) if at < most or waste is commonest]
