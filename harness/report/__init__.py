"""Turn a run into the files and the terminal output that people read."""

from collections.abc import Sequence
from pathlib import Path

from ..analysis.dialect import Dialect
from ..analysis.metrics import LABELS
from ..analysis.run import load_run
from ..analysis.sheet import write_csv
from . import tables
from .folder import write_files
from .summary import Summary, summarise
from .text import print_summary, render_markdown
from .transcripts import Transcripts

__all__ = ["publish", "write_report"]

MAX_PARSED = 2000
"""Parsing is the slowest step, and the shares that it gives have settled by this many episodes."""


def publish(run_dir: Path, baseline: str | None = None) -> None:
    """Write a run's derived files into its folder, and print the verdict and one table."""
    print_summary(write_report(run_dir, run_dir, baseline), run_dir / "report.html")


def write_report(
    source: Path,
    out: Path,
    baseline: str | None = None,
    dialect: Dialect | None = None,
    ladder: Sequence[str] = (),
) -> Summary:
    """Write episodes.csv, summary.json, summary.md, report.html and figures/ for a run folder or a table."""
    # Matplotlib is slow to import, and the commands that only print share this package.
    from .canvas import render_page
    from .figures import draw_figures

    size = sum(1 for _ in source.glob("episodes/*.json"))
    transcripts, parse_every = Transcripts(size), 1 + size // MAX_PARSED
    run = load_run(source, transcripts.add, parse_every=parse_every, dialect=dialect)
    summary = summarise(run, baseline, ladder)
    if parse_every > 1:
        summary.provenance.append(f"Code shape comes from a sample: about one pair in {parse_every}.")
    pictures = draw_figures(run, summary)
    parts = {"run": run, "summary": summary, "pictures": pictures, "transcripts": transcripts}
    files: dict[str, str | bytes] = {
        "summary.md": render_markdown(summary),
        "report.html": render_page(
            "report.html", tables=tables, primary=LABELS[summary.primary_metric], **parts
        ),
    }
    # A table that is the input may hold columns that we do not read, so it is never rewritten.
    if source.resolve() != (out / "episodes.csv").resolve():
        files["episodes.csv"] = write_csv(run.table)
    for name, picture in pictures.items():
        files |= {f"figures/{name}.svg": picture.svg, f"figures/{name}.png": picture.png}
    summary.files = sorted(files)
    write_files(source, out, summary, files)
    return summary
