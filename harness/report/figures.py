"""Draw all of a run's figures.

The plot of each pair's values and the bars that split time and tokens are drawn here. The others come from
change_figures.py and waterfall.py.
"""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..analysis.loading import Run
from ..analysis.pairs import ArmEpisodes, TaskSample, pair_up, split_by_player
from ..metrics import LABELS
from ..terminal import plural
from .canvas import BLUE, GREY, INK, PALETTE, Picture, figure_style, new_figure, save, shorten
from .change_figures import MAX_RANKED, draw_forest, draw_ranking, title
from .folder import FIGURE_NAMES
from .phrases import arm_title
from .summary import Summary
from .tables import PARTS
from .waterfall import draw_waterfall

_MAX_TASKS = 12
_MAX_DOTS = 100
_FIT_A_PHONE = ("forest", "time", "tokens")


def draw_figures(run: Run, summary: Summary) -> dict[str, Picture]:
    """Draw each figure that the run has data for, by name."""
    with figure_style():
        figures = (
            draw_forest(summary),
            draw_ranking(summary),
            draw_waterfall(summary.ladders),
            _pairs(run, summary),
            _split(summary, "time_split", "Mean seconds an episode"),
            _split(summary, "token_split", "Mean tokens an episode, each counted as often as it was sent"),
        )
        named = zip(FIGURE_NAMES, figures, strict=True)
        return {name: save(figure, narrow_too=name in _FIT_A_PHONE) for name, figure in named if figure}


def _pairs(run: Run, summary: Summary) -> Figure | None:
    players = {player.model: player.arms for player in split_by_player(run, summary.baseline)}
    panels = []
    for verdict in summary.drawn:
        main = summary.comparisons_of(verdict.arm, verdict.model).get(verdict.metric)
        if main and main.pairs:
            arm, base = (
                ArmEpisodes(players[verdict.model][name]) for name in (verdict.arm, verdict.baseline)
            )
            panels.append((verdict, pair_up(arm, base, verdict.metric)))
    if not panels:
        return None
    figure = new_figure(0.3 + 2.0 * len(panels))
    for axes, (verdict, samples) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels, strict=True
    ):
        _dots(axes, samples)
        axes.set(title=title(summary, verdict), ylabel=LABELS[verdict.metric])
        keys = [
            Line2D([], [], color=GREY, marker="o", linestyle="", label=shorten(verdict.baseline, 22)),
            Line2D([], [], color=BLUE, marker="o", linestyle="", label=shorten(verdict.arm, 22)),
            Line2D([], [], color=INK, linewidth=2, label="means"),
        ]
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return figure


def _dots(axes: Axes, samples: list[TaskSample]) -> None:
    if len(samples) > _MAX_TASKS:
        means = np.array([(sample.arm.mean(), sample.baseline.mean()) for sample in samples])
        samples = [TaskSample(f"the means of {plural(len(samples), 'task')}", means[:, 0], means[:, 1])]
    labels = []
    for x, sample in enumerate(samples):
        step = math.ceil(sample.pairs / _MAX_DOTS)
        sides = []
        for values, at, colour in ((sample.baseline, x - 0.2, GREY), (sample.arm, x + 0.2, BLUE)):
            shown = values[::step]
            # Counts tie often, so dots are fanned out sideways.
            across = at + 0.012 * (np.arange(len(shown)) % 9 - min(len(shown) - 1, 8) / 2)
            axes.plot(across, shown, "o", color=colour, markersize=4, alpha=0.75, mew=0, clip_on=False)
            sides.append(np.column_stack([across, shown]))
        if sample.paired:
            axes.add_collection(LineCollection(list(np.stack(sides, axis=1)), colors=GREY, lw=0.5, alpha=0.4))
        axes.plot([x - 0.2, x + 0.2], [sample.baseline.mean(), sample.arm.mean()], color=INK, linewidth=2)
        label = shorten(sample.task, 80 // len(samples))
        labels.append(f"{label}\n(1 pair in {step} drawn)" if step > 1 else label)
    axes.set_xticks(range(len(samples)), labels, fontsize=8)
    axes.set(xlim=(-0.5, len(samples) - 0.5), ylim=(0, None))
    axes.grid(axis="y")


def _split(summary: Summary, field: str, label: str) -> Figure | None:
    arms = [arm for arm in summary.arms if getattr(arm, field)][: 2 * MAX_RANKED]
    if not arms:
        return None
    figure = new_figure(1.0 + 0.3 * len(arms))
    axes = figure.subplots()
    left = np.zeros(len(arms))
    parts = [part for part in PARTS if any(part in getattr(arm, field) for arm in arms)]
    for part, colour in zip(parts, PALETTE, strict=False):
        widths = np.array([getattr(arm, field).get(part, 0.0) for arm in arms])
        name = PARTS[part]
        if summary.relayed and part == "model_s":
            name += " (relayed: no verdict)"
        axes.barh(range(len(arms)), widths, left=left, height=0.62, color=colour, label=name)
        left = left + widths
    marks = [" (est.)" if field == "token_split" and arm.estimated_tokens else "" for arm in arms]
    names = [shorten(arm_title(arm), 44) + mark for arm, mark in zip(arms, marks, strict=True)]
    axes.set_yticks(range(len(arms)), names)
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=5, fontsize=8)
    return figure
