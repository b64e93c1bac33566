"""Put one arm's comparisons with the baseline into plain words."""

from pydantic import BaseModel

from ..record import COMPARED
from ..terminal import plural
from .comparison import ALPHA, EQUIVALENT, SCRIPTED, UNLIKE_ROUNDS, Comparison
from .metrics import COUNTS, HEADLINE, LABELS, RATES, show_change, show_interval


class Verdict(BaseModel):
    arm: str
    baseline: str
    model: str | None = None
    metric: str
    """What it rests on after success: the primary metric, or tool calls where rounds do not compare."""
    headline: str = ""
    findings: list[str] = []
    """Success first, then the primary metric, then the rest."""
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


def _sentence(c: Comparison) -> str:
    text = f"{LABELS[c.metric].capitalize()}: {finding_words(c)}"
    if c.change is None:
        return f"{text}."
    text += f", {show_change(c.metric, c.change)}"
    if c.withheld:
        return f"{text}."
    if c.low is None:
        return f"{text} (no interval: {'only one pair' if c.pairs == 1 else 'the pairs do not vary'})."
    text += f" ({show_interval(c.metric, c.low, c.high)})"
    corrected_away = c.finding == "cannot tell" and c.p is not None and c.p < ALPHA
    return f"{text}, which does not survive correction for multiplicity." if corrected_away else f"{text}."


def give_verdict(verdict: Verdict, comparisons: list[Comparison], diagnoses: list[str]) -> Verdict:
    """Fill in the words of a verdict that so far names its arms and the run's primary metric."""
    by_metric, primary = {c.metric: c for c in comparisons}, verdict.metric
    verdict.metric = main = next((c.metric for c in comparisons if c.primary), primary)
    if any(c.withheld == SCRIPTED for c in comparisons):
        verdict.headline = "No verdict: scripted episodes test the machinery and say nothing about modes."
    elif diagnoses:
        verdict.headline = f"No verdict: {' '.join(diagnoses)}"
    elif not comparisons:
        verdict.headline = "Cannot tell: the two arms have no scored pair."
    else:
        order = [metric for metric in dict.fromkeys(("success", main, *HEADLINE)) if metric in by_metric]
        verdict.findings = [_sentence(by_metric[metric]) for metric in order]
        verdict.headline, verdict.recommended = _advice(by_metric.get("success"), by_metric.get(main))
        if primary not in by_metric:
            verdict.findings.append(f"{LABELS[primary].capitalize()}: unknown for this pair of arms.")
        if main != primary:
            reason = UNLIKE_ROUNDS if primary in by_metric else "an arm's rounds are unknown"
            verdict.headline += f" The verdict is on {LABELS[main]}, since {reason}."
        if verdict.confounded:
            verdict.headline += " Confounded: more than the mode differs, so the mode may not be the cause."
    return verdict


def _advice(success: Comparison | None, main: Comparison | None) -> tuple[str, str | None]:
    weaker = None
    if success is None:
        opening = "Success is unknown."
    elif success.change and success.p is not None and success.p < ALPHA:
        # The veto uses the uncorrected test: a doubt about success is enough to withhold advice.
        weaker, stronger = (success.arm, success.baseline)[:: 1 if success.change < 0 else -1]
        if success.finding != "cannot tell":
            return f"Prefer {stronger}: {weaker} succeeds less often.", stronger
        opening = f"{weaker} may succeed less often."
    else:
        basis = plural(success.pairs, "pair") if success.paired else f"samples of {sample_sizes(success)}"
        opening = f"Cannot tell which succeeds more often from {basis}."
    if main is None or main is success:
        return opening, None
    label = LABELS[main.metric]
    if main.finding == "equivalent":
        return f"{opening} The two are {finding_words(main)} in {label}.", None
    if main.finding == "no verdict":
        return f"{opening} No verdict on {label} ({main.withheld}).", None
    if main.finding == "cannot tell" or main.change is None:
        return f"{opening} Cannot tell whether they differ in {label}.", None
    better = (
        main.arm
        if (main.finding == "higher") == (COMPARED[main.metric].better == "higher")
        else main.baseline
    )
    if main.metric in RATES:
        fact = f"{opening} {main.arm} has a {main.finding} {label}"
    else:
        fact = f"{opening} {main.arm} takes {abs(main.change):.0%} {finding_words(main)} {label}"
    if success is None or better == weaker:
        return f"{fact}; neither is recommended on that alone.", None
    return f"{fact}, which favours {better}.", better
