"""Format a metric's value, its change and its interval, in the same way for every output."""

from ..metrics import METRICS, RATES

UNKNOWN = "–"


def show_value(metric: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    match METRICS[metric].unit:
        case "rate":
            return f"{value:.1%}"
        case "usd":
            return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
        case "seconds":
            return f"{value:,.1f} s"
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.2f}" if metric == "model_calls" else f"{value:.1f}"


def show_change(metric: str, change: float | None) -> str:
    """Format a change in percentage points for a rate, and in percent for any other metric."""
    if change is None:
        return UNKNOWN
    return _percent(change) + (" pts" if metric in RATES else "%")


def show_interval(metric: str, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "no interval"
    return f"{_percent(low)} to {show_change(metric, high)}"


def show_difference(metric: str, value: float | None) -> str:
    """Format an absolute difference with its sign. A value that rounds to zero gets no sign."""
    if value is None:
        return UNKNOWN
    shown = f"{abs(value):,.0f}" if metric == "tokens" else show_value(metric, abs(value))
    if not shown.strip("$0. s"):
        return shown
    return f"{'+' if value > 0 else '-'}{shown}"


def _percent(share: float) -> str:
    """Format a share as a signed percentage, without the percent sign.

    A change that rounds to zero keeps its sign, as in `-0.0`, because the words beside it depend on the sign.
    """
    rounded = round(share, 9) + 0.0  # Adding zero turns a true -0.0 into 0.0.
    return f"{100 * rounded:+.1f}"
