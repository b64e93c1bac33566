"""Turn a run into the files and the terminal output that people read."""

from collections.abc import Sequence
from pathlib import Path

from ..analysis.headings import Headings
from ..analysis.metrics import LABELS
from ..analysis.run import load_run
from ..analysis.sheet import write_csv
from ..analysis.summary import Summary, summarise
from ..storage.files import write_atomically
from . import tables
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
    headings: Headings | None = None,
    ladder: Sequence[str] = (),
) -> Summary:
    """Write episodes.csv, summary.json, summary.md, report.html and figures/ for a run folder or a CSV."""
    # Matplotlib is slow to import, and the commands that only print share this package.
    from .canvas import render_page
    from .figures import FIGURE_NAMES, draw_figures

    size = sum(1 for _ in source.glob("episodes/*.json"))
    transcripts, parse_every = Transcripts(size), 1 + size // MAX_PARSED
    run = load_run(source, transcripts.add, parse_every=parse_every, headings=headings)
    summary = summarise(run, baseline, ladder)
    if parse_every > 1:
        summary.provenance.append(f"Code shape comes from a sample: about one pair in {parse_every}.")
    table = out / "episodes.csv"
    # A CSV that is the input may hold columns that we do not read, so it is never rewritten.
    if source.is_dir() or not table.exists() or not table.samefile(source):
        write_atomically(table, write_csv(run.table))
    write_atomically(out / "summary.json", summary.model_dump_json(indent=1) + "\n")
    write_atomically(out / "summary.md", render_markdown(summary))
    pictures = draw_figures(run, summary)
    for name in FIGURE_NAMES:
        for suffix in ("svg", "png"):
            path = out / "figures" / f"{name}.{suffix}"
            if name in pictures:
                write_atomically(path, getattr(pictures[name], suffix))
            else:
                path.unlink(missing_ok=True)
    parts = {"run": run, "summary": summary, "pictures": pictures, "transcripts": transcripts}
    page = render_page("report.html", tables=tables, primary=LABELS[summary.primary_metric], **parts)
    write_atomically(out / "report.html", page)
    return summary
