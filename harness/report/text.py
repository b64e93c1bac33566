"""Print a run's summary and plans in the terminal, and format the summary as Markdown for a pull request."""

from pathlib import Path

from ..analysis.loading import Run
from ..metrics import LABELS
from ..terminal import markdown_bullets, markdown_table, markdown_text, print_table, say
from . import tables
from .causes import cause_table, terminal_share_table
from .caveats import Focus, provenance
from .numbers import show_value
from .phrases import arm_title, comparison_title, ladder_title
from .plan import RunPlan
from .summary import MANY_ARMS, Summary
from .waste import most_important, waste_sentence


def print_summary(summary: Summary, page: Path | None) -> None:
    for headline in summary.headlines:
        if len(summary.headlines) > 1:
            say(headline.title)
        say(headline.text, "bold")
        if headline.cause:
            say(headline.cause)
        for detail in headline.details:
            say(detail, indent=2)
        say("")
    say(summary.scope)
    for caveat in summary.caveats:
        say(caveat, "yellow" if caveat in summary.warnings else "")
    if summary.arms:
        print_table(tables.headline(summary))
    arms_with_waste_shown = summary.arms if len(summary.arms) <= MANY_ARMS else []
    for arm in arms_with_waste_shown:
        if important := most_important(summary.waste_of(arm.arm, arm.model), limit=2):
            say(f"Waste in {arm_title(arm)}:")
            for waste in important:
                say(waste_sentence(waste), indent=2)
    for ladder in summary.ladders:
        say(f"The ladder, {ladder_title(ladder)}:")
        print_table(tables.steps(ladder))
    for arm in summary.arms:
        if judged := arm.rubric:
            say(
                f"{arm_title(arm)}, model-judged: mean rubric score {judged.mean_score:.1%}, perfect rate "
                f"{judged.perfect_rate:.1%}, score per step {show_value('score', judged.score_per_step)}."
            )
    for entry in summary.accounts:
        if entry.limits or entry.errors or entry.superseded:
            say(
                f"{entry.arm}: limits {entry.limits}, errors {entry.errors}, errors rerun {entry.superseded}."
            )
    for note in filter(None, [*summary.other_notes, tables.spend(summary)]):
        say(note, "dim")
    if page:
        say(f"Report: {page}")


def print_plans(plans: list[RunPlan], pilot: Run) -> None:
    for plan in plans:
        say(comparison_title(plan.arm, plan.baseline, plan.model), "bold")
        if plan.problem:
            say(f"No plan: {plan.problem}.", indent=2)
            continue
        price = (
            "the pilot has no cost"
            if plan.cost_usd is None
            else f"about {show_value('cost_usd', plan.cost_usd)}"
        )
        repeats = f"{plan.repeats} repeats each; " if plan.repeats > 1 else ""
        say(
            f"{plan.pairs_per_task:,} pairs a task ({repeats}{plan.episodes:,} episodes; {price}) detect a "
            f"reduction of {plan.effect:.1%} in {LABELS[plan.metric]} with {plan.power:.0%} power.",
            indent=2,
        )
    if any(plan.rough for plan in plans):
        say("The pilot has fewer than 10 pairs a task, so these sizes are rough.", "yellow")
    for note in [*(caveat.text for caveat in provenance(pilot, Focus())), *pilot.damaged]:
        say(note, "dim")
    say("Each plan is for a run of those two arms. Use new seeds, and do not pool the run with its pilot.")


def render_markdown(summary: Summary) -> str:
    blocks = ["## bimode verdict"]
    for headline in summary.headlines:
        title = f"{headline.title}: " if len(summary.headlines) > 1 else ""
        blocks += [f"**{markdown_text(title + headline.text)}**", markdown_text(headline.cause)]
        blocks.append(markdown_bullets(headline.details))
    blocks += [markdown_text(summary.scope), markdown_bullets(summary.caveats)]
    blocks.append(markdown_table(tables.headline(summary)))
    for verdict in summary.further_verdicts:
        blocks.append(f"**{markdown_text(verdict.title)}.** {markdown_text(verdict.headline)}")
    for ladder in summary.ladders:
        blocks += [
            f"**The ladder, {markdown_text(ladder_title(ladder))}.**",
            markdown_table(tables.steps(ladder)),
        ]
    for verdict in summary.drawn:
        if causes := summary.causes_of(verdict.arm, verdict.model):
            blocks += [
                f"**The causes, {markdown_text(verdict.title)}.**",
                markdown_table(cause_table(causes)),
            ]
        if shares := summary.terminal_shares_of(verdict.arm, verdict.model):
            blocks += [
                f"**The terminal's share, {markdown_text(verdict.title)}.**",
                markdown_table(terminal_share_table(shares)),
            ]
    for arm in summary.arms:
        if important := most_important(summary.waste_of(arm.arm, arm.model), limit=3):
            blocks.append(f"**Waste in {markdown_text(arm_title(arm))}.**")
            blocks.append(markdown_bullets(list(map(waste_sentence, important))))
    blocks += [markdown_table(table(summary)) for table in (tables.rubric, tables.accounts)]
    blocks += [markdown_text(tables.spend(summary)), markdown_bullets(summary.other_notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"
