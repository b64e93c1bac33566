"""Draw changes from the baseline: the forest plot of a few arms, and the ranking of many."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..analysis.comparison import ESTIMATED, SCRIPTED, UNLIKE_ROUNDS, Comparison
from ..metrics import LABELS, RATES
from ..record import RELAYED
from .canvas import BLUE, GREY, INK, ORANGE, new_figure, shorten
from .numbers import show_change, show_interval
from .summary import Summary
from .verdict import ArmVerdict

PUBLISHED = {
    "success": 0.025,
    "rounds": -0.44,
    "tool_calls": -0.355,
    "tokens": -0.298,
    "time_s": -0.35,
    "cost_usd": -0.216,
}
"""The changes from REPL to heredoc that ego-browser's makers published, with no sample size or interval."""

_PUBLISHED_TASKS = {"timeline", "job-application", "mortgage", "flight"}
_PUBLISHED_ARMS = {("heredoc", "repl"), ("heredoc", "repl-timer"), ("heredoc-js", "repl-js")}
MAX_RANKED = 24
_AXIS_END = 200
_BAND = "#f1f3f6"


def title(summary: Summary, verdict: ArmVerdict, name: str = "") -> str:
    text = shorten(name or verdict.title, 70)
    if any(c.withheld == SCRIPTED for c in summary.comparisons_of(verdict.arm, verdict.model).values()):
        text += " (scripted)"
    if verdict.confounded:
        text += " (confounded)"
    return text


def published(c: Comparison) -> float | None:
    comparable = (c.arm, c.baseline) in _PUBLISHED_ARMS and set(c.tasks) == _PUBLISHED_TASKS
    return PUBLISHED.get(c.metric) if comparable and c.withheld != SCRIPTED else None


def _mark(axes: Axes, y: int, c: Comparison) -> list[float]:
    """Draw a change with its interval, and return the x positions that were used."""
    colour = BLUE if c.verdict in ("lower", "higher", "equivalent") else GREY
    ends = [min(100 * end, _AXIS_END) for end in (c.low, c.high) if end is not None]
    centre = min(100 * (c.change or 0), _AXIS_END)
    axes.plot(ends, [y] * len(ends), color=colour, linewidth=2)
    typical = []
    if c.typical_differs and c.geometric_low is not None:
        figures = (c.geometric_low, c.geometric_change, c.geometric_high)
        typical = [min(100 * (each or 0), _AXIS_END) for each in figures]
        axes.plot(typical, [y - 0.27] * 3, color=colour, linewidth=1, marker="s", markersize=3, markevery=[1])
    axes.plot(centre, y, ">" if centre == _AXIS_END else "o", color=colour, mfc=colour if ends else "white")
    if ends and ends[1] == _AXIS_END > centre:
        axes.plot(_AXIS_END, y, ">", color=colour, markersize=4)
    return [*ends, *typical, centre]


def _frame(axes: Axes, rows: int, reach: list[float], margin: float) -> None:
    """Set the axis limits to include the x positions in `reach`, and draw the zero line and the 10% band.

    `margin` is extra room on the right, as a share of the x range.
    """
    low, high = min(-15, *reach), max(15, *reach)
    axes.axvspan(-10, 10, color=_BAND, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.8, zorder=1)
    axes.set(xlim=(low - 0.06 * (high - low), high + margin * (high - low)), ylim=(rows - 0.3, -0.7))
    axes.spines["left"].set_visible(False)


def _keys() -> list[Line2D]:
    return [
        Line2D([], [], color=BLUE, marker="o", label="a verdict"),
        Line2D([], [], color=GREY, marker="o", label="cannot tell, or not tested"),
        Line2D([], [], color=GREY, marker="o", mfc="white", linestyle="", label="no interval"),
        Line2D([], [], color=GREY, marker="s", markersize=3, lw=1, label="typical pair, where it differs"),
    ]


