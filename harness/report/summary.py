"""Everything that the report says about a run, as one record: summary.json."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from pydantic import BaseModel

from ..analysis.arms import ArmSummary, describe_arm, number
from ..analysis.causes import Cause, find_causes
from ..analysis.choice import Choice, choose
from ..analysis.comparison import Comparison, compare_arms, decide, goes_by_size
from ..analysis.ladder import Ladder, climb, find_rungs
from ..analysis.metrics import headline
from ..analysis.pairs import Side, distinct, has_flag, split_cohorts
from ..analysis.run import Run, arms_of, choose_baseline, primary_metric
from ..analysis.waste import Waste, find_waste_in
from ..record import COMPARED, FORMAT, RELAYED
from ..terminal import plural
from . import caveats
from .causes import with_words
from .choice import choice_headline
from .verdict import Verdict, give_verdict

MANY = 3
"""From this many comparisons of arms on, a report draws the first in full and ranks them all."""


class Account(BaseModel):
    """What became of an arm's episodes, over all models."""

    arm: str
    planned: int | None
    scored: int
    limits: int
    errors: int
    missing: int
    superseded: int


class Headline(BaseModel):
    title: str
    text: str
    cause: str = ""
    """The largest cause of the gap in tokens or cost."""
    findings: list[str] = []


class Summary(BaseModel):
    format: int = FORMAT
    baseline: str
    primary_metric: str
    scope: str
    exploratory: bool
    relayed: bool
    headlines: list[Headline]
    """What the run comes to: one for each model."""
    caveats: list[str]
    """Those of `warnings` and `provenance` that bear on the headlines."""
    choices: list[Choice]
    """One for each model that played more than two arms."""
    verdicts: list[Verdict]
    """Of each arm against the baseline."""
    provenance: list[str]
    warnings: list[str]
    """The most important first."""
    arms: list[ArmSummary]
    accounts: list[Account]
    spend_usd: float | None
    """What the agent's episodes cost, errors and superseded attempts included."""
    judge_spend_usd: float | None
    comparisons: list[Comparison]
    causes: list[Cause]
    """Of each arm's gap from the baseline."""
    waste: list[Waste]
    """Each arm's, the costliest first."""
    ladders: list[Ladder] = []
    """One for each model that played every rung."""
    files: list[str] = []
    """Those that the report wrote beside summary.json, and that a later one may replace."""

    def comparisons_of(self, arm: str, model: str | None) -> dict[str, Comparison]:
        return {c.metric: c for c in self.comparisons if (c.arm, c.model) == (arm, model)}

    def causes_of(self, arm: str, model: str | None) -> list[Cause]:
        return [cause for cause in self.causes if (cause.arm, cause.model) == (arm, model)]

    def waste_of(self, arm: str, model: str | None) -> list[Waste]:
        return [waste for waste in self.waste if (waste.arm, waste.model) == (arm, model)]

    @property
    def tested(self) -> list[str]:
        """The metrics that get a verdict beside the primary one."""
        return headline(self.relayed, goes_by_size(self.comparisons))

    @property
    def other_notes(self) -> list[str]:
        return [note for note in (*self.warnings, *self.provenance) if note not in self.caveats]

    @property
    def further_verdicts(self) -> list[Verdict]:
        """Those that are not a headline."""
        chosen = {choice.model for choice in self.choices}
        return [verdict for verdict in self.verdicts if verdict.model in chosen]

    @property
    def drawn(self) -> list[Verdict]:
        """Those whose every metric and pair is drawn."""
        return self.verdicts[: 1 if len(self.verdicts) >= MANY else None]

    @property
    def ranked_by(self) -> str:
        """The primary metric, unless some arm's verdict had to be on another."""
        others = (verdict.metric for verdict in self.verdicts if verdict.metric != self.primary_metric)
        return next(others, self.primary_metric)

    @property
    def ranked(self) -> list[Verdict]:
        """The best first, if there are many."""
        sign = -1 if COMPARED[self.ranked_by].better == "higher" else 1
        changes = {(c.arm, c.model): c.change for c in self.comparisons if c.metric == self.ranked_by}

        def rank(verdict: Verdict) -> float:
            change = changes.get((verdict.arm, verdict.model))
            return math.inf if change is None else sign * change

        return sorted(self.verdicts, key=rank) if len(self.verdicts) >= MANY else []


