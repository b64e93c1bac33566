"""Draw a ladder as a waterfall, which steps from the ladder's last arm to its first."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.effects import Change
from ..analysis.ladder import Ladder, Step
from ..metrics import LABELS
from .canvas import BLUE, GREY, INK, ORANGE, new_figure, shorten

_MAX_LADDERS = 4


def draw_waterfall(ladders: Sequence[Ladder]) -> Figure | None:
    if not (shown := ladders[:_MAX_LADDERS]):
        return None
    figure = new_figure(sum(0.8 + 0.5 * (len(ladder.steps) + 2) for ladder in shown))
    for part, ladder in zip(figure.subfigures(len(shown), squeeze=False).flat, shown, strict=True):
        start, metrics = shorten(ladder.whole.baseline, 28), list(ladder.whole.changes)
        panels = part.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
        for axes, metric in zip(panels, metrics, strict=True):
            _panel(axes, ladder, metric)
        names = [start, *map(_name, reversed(ladder.steps)), f"whole gap\n{shorten(ladder.whole.arm, 28)}"]
        panels[0].set_yticks(range(len(names)), names)
        panels[0].invert_yaxis()
        model = f" ({shorten(ladder.model)})" if ladder.model else ""
        part.supxlabel(f"Percent of {start}{model}, with 95% intervals", fontsize=9)
    return figure


def _name(step: Step) -> str:
    name = f"→ {shorten(step.arm, 28)}"
    cause_is_only_the_names = step.arm in step.cause
    return name if cause_is_only_the_names else f"{step.cause}\n{name}"


def _panel(axes: Axes, ladder: Ladder, metric: str) -> None:
    axes.barh(0, 100, height=0.5, color=GREY)
    level, reach = 100.0, [100.0]
    for y, step in enumerate(reversed(ladder.steps), 1):
        found = step.changes[metric]
        after = level * (1 + (found.change or 0))
        axes.plot([level, level], [y - 0.75, y - 0.25], color=GREY, linewidth=0.6)
        axes.barh(y, after - level, left=level, height=0.5, color=BLUE if after < level else ORANGE)
        reach.append(_annotate(axes, y, level, found))
        level = after
    y = len(ladder.steps) + 1
    axes.plot([level, level], [y - 0.75, y - 0.25], color=GREY, linewidth=0.6)
    axes.barh(y, level, height=0.5, color=GREY)
    reach.append(_annotate(axes, y, 100, ladder.whole.changes[metric]))
    axes.set(title=LABELS[metric], xlim=(0, 1.3 * max(reach)))
    axes.tick_params(left=False)
    axes.grid(axis="x")


def _annotate(axes: Axes, y: int, level: float, found: Change) -> float:
    """Draw the interval and label of a change from `level`, and return their right edge."""
    ends = [level * (1 + end) for end in (found.low, found.high) if end is not None]
    axes.plot(ends, [y] * len(ends), color=INK, linewidth=1, marker="|", markersize=5)
    right = max(level * (1 + (found.change or 0)), level, *ends)
    words = "" if found.change is None else f"{100 * found.change:+z.0f}%"
    axes.annotate(words, (right, y), (4, 0), textcoords="offset points", va="center", fontsize=8.5)
    return right
