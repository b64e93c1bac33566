"""The report's tables as plain text cells, shared by the page, the Markdown and the terminal."""

from collections.abc import Iterable

from ..analysis.arms import ArmSummary
from ..analysis.comparison import UNLIKE_ROUNDS, Comparison
from ..analysis.effects import Change
from ..analysis.ladder import Ladder
from ..metrics import HEADLINE, LABELS
from ..terminal import TextTable, plural
from .numbers import UNKNOWN, show_change, show_interval, show_value
from .phrases import arm_title, sample_sizes, verdict_words
from .summary import Summary
from .verdict import ArmVerdict

PARTS = {"model_s": "thinking", "exec_s": "executing", "overhead_s": "tool overhead", "wait_s": "waiting"}
PARTS |= {"unsplit_s": "in tools, not split", "first-request": "first request", "tool-output": "tool output"}
PARTS |= {"model-output": "model output", "unexplained": "unexplained"}
MAX_TASK_ROWS = 300


def leading_columns(known: Iterable[str], *more: str, tested: Iterable[str] = HEADLINE) -> list[str]:
    """Return a table's metrics: the tested ones, model calls if they are `known`, and `more`."""
    columns = list(tested)
    if "model_calls" in known:
        columns.insert(columns.index("tool_calls") + 1, "model_calls")
    return list(dict.fromkeys((*columns, *more)))


def headline(summary: Summary) -> TextTable:
    known = {name for arm in summary.arms for name in arm.means}
    metrics = leading_columns(known, summary.primary_metric, tested=summary.tested)
    rows = []
    for arm in summary.arms:
        changes = summary.comparisons_of(arm.arm, arm.model)
        base = next((a for a in summary.arms if (a.arm, a.model) == (summary.baseline, arm.model)), arm)
        main = next((c for c in changes.values() if c.primary), None)
        name = arm_title(arm)
        if arm.arm == summary.baseline:
            name += "\nbaseline"
        elif main:
            name += f"\n{_pairs(main)}"
        row = [name, *(_mean_and_change(metric, arm, base, changes.get(metric), main) for metric in metrics)]
        if summary.choices:
            row.append(_verdicts(list(changes.values())))
        rows.append(row)
    header = ["arm", *(LABELS[metric] for metric in metrics)]
    return TextTable([*header, "against the baseline"] if summary.choices else header, rows)


def _pairs(c: Comparison) -> str:
    return plural(c.pairs, "pair") if c.paired else f"unpaired, {sample_sizes(c)}"


def _mean_and_change(
    metric: str, arm: ArmSummary, base: ArmSummary, c: Comparison | None, main: Comparison | None
) -> str:
    """Format a cell with an arm's mean and its change from the baseline.

    The baseline's mean over the compared pairs is added if it differs from the mean in the baseline's row.
    The number of pairs is added if it differs from that of `main`, the primary comparison.
    """
    mark = " est." if metric == "tokens" and arm.estimated_tokens and metric in arm.means else ""
    if c is None or c.change is None or c.withheld == UNLIKE_ROUNDS:
        return show_value(metric, arm.means.get(metric)) + mark
    lines = [show_value(metric, c.arm_mean) + mark, show_change(metric, c.change)]
    if (theirs := show_value(metric, c.baseline_mean)) != show_value(metric, base.means.get(metric)):
        lines.append(f"from {theirs}")
    if not main or _pairs(c) != _pairs(main):
        lines.append(_pairs(c))
    return "\n".join(lines)


def _verdicts(comparisons: list[Comparison]) -> str:
    """List the verdicts that are "lower" or "higher", and then the primary metric's if it is neither."""
    shown = [c for c in comparisons if c.verdict in ("lower", "higher")]
    shown += [c for c in comparisons if c.primary and c not in shown]
    return "\n".join(
        f"{LABELS[c.metric]}: {verdict_words(c) if c.verdict in ('lower', 'higher') else c.verdict}"
        for c in shown
    )


def _change(metric: str, value: Change | None) -> str:
    if value is None or value.change is None:
        return UNKNOWN
    return f"{show_change(metric, value.change)}\n{show_interval(metric, value.low, value.high)}"


