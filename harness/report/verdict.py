"""Put one arm's comparisons with the baseline into plain words."""

from typing import NamedTuple

from pydantic import BaseModel

from ..analysis.causes import Cause
from ..analysis.comparison import SCRIPTED, UNLIKE_ROUNDS, Comparison, lead_of
from ..analysis.effects import ALPHA, Effect
from ..analysis.metrics import HEADLINE, LABELS, show_change
from ..analysis.pairs import Side
from ..analysis.preference import Obstacle, is_less_successful, lost_tasks, obstacle
from ..terminal import plural, some
from .causes import largest_cause
from .phrases import equivalence, errors_in, figures, finding_words, sample_sizes, solved, took

OBSTACLES: dict[Obstacle, str] = {
    "errors": "too many episodes ended in an error",
    "blanks": "too many episodes lack a value",
    "unknown success": "effort alone does not decide it",
    "lower success": "it may succeed less often, and failing early is no saving",
    "failures": "the lead does not hold once failures and errors are allowed for",
    "split": "the total and the typical pair disagree, so it depends on the tasks",
}


class Verdict(BaseModel):
    arm: str
    baseline: str
    model: str | None = None
    metric: str
    """What it rests on after success: the primary metric, or tool calls where rounds do not compare."""
    headline: str = ""
    cause: str = ""
    """The largest cause of the gap in tokens or cost. Where there is no verdict, there is none."""
    findings: list[str] = []
    """Of the metrics that were tested: success first, then the primary one, then the rest."""
    recommended: str | None = None
    confounded: bool = False

    @property
    def title(self) -> str:
        return f"{self.arm} against {self.baseline}" + (f" ({self.model})" if self.model else "")


class Named(NamedTuple):
    name: str
    side: Side


def give_verdict(
    verdict: Verdict, comparisons: list[Comparison], sides: tuple[Side, Side], causes: list[Cause]
) -> Verdict:
    """Fill in the words of a verdict that so far names its arms and the run's primary metric."""
    by_metric, primary = {c.metric: c for c in comparisons}, verdict.metric
    verdict.metric = main = next((c.metric for c in comparisons if c.primary), primary)
    arm, base = Named(verdict.arm, sides[0]), Named(verdict.baseline, sides[1])
    errors = ""
    if any(side.has_many_errors for side in sides):
        errors = (
            f"No verdict: errors ended {errors_in(arm.side)} of {arm.name} and {errors_in(base.side)} of "
            f"{base.name}. Fix their cause, and play them again."
        )
    if any(c.withheld == SCRIPTED for c in comparisons):
        verdict.headline = "No verdict: scripted episodes test the machinery and say nothing about modes."
    elif diagnoses := [side.diagnosis for side in sides if side.diagnosis]:
        verdict.headline = errors or f"No verdict: {' '.join(diagnoses)}"
    elif not comparisons:
        verdict.headline = f"{errors} The two arms have no scored pair.".strip()
    elif errors:
        verdict.headline = errors
    else:
        tokens, cost = (by_metric.get(name, Effect()) for name in ("tokens", "cost_usd"))
        verdict.cause = largest_cause(causes, tokens, cost, primary)
        ordered = map(by_metric.get, dict.fromkeys(("success", main, *HEADLINE, *LABELS)))
        verdict.findings = [_finding(c, sides) for c in ordered if c and c.finding != "no verdict"]
        verdict.headline, verdict.recommended = _advice(
            by_metric.get("success"), by_metric.get(main), arm, base
        )
        if primary not in by_metric:
            verdict.findings.append(f"{LABELS[primary].capitalize()}: unknown for this pair of arms.")
        if main != primary:
            reason = UNLIKE_ROUNDS if primary in by_metric else "an arm's rounds are unknown"
            verdict.headline += f" The verdict is on {LABELS[main]}, since {reason}."
        if verdict.confounded:
            verdict.headline += " Confounded: more than the mode differs, so the mode may not be the cause."
    return verdict


