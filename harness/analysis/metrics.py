"""Views of the table of metrics in record.py, and how values and changes are written."""

from collections.abc import Iterable

from ..record import COMPARED

LABELS = {name: metric.label for name, metric in COMPARED.items()}
HEADLINE = tuple(name for name, metric in COMPARED.items() if metric.headline)
RATES = tuple(name for name, metric in COMPARED.items() if metric.unit == "rate")
TOKENS = tuple(name for name, metric in COMPARED.items() if metric.unit == "tokens")
COUNTS = tuple(name for name, metric in COMPARED.items() if metric.unit in ("count", "tokens", "bytes"))
UNKNOWN = "–"


def headline(relayed: bool, by_size: bool) -> list[str]:
    """The metrics that are tested.

    A relayed episode's time is partly the relay's, so tool time stands in. With `by_size`, tokens are only
    estimated while the requests' size is measured, so that stands in.
    """
    stand_ins = {
        "time_s": "tool_s" if relayed else "time_s",
        "tokens": "request_bytes" if by_size else "tokens",
    }
    return [stand_ins.get(name, name) for name in HEADLINE]


def shown_first(known: Iterable[str], *more: str, tested: Iterable[str] = HEADLINE) -> list[str]:
    """The columns of a table of means: the tested metrics, and model calls where they are `known`."""
    columns = list(tested)
    if "model_calls" in known:
        columns.insert(columns.index("tool_calls") + 1, "model_calls")
    return list(dict.fromkeys((*columns, *more)))


def show_value(metric: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    match COMPARED[metric].unit:
        case "rate":
            return f"{value:.1%}"
        case "usd":
            return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
        case "seconds":
            return f"{value:,.1f} s"
    return f"{value:,.0f}" if value >= 100 else f"{value:.{2 if metric == 'model_calls' else 1}f}"


def _percent(share: float) -> str:
    """One rounding for a change and its interval. A small figure keeps its sign, since words depend on it."""
    return f"{100 * round(share, 9) + 0.0:+.1f}"


def show_change(metric: str, change: float | None) -> str:
    if change is None:
        return UNKNOWN
    return _percent(change) + (" pts" if metric in RATES else "%")


def show_interval(metric: str, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "no interval"
    return f"{_percent(low)} to {show_change(metric, high)}"
