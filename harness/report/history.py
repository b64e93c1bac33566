"""Plot each arm's means over many runs."""

import math
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from ..analysis.arms import ArmSummary, describe_arm
from ..analysis.dialect import Dialect
from ..analysis.metrics import HEADLINE, LABELS, show_value, shown_first
from ..analysis.pairs import Side, distinct, split_cohorts
from ..analysis.run import choose_baseline, load_as_it_fits
from ..analysis.sheet import SUFFIXES
from ..errors import UsageError
from ..storage.files import write_atomically
from ..storage.folder import RunFolder
from ..terminal import Grid
from .canvas import GREY, PALETTE, house_style, new_figure, render_page, save, short

_TICKS = 8


class Point(NamedTuple):
    created: str
    name: str
    commit: str
    tasks: dict[str, str]
    lines: dict[str, ArmSummary]

    @property
    def when(self) -> str:
        return f"{self.created[:10]} {self.commit}".strip()


def write_history(folder: Path, out: Path, dialect: Dialect) -> tuple[Grid, list[str]]:
    """Write history.html, .svg and .png for the runs in `folder`. Returns the table and any warnings."""
    _refuse_to_overwrite(out)
    points, notes = read(folder, dialect)
    metrics = shown_first(name for point in points for arm in point.lines.values() for name in arm.means)
    rows = [
        [f"{point.name}\n{point.when}".strip(), line, *(_cell(arm, metric) for metric in metrics)]
        for point in points
        for line, arm in point.lines.items()
    ]
    table = Grid(["run", "arm", *(LABELS[metric] for metric in metrics)], rows)
    with house_style():
        picture = save(plot(points))
    write_atomically(
        out / "history.html", render_page("history.html", picture=picture, table=table, notes=notes)
    )
    write_atomically(out / "history.svg", picture.svg)
    write_atomically(out / "history.png", picture.png)
    return table, notes


def _refuse_to_overwrite(out: Path) -> None:
    page = out / "history.html"
    if page.is_file() and b"<title>bimode history</title>" in page.read_bytes():
        return
    for path in (page, page.with_suffix(".svg"), page.with_suffix(".png")):
        if path.exists():
            raise UsageError(f"{path} is not bimode's, and would be overwritten. Choose another --out.")


def _cell(arm: ArmSummary, metric: str) -> str:
    ends = " to ".join(show_value(metric, end) for end in arm.intervals.get(metric, ()))
    return f"{show_value(metric, arm.means.get(metric))}\n{ends}".strip()


def read(folder: Path, dialect: Dialect) -> tuple[list[Point], list[str]]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give the folder that holds your run folders.")
    points, notes = [], []
    for path in sorted(folder.iterdir()):
        if not RunFolder(path).exists() and path.suffix.lower() not in SUFFIXES:
            continue
        try:
            run, _ = load_as_it_fits(path, dialect)
        except UsageError as error:
            notes.append(f"Left out: {error}")
            continue
        notes += run.damaged + [f"{run.name} is partial."] * bool(run.missing)
        lines = {}
        for cohort in split_cohorts(run, choose_baseline(run)):
            for name, episodes in cohort.arms.items():
                arm = describe_arm(name, cohort.model, Side(episodes), confounded=False)
                # Another model, source or kind of token count starts another line.
                marks = [*distinct(episodes, "model"), *arm.sources, *["est. tokens"] * arm.estimated_tokens]
                lines[name + (f" ({', '.join(marks)})" if marks else "")] = arm
        hashes = run.manifest.tasks if run.manifest else {}
        tasks = {task: hashes.get(task, "") for task in distinct(run.table, "task")}
        created, commit = (run.manifest.created, run.manifest.commit or "") if run.manifest else ("", "")
        points.append(Point(created, run.name, commit[:7] + commit[40:], tasks, lines))
    if not any(point.lines for point in points):
        raise UsageError(" ".join([f"{folder} holds no run folders or tables with episodes.", *notes[:3]]))
    points.sort(key=lambda point: point[:2])
    for at in _breaks(points):
        notes.append(f"The tasks changed at {points[at].name}: means before and after it do not compare.")
    return points, notes


def _breaks(points: list[Point]) -> list[int]:
    return [at for at in range(1, len(points)) if points[at].tasks != points[at - 1].tasks]


def plot(points: list[Point]) -> Figure:
    lines = list(dict.fromkeys(line for point in points for line in point.lines))
    figure, breaks, keys = new_figure(5.4 + 0.1 * len(lines)), _breaks(points), {}
    ticks = range(0, len(points), math.ceil(len(points) / _TICKS))
    for axes, metric in zip(figure.subplots(2, 3, sharex=True).flat, HEADLINE, strict=True):
        for index, line in enumerate(lines):
            marker, colour = "os^D"[index // len(PALETTE) % 4], PALETTE[index % len(PALETTE)]
            aside = 0.2 * ((index + 0.5) / len(lines) - 0.5)  # Or one line's intervals would hide another's.
            for start, end in pairwise([0, *breaks, len(points)]):
                arms = {at + aside: points[at].lines.get(line) for at in range(start, end)}
                values = [arm.means.get(metric, math.nan) if arm else math.nan for arm in arms.values()]
                (keys[line],) = axes.plot(
                    list(arms), values, marker=marker, ms=4, color=colour, clip_on=False
                )
                for at, arm in arms.items():
                    if arm and metric in arm.intervals:
                        axes.plot([at, at], arm.intervals[metric], color=colour, linewidth=1, alpha=0.6)
        for at in breaks:
            keys["the tasks changed"] = axes.axvline(at - 0.5, color=GREY, linestyle=":", linewidth=1)
        unit = {"time_s": " (s)", "cost_usd": " ($)"}.get(metric, "")
        top = 1 if metric == "success" else 1.05 * axes.get_ylim()[1]
        axes.set(title=LABELS[metric] + unit, ylim=(0, top))
        labels = [short(points[at].when or points[at].name, 24) for at in ticks]
        axes.set_xticks(ticks, labels, rotation=45, ha="right", fontsize=8)
        axes.grid(axis="y")
    names = [short(line, 64) for line in keys]
    figure.legend(list(keys.values()), names, loc="outside lower center", ncols=2, fontsize=8)
    return figure
