"""A gate's outcome and its plan as text: for the terminal, and as Markdown for a pull request."""

from ..analysis.comparison import NOT_PLAYED
from ..analysis.gate import Gate
from ..analysis.gate_sizes import GateSizes
from ..analysis.metric_gate import MetricGate, MetricRuling
from ..analysis.metrics import LABELS, show_change, show_interval, show_value
from ..terminal import Grid, markdown_bullets, markdown_grid, markdown_text, plural, print_grid, say


def print_gate(gate: Gate | MetricGate) -> None:
    if isinstance(gate, Gate):
        say(_headline(gate), "bold")
        for diagnosis in gate.diagnoses:
            say(diagnosis, "yellow")
        print_grid(_checks(gate))
    else:
        for ruling in gate.rulings:
            say(_title(gate, ruling), "bold")
            for line in filter(None, [ruling.sentence, ruling.success_sentence, _read_first(ruling)]):
                say(line, indent=2)
            if ruling.tasks:
                print_grid(_moved(gate, ruling))
    for line in _notes(gate):
        say(line)


def render_markdown(gate: Gate | MetricGate) -> str:
    blocks = [f"## bimode gate: {gate.outcome}"]
    if isinstance(gate, Gate):
        blocks += [markdown_text(" ".join([_headline(gate), *gate.diagnoses])), markdown_grid(_checks(gate))]
    else:
        for ruling in gate.rulings:
            blocks += [
                f"**{markdown_text(_title(gate, ruling))}** {markdown_text(ruling.sentence)}",
                markdown_text(ruling.success_sentence),
                markdown_grid(_moved(gate, ruling)),
                markdown_text(_read_first(ruling)),
            ]
    return "\n\n".join(filter(None, [*blocks, markdown_bullets(_notes(gate))])) + "\n"


def _notes(gate: Gate | MetricGate) -> list[str]:
    return [*gate.notes, *(f"Changed: {change}" for change in gate.changed)]


def _title(gate: MetricGate, ruling: MetricRuling) -> str:
    # A run with missing episodes cannot pass, whatever its own data say.
    outcome = gate.outcome if len(gate.rulings) == 1 else ruling.outcome
    return f"{outcome.capitalize()}: {ruling.arm}."


def _moved(gate: MetricGate, ruling: MetricRuling) -> Grid:
    metric = gate.rule.metric
    rows = [[each.task, show_change(metric, each.change), f"{each.pairs:,}"] for each in ruling.tasks]
    return Grid(["tasks that moved most", LABELS[metric], "pairs"], rows)


def _read_first(ruling: MetricRuling) -> str:
    return "Read first: {} (base) beside {} (new).".format(*ruling.read_first) if ruling.read_first else ""


def _headline(gate: Gate) -> str:
    if gate.diagnoses and gate.outcome != "regression":
        return f"No verdict: {NOT_PLAYED}."
    limit = f"{100 * gate.threshold:g}%"
    return {
        "pass": f"Pass: nothing that is gated is worse by {limit} or more.",
        "regression": f"Regression: a metric is worse by more than {limit}, or a recorded success is lost.",
        "cannot tell": f"Cannot tell: a worsening of {limit} is neither shown nor ruled out.",
    }[gate.outcome]


def _checks(gate: Gate) -> Grid:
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
    return Grid(["arm", "metric", "change", "95% interval, or basis", "outcome"], rows)


def print_sizes(plan: GateSizes) -> None:
    def bought(episodes: float, cost: float | None) -> str:
        return f"{episodes:,.0f}" + (f" ({show_value('cost_usd', cost)})" if cost else "")

    rise = f"{plan.effect:+.0%}"
    if size := plan.advised:
        say(
            f"With {plural(size.pairs_per_task, 'pair')} a task, a gate on {LABELS[plan.rule.metric]} "
            f"catches {rise} {size.catches:.0%} of the time. With no change it passes {size.passes:.0%} of "
            f"the time, after {bought(size.usual_episodes, size.usual_cost_usd)} episodes on average.",
            "bold",
        )
    else:
        say("No size below is enough, or within the budget.", "bold")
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
    say(
        f"Estimated by resampling {plural(plan.pilot_pairs, 'pilot pair')}, at the cost of {plan.arm}. "
        "Failed episodes add to what is needed. Set `seeds`, or `repeats`, to the pairs a task.",
        "dim",
    )