def _p(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def details(summary: Summary, verdict: ArmVerdict) -> TextTable:
    header = ["metric", "total", "typical pair", "verdict", "pairs", "p", "corrected p", "median"]
    rows = [
        [
            LABELS[metric],
            _change(metric, c),
            _change(metric, Change(change=c.geometric_change, low=c.geometric_low, high=c.geometric_high)),
            verdict_words(c),
            sample_sizes(c),
            _p(c.combined_p),
            _p(c.p_adjusted),
            show_change(metric, c.median_change),
            _change(metric, c.both_succeeded)
            + (f", n = {c.both_succeeded.pairs}" if c.both_succeeded else ""),
        ]
        for metric, c in summary.comparisons_of(verdict.arm, verdict.model).items()
    ]
    return TextTable([*header, "where both succeeded"], rows)


def by_task(summary: Summary, verdict: ArmVerdict) -> TextTable:
    found = summary.comparisons_of(verdict.arm, verdict.model)
    metrics = leading_columns(found, verdict.metric, tested=summary.tested)
    shown = [found[metric] for metric in metrics if metric in found]
    tasks = sorted({task for c in shown for task in c.tasks})
    rows = [[task, *(_change(c.metric, c.tasks.get(task)) for c in shown)] for task in tasks[:MAX_TASK_ROWS]]
    if len(tasks) > MAX_TASK_ROWS:
        rows.append([f"{len(tasks) - MAX_TASK_ROWS:,} more in summary.json", *[""] * len(shown)])
    return TextTable(["task", *(LABELS[c.metric] for c in shown)], rows)


def per_success(summary: Summary) -> TextTable:
    rows = [
        [
            arm_title(arm),
            show_value("success", arm.means.get("success")),
            "{:.1%} to {:.1%}".format(*arm.intervals["success"]) if "success" in arm.intervals else UNKNOWN,
            show_value("time_s", arm.median_time_s),
            show_value("tokens", arm.tokens_per_success) + (" est." if arm.estimated_tokens else ""),
            show_value("cost_usd", arm.cost_per_success),
        ]
        for arm in summary.arms
    ]
    return TextTable(
        ["arm", "success", "95% Wilson", "median time", "tokens a success", "cost a success"], rows
    )


def steps(ladder: Ladder) -> TextTable:
    """Return the ladder's causes. The last row is the product of the others."""
    parts = ladder.causes | {"whole gap": ladder.whole.changes}
    rows = [[cause, *(_change(*each) for each in changes.items())] for cause, changes in parts.items()]
    return TextTable(["cause", *(LABELS[metric] for metric in ladder.whole.changes)], rows)


def rubric(summary: Summary) -> TextTable:
    rows = [
        [
            *(arm_title(arm), f"{judged.mean_score:.1%}", f"{judged.perfect_rate:.1%}"),
            UNKNOWN if judged.score_per_step is None else f"{judged.score_per_step:.2%}",
            show_value("cost_usd", judged.judge_cost_usd),
        ]
        for arm in summary.arms
        if (judged := arm.rubric)
    ]
    return TextTable(
        ["arm (model-judged)", "mean rubric score", "perfect rate", "score per step", "judge cost"], rows
    )


def _tally(arms: list[ArmSummary], field: str) -> str:
    counts: dict[str, int] = {}
    for arm in arms:
        for name, size in getattr(arm, field).items():
            counts[name] = counts.get(name, 0) + size
    return ", ".join(f"{name} {size}" for name, size in sorted(counts.items())) or "none"


def accounts(summary: Summary) -> TextTable:
    rows = []
    for entry in summary.accounts:
        arms = [arm for arm in summary.arms if arm.arm == entry.arm]
        sizes = (entry.planned, entry.scored, entry.limits, entry.missing, entry.superseded)
        cells = [UNKNOWN if size is None else f"{size:,}" for size in sizes]
        rows.append([entry.arm, *cells, _tally(arms, "errors"), _tally(arms, "flags")])
    return TextTable(
        ["arm", "scheduled", "scored", "hit a limit", "missing", "errors rerun", "errors", "flags"], rows
    )


def spend(summary: Summary) -> str:
    text = ""
    if summary.spend_usd is not None:
        text = f"The episodes cost {show_value('cost_usd', summary.spend_usd)}, errors and reruns included. "
    if summary.judge_spend_usd is not None:
        text += f"Judging cost {show_value('cost_usd', summary.judge_spend_usd)}."
    return text.strip()
