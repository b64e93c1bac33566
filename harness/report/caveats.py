"""Say where a run's numbers come from, and what should make a reader careful."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ..analysis.comparison import SETTLED_PAIRS, Comparison
from ..analysis.loading import ONLY_TASK, Run
from ..analysis.pairs import distinct, has_flag, is_estimated
from ..metrics import LABELS, METRICS, TOKENS
from ..record import (
    BYPASSED,
    DIRECT_STATE,
    NO_ROUNDS,
    NO_SANDBOX,
    OTHER_BROWSER,
    READ_SOLUTIONS,
    REFUSED,
    RELAYED,
)
from ..terminal import join_first, plural

BUSY = 0.85

_SOURCES = {
    "live": "Live: a model played {}.",
    "replayed": "Replayed ({}): the decisions are the recorded model's. Success, tool output and tool time "
    "were measured anew.",
    "scripted": "Scripted ({}): fixed solutions, no model. They get no verdict.",
    "imported": "Imported ({}): read from another tool's logs.",
    "": "The file does not say where {} came from.",
}
_FLAGS = {
    REFUSED: "Calls were refused because they used another mode than the arm's",
    NO_ROUNDS: "No browser code ran, so the effort says nothing of the mode",
    OTHER_BROWSER: "The agent drove another browser, so its rounds are unknown",
    BYPASSED: "The agent bypassed the browser, so its rounds understate its work",
    DIRECT_STATE: "The agent's code named the application's state, so it may have gone round the pages",
    READ_SOLUTIONS: "The agent read the task's source, solutions or recordings, and so could not pass",
    NO_SANDBOX: "There was no sandbox, so the agent could read the answers or another episode's files",
    "refusal": "The model refused the task, which is scored as its answer",
    "content-filter": "The provider's content filter ended a reply, which is scored as the agent's outcome",
    "empty-reply": "The model ended with an empty reply, which is scored as its answer",
}


class Caveat(NamedTuple):
    text: str
    leads: bool = True
    """True if the caveat affects the headline, and so is shown right below it."""


class Focus(NamedTuple):
    """The arms and the metrics that the headline is about."""

    arms: frozenset[str] = frozenset()
    metrics: frozenset[str] = frozenset()

    @property
    def is_on_tokens(self) -> bool:
        return not self.metrics.isdisjoint((*TOKENS, "cost_usd"))

    @property
    def is_on_time(self) -> bool:
        return any(METRICS[metric].unit == "seconds" for metric in self.metrics)


def provenance(run: Run, focus: Focus) -> Iterator[Caveat]:
    table = run.table
    for source, size in sorted(table["source"].value_counts().items()):
        yield Caveat(_SOURCES[str(source)].format(plural(size, "episode")))
    if has_flag(table, RELAYED) and table["request_bytes"].notna().any():
        yield Caveat(
            "Relayed: the program is real, and its model's replies came through `bimode episode`. The time "
            "inside its calls and the size of its requests get a verdict; its thinking time does not."
        )
        players = distinct(table, "model")
        if others := [name for name in distinct(table, "configured_as") if name not in players]:
            yield Caveat(f"The program was only configured as {', '.join(others)}. That model did not play.")
    elif has_flag(table, RELAYED):
        yield Caveat(
            "Relayed: the model made each call from a one-shot shell, which weakens the contrast between "
            "modes. Only the time inside its calls gets a verdict."
        )
    if is_estimated(table):
        text = "Tokens marked est. are estimated from the transcript, and get no price and no verdict."
        yield Caveat(text, focus.is_on_tokens)
    if (table["token_source"] == "provider").any():
        whose = "Other tokens" if is_estimated(table) else "Tokens"
        yield Caveat(f"{whose} are the provider's own counts.", focus.is_on_tokens)
    if judges := distinct(table, "judged_by"):
        yield Caveat(f"Model-judged: {', '.join(judges)} graded the rubric checks. Its cost is kept apart.")


def exploratory(run: Run) -> list[str]:
    """Return the reasons why this run differs from a run that was fixed in advance and played in full."""
    reasons = []
    if run.missing and run.manifest:
        reasons.append(f"{len(run.missing):,} of {len(run.manifest.plan):,} planned episodes are missing")
    if errors := Counter(run.table.loc[run.table["status"] == "error", "arm"]):
        reasons.append(
            f"{plural(errors.total(), 'episode')} ended in an error, unscored ({_by_arm(errors, run.table)})"
        )
    if run.manifest and not run.manifest.plan:
        reasons.append("the size of the run was not fixed in advance")
    elif run.manifest and len(run.table) + len(run.missing) > len(run.manifest.plan):
        reasons.append("it holds episodes that were not planned")
    if len(sources := distinct(run.table, "source")) > 1:
        reasons.append(f"it holds {' and '.join(sources)} episodes")
    return reasons


def busy_machine(run: Run) -> Iterator[str]:
    load = run.table["load"].mean()
    if run.manifest and run.manifest.jobs > 1 and load > BUSY:
        yield (
            f"The machine was {load:.0%} busy with {run.manifest.jobs} jobs, so times mean little. "
            "Use --jobs 1 to compare times."
        )


def unnamed_task(run: Run) -> Iterator[str]:
    if distinct(run.table, "task") == [ONLY_TASK]:
        yield "The table has no task column, so it counts as one task. Name one with --column task=THEIRS."


def left_out(run: Run) -> Iterator[str]:
    if run.manifest and (names := run.manifest.left_out):
        yield f"Left out, because they pass when the start page is only opened: {join_first(names)}."
    if run.manifest and (names := list(run.manifest.unmet_needs)):
        yield f"Left out, because they lack a login, a local site or a file: {join_first(names)}."


def flagged(run: Run, focus: Focus) -> Iterator[Caveat]:
    """Yield a caveat for each episode flag that affects the figures, with its count in each arm."""
    table = run.table[run.table["status"] != "error"]
    for flag, meaning in _FLAGS.items():
        arms = Counter(
            a for a, flags in zip(table["arm"], table["flags"], strict=True) if flag in flags.split()
        )
        if arms:
            yield Caveat(
                f"{meaning} (episodes flagged {flag}: {_by_arm(arms, table)}).",
                not focus.arms.isdisjoint(arms),
            )


def warnings(run: Run, comparisons: list[Comparison], focus: Focus, has_choice: bool) -> Iterator[Caveat]:
    """Yield the warnings, most important first: missing data, misplayed episodes, limits of the tests."""
    table, primary = run.table, [c for c in comparisons if c.primary]
    focused = table[table["arm"].isin(focus.arms)]
    deciding = [c for c in comparisons if c.metric in focus.metrics and c.arm in focus.arms]
    if reasons := exploratory(run):
        yield Caveat(f"Exploratory: {'; '.join(reasons)}.")
    yield from map(Caveat, run.damaged)
    yield from _blanks(run, focus)
    yield from flagged(run, focus)
    yield from map(Caveat, unnamed_task(run))
    yield from map(Caveat, left_out(run))
    tasks = table["task"].nunique()
    for c in primary:
        if 0 < len(c.tasks) < tasks:
            name = f"{c.arm}{f' ({c.model})' if c.model else ''}, {LABELS[c.metric]}"
            yield Caveat(f"{name}: only {len(c.tasks)} of {tasks} tasks have a pair.", c.arm in focus.arms)
    if is_estimated(table) and table.loc[table["token_source"] != "estimated", "tokens"].notna().any():
        text = "Token sources are mixed and are not pooled: an arm that has both shows provider counts only."
        yield Caveat(text, focus.is_on_tokens)
    yield from (Caveat(text, focus.is_on_time) for text in busy_machine(run))
    if (table["status"] == "limit").any() and any(c.low is not None for c in comparisons):
        text = "Some episodes ran to a limit. With such runaways, intervals from few pairs are too narrow."
        yield Caveat(text, bool((focused["status"] == "limit").any()))
    if any(c.provisional and c.low is not None for c in primary):
        text = f"Intervals are provisional: there are fewer than {SETTLED_PAIRS} pairs a task."
        yield Caveat(text, any(c.provisional for c in deciding))
    if not all(c.paired for c in comparisons):
        text = "Nothing pairs some arms' episodes, so they are compared as independent samples of each task."
        yield Caveat(text, not all(c.paired for c in deciding))
    if (tests := sum(c.p is not None for c in primary)) > 1:
        text = f"The {tests} verdicts against the baseline are uncorrected: a narrow one may be chance."
        yield Caveat(text, not has_choice)
    if models := sorted({c.model for c in comparisons if c.model}):
        text = f"The run has several models. Each is compared only with itself: {', '.join(models)}."
        yield Caveat(text, leads=False)
    if run.divergences or has_flag(table, "diverged"):
        text = "Some replays diverged: a tool's output was not what the recorded model saw."
        yield Caveat(text, has_flag(focused, "diverged"))


def _blanks(run: Run, focus: Focus) -> Iterator[Caveat]:
    """Warn of a metric that only some episodes lack. If all lack it, the verdict says that it is unknown."""
    table = run.table[run.table["status"] != "error"]
    for metric in ("success", *sorted(focus.metrics - {"success"})):
        blanks = Counter(table.loc[table[metric].isna(), "arm"])
        if 0 < blanks.total() < len(table):
            text = f"Some episodes lack a value for {LABELS[metric]} ({_by_arm(blanks, table)})."
            yield Caveat(text, not focus.arms.isdisjoint(blanks))


def _by_arm(counts: Counter[str], table: pd.DataFrame) -> str:
    sizes = Counter(table["arm"])
    return join_first([f"{arm} {count:,} of {sizes[arm]:,}" for arm, count in counts.most_common()])
