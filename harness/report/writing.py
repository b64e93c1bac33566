"""Write all of a report's files: the page, the summaries, the CSV and the figures."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..analysis.loading import load_run
from ..metrics import LABELS
from ..spreadsheet.dialect import Dialect
from ..spreadsheet.table import write_csv
from . import causes, phrases, tables, waste
from .addresses import view_address
from .canvas import render_page
from .figures import draw_figures
from .folder import write_files
from .summary import Summary, summarise
from .text import print_summary, render_markdown
from .transcripts import Transcripts


def publish(run_dir: Path, baseline: str | None = None) -> None:
    """Write a run's report into its own folder, and print the summary."""
    print_summary(write_report(run_dir, run_dir, baseline), run_dir / "report.html")


def write_report(
    source: Path,
    out: Path,
    baseline: str | None = None,
    dialect: Dialect | None = None,
    ladder: Sequence[str] = (),
) -> Summary:
    """Write episodes.csv, summary.json, summary.md, report.html and figures/ for a run folder or a table."""

    transcripts = Transcripts(sum(1 for _ in source.glob("episodes/*.json")))
    run = load_run(source, transcripts.add, explain=True, dialect=dialect)
    summary = summarise(run, baseline, ladder)
    pictures = draw_figures(run, summary)
    parts: dict[str, object] = {
        "run": run,
        "summary": summary,
        "pictures": pictures,
        "transcripts": transcripts,
    }
    parts |= {
        "tables": tables,
        "causes": causes,
        "phrases": phrases,
        "waste_words": waste,
        "view_address": view_address,
    }
    parts["episodes_folder"] = Path(os.path.relpath(source.resolve() / "episodes", out.resolve())).as_posix()
    files: dict[str, str | bytes] = {
        "summary.md": render_markdown(summary),
        "report.html": render_page("report.html", primary=LABELS[summary.primary_metric], **parts),
    }
    # A table that is the input may hold columns that we do not read, so it is never rewritten.
    if source.resolve() != (out / "episodes.csv").resolve():
        files["episodes.csv"] = write_csv(run.table)
    for name, picture in pictures.items():
        files |= {f"figures/{name}.svg": picture.svg, f"figures/{name}.png": picture.png}
    summary.files = sorted(files)
    write_files(source, out, summary, files)
    return summary
