"""Print a gate's result and its predicted sizes in the terminal, and format the result as Markdown."""

from urllib.parse import quote

from ..metrics import LABELS
from ..report.causes import cause_table
from ..report.numbers import show_change, show_value
from ..report.waste import difference_words
from ..terminal import (
    TextTable,
    join_first,
    markdown_bullets,
    markdown_table,
    markdown_text,
    plural,
    print_table,
    printable,
    say,
)
from .result import Gate, GateVerdict, NewCall
from .sizing import GateSizes


def print_gate(gate: Gate) -> None:
    say(_headline(gate), "bold")
    for fault in gate.faults:
        say(fault, "yellow", indent=2)
    if gate.checks:
        print_table(_checks(gate))
    for verdict in gate.verdicts:
        if title := _title(gate, verdict):
            say(title, "bold")
        for line in filter(None, [verdict.sentence, verdict.cause, verdict.success_sentence]):
            say(line, indent=2)
        for grid in (
            cause_table(verdict.causes),
            _new_calls(verdict),
            _behind_total(verdict),
            _moved(verdict),
        ):
            if grid.rows:
                print_table(grid)
        for line in _more_waste(verdict):
            say(line, indent=2)
        if verdict.read_first:
            say(f"Read first, in the report: {' beside '.join(verdict.read_first)}", indent=2)
    for line in _notes(gate):
        say(line)


def render_markdown(gate: Gate) -> str:
    blocks = [f"## bimode gate: {gate.outcome}", f"**{markdown_text(_headline(gate))}**"]
    blocks += [*map(markdown_text, gate.faults), markdown_table(_checks(gate))]
    for verdict in gate.verdicts:
        title = _title(gate, verdict)
        blocks += [
            f"**{markdown_text(title)}**" if title else "",
            markdown_text(verdict.sentence),
            markdown_text(verdict.cause),
            markdown_text(verdict.success_sentence),
            markdown_table(cause_table(verdict.causes)),
            markdown_table(_new_calls(verdict)),
            *map(_example_block, verdict.new_calls),
            markdown_bullets(_more_waste(verdict)),
            markdown_table(_behind_total(verdict)),
            markdown_table(_moved(verdict)),
            _read_first_links(verdict),
        ]
    return "\n\n".join(filter(None, [*blocks, markdown_bullets(_notes(gate))])) + "\n"


def _headline(gate: Gate) -> str:
    """Return the outcome of the whole gate, with the arms that have that outcome."""
    parts = [(each.arm, each.outcome) for each in gate.verdicts] + [(c.arm, c.outcome) for c in gate.checks]
    arms = [arm for arm, outcome in parts if outcome == gate.outcome] or [arm for arm, _ in parts]
    return f"{gate.outcome.capitalize()}: {join_first(list(dict.fromkeys(arms))) or 'the run stopped'}."


def _title(gate: Gate, verdict: GateVerdict) -> str:
    if len(gate.verdicts) == 1 and not gate.checks:
        return ""
    return f"{verdict.arm}, {LABELS[verdict.metric]}: {verdict.outcome}."


def _notes(gate: Gate) -> list[str]:
    return [*gate.notes, *(f"Changed: {change}" for change in gate.changed)]


def _moved(verdict: GateVerdict) -> TextTable:
    rows = [
        [each.task, show_change(verdict.metric, each.change), f"{each.pairs:,}"] for each in verdict.tasks
    ]
    return TextTable(["tasks that moved most", f"total {LABELS[verdict.metric]}", "pairs"], rows)


def _behind_total(verdict: GateVerdict) -> TextTable:
    rows = [
        [each.episode, show_value(verdict.metric, each.new), show_value(verdict.metric, each.base)]
        for each in verdict.behind_total
    ]
    return TextTable(["episodes that add most to the total", LABELS[verdict.metric], "the base took"], rows)


def _new_calls(verdict: GateVerdict) -> TextTable:
    rows = [[each.does, f"{each.new:.2f}", f"{each.base:.2f}"] for each in verdict.new_calls]
    return TextTable(["calls that are new, or more frequent", "an episode", "in the base"], rows)


def _example_block(call: NewCall) -> str:
    """Show a call's code as an indented block, which Markdown treats as plain text."""
    code = "\n".join(f"    {line}" for line in printable(call.example).split("\n"))
    return f"An example of {markdown_text(call.does)}:\n\n{code}" if call.example else ""


def _more_waste(verdict: GateVerdict) -> list[str]:
    return [
        f"More waste. {each.description.rstrip('.')}: {difference_words(each.difference)} an episode. "
        f"{each.remedy}".strip()
        for each in verdict.waste
    ]


def _read_first_links(verdict: GateVerdict) -> str:
    names = ["the worst pair"] if len(verdict.read_first) == 1 else ["the base's episode", "the new one"]
    links = []
    for name, address in zip(names, verdict.read_first, strict=False):
        page, _, view = address.rpartition("#")
        links.append(f"[{name}]({quote(page)}#{view})")
    return f"Read first, in the report: {' beside '.join(links)}." if links else ""


def _checks(gate: Gate) -> TextTable:
    rows = [
        [
            check.arm,
            LABELS.get(check.metric, check.metric.replace("_", " ")),
            show_change(check.metric, check.change),
            check.detail,
            check.outcome,
        ]
        for check in gate.checks
    ]
    return TextTable(["arm", "metric", "change", "basis", "outcome"], rows)


def print_sizes(plan: GateSizes) -> None:
    def bought(episodes: float, cost: float | None, unit: str = "") -> str:
        return f"{episodes:,.0f}{unit}" + (f" ({show_value('cost_usd', cost)})" if cost else "")

    rise = f"{plan.effect:+.0%}"
    if size := plan.advised:
        say(
            f"With {plural(size.pairs_per_task, 'pair')} a task, a gate on {LABELS[plan.metric]} "
            f"catches {rise} {size.catches:.0%} of the time. With no change it passes {size.passes:.0%} of "
            f"the time, after {bought(size.usual_episodes, size.usual_cost_usd, ' episodes')} on average.",
            "bold",
        )
    else:
        say("No size below is enough.", "bold")
    rows = [
        [
            f"{size.pairs_per_task:,}",
            bought(size.most_episodes, size.most_cost_usd),
            bought(size.usual_episodes, size.usual_cost_usd),
            f"{size.passes:.0%}",
            f"{size.catches:.0%}",
        ]
        for size in plan.sizes
    ]
    header = [
        "pairs a task",
        "most episodes",
        "mean with no change",
        "passes with no change",
        f"catches {rise}",
    ]
    print_table(TextTable(header, rows))
    repeats = f", with the pilot's {plan.repeats} repeats" if plan.repeats > 1 else ""
    say(
        f"Estimated from the spread and the cost of {plural(plan.pilot_pairs, 'pilot pair')}. Failed "
        f"episodes add to what is needed. Set `{plan.setting}` to give that many pairs a task{repeats}.",
        "dim",
    )