def summarise(run: Run, baseline: str | None = None, ladder: Sequence[str] = ()) -> Summary:
    baseline, primary = choose_baseline(run, baseline), primary_metric(run)
    order = sorted(arms_of(run), key=lambda arm: (arm != baseline, arm != "heredoc"))
    arms, contrasts, choices, cohorts = [], [], [], split_cohorts(run, baseline)
    waste: list[Waste] = []
    for cohort in cohorts:
        sides = {arm: Side(cohort.arms[arm]) for arm in order if arm in cohort.arms}
        base = sides.get(baseline) or Side(run.table.iloc[:0])
        for arm, side in sides.items():
            arms.append(describe_arm(arm, cohort.model, side, arm in cohort.confounded))
            waste += find_waste_in(arm, side, None if arm == baseline else base, cohort.model)
            if arm != baseline:
                confounded = bool({arm, baseline} & cohort.confounded)
                verdict = Verdict(
                    arm=arm, baseline=baseline, model=cohort.model, metric=primary, confounded=confounded
                )
                found = compare_arms((arm, baseline), side, base, cohort.model, primary)
                causes = find_causes((arm, baseline), side, base, cohort.model)
                contrasts.append((verdict, found, (side, base), causes))
        if len(sides) > 2:
            choices.append(choice := choose(sides, cohort.model, primary))
            choice.headline = choice_headline(choice, sides, primary, cohort.confounded)
    comparisons = [comparison for _, found, _, _ in contrasts for comparison in found]
    decide(comparisons)
    verdicts = [give_verdict(*contrast) for contrast in contrasts]
    headlines, focus = _headlines(choices, verdicts, arms)
    warnings = list(caveats.warnings(run, comparisons, focus, bool(choices)))
    provenance = list(caveats.provenance(run, focus))
    rungs = find_rungs(order, ladder)
    paid = pd.concat([frame[["cost_usd", "judge_cost_usd"]] for frame in (run.table, run.superseded)])
    return Summary(
        baseline=baseline,
        primary_metric=primary,
        scope=_scope(run),
        exploratory=bool(caveats.exploratory(run)),
        relayed=has_flag(run.table, RELAYED),
        headlines=headlines,
        caveats=[caveat.text for caveat in (*warnings, *provenance) if caveat.leads],
        choices=choices,
        verdicts=verdicts,
        provenance=[caveat.text for caveat in provenance],
        warnings=[caveat.text for caveat in warnings],
        arms=arms,
        accounts=[_account(run, arm) for arm in order],
        spend_usd=number(paid["cost_usd"].sum(min_count=1)),
        judge_spend_usd=number(paid["judge_cost_usd"].sum(min_count=1)),
        comparisons=comparisons,
        causes=[cause for *_, causes in contrasts for cause in causes],
        waste=list(map(with_words, waste)),
        ladders=list(filter(None, (climb(cohort, rungs) for cohort in cohorts))),
    )


def _headlines(
    choices: list[Choice], verdicts: list[Verdict], arms: list[ArmSummary]
) -> tuple[list[Headline], caveats.Focus]:
    """For each model, its choice among many arms, or else its verdict on two."""
    headlines, named, metrics = [], set(), set()
    for choice in choices:
        title = "All arms" + (f" ({choice.model})" if choice.model else "")
        causes = {verdict.arm: verdict.cause for verdict in verdicts if verdict.model == choice.model}
        # The baseline has no gap of its own, so where it is the best, its nearest rival's is told.
        leaders = (arm for arm in (choice.best, *(rival.arm for rival in choice.rivals)) if arm in causes)
        headlines.append(Headline(title=title, text=choice.headline, cause=causes.get(next(leaders, ""), "")))
        close = [rival for rival in choice.rivals if rival.standing != "behind"]
        named |= {choice.best or "", *(rival.arm for rival in (*choice.rivals[:1], *close))}
        metrics.add(choice.metric)
    for verdict in verdicts:
        if all(verdict.model != choice.model for choice in choices):
            words = {"text": verdict.headline, "cause": verdict.cause}
            headlines.append(Headline(title=verdict.title, findings=verdict.findings, **words))
            named |= {verdict.arm, verdict.baseline}
            metrics.add(verdict.metric)
    if not headlines:
        named = {arm.arm for arm in arms}
        text = "No verdict: no episode was scored."
        if any(arm.scored for arm in arms):
            text = "No verdict: there is no second arm with the same model to compare with."
        headlines.append(Headline(title="", text=text))
    return headlines, caveats.Focus(frozenset(named), frozenset(metrics))


def _scope(run: Run) -> str:
    tasks, models = distinct(run.table, "task"), distinct(run.table, "model")
    names = f" ({', '.join(tasks)})" if 0 < len(tasks) <= 6 else ""
    return f"On {plural(len(tasks), 'task')}{names}" + (f", with {', '.join(models)}." if models else ".")


def _account(run: Run, arm: str) -> Account:
    statuses = Counter(run.table.loc[run.table["arm"] == arm, "status"])
    plan = run.manifest.plan if run.manifest else []
    return Account(
        arm=arm,
        planned=sum(key.arm == arm for key in plan) if plan else None,
        scored=statuses["done"] + statuses["limit"],
        limits=statuses["limit"],
        errors=statuses["error"],
        missing=sum(key.arm == arm for key in run.missing),
        superseded=int((run.superseded["arm"] == arm).sum()),
    )
