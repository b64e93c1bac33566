"""The table of metrics.

A row here gives a metric its CSV column, its comparison and its row in the report.
"""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    label: str
    unit: Literal["rate", "count", "tokens", "bytes", "usd", "seconds"]
    """A change in a rate is a difference. A change in any other unit is relative."""
    better: Literal["lower", "higher"] = "lower"
    headline: bool = False
    """Headline metrics get a verdict, and are shown first."""


METRICS = {
    "success": Metric("success", "rate", "higher", headline=True),
    "rounds": Metric("rounds", "count", headline=True),
    "tool_calls": Metric("tool calls", "count", headline=True),
    "tokens": Metric("tokens", "tokens", headline=True),
    "time_s": Metric("time", "seconds", headline=True),
    "cost_usd": Metric("cost", "usd", headline=True),
    "score": Metric("score", "rate", "higher"),
    "control_calls": Metric("control calls", "count"),
    "model_calls": Metric("model calls", "count"),
    "input_tokens": Metric("input tokens", "tokens"),
    "cached_tokens": Metric("cached tokens", "tokens"),
    "output_tokens": Metric("output tokens", "tokens"),
    "request_bytes": Metric("request bytes", "bytes"),
    "model_s": Metric("thinking time", "seconds"),
    "tool_s": Metric("tool time", "seconds"),
    "exec_s": Metric("executing time", "seconds"),
    "overhead_s": Metric("tool overhead", "seconds"),
    "wait_s": Metric("waiting time", "seconds"),
}
"""Every metric, by the name of its field in `Episode` (record.py). episode/counting.py computes the values.
"""

LABELS = {name: metric.label for name, metric in METRICS.items()}
HEADLINE = tuple(name for name, metric in METRICS.items() if metric.headline)
RATES = tuple(name for name, metric in METRICS.items() if metric.unit == "rate")
TOKENS = tuple(name for name, metric in METRICS.items() if metric.unit == "tokens")
COUNTS = tuple(name for name, metric in METRICS.items() if metric.unit in ("count", "tokens", "bytes"))
