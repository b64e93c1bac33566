"""Put one arm's comparisons with the baseline into words."""

from typing import NamedTuple

from pydantic import BaseModel

from ..analysis.causes import Cause
from ..analysis.comparison import SCRIPTED, UNLIKE_ROUNDS, Comparison, improvement_sign
from ..analysis.effects import ALPHA, Effect
from ..analysis.pairs import ArmEpisodes
from ..analysis.preference import Obstacle, is_less_successful, lost_tasks, obstacle
from ..metrics import HEADLINE, LABELS
from ..terminal import join_first, plural
from .causes import largest_cause
from .numbers import show_change
from .phrases import (
    comparison_title,
    equivalence,
    errors_in,
    figures,
    misplay_words,
    sample_sizes,
    solved,
    took,
    verdict_words,
    withheld_words,
)

OBSTACLES: dict[Obstacle, str] = {
    "errors": "too many episodes ended in an error",
    "blanks": "too many episodes lack a value",
    "unknown success": "effort alone does not decide it",
    "lower success": "it may succeed less often, and failing early is no saving",
    "failures": "the lead does not hold once failures and errors are allowed for",
    "split": "the total and the typical pair disagree, so it depends on the tasks",
}


class ArmVerdict(BaseModel):
    """What the comparison of one arm with the baseline concludes, over all metrics."""

    arm: str
    baseline: str
    model: str | None = None
    metric: str
    """The metric that decides, after success: the primary one, or tool calls if rounds cannot be compared."""
    headline: str = ""
    cause: str = ""
    """A sentence on the largest cause of the gap in tokens or cost. Empty if there is no verdict."""
    details: list[str] = []
    """A sentence on each tested metric: success first, then the primary metric, then the rest."""
    recommended: str | None = None
    confounded: bool = False

    @property
    def title(self) -> str:
        return comparison_title(self.arm, self.baseline, self.model)


class _NamedArm(NamedTuple):
    name: str
    side: ArmEpisodes


def give_verdict(
    verdict: ArmVerdict,
    comparisons: list[Comparison],
    sides: tuple[ArmEpisodes, ArmEpisodes],
    causes: list[Cause],
) -> ArmVerdict:
    """Fill in the text of a verdict that so far has only its arms and the run's primary metric."""
    by_metric, primary = {c.metric: c for c in comparisons}, verdict.metric
    verdict.metric = main = next((c.metric for c in comparisons if c.primary), primary)
    arm, base = _NamedArm(verdict.arm, sides[0]), _NamedArm(verdict.baseline, sides[1])
    errors = ""
    if any(side.has_many_errors for side in sides):
        errors = (
            f"No verdict: errors ended {errors_in(arm.side)} of {arm.name} and {errors_in(base.side)} of "
            f"{base.name}. Fix their cause, and play them again."
        )
    if any(c.withheld == SCRIPTED for c in comparisons):
        verdict.headline = "No verdict: scripted episodes test the machinery and say nothing about modes."
    elif diagnoses := [misplay_words(side) for side in sides if side.misplayed]:
        verdict.headline = errors or f"No verdict: {' '.join(diagnoses)}"
    elif not comparisons:
        verdict.headline = f"{errors} The two arms have no scored pair.".strip()
    elif errors:
        verdict.headline = errors
    else:
        tokens, cost = (by_metric.get(name, Effect()) for name in ("tokens", "cost_usd"))
        verdict.cause = largest_cause(causes, tokens, cost, primary)
        ordered = map(by_metric.get, dict.fromkeys(("success", main, *HEADLINE, *LABELS)))
        verdict.details = [_metric_sentence(c, sides) for c in ordered if c and c.verdict != "no verdict"]
        verdict.headline, verdict.recommended = _advice(
            by_metric.get("success"), by_metric.get(main), arm, base
        )
        if primary not in by_metric:
            verdict.details.append(f"{LABELS[primary].capitalize()}: unknown for this pair of arms.")
        if main != primary:
            reason = withheld_words(UNLIKE_ROUNDS) if primary in by_metric else "an arm's rounds are unknown"
            verdict.headline += f" The verdict is on {LABELS[main]}, since {reason}."
        if verdict.confounded:
            verdict.headline += " Confounded: more than the mode differs, so the mode may not be the cause."
    return verdict


