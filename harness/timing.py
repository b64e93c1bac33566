"""The one rule that splits an episode's time, whatever its mode and agent.

Outside tool calls the agent thinks. Inside one, code is running; or else the tool is waiting out a timer
although it has its result; or else the time is the tool's own overhead.
"""

import math
from collections.abc import Iterable, Sequence

from .record import Call, Round

Span = tuple[float, float]


def covered_s(spans: Iterable[Span]) -> float:
    """The time in at least one of the spans, which may overlap."""
    total, until = 0.0, -math.inf
    for start, end in sorted(spans):
        total, until = total + max(0.0, end - max(start, until)), max(until, end)
    return total


def shared_s(ours: list[Span], theirs: list[Span]) -> float:
    return max(0.0, covered_s(ours) + covered_s(theirs) - covered_s(ours + theirs))


def call_spans(calls: Sequence[Call]) -> list[Span]:
    timed = [(call.at_s, call.duration_s) for call in calls]
    return [(at_s, at_s + length) for at_s, length in timed if at_s is not None and length is not None]


def round_spans(rounds: Sequence[Round], in_calls: Sequence[Span] = ()) -> list[Span]:
    """A round whose daemon died under it has no end. It ran for as long as its call did."""
    spans = []
    for each in rounds:
        if each.at_s is not None and each.exec_s is not None:
            spans.append((each.at_s, each.at_s + each.exec_s))
        elif each.at_s is not None:
            spans += [(each.at_s, end) for start, end in in_calls if start <= each.at_s <= end]
    return spans


def split_tool_time(calls: Sequence[Call], rounds: Sequence[Round] | None) -> dict[str, float]:
    """`tool_s`, and its three parts if the rounds are known. Nothing if a call was not timed."""
    in_calls = call_spans(calls)
    if len(in_calls) < len(calls):
        return {}
    tool_s = covered_s(in_calls)
    if rounds is None:
        return {"tool_s": tool_s}
    running = round_spans(rounds, in_calls)
    # A timer's result is ready when the first code in its call ends, or at once if none runs.
    ready = [
        (min((last for first, last in running if first <= end and last >= start), default=start), end)
        for call, (start, end) in zip(calls, in_calls, strict=True)
        if call.timer
    ]
    exec_s, wait_s = shared_s(running, in_calls), max(0.0, covered_s(ready) - shared_s(ready, running))
    overhead_s = max(0.0, tool_s - exec_s - wait_s)
    return {"tool_s": tool_s, "exec_s": exec_s, "overhead_s": overhead_s, "wait_s": wait_s}
