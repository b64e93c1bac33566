"""Add up what an episode spent on the calls that only started, polled or left a REPL."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..record import Call, Episode
from ..timing import split_tool_time
from .waste_rules import WasteCase


class ControlTotals(NamedTuple):
    control_count: int
    control_tokens: float
    control_bytes: float | None
    """The size of the requests whose replies asked for these calls."""
    control_overhead_s: float | None
    """The time in these calls, apart from running code and timers."""


def control_totals(episode: Episode, waste: Sequence[WasteCase]) -> ControlTotals:
    cases = [case for case in waste if case.kind == "control-call"]
    calls = [episode.calls[case.call] for case in cases if case.call is not None]
    return ControlTotals(
        control_count=len(calls),
        control_tokens=sum(case.cost.tokens for case in cases),
        control_bytes=_request_bytes(episode, calls),
        control_overhead_s=split_tool_time(calls, episode.journal).get("overhead_s"),
    )


def _request_bytes(episode: Episode, calls: Sequence[Call]) -> float | None:
    """Return the size of the requests behind these calls. The calls of one reply share its request."""
    sizes = {index: request.size_bytes for index, request in enumerate(episode.requests)}
    calls_per_request = Counter(call.request for call in episode.calls)
    total = 0.0
    for call in calls:
        if call.request is None or (size := sizes.get(call.request)) is None:
            return None
        total += size / calls_per_request[call.request]
    return total
