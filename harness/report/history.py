"""Plot each arm's means over many runs."""

import math
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from ..analysis.arms import ArmSummary, describe_arm
from ..analysis.metrics import HEADLINE, LABELS, show_value, shown_first
from ..analysis.pairs import distinct, split_cohorts
from ..analysis.run import choose_baseline, load_run
from ..errors import UsageError
from ..storage.files import write_atomically
from ..storage.folder import RunFolder
from ..terminal import Grid
from .canvas import PALETTE, house_style, new_figure, render_page, save, short

_TICKS = 8


class Point(NamedTuple):
    created: str
    name: str
    tasks: dict[str, str]
    lines: dict[str, ArmSummary]


def write_history(folder: Path, out: Path) -> tuple[Grid, list[str]]:
    """Write history.html, .svg and .png for the runs in `folder`. Returns the table and any warnings."""
    points, notes = _read(folder)
    metrics = shown_first(name for point in points for arm in point.lines.values() for name in arm.means)
    rows = [
        [point.name, line, *(show_value(metric, arm.means.get(metric)) for metric in metrics)]
        for point in points
        for line, arm in point.lines.items()
    ]
    table = Grid(["run", "arm", *(LABELS[metric] for metric in metrics)], rows)
    with house_style():
        picture = save(_plot(points))
    write_atomically(out / "history.svg", picture.svg)
    write_atomically(out / "history.png", picture.png)
    write_atomically(
        out / "history.html", render_page("history.html", picture=picture, table=table, notes=notes)
    )
    return table, notes


def _read(folder: Path) -> tuple[list[Point], list[str]]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give the folder that holds your run folders.")
    points, notes = [], []
    for path in sorted(folder.iterdir()):
        if not RunFolder(path).exists() and path.suffix.lower() != ".csv":
            continue
        try:
            run = load_run(path, parse_every=None)
        except UsageError as error:
            notes.append(f"Left out: {error}")
            continue
        notes += run.damaged + [f"{run.name} is partial."] * bool(run.missing)
        lines = {}
        for cohort in split_cohorts(run, choose_baseline(run)):
            for name, episodes in cohort.arms.items():
                arm = describe_arm(name, cohort.model, episodes, confounded=False)
                # Another model, source or kind of token count starts another line.
                marks = [*distinct(episodes, "model"), *arm.sources, *["est. tokens"] * arm.estimated_tokens]
                lines[name + (f" ({', '.join(marks)})" if marks else "")] = arm
        hashes = run.manifest.tasks if run.manifest else {}
        tasks = {task: hashes.get(task, "") for task in distinct(run.table, "task")}
        points.append(Point(run.manifest.created if run.manifest else "", run.name, tasks, lines))
    if not any(point.lines for point in points):
        raise UsageError(" ".join([f"{folder} holds no run folders or CSVs with episodes.", *notes[:3]]))
    points.sort(key=lambda point: point[:2])
    for index, point in enumerate(points[1:]):
        if point.tasks != points[index].tasks:
            notes.append(f"The tasks changed at {point.name}: means before and after it do not compare.")
    return points, notes


def _plot(points: list[Point]) -> Figure:
    lines = list(dict.fromkeys(line for point in points for line in point.lines))
    figure = new_figure(5.2 + 0.1 * len(lines))
    ticks = range(0, len(points), math.ceil(len(points) / _TICKS))
    for axes, metric in zip(figure.subplots(2, 3, sharex=True).flat, HEADLINE, strict=True):
        for index, line in enumerate(lines):
            values = [
                p.lines[line].means.get(metric, math.nan) if line in p.lines else math.nan for p in points
            ]
            marker, colour = "os^D"[index // len(PALETTE) % 4], PALETTE[index % len(PALETTE)]
            axes.plot(values, marker=marker, markersize=4, color=colour, clip_on=False)
        unit = {"time_s": " (s)", "cost_usd": " ($)"}.get(metric, "")
        top = 1 if metric == "success" else 1.05 * axes.get_ylim()[1]
        axes.set(title=LABELS[metric] + unit, ylim=(0, top))
        axes.set_xticks(
            ticks, [short(points[i].name, 20) for i in ticks], rotation=45, ha="right", fontsize=8
        )
        axes.grid(axis="y")
    labels = [short(line, 64) for line in lines]
    figure.legend(figure.axes[0].lines, labels, loc="outside lower center", ncols=2, fontsize=8)
    return figure
