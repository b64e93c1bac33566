"""Everything that the report says about a run, as one record: summary.json."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from pydantic import BaseModel

from ..analysis.arms import ArmSummary, describe_arm, float_or_none
from ..analysis.causes import Cause, find_causes
from ..analysis.choice import choose
from ..analysis.comparison import (
    Comparison,
    compare_arms,
    set_verdicts,
    tested_metrics,
)
from ..analysis.ladder import Ladder, find_ladder_arms, measure_ladder
from ..analysis.loading import Run, arms_of, choose_baseline, primary_metric
from ..analysis.pairs import ArmEpisodes, distinct, has_flag, split_by_player
from ..analysis.terminal_share import TerminalShare, find_terminal_shares
from ..analysis.waste import Waste, total_waste
from ..metrics import METRICS
from ..record import FORMAT, RELAYED
from ..terminal import plural
from . import caveats
from .choice import DescribedChoice, choice_headline
from .verdict import ArmVerdict, give_verdict
from .waste import DescribedWaste, describe_waste

MANY_ARMS = 3
"""With this many comparisons or more, the report ranks all arms and draws only the first in full."""


class EpisodeCounts(BaseModel):
    """What became of an arm's episodes, over all players."""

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
    details: list[str] = []


class Summary(BaseModel):
    format: int = FORMAT
    baseline: str
    primary_metric: str
    scope: str
    exploratory: bool
    relayed: bool
    headlines: list[Headline]
    """The run's conclusion, one for each player."""
    caveats: list[str]
    """The entries of `warnings` and `provenance` that affect the headlines."""
    choices: list[DescribedChoice]
    """The best arm, for each player that played more than two."""
    verdicts: list[ArmVerdict]
    """The verdict on each arm against the baseline."""
    provenance: list[str]
    warnings: list[str]
    """The most important first."""
    arms: list[ArmSummary]
    accounts: list[EpisodeCounts]
    spend_usd: float | None
    """What the agent's episodes cost, errors and superseded attempts included."""
    judge_spend_usd: float | None
    comparisons: list[Comparison]
    causes: list[Cause]
    """The causes of each arm's gap from the baseline."""
    terminal_shares: list[TerminalShare] = []
    """How much of each arm's gap from the baseline comes from control calls and timers."""
    waste: list[DescribedWaste]
    """Each arm's waste, most expensive first."""
    ladders: list[Ladder] = []
    """The ladder, for each player that played all of its arms."""
    files: list[str] = []
    """The files that the report wrote beside summary.json. A later report may replace them."""

    def comparisons_of(self, arm: str, model: str | None) -> dict[str, Comparison]:
        return {c.metric: c for c in self.comparisons if (c.arm, c.model) == (arm, model)}

    def causes_of(self, arm: str, model: str | None) -> list[Cause]:
        return [cause for cause in self.causes if (cause.arm, cause.model) == (arm, model)]

    def terminal_shares_of(self, arm: str, model: str | None) -> list[TerminalShare]:
        return [share for share in self.terminal_shares if (share.arm, share.model) == (arm, model)]

    def waste_of(self, arm: str, model: str | None) -> list[DescribedWaste]:
        return [waste for waste in self.waste if (waste.arm, waste.model) == (arm, model)]

    @property
    def tested(self) -> list[str]:
        """The metrics that get a verdict beside the primary one."""
        return tested_metrics(self.comparisons, self.relayed)

    @property
    def other_notes(self) -> list[str]:
        return [note for note in (*self.warnings, *self.provenance) if note not in self.caveats]

    @property
    def further_verdicts(self) -> list[ArmVerdict]:
        """The verdicts of the players that have more than two arms, whose headline is a choice instead."""
        chosen = {choice.model for choice in self.choices}
        return [verdict for verdict in self.verdicts if verdict.model in chosen]

    @property
    def drawn(self) -> list[ArmVerdict]:
        """The verdicts that get figures of every metric and every pair."""
        return self.verdicts[:1] if len(self.verdicts) >= MANY_ARMS else self.verdicts

    @property
    def ranked_by(self) -> str:
        """The primary metric, unless some arm's verdict had to be on another."""
        others = (verdict.metric for verdict in self.verdicts if verdict.metric != self.primary_metric)
        return next(others, self.primary_metric)

    @property
    def ranked(self) -> list[ArmVerdict]:
        """The verdicts in order, best arm first. Empty unless there are many."""
        sign = -1 if METRICS[self.ranked_by].better == "higher" else 1
        changes = {(c.arm, c.model): c.change for c in self.comparisons if c.metric == self.ranked_by}

        def rank(verdict: ArmVerdict) -> float:
            change = changes.get((verdict.arm, verdict.model))
            return math.inf if change is None else sign * change

        return sorted(self.verdicts, key=rank) if len(self.verdicts) >= MANY_ARMS else []