def _finding(c: Comparison, sides: tuple[Side, Side]) -> str:
    words = finding_words(c)
    if c.metric == "success" and not any(side.has_failures for side in sides):
        words = "no failure in either arm"
    text = f"{LABELS[c.metric].capitalize()}: {words}"
    if c.change is None:
        return f"{text}."
    text += f", {figures(c.metric, c)}"
    if c.low is None:
        return f"{text} (no interval: {'only one pair' if c.pairs == 1 else 'an arm took none'})."
    if c.finding == "cannot tell" and (c.direction() or (c.typical_differs and (c.geometric_p or 1) < ALPHA)):
        why = "they disagree" if c.is_split else "it does not survive correction for multiplicity"
        return f"{text}; {why}."
    if c.finding in ("lower", "higher") and c.both_succeeded and any(side.has_failures for side in sides):
        return f"{text}; where both succeeded, {figures(c.metric, c.both_succeeded)}."
    return f"{text}."


def _advice(
    success: Comparison | None, main: Comparison | None, arm: Named, base: Named
) -> tuple[str, str | None]:
    """The headline, and the arm that it favours."""
    if success and not (arm.side.tally.solved or base.side.tally.solved):
        return "Neither arm solved any episode, so their effort says little.", None
    if success and success.finding in ("lower", "higher"):
        stronger, weaker = _ahead_and_behind(success, arm, base)
        if not obstacle(stronger.side, weaker.side, "success"):
            advice = f"Prefer {stronger.name}: {weaker.name} succeeds less often."
            return f"{advice} {_counts(success, arm, base)}.{_losses(arm, base)}", stronger.name
    opening = _success(success, arm, base) if success else "Success is unknown."
    if main is None or main is success:
        return opening, None
    if main.finding == "no verdict":
        return f"{opening} No verdict on {LABELS[main.metric]} ({main.withheld}).", None
    effort, favoured = _effort(main, arm, base)
    return f"{opening} {effort}", favoured


def _ahead_and_behind(c: Comparison, arm: Named, base: Named) -> tuple[Named, Named]:
    return (arm, base) if lead_of(c.metric, c.direction()) > 0 else (base, arm)


def _success(success: Comparison, arm: Named, base: Named) -> str:
    """Of two arms of which neither is preferred for its success."""
    if not (arm.side.has_failures or base.side.has_failures):
        ours, theirs = arm.side.tally.episodes, base.side.tally.episodes
        sizes = f"{ours:,} each" if ours == theirs else f"{ours:,} and {theirs:,}"
        is_whole = (ours, theirs) == (len(arm.side.played), len(base.side.played))
        return f"Both arms solved every {'' if is_whole else 'scored '}episode ({sizes})."
    counts = _counts(success, arm, base)
    weaker = [
        one.name for one, other in ((arm, base), (base, arm)) if is_less_successful(one.side, other.side)
    ]
    if len(weaker) == 1:
        return f"{counts}, so {weaker[0]} may succeed less often.{_losses(arm, base)}"
    if weaker:
        return f"{counts}, but not the same ones.{_losses(arm, base)}"
    basis = plural(success.pairs, "pair") if success.paired else f"samples of {sample_sizes(success)}"
    return f"{counts}, which {basis} cannot tell apart."


def _counts(success: Comparison, arm: Named, base: Named) -> str:
    counts = f"{arm.name} solved {solved(arm.side)} and {base.name} {solved(base.side)}"
    if abs(arm.side.tally.rate - base.side.tally.rate - (success.change or 0)) > 0.005:
        counts += f" ({show_change('success', success.change)} like for like)"
    return counts


def _losses(arm: Named, base: Named) -> str:
    return "".join(
        f" {one.name} fails {some(tasks, most=3)}, which {other.name} solves."
        for one, other in ((arm, base), (base, arm))
        if (tasks := lost_tasks(one.side, other.side))
    )


def _effort(main: Comparison, arm: Named, base: Named) -> tuple[str, str | None]:
    fact = f"{arm.name} {took(main.metric, main, base.name)}"
    if main.finding == "equivalent":
        return f"{fact}: the two are {equivalence(main)}.", None
    if main.finding == "cannot tell":
        if main.is_split:
            return f"{fact}: {OBSTACLES['split']}.", None
        if main.low is None:
            return f"{fact}, which cannot be tested.", None
        return f"{fact}{'; the total' if main.typical_differs else ', which'} may be chance.", None
    ahead, behind = _ahead_and_behind(main, arm, base)
    if found := obstacle(ahead.side, behind.side, main.metric):
        return f"{fact}, but {ahead.name} is not recommended: {OBSTACLES[found]}.", None
    return f"{fact}, which favours {ahead.name}.", ahead.name
