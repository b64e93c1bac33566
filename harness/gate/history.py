"""Follow many runs over time: say which got worse by the gate's rule, and plot each arm's means."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from bimode.base.errors import UsageError

from ..analysis.arms import ArmSummary, describe_arm
from ..analysis.loading import Run, choose_baseline, load_with_optional_dialect
from ..analysis.pairs import ArmEpisodes, distinct, split_by_player
from ..metrics import HEADLINE, LABELS
from ..report.canvas import GREY, PALETTE, figure_style, new_figure, render_page, save, shorten
from ..report.numbers import show_change, show_value
from ..report.tables import leading_columns
from ..spreadsheet.dialect import Dialect
from ..spreadsheet.table import SUFFIXES
from ..storage.files import write_atomically
from ..storage.folder import RunFolder
from ..terminal import TextTable, join_first
from .compare import compare_runs
from .result import Gate
from .settings import Rule

_TICKS = 8


class Point(NamedTuple):
    """One run in the history."""

    created: str
    name: str
    commit: str
    tasks: dict[str, str]
    """Each task's fingerprint, by the task's name. The fingerprints are "" for a run read from a table."""
    lines: dict[str, ArmSummary]
    """The run's arms, each under the name of its line in the plot."""
    run: Run

    @property
    def when(self) -> str:
        return f"{self.created[:10]} {self.commit}".strip()


def write_history(folder: Path, out: Path, dialect: Dialect) -> tuple[list[str], TextTable, list[str]]:
    """Write history.html, history.svg and history.png into `out`, for the runs in `folder`.

    Returns the sentences that say which runs got worse, the table of each arm's means in each run, and notes
    on the runs, such as that one was left out.
    """
    _refuse_to_overwrite(out)
    points, notes = read_points(folder, dialect)
    verdicts = which_got_worse(points)
    metrics = leading_columns(name for point in points for arm in point.lines.values() for name in arm.means)
    rows = [
        [f"{point.name}\n{point.when}".strip(), line, *(_cell(arm, metric) for metric in metrics)]
        for point in points
        for line, arm in point.lines.items()
    ]
    table = TextTable(["run", "arm", *(LABELS[metric] for metric in metrics)], rows)
    with figure_style():
        picture = save(plot(points))
    write_atomically(
        out / "history.html",
        render_page("history.html", verdicts=verdicts, picture=picture, table=table, notes=notes),
    )
    write_atomically(out / "history.svg", picture.svg)
    write_atomically(out / "history.png", picture.png)
    return verdicts, table, notes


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


def read_points(folder: Path, dialect: Dialect) -> tuple[list[Point], list[str]]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give the folder that holds your run folders.")
    points, notes = [], []
    for name, path in _sources(folder).items():
        try:
            run, _ = load_with_optional_dialect(path, dialect)
        except UsageError as error:
            notes.append(f"Left out: {error}")
            continue
        notes += run.damaged
        if run.missing:
            notes.append(f"{name} is partial.")
        lines = {}
        for player in split_by_player(run, choose_baseline(run)):
            for arm_name, episodes in player.arms.items():
                arm = describe_arm(arm_name, player.model, ArmEpisodes(episodes), confounded=False)
                # Another model, source or kind of token count starts another line.
                marks = [*distinct(episodes, "model"), *arm.sources]
                if arm.estimated_tokens:
                    marks.append("est. tokens")
                lines[arm_name + (f" ({', '.join(marks)})" if marks else "")] = arm
        hashes = run.manifest.tasks if run.manifest else {}
        tasks = {task: hashes.get(task, "") for task in distinct(run.table, "task")}
        created, commit = (run.manifest.created, run.manifest.commit or "") if run.manifest else ("", "")
        short_commit = commit[:7] + commit[40:]  # This keeps a final "-dirty".
        points.append(Point(created, name, short_commit, tasks, lines, run))
    if not any(point.lines for point in points):
        raise UsageError(" ".join([f"{folder} holds no run folders or tables with episodes.", *notes[:3]]))
    points.sort(key=lambda point: (point.created, _in_natural_order(point.name)))
    for at in _breaks(points):
        notes.append(f"The tasks changed at {points[at].name}: means before and after it do not compare.")
    return points, notes


