"""Results as text: for the terminal, and as Markdown for a pull request."""

from pathlib import Path

from ..analysis.metrics import LABELS, show_value
from ..analysis.notes import provenance
from ..analysis.power import Sizing
from ..analysis.run import Run
from ..analysis.summary import Summary
from ..terminal import markdown_bullets, markdown_grid, markdown_text, print_grid, say
from . import tables


def print_summary(summary: Summary, page: Path | None) -> None:
    say(summary.scope)
    for verdict in summary.leading:
        say(f"\n{verdict.title}")
        say(verdict.headline, "bold")
        for finding in verdict.findings:
            say(finding, indent=2)
    for verdict in summary.verdicts[len(summary.leading) :]:
        success = summary.comparisons_of(verdict.arm, verdict.model).get("success")
        if not verdict.findings or (success and success.change):  # Otherwise the table's finding is all.
            say(f"{verdict.title}: {verdict.headline}")
    if not summary.verdicts:
        say(summary.lack_of_verdict())
    if summary.arms:
        print_grid(tables.headline(summary))
    for ladder in summary.ladders:
        say(f"The ladder, {ladder.title}:")
        print_grid(tables.causes(ladder))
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


def print_plans(plans: list[Sizing], pilot: Run) -> None:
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


def render_markdown(summary: Summary) -> str:
    blocks = ["## bimode verdict", markdown_text(summary.scope)]
    for verdict in summary.verdicts:
        blocks += [
            f"**{markdown_text(verdict.title)}.** {markdown_text(verdict.headline)}",
            markdown_bullets(verdict.findings if verdict in summary.leading else []),
        ]
    if not summary.verdicts:
        blocks.append(summary.lack_of_verdict())
    blocks.append(markdown_grid(tables.headline(summary)))
    for ladder in summary.ladders:
        blocks += [f"**The ladder, {markdown_text(ladder.title)}.**", markdown_grid(tables.causes(ladder))]
    blocks += [markdown_grid(table(summary)) for table in (tables.rubric, tables.shape, tables.accounts)]
    blocks += [markdown_text(tables.spend(summary)), markdown_bullets(summary.warnings + summary.provenance)]
    return "\n\n".join(filter(None, blocks)) + "\n"
