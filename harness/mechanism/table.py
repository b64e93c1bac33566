"""Present the mechanism's timings."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean, median

from . import START, WAYS, Timing

_NOTE = (
    "Scripted: this times the plumbing, and says nothing of how a model behaves.\n"
    "Times are medians in ms. Overhead is a round's time less the time that its code ran, with the least\n"
    "and the most. Calls and estimated output tokens are means a round. A REPL is started once."
)


def to_json(timings: Sequence[Timing]) -> str:
    return json.dumps({"source": "scripted", "rounds": [asdict(timing) for timing in timings]}, indent=1)


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}"


def to_text(timings: Sequence[Timing]) -> str:
    """A Markdown table, one row a way of submitting."""
    programs = sorted({timing.program for timing in timings} - {START})
    rows = [["Arm", *programs, "Overhead", "Calls", "Tokens", "Start"]]
    for arm in WAYS:
        own = [timing for timing in timings if timing.arm == arm]
        if sent := [timing for timing in own if timing.program != START]:
            overheads = [timing.call_s - timing.exec_s for timing in sent]
            rows.append(
                [
                    arm,
                    *(_ms(median(each.call_s for each in sent if each.program == name)) for name in programs),
                    f"{_ms(median(overheads))} ({_ms(min(overheads))} to {_ms(max(overheads))})",
                    f"{fmean(timing.tool_calls for timing in sent):.2f}",
                    f"{fmean(timing.output_tokens for timing in sent):.0f}",
                    next((_ms(timing.call_s) for timing in own if timing.program == START), ""),
                ]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        f"| {' | '.join([arm.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
        for arm, *cells in rows
    ]
    count = sum(timing.program != START for timing in timings) // (len(rows) - 2)
    return "\n".join(
        [*lines, "", f"{count} rounds an arm, {os.cpu_count()} cores, {platform.system()}.", _NOTE]
    )