def _sources(folder: Path) -> dict[str, Path]:
    """Return the runs in a folder by name: its run folders, its tables, and each report's episodes.csv.

    A report is skipped if the table that it was made from is in the folder too.
    """
    paths, found = sorted(folder.iterdir()), {}
    tables = {path for path in paths if path.is_file() and path.suffix.lower() in SUFFIXES}
    reports_of_tables = {f"{path.stem}-report" for path in tables}
    for path in paths:
        if RunFolder(path).exists() or path in tables:
            found[path.name] = path
        elif (path / "episodes.csv").is_file() and path.name not in reports_of_tables:
            found[path.name] = path / "episodes.csv"
    return found


def _in_natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts run-2 before run-10."""
    return [int(part) if at % 2 else part.lower() for at, part in enumerate(re.split(r"([0-9]+)", name))]


def _breaks(points: list[Point]) -> list[int]:
    """Return the indexes at which the tasks changed.

    Without fingerprints, only the tasks' names are compared.
    """
    breaks, known = [], dict(points[0].tasks)
    for at, point in enumerate(points[1:], 1):
        is_same = point.tasks.keys() == known.keys() and all(
            len({known[task], fingerprint} - {""}) < 2 for task, fingerprint in point.tasks.items()
        )
        if not is_same:
            breaks.append(at)
            known = {}
        known = {task: fingerprint or known.get(task, "") for task, fingerprint in point.tasks.items()}
    return breaks


def which_got_worse(points: list[Point]) -> list[str]:
    """Return sentences that say which runs got worse, by gating each run against the one before it.

    Runs are not compared across a change of tasks. If no step between such changes is a regression, the last
    run is also gated against the first, to catch a slow drift.
    """
    worse, unclear, compared = [], [], 0
    for start, end in pairwise([0, *_breaks(points), len(points)]):
        stretch, found = points[start:end], []
        for before, after in pairwise(stretch):
            gate, compared = _gate(before, after), compared + 1
            if gate and gate.outcome == "regression":
                found.append(
                    f"{after.name} got worse than {before.name}, by the gate's rule. {_reason(gate)}"
                )
            elif not gate or gate.outcome != "pass":
                unclear.append(after.name)
        whole = _gate(stretch[0], stretch[-1]) if len(stretch) > 2 and not found else None
        if whole and whole.outcome == "regression":
            found.append(
                f"No one step shows it, but {stretch[-1].name} is worse than {stretch[0].name}, by the "
                f"gate's rule. {_reason(whole)}"
            )
        worse += found
    if not compared:
        return ["No two runs in a row have the same tasks, so none was tested."]
    doubt = (
        [f"The gate's rule cannot tell whether these got worse: {join_first(unclear)}."] if unclear else []
    )
    return [*worse, *doubt] or ["No run got worse than the one before it, by the gate's rule."]


def _gate(before: Point, after: Point) -> Gate | None:
    """Gate one run against another. Returns None if their arms, models or tasks do not match."""
    try:
        return compare_runs(before.run, after.run, Rule(), with_causes=False)
    except UsageError:
        return None


def _reason(gate: Gate) -> str:
    reasons = [f"In {each.arm}: {each.sentence}" for each in gate.verdicts if each.outcome == "regression"]
    reasons += [
        f"In {each.arm}, {each.metric.replace('_', ' ')} changed by {show_change(each.metric, each.change)}."
        for each in gate.checks
        if each.outcome == "regression"
    ]
    return reasons[0]


def plot(points: list[Point]) -> Figure:
    lines = list(dict.fromkeys(line for point in points for line in point.lines))
    figure, breaks, keys = new_figure(5.4 + 0.1 * len(lines)), _breaks(points), {}
    ticks = range(0, len(points), math.ceil(len(points) / _TICKS))
    for axes, metric in zip(figure.subplots(2, 3, sharex=True).flat, HEADLINE, strict=True):
        for index, line in enumerate(lines):
            marker, colour = "os^D"[index // len(PALETTE) % 4], PALETTE[index % len(PALETTE)]
            # An offset keeps the intervals from overlapping.
            aside = 0.2 * ((index + 0.5) / len(lines) - 0.5)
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
        labels = [shorten(points[at].name, 24) for at in ticks]
        axes.set_xticks(ticks, labels, rotation=45, ha="right", fontsize=8)
        axes.grid(axis="y")
    names = [shorten(line, 64) for line in keys]
    figure.legend(list(keys.values()), names, loc="outside lower center", ncols=2, fontsize=8)
    return figure
