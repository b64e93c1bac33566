"""Phrases that several verdicts and tables use, so that all of them say the same thing in the same way."""

from ..analysis.arms import ArmSummary
from ..analysis.comparison import MIXED_TOKENS, NOT_PLAYED, UNLIKE_ROUNDS, Comparison
from ..analysis.effects import EQUIVALENT, Effect
from ..analysis.ladder import Ladder
from ..analysis.pairs import ArmEpisodes
from ..metrics import COUNTS, LABELS, RATES
from ..record import NO_ROUNDS, REFUSED
from ..terminal import plural
from .numbers import show_change, show_interval, show_value


def equivalence(effect: Effect) -> str:
    if (effect.high or 0) < EQUIVALENT:
        return f"equivalent within {EQUIVALENT:.0%}"
    return f"equivalent, since neither saves {EQUIVALENT:.0%}"  # 11% more one way is 10% less the other.


_WITHHELD = {
    MIXED_TOKENS: "one arm's tokens are estimated and the other's are not",
    "many-errors": "too many errors",
    "no-episodes": "no episodes",
    "missing-data": "missing data",
    NOT_PLAYED: "an arm was not played as meant",
    UNLIKE_ROUNDS: "a round is one command in one arm and a whole program in the other",
}
_MISPLAYS = {REFUSED: "had calls refused as another mode's", NO_ROUNDS: "ran no browser code"}


def withheld_words(reason: str) -> str:
    """Return the words for a code that says why a verdict is withheld, or why an arm is not ranked.

    A code that is clear by itself, such as "scripted", is returned as it is.
    """
    return _WITHHELD.get(reason, reason)


def misplay_words(side: ArmEpisodes) -> str:
    """Say what went wrong if most of an arm's episodes did not use its mode.

    Otherwise return an empty string.
    """
    if not side.misplayed:
        return ""
    counts = " and ".join(
        f"{side.misplayed[flag]:,} {words}" for flag, words in _MISPLAYS.items() if side.misplayed[flag]
    )
    return (
        f"{side.episodes['arm'].iloc[0]} was not played as meant: "
        f"of {plural(len(side.episodes), 'episode')}, "
        f"{counts}. Read a transcript, and check that the agent has this arm's tools and brief."
    )


def arm_title(arm: ArmSummary) -> str:
    title = f"{arm.arm} ({arm.model})" if arm.model else arm.arm
    if "scripted" in arm.sources:
        title += " (scripted)"
    if arm.confounded:
        title += " (confounded)"
    return title


def comparison_title(arm: str, baseline: str, model: str | None) -> str:
    return f"{arm} against {baseline} ({model})" if model else f"{arm} against {baseline}"


def ladder_title(ladder: Ladder) -> str:
    return comparison_title(ladder.whole.arm, ladder.whole.baseline, ladder.model)


def ladder_headline(ladder: Ladder) -> str:
    gaps = [
        f"{show_change(metric, c.change)} in {LABELS[metric]} ({show_interval(metric, c.low, c.high)})"
        for metric, c in ladder.whole.changes.items()
    ]
    pairs = min(c.pairs for c in ladder.whole.changes.values())
    return f"From end to end, over {plural(pairs, 'pair')}: {', '.join(gaps)}."


def verdict_words(c: Comparison) -> str:
    if c.verdict == "equivalent":
        return equivalence(c)
    if c.verdict in ("lower", "higher") and c.metric not in RATES:
        return _more_or_less(c.metric, c.verdict == "higher")
    return f"{c.verdict} ({withheld_words(c.withheld)})" if c.withheld else c.verdict


def sample_sizes(c: Comparison) -> str:
    return f"{c.pairs:,}" if c.paired else "{:,} and {:,}".format(*c.sizes)


def figures(metric: str, effect: Effect) -> str:
    """Format a change with its interval, as in "-5.2% (-9.9 to -0.2%)".

    The typical pair is added if it differs.
    """
    total = show_change(metric, effect.change)
    if not effect.typical_differs:
        return total + _interval(metric, effect.low, effect.high)
    typical = show_change(metric, effect.geometric_change)
    return (
        f"{total} in total{_interval(metric, effect.low, effect.high)} and "
        f"{typical} in the typical pair{_interval(metric, effect.geometric_low, effect.geometric_high)}"
    )


def took(metric: str, effect: Effect, other: str) -> str:
    """Describe a change, as in "took 5.2% fewer rounds than repl (-9.9 to -0.2%)"."""
    label, interval = LABELS[metric], _interval(metric, effect.low, effect.high)
    if metric in RATES:
        return f"has a {label} {show_change(metric, effect.change)} from that of {other}{interval}"
    if effect.change is None or not effect.arm_mean:
        ours, theirs = (show_value(metric, mean) for mean in (effect.arm_mean, effect.baseline_mean))
        return f"took {ours} in {label}, and {other} {theirs}"
    if effect.change:
        total = f"took {_amount(metric, effect.change)} {label} than {other}"
    else:
        total = f"took as {'many' if metric in COUNTS else 'much'} {label} as {other}"
    if not effect.typical_differs:
        return total + interval
    typical = _amount(metric, effect.geometric_change or 0)
    return (
        f"{total} in total{interval} and {typical} in the typical pair"
        f"{_interval(metric, effect.geometric_low, effect.geometric_high)}"
    )


def solved(side: ArmEpisodes) -> str:
    return f"{side.tally.solved:,} of {side.tally.episodes:,}"


def errors_in(side: ArmEpisodes) -> str:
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
