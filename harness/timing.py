"""Split an episode's time into its parts, by one rule for every mode and agent.

Time outside tool calls is thinking. Time inside a call is executing if code is running. Otherwise it is
waiting if the tool has its result and is letting a timer run out. The rest is the tool's overhead.
"""

import math
from collections.abc import Iterable, Sequence

from .record import Call, Round

Span = tuple[float, float]
"""A start and an end, in seconds."""


def covered_s(spans: Iterable[Span]) -> float:
    """Return the length of the union of the spans, which may overlap."""
    total = 0.0
    covered_until = -math.inf
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total


def overlap_s(first: list[Span], second: list[Span]) -> float:
    """Return the time that both lists of spans cover."""
    return max(0.0, covered_s(first) + covered_s(second) - covered_s(first + second))


def call_spans(calls: Sequence[Call]) -> list[Span]:
    timed = [(call.at_s, call.duration_s) for call in calls]
    return [(at_s, at_s + length) for at_s, length in timed if at_s is not None and length is not None]


def round_spans(rounds: Sequence[Round], in_calls: Sequence[Span] = ()) -> list[Span]:
    """Return when each round ran. A round whose daemon died has no end, so it ends with its tool call."""
    spans = []
    for each in rounds:
        if each.at_s is not None and each.exec_s is not None:
            spans.append((each.at_s, each.at_s + each.exec_s))
        elif each.at_s is not None:
            spans += [(each.at_s, end) for start, end in in_calls if start <= each.at_s <= end]
    return spans


def split_tool_time(calls: Sequence[Call], rounds: Sequence[Round] | None) -> dict[str, float]:
    """Return `tool_s` and, if the rounds are known, its parts `exec_s`, `overhead_s` and `wait_s`.

    The dictionary is empty if any call was not timed.
    """
    in_calls = call_spans(calls)
    if len(in_calls) < len(calls):
        return {}
    tool_s = covered_s(in_calls)
    if rounds is None:
        return {"tool_s": tool_s}
    running = round_spans(rounds, in_calls)
    result_ready = []
    for call, (start, end) in zip(calls, in_calls, strict=True):
        if call.timer:
            # The result is ready when the first code in the call ends, or at once if no code runs.
            code_ends = [last for first, last in running if first <= end and last >= start]
            result_ready.append((min(code_ends, default=start), end))
    exec_s = overlap_s(running, in_calls)
    wait_s = max(0.0, covered_s(result_ready) - overlap_s(result_ready, running))
    overhead_s = max(0.0, tool_s - exec_s - wait_s)
    return {"tool_s": tool_s, "exec_s": exec_s, "overhead_s": overhead_s, "wait_s": wait_s}