def _metric_sentence(c: Comparison, sides: tuple[ArmEpisodes, ArmEpisodes]) -> str:
    words = verdict_words(c)
    if c.metric == "success" and not any(side.has_failures for side in sides):
        words = "no failure in either arm"
    text = f"{LABELS[c.metric].capitalize()}: {words}"
    if c.change is None:
        return f"{text}."
    text += f", {figures(c.metric, c)}"
    if c.low is None:
        return f"{text} (no interval: {'only one pair' if c.pairs == 1 else 'an arm took none'})."
    if c.verdict == "cannot tell" and (c.direction() or (c.typical_differs and (c.geometric_p or 1) < ALPHA)):
        why = "they disagree" if c.is_split else "it does not survive correction for multiplicity"
        return f"{text}; {why}."
    if c.verdict in ("lower", "higher") and c.both_succeeded and any(side.has_failures for side in sides):
        return f"{text}; where both succeeded, {figures(c.metric, c.both_succeeded)}."
    return f"{text}."


def _advice(
    success: Comparison | None, main: Comparison | None, arm: _NamedArm, base: _NamedArm
) -> tuple[str, str | None]:
    """Return the headline, and the arm that it recommends, if any."""
    if success and not (arm.side.tally.solved or base.side.tally.solved):
        return "Neither arm solved any episode, so their effort says little.", None
    if success and success.verdict in ("lower", "higher"):
        stronger, weaker = _ahead_and_behind(success, arm, base)
        if not obstacle(stronger.side, weaker.side, "success"):
            advice = f"Prefer {stronger.name}: {weaker.name} succeeds less often."
            return f"{advice} {_counts(success, arm, base)}.{_losses(arm, base)}", stronger.name
    opening = _success(success, arm, base) if success else "Success is unknown."
    if main is None or main is success:
        return opening, None
    if main.verdict == "no verdict":
        return f"{opening} No verdict on {LABELS[main.metric]} ({withheld_words(main.withheld)}).", None
    effort, favoured = _effort(main, arm, base)
    return f"{opening} {effort}", favoured


def _ahead_and_behind(c: Comparison, arm: _NamedArm, base: _NamedArm) -> tuple[_NamedArm, _NamedArm]:
    return (arm, base) if improvement_sign(c.metric, c.direction()) > 0 else (base, arm)


def _success(success: Comparison, arm: _NamedArm, base: _NamedArm) -> str:
    """Describe the success of two arms when it does not decide between them."""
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


def _counts(success: Comparison, arm: _NamedArm, base: _NamedArm) -> str:
    counts = f"{arm.name} solved {solved(arm.side)} and {base.name} {solved(base.side)}"
    if abs(arm.side.tally.rate - base.side.tally.rate - (success.change or 0)) > 0.005:
        counts += f" ({show_change('success', success.change)} like for like)"
    return counts


def _losses(arm: _NamedArm, base: _NamedArm) -> str:
    return "".join(
        f" {one.name} fails {join_first(tasks, limit=3)}, which {other.name} solves."
        for one, other in ((arm, base), (base, arm))
        if (tasks := lost_tasks(one.side, other.side))
    )


def _effort(main: Comparison, arm: _NamedArm, base: _NamedArm) -> tuple[str, str | None]:
    fact = f"{arm.name} {took(main.metric, main, base.name)}"
    if main.verdict == "equivalent":
        return f"{fact}: the two are {equivalence(main)}.", None
    if main.verdict == "cannot tell":
        if main.is_split:
            return f"{fact}: {OBSTACLES['split']}.", None
        if main.low is None:
            return f"{fact}, which cannot be tested.", None
        return f"{fact}{'; the total' if main.typical_differs else ', which'} may be chance.", None
    ahead, behind = _ahead_and_behind(main, arm, base)
    if found := obstacle(ahead.side, behind.side, main.metric):
        return f"{fact}, but {ahead.name} is not recommended: {OBSTACLES[found]}.", None
    return f"{fact}, which favours {ahead.name}.", ahead.name
