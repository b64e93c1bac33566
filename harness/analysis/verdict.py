"""Put one arm's comparisons with the baseline into plain words."""

from collections.abc import Sequence

from pydantic import BaseModel

from ..record import COMPARED
from ..terminal import plural
from .comparison import ALPHA, EQUIVALENT, SCRIPTED, UNLIKE_ROUNDS, Comparison
from .metrics import COUNTS, HEADLINE, LABELS, RATES, show_change, show_interval
from .pairs import Units


class Verdict(BaseModel):
    arm: str
    baseline: str
    model: str | None = None
    metric: str
    """What it rests on after success: the primary metric, or tool calls where rounds do not compare."""
    headline: str = ""
    findings: list[str] = []
    """Of the metrics that were tested: success first, then the primary one, then the rest."""
    recommended: str | None = None
    confounded: bool = False

    @property
    def title(self) -> str:
        return f"{self.arm} against {self.baseline}" + (f" ({self.model})" if self.model else "")


def finding_words(c: Comparison) -> str:
    if c.finding == "equivalent":
        return f"equivalent within {EQUIVALENT:.0%}"
    if c.finding in ("lower", "higher") and c.metric not in RATES:
        return "more" if c.finding == "higher" else "fewer" if c.metric in COUNTS else "less"
    return f"{c.finding} ({c.withheld})" if c.withheld else c.finding


def sample_sizes(c: Comparison) -> str:
    return f"{c.pairs:,}" if c.paired else "{:,} and {:,}".format(*c.sizes)


def _outcomes(sides: Sequence[Units]) -> set[float]:
    return {value for side in sides for value in side.episodes["success"].dropna()}


def _sentence(c: Comparison, sides: Sequence[Units]) -> str:
    no_failure = c.metric == "success" and _outcomes(sides) == {1}
    text = (
        f"{LABELS[c.metric].capitalize()}: {'no failure in either arm' if no_failure else finding_words(c)}"
    )
    if c.change is None:
        return f"{text}."
    text += f", {show_change(c.metric, c.change)}"
    if c.low is None:
        return f"{text} (no interval: {'only one pair' if c.pairs == 1 else 'the pairs do not vary'})."
    text += f" ({show_interval(c.metric, c.low, c.high)})"
    corrected_away = c.finding == "cannot tell" and c.p is not None and c.p < ALPHA
    return f"{text}, which does not survive correction for multiplicity." if corrected_away else f"{text}."


def give_verdict(verdict: Verdict, comparisons: list[Comparison], sides: Sequence[Units]) -> Verdict:
    """Fill in the words of a verdict that so far names its arms and the run's primary metric."""
    by_metric, primary = {c.metric: c for c in comparisons}, verdict.metric
    verdict.metric = main = next((c.metric for c in comparisons if c.primary), primary)
    if any(c.withheld == SCRIPTED for c in comparisons):
        verdict.headline = "No verdict: scripted episodes test the machinery and say nothing about modes."
    elif diagnoses := [side.diagnosis for side in sides if side.diagnosis]:
        verdict.headline = f"No verdict: {' '.join(diagnoses)}"
    elif not comparisons:
        verdict.headline = "Cannot tell: the two arms have no scored pair."
    else:
        ordered = map(by_metric.get, dict.fromkeys(("success", main, *HEADLINE, *LABELS)))
        verdict.findings = [_sentence(c, sides) for c in ordered if c and c.finding != "no verdict"]
        verdict.headline, verdict.recommended = _advice(by_metric.get("success"), by_metric.get(main), sides)
        if primary not in by_metric:
            verdict.findings.append(f"{LABELS[primary].capitalize()}: unknown for this pair of arms.")
        if main != primary:
            reason = UNLIKE_ROUNDS if primary in by_metric else "an arm's rounds are unknown"
            verdict.headline += f" The verdict is on {LABELS[main]}, since {reason}."
        if verdict.confounded:
            verdict.headline += " Confounded: more than the mode differs, so the mode may not be the cause."
    return verdict


def _advice(
    success: Comparison | None, main: Comparison | None, sides: Sequence[Units]
) -> tuple[str, str | None]:
    """The headline, and the arm that it favours."""
    outcomes, weaker = _outcomes(sides), None
    if success is None:
        opening = "Success is unknown."
    elif outcomes == {1}:
        ours, theirs = (side.episodes["success"].count() for side in sides)
        sizes = f"{ours:,} each" if ours == theirs else f"{ours:,} and {theirs:,}"
        opening = f"Both arms solved every episode ({sizes})."
    elif outcomes == {0}:
        return "Neither arm solved any episode, so their effort says little.", None
    elif success.change and success.p is not None and success.p < ALPHA:
        # The veto uses the uncorrected test: a doubt about success is enough to withhold advice.
        weaker, stronger = (success.arm, success.baseline)[:: 1 if success.change < 0 else -1]
        if success.finding != "cannot tell":
            return f"Prefer {stronger}: {weaker} succeeds less often. {_solved(success, sides)}.", stronger
        opening = f"{weaker} may succeed less often."
    else:
        basis = plural(success.pairs, "pair") if success.paired else f"samples of {sample_sizes(success)}"
        opening = f"{_solved(success, sides)}, which {basis} cannot tell apart."
    if main is None or main is success:
        return opening, None
    if main.finding == "no verdict":
        return f"{opening} No verdict on {LABELS[main.metric]} ({main.withheld}).", None
    if main.change is None:
        return f"{opening} Cannot tell whether they differ in {LABELS[main.metric]}.", None
    fact = f"{opening} {_took(main, main.change)}"
    if main.finding == "equivalent":
        return f"{fact}: the two are {finding_words(main)}.", None
    if main.finding == "cannot tell":
        return f"{fact}, which may be chance.", None
    is_ahead = (main.finding == "higher") == (COMPARED[main.metric].better == "higher")
    better = main.arm if is_ahead else main.baseline
    if success is None or better == weaker:
        return f"{fact}; neither is recommended on that alone.", None
    return f"{fact}, which favours {better}.", better


def _solved(success: Comparison, sides: Sequence[Units]) -> str:
    ours, theirs = (
        f"{side.episodes['success'].sum():,.0f} of {side.episodes['success'].count():,}" for side in sides
    )
    return f"{success.arm} solved {ours} and {success.baseline} {theirs}"


def _took(c: Comparison, change: float) -> str:
    label = LABELS[c.metric]
    interval = "" if c.low is None else f" ({show_interval(c.metric, c.low, c.high)})"
    if c.metric in RATES:
        return f"{c.arm} has a {label} {show_change(c.metric, change)} from that of {c.baseline}{interval}"
    if abs(change) < 0.005:
        return f"{c.arm} took the same {label} as {c.baseline}{interval}"
    direction = "more" if change > 0 else "fewer" if c.metric in COUNTS else "less"
    return f"{c.arm} took {abs(change):.0%} {direction} {label} than {c.baseline}{interval}"
