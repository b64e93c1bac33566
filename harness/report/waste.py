"""Put the waste that analysis/waste_rules.py finds into words, with a remedy for each kind."""

from collections.abc import Sequence

from ..analysis.error_text import NO_MESSAGE
from ..analysis.waste import Amount, Waste
from ..analysis.waste_rules import LARGE_OUTPUT_TOKENS, WasteCase, WasteKind
from ..terminal import plural
from .numbers import UNKNOWN, show_difference, show_value

_DESCRIPTIONS: dict[WasteKind, str] = {
    "failed": "Failed",
    "retry": "Sent nearly the same code again after a failure",
    "lost-variable": "Used a variable that an earlier round had set, and that was gone",
    "set-up-again": "Repeated an import, a definition or the opening of a page",
    "control-call": "Only started, polled or left a REPL",
    "sleep": "Slept for a fixed time",
    "large-output": f"Printed over {LARGE_OUTPUT_TOKENS:,} tokens",
    "repeated-output": "Printed lines that the episode had already seen",
}

_REMEDIES: dict[WasteKind, str] = {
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
_ERRORS_WITHOUT_A_MESSAGE = {
    "<timeout>": "The round timed out",
    "<crashed>": "The round crashed its process",
    "<interrupted>": "The round was interrupted",
    "<malformed>": "The tool call was malformed",
    "<error>": "The round raised an error",
    NO_MESSAGE: "No error message was found in its output",
}


class DescribedWaste(Waste):
    description: str
    remedy: str


def _description(kind: WasteKind, subject: str) -> str:
    if not subject:
        return _DESCRIPTIONS[kind]
    if kind == "large-output":
        return f"{_DESCRIPTIONS[kind]} with a {subject}"
    return f"{_DESCRIPTIONS[kind]}: {_ERRORS_WITHOUT_A_MESSAGE.get(subject, subject)}"


def describe_case(case: WasteCase) -> str:
    detail = case.detail if case.share is None else f"{case.share:.0%} of it"
    description = _description(case.kind, case.subject)
    return f"{description} ({detail})" if detail else description


def describe_waste(waste: Waste) -> DescribedWaste:
    particular = (remedy for words, remedy in _REMEDIES_BY_SUBJECT.items() if words in waste.subject)
    remedy = next(particular, _REMEDIES.get(waste.kind, ""))
    return DescribedWaste(**dict(waste), description=_description(waste.kind, waste.subject), remedy=remedy)


def how_often(waste: Waste) -> str:
    return f"{plural(waste.count, 'time')} in {plural(waste.episodes, 'episode')}"


def what_it_cost(waste: Waste) -> str:
    """Return what an episode pays for the waste, such as "1,200 tokens (4% of all), $0.0031, 2.0 s"."""
    parts = []
    if waste.tokens:
        unit = "estimated tokens" if waste.estimated else "tokens"
        share = waste.share or 0
        share_words = f"{share:.0%}" if share >= 0.01 else "under 1%"
        parts.append(f"{waste.tokens:,.0f} {unit} ({share_words} of all)")
    if waste.cost_usd:
        parts.append(show_value("cost_usd", waste.cost_usd))
    if waste.seconds:
        seconds = show_value("time_s", waste.seconds) if waste.seconds >= 0.1 else f"{waste.seconds:.3f} s"
        parts.append(f"at least {seconds}" if waste.kind == "sleep" else seconds)
    return ", ".join(parts) or UNKNOWN


def difference_words(difference: Amount | None) -> str:
    if difference is None:
        return UNKNOWN
    parts = [f"{difference.per_episode:+.2f} times"]
    if difference.tokens:
        parts.append(f"{show_difference('tokens', difference.tokens)} tokens")
    if difference.cost_usd:
        parts.append(show_difference("cost_usd", difference.cost_usd))
    if difference.seconds:
        parts.append(show_difference("time_s", difference.seconds))
    return ", ".join(parts)


def waste_sentence(waste: DescribedWaste) -> str:
    cost = what_it_cost(waste)
    cost = "" if cost == UNKNOWN else f" An episode pays {cost}."
    return f"{waste.description.rstrip('.')}: {how_often(waste)}.{cost} {waste.remedy}".strip()


def most_important(found: Sequence[DescribedWaste], limit: int) -> list[DescribedWaste]:
    """Pick an arm's `limit` most expensive kinds of waste, and also its commonest error if that recurred."""
    own = [waste for waste in found if waste.count]
    errors = [waste for waste in own if waste.kind == "failed" and waste.count > 1]
    commonest = max(errors, key=lambda waste: waste.count, default=None)
    return [waste for at, waste in enumerate(own) if at < limit or waste is commonest]
