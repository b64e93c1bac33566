"""The metrics that are compared, and how their values and changes are written."""

LABELS = {
    "success": "success",
    "rounds": "rounds",
    "tool_calls": "tool calls",
    "tokens": "tokens",
    "time_s": "time",
    "cost_usd": "cost",
    "score": "score",
    "control_calls": "control calls",
    "model_calls": "model calls",
    "input_tokens": "input tokens",
    "cached_tokens": "cached tokens",
    "output_tokens": "output tokens",
    "model_s": "thinking time",
    "exec_s": "executing time",
    "wait_s": "waiting time",
}
HEADLINE = ("success", "rounds", "tool_calls", "tokens", "time_s", "cost_usd")
RATES = ("success", "score")
"""Higher is better, and a change is a difference. For the rest lower is better, and a change is relative."""
TOKENS = ("tokens", "input_tokens", "cached_tokens", "output_tokens")
COUNTS = ("rounds", "tool_calls", "control_calls", "model_calls", *TOKENS)
UNKNOWN = "–"


def show_value(metric: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if metric in RATES:
        return f"{value:.1%}"
    if metric == "cost_usd":
        return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
    if metric.endswith("_s"):
        return f"{value:,.1f} s"
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def show_change(metric: str, change: float | None) -> str:
    if change is None:
        return UNKNOWN
    return f"{100 * change:+z.1f}{' pts' if metric in RATES else '%'}"


def show_interval(metric: str, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "no interval"
    return f"{100 * low:+z.1f} to {show_change(metric, high)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
