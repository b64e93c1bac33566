"""Results as text: for the terminal, and as Markdown for a pull request."""

import re
from pathlib import Path

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..analysis.gate import Gate
from ..analysis.metrics import LABELS, show_change, show_interval, show_value
from ..analysis.notes import provenance
from ..analysis.power import Plan
from ..analysis.run import Run
from ..analysis.summary import Summary
from . import tables
from .tables import Grid

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~#&!$]")
_PIPED_WIDTH = 120
_FULL_VERDICTS = 2


def say(text: str, style: str = "", indent: int = 0) -> None:
    """Print text that may hold anything, with no markup or escape code taking effect."""
    console, line = _console(), Text(_CONTROL.sub("?", text), style)
    if console.is_terminal and indent:
        console.print(Padding.indent(line, indent))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=not console.is_terminal or "/" in text)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_PIPED_WIDTH)


def print_grid(grid: Grid) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(grid.header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(_CONTROL.sub("?", cell)) for cell in row))
    _console().print(table)


def print_summary(summary: Summary, page: Path | None) -> None:
    say(summary.scope, "bold")
    for index, verdict in enumerate(summary.verdicts):
        say(f"\n{verdict.title}", "bold")
        say(verdict.headline, indent=2)
        for finding in verdict.findings[: None if index < _FULL_VERDICTS else 0]:
            say(finding, indent=4)
    if not summary.verdicts:
        say(summary.lack_of_verdict())
    if summary.arms:
        print_grid(tables.headline(summary))
    for arm in summary.arms:
        if judged := arm.rubric:
            say(
                f"{arm.title}, model-judged: mean rubric score {judged.mean_score:.1%}, perfect rate "
                f"{judged.perfect_rate:.1%}, score per step {show_value('score', judged.score_per_step)}."
            )
    for entry in summary.accounts:
        if entry.limits or entry.errors or entry.superseded:
            say(
                f"{entry.arm}: limits {entry.limits}, errors {entry.errors}, errors rerun {entry.superseded}."
            )
    for note in filter(None, [*summary.provenance, tables.spend(summary)]):
        say(note, "dim")
    for warning in summary.warnings:
        say(warning, "yellow")
    if page:
        say(f"Report: {page}")


def print_gate(gate: Gate) -> None:
    limit = f"{100 * gate.threshold:g}%"
    headlines = {
        "pass": f"Pass: nothing that is gated is worse by {limit} or more.",
        "regression": f"Regression: a metric is worse by more than {limit}, or a recorded success is lost.",
        "cannot tell": f"Cannot tell: a worsening of {limit} is neither shown nor ruled out.",
    }
    say(headlines[gate.outcome], "bold")
    rows = [
        [
            check.arm,
            LABELS.get(check.metric, check.metric.replace("_", " ")),
            show_change(check.metric, check.change),
            check.detail or show_interval(check.metric, check.low, check.high),
            check.outcome,
        ]
        for check in gate.checks
    ]
    print_grid(Grid(["arm", "metric", "change", "95% interval, or basis", "outcome"], rows))
    for note in gate.notes:
        say(note)
    for change in gate.changed:
        say(f"Changed: {change}")


def print_plans(plans: list[Plan], pilot: Run) -> None:
    for plan in plans:
        say(f"{plan.arm} against {plan.baseline}" + (f" ({plan.model})" if plan.model else ""), "bold")
        if plan.problem:
            say(f"No plan: {plan.problem}.", indent=2)
            continue
        price = (
            "the pilot has no cost"
            if plan.cost_usd is None
            else f"about {show_value('cost_usd', plan.cost_usd)}"
        )
        say(
            f"{plan.pairs_per_task:,} pairs a task ({plan.episodes:,} episodes; {price}) detect a "
            f"reduction of {plan.effect:.1%} in {LABELS[plan.metric]} with {plan.power:.0%} power.",
            indent=2,
        )
    if any(plan.rough for plan in plans):
        say("The pilot has fewer than 10 pairs a task, so these sizes are rough.", "yellow")
    for note in [*provenance(pilot), *pilot.damaged]:
        say(note, "dim")
    say("Each plan is for a run of those two arms. Use new seeds, and do not pool the run with its pilot.")


def _escape(text: str) -> str:
    # The zero-width space keeps a name from mentioning someone in a pull request.
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub(" ", text)).replace("@", "@\u200b").replace("\n", "<br>")


def _markdown_table(grid: Grid) -> str:
    lines = [" | ".join(map(_escape, row)) for row in (grid.header, *grid.rows)]
    lines.insert(1, " | ".join(["---", *["---:"] * (len(grid.header) - 1)]))
    return "\n".join(f"| {line} |" for line in lines) if grid.rows else ""


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {_escape(line)}" for line in lines)


def render_markdown(summary: Summary) -> str:
    blocks = ["## bimode verdict", _escape(summary.scope)]
    for verdict in summary.verdicts:
        blocks += [f"**{_escape(verdict.title)}.** {_escape(verdict.headline)}", _bullets(verdict.findings)]
    if not summary.verdicts:
        blocks.append(summary.lack_of_verdict())
    blocks += [_markdown_table(table(summary)) for table in (tables.headline, tables.rubric, tables.accounts)]
    blocks += [_escape(tables.spend(summary)), _bullets(summary.warnings + summary.provenance)]
    return "\n\n".join(filter(None, blocks)) + "\n"
