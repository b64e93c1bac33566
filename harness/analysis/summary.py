"""Everything that the report says about a run, as one record: summary.json."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from pydantic import BaseModel

from ..errors import UsageError
from ..record import COMPARED, FORMAT, RELAYED
from ..terminal import plural
from . import notes
from .arms import ArmSummary, describe_arm, number
from .comparison import Comparison, compare_arms, decide
from .ladder import Ladder, climb, find_rungs
from .metrics import HEADLINE, LABELS
from .pairs import Units, distinct, has_flag, scored, split_cohorts
from .run import Run, arms_of, choose_baseline
from .verdict import Verdict, give_verdict

MANY = 3
"""From this many comparisons of arms on, a report gives the first in full and ranks them all."""


class Account(BaseModel):
    """What became of an arm's episodes, over all models."""

    arm: str
    planned: int | None
    scored: int
    limits: int
    errors: int
    missing: int
    superseded: int


class Summary(BaseModel):
    format: int = FORMAT
    baseline: str
    primary_metric: str
    scope: str
    exploratory: bool
    relayed: bool
    verdicts: list[Verdict]
    provenance: list[str]
    warnings: list[str]
    arms: list[ArmSummary]
    accounts: list[Account]
    spend_usd: float | None
    """What the agent's episodes cost, errors and superseded attempts included."""
    judge_spend_usd: float | None
    comparisons: list[Comparison]
    ladders: list[Ladder] = []
    """One for each model that played every rung."""
    files: list[str] = []
    """Those that the report wrote beside summary.json, and that a later one may replace."""

    def comparisons_of(self, arm: str, model: str | None) -> dict[str, Comparison]:
        return {c.metric: c for c in self.comparisons if (c.arm, c.model) == (arm, model)}

    @property
    def leading(self) -> list[Verdict]:
        """Those that are given in full."""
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

    def lack_of_verdict(self) -> str:
        if not any(arm.scored for arm in self.arms):
            return "No verdict: no episode was scored."
        return "No verdict: there is no second arm with the same model to compare with."


def primary_metric(run: Run) -> str:
    if named := run.setting("primary_metric"):
        if named not in LABELS:
            raise UsageError(f"primary_metric is {named!r}. It must be one of: {', '.join(LABELS)}.")
        if named != "rounds":
            return str(named)
    order = (*HEADLINE[1:], *(metric for metric in LABELS if metric != "success"), "success")
    return next((metric for metric in order if run.table[metric].notna().any()), "rounds")


def summarise(run: Run, baseline: str | None = None, ladder: Sequence[str] = ()) -> Summary:
    baseline, primary = choose_baseline(run, baseline), primary_metric(run)
    order = sorted(arms_of(run), key=lambda arm: (arm != baseline, arm != "heredoc"))
    arms, contrasts, cohorts = [], [], split_cohorts(run, baseline)
    for cohort in cohorts:
        base = Units(scored(cohort.arms.get(baseline, run.table.iloc[:0])))
        for arm in (arm for arm in order if arm in cohort.arms):
            arms.append(describe_arm(arm, cohort.model, cohort.arms[arm], arm in cohort.confounded))
            if arm != baseline:
                ours, confounded = Units(scored(cohort.arms[arm])), bool({arm, baseline} & cohort.confounded)
                verdict = Verdict(
                    arm=arm, baseline=baseline, model=cohort.model, metric=primary, confounded=confounded
                )
                found = compare_arms((arm, baseline), ours, base, cohort.model, primary)
                contrasts.append((verdict, found, (ours, base)))
    comparisons = [comparison for _, found, _ in contrasts for comparison in found]
    decide(comparisons)
    rungs = find_rungs(order, ladder)
    ladders = list(filter(None, (climb(cohort, rungs) for cohort in cohorts)))
    paid = pd.concat([frame[["cost_usd", "judge_cost_usd"]] for frame in (run.table, run.superseded)])
    return Summary(
        baseline=baseline,
        primary_metric=primary,
        scope=_scope(run),
        exploratory=bool(notes.exploratory(run)),
        relayed=has_flag(run.table, RELAYED),
        verdicts=[give_verdict(*contrast) for contrast in contrasts],
        provenance=list(notes.provenance(run)),
        warnings=list(notes.warnings(run, comparisons, ladders)),
        arms=arms,
        accounts=[_account(run, arm) for arm in order],
        spend_usd=number(paid["cost_usd"].sum(min_count=1)),
        judge_spend_usd=number(paid["judge_cost_usd"].sum(min_count=1)),
        comparisons=comparisons,
        ladders=ladders,
    )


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
