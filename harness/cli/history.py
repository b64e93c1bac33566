"""`bimode history`: the metrics over many runs."""

from pathlib import Path
from typing import Annotated

import typer


def history(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of run folders or CSVs.")],
    out: Annotated[Path | None, typer.Option(help="Where to write. Default: DIR.")] = None,
) -> None:
    """Plot each arm's metrics over many runs, oldest first."""
    from ..report.history import write_history
    from ..report.text import print_grid, say

    table, notes = write_history(folder, out or folder)
    print_grid(table)
    for note in notes:
        say(note, "yellow")
    say(f"History: {(out or folder) / 'history.html'}")