def summarise(run: Run, baseline: str | None = None, ladder: Sequence[str] = ()) -> Summary:
    baseline, primary = choose_baseline(run, baseline), primary_metric(run)
    order = sorted(arms_of(run), key=lambda arm: (arm != baseline, arm != "heredoc"))
    players = split_by_player(run, baseline)
    arms, contrasts, choices = [], [], []
    waste: list[Waste] = []
    terminal_shares: list[TerminalShare] = []
    for player in players:
        sides = {arm: ArmEpisodes(player.arms[arm]) for arm in order if arm in player.arms}
        base = sides.get(baseline) or ArmEpisodes(run.table.iloc[:0])
        for arm, side in sides.items():
            arms.append(describe_arm(arm, player.model, side, arm in player.confounded))
            waste += total_waste(arm, side, None if arm == baseline else base, player.model)
            if arm != baseline:
                confounded = bool({arm, baseline} & player.confounded)
                verdict = ArmVerdict(
                    arm=arm, baseline=baseline, model=player.model, metric=primary, confounded=confounded
                )
                found = compare_arms((arm, baseline), side, base, player.model, primary)
                causes = find_causes((arm, baseline), side, base, player.model)
                terminal_shares += find_terminal_shares((arm, baseline), side, base, player.model)
                contrasts.append((verdict, found, (side, base), causes))
        if len(sides) > 2:
            choice = choose(sides, player.model, primary)
            text = choice_headline(choice, sides, primary, player.confounded)
            choices.append(DescribedChoice(**dict(choice), headline=text))
    comparisons = [comparison for _, found, _, _ in contrasts for comparison in found]
    set_verdicts(comparisons)
    verdicts = [give_verdict(*contrast) for contrast in contrasts]
    headlines, focus = _headlines(choices, verdicts, arms)
    warnings = list(caveats.warnings(run, comparisons, focus, bool(choices)))
    provenance = list(caveats.provenance(run, focus))
    ladder_arms = find_ladder_arms(order, ladder)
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
        accounts=[_episode_counts(run, arm) for arm in order],
        spend_usd=float_or_none(paid["cost_usd"].sum(min_count=1)),
        judge_spend_usd=float_or_none(paid["judge_cost_usd"].sum(min_count=1)),
        comparisons=comparisons,
        causes=[cause for *_, causes in contrasts for cause in causes],
        terminal_shares=terminal_shares,
        waste=list(map(describe_waste, waste)),
        ladders=list(filter(None, (measure_ladder(player, ladder_arms) for player in players))),
    )


def _headlines(
    choices: list[DescribedChoice], verdicts: list[ArmVerdict], arms: list[ArmSummary]
) -> tuple[list[Headline], caveats.Focus]:
    """Return each player's headline, and the arms and metrics that the headlines are about.

    A headline is the player's choice among many arms, or else its verdict on two.
    """
    headlines, named, metrics = [], set(), set()
    for choice in choices:
        title = "All arms" + (f" ({choice.model})" if choice.model else "")
        causes = {verdict.arm: verdict.cause for verdict in verdicts if verdict.model == choice.model}
        # The baseline has no gap of its own, so if it is the best arm, we give its nearest rival's cause.
        leaders = (arm for arm in (choice.best, *(rival.arm for rival in choice.rivals)) if arm in causes)
        headlines.append(Headline(title=title, text=choice.headline, cause=causes.get(next(leaders, ""), "")))
        close = [rival for rival in choice.rivals if rival.standing != "behind"]
        named |= {choice.best or "", *(rival.arm for rival in (*choice.rivals[:1], *close))}
        metrics.add(choice.metric)
    for verdict in verdicts:
        if all(verdict.model != choice.model for choice in choices):
            words = {"text": verdict.headline, "cause": verdict.cause}
            headlines.append(Headline(title=verdict.title, details=verdict.details, **words))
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


def _episode_counts(run: Run, arm: str) -> EpisodeCounts:
    statuses = Counter(run.table.loc[run.table["arm"] == arm, "status"])
    plan = run.manifest.plan if run.manifest else []
    return EpisodeCounts(
        arm=arm,
        planned=sum(key.arm == arm for key in plan) if plan else None,
        scored=statuses["done"] + statuses["limit"],
        limits=statuses["limit"],
        errors=statuses["error"],
        missing=sum(key.arm == arm for key in run.missing),
        superseded=int((run.superseded["arm"] == arm).sum()),
    )
