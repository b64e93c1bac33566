"""The phrases in which a change is told, so that every verdict and table says it alike."""

from ..analysis.comparison import Comparison
from ..analysis.effects import EQUIVALENT, Effect
from ..analysis.metrics import COUNTS, LABELS, RATES, show_change, show_interval, show_value
from ..analysis.pairs import Side
from ..terminal import plural


def equivalence(effect: Effect) -> str:
    if (effect.high or 0) < EQUIVALENT:
        return f"equivalent within {EQUIVALENT:.0%}"
    return f"equivalent, since neither saves {EQUIVALENT:.0%}"  # 11% more one way is 10% less the other.


def finding_words(c: Comparison) -> str:
    if c.finding == "equivalent":
        return equivalence(c)
    if c.finding in ("lower", "higher") and c.metric not in RATES:
        return _more_or_less(c.metric, c.finding == "higher")
    return f"{c.finding} ({c.withheld})" if c.withheld else c.finding


def sample_sizes(c: Comparison) -> str:
    return f"{c.pairs:,}" if c.paired else "{:,} and {:,}".format(*c.sizes)


def figures(metric: str, effect: Effect) -> str:
    """Such as "-5.2% (-9.9 to -0.2%)". Where the typical pair differs from the total, it gives both."""
    total = show_change(metric, effect.change)
    if not effect.typical_differs:
        return total + _interval(metric, effect.low, effect.high)
    typical = show_change(metric, effect.geometric_change)
    return (
        f"{total} in total{_interval(metric, effect.low, effect.high)} and "
        f"{typical} in the typical pair{_interval(metric, effect.geometric_low, effect.geometric_high)}"
    )


def took(metric: str, effect: Effect, other: str) -> str:
    """Such as "took 5.2% fewer rounds than repl (-9.9 to -0.2%)"."""
    label, interval = LABELS[metric], _interval(metric, effect.low, effect.high)
    if metric in RATES:
        return f"has a {label} {show_change(metric, effect.change)} from that of {other}{interval}"
    if effect.change is None or not effect.arm_mean:
        ours, theirs = (show_value(metric, mean) for mean in (effect.arm_mean, effect.baseline_mean))
        return f"took {ours} in {label}, and {other} {theirs}"
    total = f"took {_amount(metric, effect.change)} {label} {'than' if effect.change else 'as'} {other}"
    if not effect.typical_differs:
        return total + interval
    typical = _amount(metric, effect.geometric_change or 0)
    return (
        f"{total} in total{interval} and {typical} in the typical pair"
        f"{_interval(metric, effect.geometric_low, effect.geometric_high)}"
    )


def solved(side: Side) -> str:
    return f"{side.tally.solved:,} of {side.tally.episodes:,}"


def errors_in(side: Side) -> str:
    return f"{side.errors:,} of {plural(len(side.played), 'episode')}"


def _amount(metric: str, change: float) -> str:
    if not change:
        return "the same"
    return f"{show_change(metric, change).lstrip('+-')} {_more_or_less(metric, change > 0)}"


def _more_or_less(metric: str, is_more: bool) -> str:
    if is_more:
        return "more"
    return "fewer" if metric in COUNTS else "less"


def _interval(metric: str, low: float | None, high: float | None) -> str:
    return "" if low is None else f" ({show_interval(metric, low, high)})"
