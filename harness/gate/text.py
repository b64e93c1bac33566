"""A gate's outcome and its plan as text: for the terminal, and as Markdown for a pull request."""

from urllib.parse import quote

from ..analysis.metrics import LABELS, show_change, show_value
from ..report.causes import cause_grid, difference_words
from ..terminal import (
    Grid,
    markdown_bullets,
    markdown_grid,
    markdown_text,
    plural,
    print_grid,
    printable,
    say,
    some,
)
from .result import Gate, NewCall, Ruling
from .sizing import GateSizes


def print_gate(gate: Gate) -> None:
    say(_headline(gate), "bold")
    for fault in gate.faults:
        say(fault, "yellow", indent=2)
    if gate.checks:
        print_grid(_checks(gate))
    for ruling in gate.rulings:
        if title := _title(gate, ruling):
            say(title, "bold")
        for line in filter(None, [ruling.sentence, ruling.cause, ruling.success_sentence]):
            say(line, indent=2)
        for grid in (cause_grid(ruling.causes), _new_calls(ruling), _behind_total(ruling), _moved(ruling)):
            if grid.rows:
                print_grid(grid)
        for line in _more_waste(ruling):
            say(line, indent=2)
        if ruling.read_first:
            say(f"Read first, in the report: {' beside '.join(ruling.read_first)}", indent=2)
    for line in _notes(gate):
        say(line)


def render_markdown(gate: Gate) -> str:
    blocks = [f"## bimode gate: {gate.outcome}", f"**{markdown_text(_headline(gate))}**"]
    blocks += [*map(markdown_text, gate.faults), markdown_grid(_checks(gate))]
    for ruling in gate.rulings:
        title = _title(gate, ruling)
        blocks += [
            title and f"**{markdown_text(title)}**",
            markdown_text(ruling.sentence),
            markdown_text(ruling.cause),
            markdown_text(ruling.success_sentence),
            markdown_grid(cause_grid(ruling.causes)),
            markdown_grid(_new_calls(ruling)),
            *map(_example_block, ruling.new_calls),
            markdown_bullets(_more_waste(ruling)),
            markdown_grid(_behind_total(ruling)),
            markdown_grid(_moved(ruling)),
            _read_first_links(ruling),
        ]
    return "\n\n".join(filter(None, [*blocks, markdown_bullets(_notes(gate))])) + "\n"


def _headline(gate: Gate) -> str:
    """The outcome of the whole gate, and the arms that have it."""
    parts = [(each.arm, each.outcome) for each in gate.rulings] + [(c.arm, c.outcome) for c in gate.checks]
    arms = [arm for arm, outcome in parts if outcome == gate.outcome] or [arm for arm, _ in parts]
    return f"{gate.outcome.capitalize()}: {some(list(dict.fromkeys(arms))) or 'the run stopped'}."


def _title(gate: Gate, ruling: Ruling) -> str:
    if len(gate.rulings) == 1 and not gate.checks:
        return ""
    return f"{ruling.arm}, {LABELS[ruling.metric]}: {ruling.outcome}."


def _notes(gate: Gate) -> list[str]:
    return [*gate.notes, *(f"Changed: {change}" for change in gate.changed)]


def _moved(ruling: Ruling) -> Grid:
    rows = [[each.task, show_change(ruling.metric, each.change), f"{each.pairs:,}"] for each in ruling.tasks]
    return Grid(["tasks that moved most", f"total {LABELS[ruling.metric]}", "pairs"], rows)


def _behind_total(ruling: Ruling) -> Grid:
    rows = [
        [each.episode, show_value(ruling.metric, each.new), show_value(ruling.metric, each.base)]
        for each in ruling.behind_total
    ]
    return Grid(["episodes that add most to the total", LABELS[ruling.metric], "the base took"], rows)


def _new_calls(ruling: Ruling) -> Grid:
    rows = [[each.does, f"{each.new:.2f}", f"{each.base:.2f}"] for each in ruling.new_calls]
    return Grid(["calls that are new, or more frequent", "an episode", "in the base"], rows)


def _example_block(call: NewCall) -> str:
    """Indented, the code is shown as plain text."""
    code = "\n".join(f"    {line}" for line in printable(call.example).split("\n"))
    return f"An example of {markdown_text(call.does)}:\n\n{code}" if call.example else ""


def _more_waste(ruling: Ruling) -> list[str]:
    return [
        f"More waste. {each.finding.rstrip('.')}: {difference_words(each.difference)} an episode. "
        f"{each.remedy}".strip()
        for each in ruling.waste
    ]


def _read_first_links(ruling: Ruling) -> str:
    names = (
        ["the pair that rose most"] if len(ruling.read_first) == 1 else ["the base's episode", "the new one"]
    )
    links = []
    for name, address in zip(names, ruling.read_first, strict=False):
        page, _, view = address.rpartition("#")
        links.append(f"[{name}]({quote(page)}#{view})")
    return f"Read first, in the report: {' beside '.join(links)}." if links else ""


def _checks(gate: Gate) -> Grid:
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
    return Grid(["arm", "metric", "change", "basis", "outcome"], rows)


def print_sizes(plan: GateSizes) -> None:
    def bought(episodes: float, cost: float | None) -> str:
        return f"{episodes:,.0f}" + (f" ({show_value('cost_usd', cost)})" if cost else "")

    rise = f"{plan.effect:+.0%}"
    if size := plan.advised:
        say(
            f"With {plural(size.pairs_per_task, 'pair')} a task, a gate on {LABELS[plan.metric]} "
            f"catches {rise} {size.catches:.0%} of the time. With no change it passes {size.passes:.0%} of "
            f"the time, after {bought(size.usual_episodes, size.usual_cost_usd)} episodes on average.",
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
    print_grid(Grid(header, rows))
    repeats = f", with the pilot's {plan.repeats} repeats" if plan.repeats > 1 else ""
    say(
        f"Estimated from the spread and the cost of {plural(plan.pilot_pairs, 'pilot pair')}. Failed "
        f"episodes add to what is needed. Set `{plan.setting}` to give that many pairs a task{repeats}.",
        "dim",
    )
