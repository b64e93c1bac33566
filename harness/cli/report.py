"""`bimode report`: the verdict and the report for a run folder or a CSV."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    source: Annotated[Path, typer.Argument(metavar="RUN_DIR|FILE.csv", help="A run folder or a CSV.")],
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write. Default: the run folder, or FILE-report beside a CSV."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print summary.json in place of the verdict.")] = False,
) -> None:
    """Give a run's verdict, and write its report."""
    if json and not out and not source.is_dir():
        from ..analysis.run import load_run
        from ..analysis.summary import summarise

        print(summarise(load_run(source), baseline).model_dump_json(indent=1))
        return

    from ..report import write_report
    from ..report.text import print_summary

    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    summary = write_report(source, out, baseline)
    if json:
        print(summary.model_dump_json(indent=1))
    else:
        print_summary(summary, out / "report.html")