def _forest_metrics(summary: Summary, found: dict[str, Comparison]) -> list[str]:
    metrics = [*summary.tested, summary.primary_metric]
    if any(published(comparison) for comparison in found.values()):
        # The article does not define its rounds, which may have been model calls.
        metrics.insert(metrics.index("tool_calls") + 1, "model_calls")
    return [name for name in dict.fromkeys(metrics) if name in found]


def draw_forest(summary: Summary) -> Figure | None:
    rows: list[str | Comparison] = []
    for verdict in summary.drawn:
        found = summary.comparisons_of(verdict.arm, verdict.model)
        shown = [found[name] for name in _forest_metrics(summary, found) if found[name].change is not None]
        rows += [title(summary, verdict), *shown] if shown else []
    if not rows:
        return None
    figure = new_figure(0.9 + 0.25 * len(rows))
    axes = figure.subplots()
    edge = axes.get_yaxis_transform()
    reach = [0.0]
    published_key: list[Line2D] = []
    for y, row in enumerate(rows):
        if isinstance(row, str):
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 2}
            axes.text(
                -0.15, y, row, transform=edge, weight="bold", va="center", bbox=backing, in_layout=False
            )
            continue
        reach += _mark(axes, y, row)
        if (theirs := published(row)) is not None:
            label = "published by ego-browser, not measured here"
            published_key = axes.plot(100 * theirs, y + 0.28, "D", color=ORANGE, markersize=4, label=label)
            reach.append(100 * theirs)
        # A long reason would squeeze the plot, and the verdict gives it.
        reason = row.withheld if row.withheld in ("", SCRIPTED, ESTIMATED, RELAYED) else "no verdict"
        words = reason or show_interval(row.metric, row.low, row.high)
        label = f"{show_change(row.metric, row.change)}  ({words})"
        axes.text(1.02, y, label, transform=edge, va="center", fontsize=8.5)
        axes.text(-0.02, y, LABELS[row.metric], transform=edge, va="center", ha="right")
    _frame(axes, len(rows), reach, 0.06)
    axes.set(
        yticks=[], xlabel=f"Change from {shorten(summary.baseline)}: % (success: points), with 95% interval"
    )
    axes.text(-0.16, 0, " ", transform=edge)  # Keeps room for the headings, which the layout ignores.
    figure.legend(
        handles=_keys() + published_key,
        loc="outside lower center",
        ncols=3 if published_key else 4,
        fontsize=8,
    )
    return figure


def draw_ranking(summary: Summary) -> Figure | None:
    """Draw many arms in order, with a panel for each metric in which some arm differs from the baseline."""
    ranked = summary.ranked[:MAX_RANKED]
    found = [summary.comparisons_of(verdict.arm, verdict.model) for verdict in ranked]
    metrics = [
        name
        for name in dict.fromkeys((summary.ranked_by, *summary.tested))
        if any(name in each and each[name].change for each in found)
    ]
    if not metrics:
        return None
    figure = new_figure(1.3 + 0.36 * len(ranked))
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        reach = [0.0]
        for y, each in enumerate(found):
            if (c := each.get(metric)) and c.change is not None and c.withheld != UNLIKE_ROUNDS:
                ends = _mark(axes, y, c)
                reach += ends
                words = f"{100 * c.change:+z.0f}{'' if metric in RATES else '%'}"
                right = (max(0, *ends), y)
                axes.annotate(words, right, (5, 0), textcoords="offset points", va="center", fontsize=7.5)
        _frame(axes, len(ranked), reach, 0.45)
        estimated = any(metric in each and each[metric].withheld == ESTIMATED for each in found)
        axes.set_title(f"{LABELS[metric]} (est.)" if estimated else LABELS[metric])
        axes.tick_params(left=False, labelsize=8)
    names = [title(summary, v, shorten(v.arm + (f" ({v.model})" if v.model else ""))) for v in ranked]
    panels[0].set_yticks(
        range(len(ranked)), [name.replace(" (conf", "\n(conf") for name in names], fontsize=9
    )
    words = f"Change from {shorten(summary.baseline)}: % (success: points), with 95% interval"
    figure.legend(handles=_keys(), title=words, loc="outside lower center", ncols=4, fontsize=8)
    return figure
