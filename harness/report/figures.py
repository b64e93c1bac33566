"""Draw a run's figures: the forest plot, the paired dots, and the splits of time and tokens."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..analysis.comparison import SCRIPTED, Comparison
from ..analysis.metrics import HEADLINE, LABELS, show_change, show_interval
from ..analysis.notes import PUBLISHED
from ..analysis.pairs import TaskSample, Units, pair_up, scored, split_cohorts
from ..analysis.run import Run
from ..analysis.summary import Summary
from ..analysis.verdict import Verdict
from ..terminal import plural
from .canvas import BLUE, GREY, INK, ORANGE, PALETTE, Picture, house_style, new_figure, save, short
from .tables import PARTS

FIGURE_NAMES = ("forest", "pairs", "time", "tokens")
MAX_CONTRASTS = 24
_MAX_TASKS = 12
_MAX_DOTS = 100
_AXIS_END = 200


def draw_figures(run: Run, summary: Summary) -> dict[str, Picture]:
    """The figures for which the run has data."""
    with house_style():
        figures = (
            _forest(summary),
            _pairs(run, summary),
            _split(summary, "time_split", "Mean seconds an episode"),
            _split(summary, "token_split", "Mean tokens an episode (estimated from the transcript)"),
        )
        return {name: save(figure) for name, figure in zip(FIGURE_NAMES, figures, strict=True) if figure}


def _title(summary: Summary, verdict: Verdict) -> str:
    scripted = any(
        c.withheld == SCRIPTED for c in summary.comparisons_of(verdict.arm, verdict.model).values()
    )
    return short(verdict.title, 70) + " (scripted)" * scripted + " (confounded)" * verdict.confounded


def _published(summary: Summary, c: Comparison) -> float | None:
    comparable = c.arm == "heredoc" and c.baseline in ("repl", "repl-timer") and c.withheld != SCRIPTED
    return PUBLISHED.get(c.metric) if comparable and not summary.relayed else None


def _forest(summary: Summary) -> Figure | None:
    rows: list[str | Comparison] = []
    for verdict in summary.verdicts[:MAX_CONTRASTS]:
        found = summary.comparisons_of(verdict.arm, verdict.model).values()
        shown = [c for c in found if c.metric in (*HEADLINE, summary.primary_metric) and c.change is not None]
        rows += [_title(summary, verdict), *shown] if shown else []
    if not rows:
        return None
    figure = new_figure(0.9 + 0.25 * len(rows))
    axes = figure.subplots()
    edge = axes.get_yaxis_transform()
    reach, cited = [-15.0, 15.0], False
    for y, row in enumerate(rows):
        if isinstance(row, str):
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 2}
            axes.text(
                -0.15, y, row, transform=edge, weight="bold", va="center", bbox=backing, in_layout=False
            )
            continue
        colour = BLUE if row.finding in ("lower", "higher", "equivalent") else GREY
        ends = [min(100 * end, _AXIS_END) for end in (row.low, row.high) if end is not None]
        centre = min(100 * (row.change or 0), _AXIS_END)
        axes.plot(ends, [y] * len(ends), color=colour, linewidth=2)
        axes.plot(
            centre, y, ">" if centre == _AXIS_END else "o", color=colour, mfc=colour if ends else "white"
        )
        if ends and ends[1] == _AXIS_END > centre:
            axes.plot(_AXIS_END, y, ">", color=colour, markersize=4)
        if (published := _published(summary, row)) is not None:
            axes.plot(100 * published, y + 0.28, "D", color=ORANGE, markersize=4)
            reach, cited = [*reach, 100 * published], True
        # A long reason would squeeze the plot, and the verdict gives it.
        reason = row.withheld if len(row.withheld) < 20 else "no verdict"
        words = reason or show_interval(row.metric, row.low, row.high)
        label = f"{show_change(row.metric, row.change)}  ({words})"
        axes.text(1.02, y, label, transform=edge, va="center", fontsize=8.5)
        axes.text(-0.02, y, LABELS[row.metric], transform=edge, va="center", ha="right")
        reach += [*ends, centre]
    axes.axvspan(-10, 10, color="#f1f3f6", zorder=0)
    axes.axvline(0, color=INK, linewidth=0.8, zorder=1)
    axes.set(xlim=(min(reach) - 6, max(reach) + 6), ylim=(len(rows) - 0.3, -0.6), yticks=[])
    axes.set_xlabel("Change from the baseline: % (success: points), with 95% interval")
    axes.spines["left"].set_visible(False)
    axes.text(-0.16, 0, " ", transform=edge)  # Keeps room for the headings, which the layout ignores.
    keys = [
        Line2D([], [], color=BLUE, marker="o", label="a finding"),
        Line2D([], [], color=GREY, marker="o", label="cannot tell"),
        Line2D([], [], color=GREY, marker="o", mfc="white", linestyle="", label="no interval"),
        Line2D(
            [],
            [],
            color=ORANGE,
            marker="D",
            linestyle="",
            label="published by ego-browser, not measured here",
        ),
    ]
    figure.legend(handles=keys[: 3 + cited], loc="outside lower center", ncols=4, fontsize=8)
    return figure


def _pairs(run: Run, summary: Summary) -> Figure | None:
    cohorts = {cohort.model: cohort.arms for cohort in split_cohorts(run, summary.baseline)}
    panels = []
    for verdict in summary.verdicts[:MAX_CONTRASTS]:
        main = summary.comparisons_of(verdict.arm, verdict.model).get(verdict.metric)
        if main and main.pairs:
            arm, base = (
                Units(scored(cohorts[verdict.model][name])) for name in (verdict.arm, verdict.baseline)
            )
            panels.append((verdict, pair_up(arm, base, verdict.metric)))
    if not panels:
        return None
    figure = new_figure(0.3 + 2.0 * len(panels))
    for axes, (verdict, samples) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels, strict=True
    ):
        _dots(axes, samples)
        axes.set(title=_title(summary, verdict), ylabel=LABELS[verdict.metric])
    keys = [
        Line2D([], [], color=GREY, marker="o", linestyle="", label="baseline"),
        Line2D([], [], color=BLUE, marker="o", linestyle="", label="arm"),
        Line2D([], [], color=INK, linewidth=2, label="means"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, fontsize=8)
    return figure


def _dots(axes: Axes, samples: list[TaskSample]) -> None:
    if len(samples) > _MAX_TASKS:
        means = np.array([(sample.arm.mean(), sample.baseline.mean()) for sample in samples])
        samples = [TaskSample(f"the means of {plural(len(samples), 'task')}", means[:, 0], means[:, 1])]
    labels = []
    for x, sample in enumerate(samples):
        step = -(-sample.pairs // _MAX_DOTS)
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
        labels.append(short(sample.task, 100 // len(samples)) + (f"\n(1 pair in {step} drawn)" * (step > 1)))
    axes.set_xticks(range(len(samples)), labels, fontsize=8)
    axes.set(xlim=(-0.5, len(samples) - 0.5), ylim=(0, None))
    axes.grid(axis="y")


def _split(summary: Summary, field: str, label: str) -> Figure | None:
    arms = [arm for arm in summary.arms if getattr(arm, field)][: 2 * MAX_CONTRASTS]
    if not arms:
        return None
    figure = new_figure(1.0 + 0.3 * len(arms))
    axes = figure.subplots()
    left = np.zeros(len(arms))
    parts = [part for part in PARTS if any(part in getattr(arm, field) for arm in arms)]
    for part, colour in zip(parts, PALETTE, strict=False):
        widths = np.array([getattr(arm, field).get(part, 0.0) for arm in arms])
        name = PARTS[part] + " (relayed: no verdict)" * (summary.relayed and part == "model_s")
        axes.barh(range(len(arms)), widths, left=left, height=0.62, color=colour, label=name)
        left = left + widths
    axes.set_yticks(range(len(arms)), [short(arm.title, 44) for arm in arms])
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=4, fontsize=8)
    return figure
