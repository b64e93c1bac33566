"""`bimode export`: a run's episodes in a format that other tools read."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import BimodeError, UsageError


class Format(StrEnum):
    ATIF = "atif"


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run folder.")],
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="atif is Harbor's trajectory format.")
    ] = Format.ATIF,
    out: Annotated[Path | None, typer.Option(help="Where to write. Default: RUN_DIR/atif.")] = None,
) -> None:
    """Write each episode of a run as a trajectory file."""
    from ..exchange.atif import trajectory
    from ..store import RunFolder, file_stem, write_atomically

    folder, out = RunFolder(run), out or run / format.value
    version = folder.manifest().versions.get("bimode", "unknown")
    if out.resolve() == (run / "episodes").resolve():
        raise UsageError(f"Exporting to {out} would overwrite the episodes. Choose another --out.")
    damaged: list[str] = []
    written = 0
    for episode in folder.episodes(damaged.append):
        text = json.dumps(trajectory(episode, version), indent=1, ensure_ascii=False)
        write_atomically(out / f"{file_stem(episode.key)}.json", text)
        written += 1
    print(f"Trajectories written to {out}: {written}")
    if damaged:
        raise BimodeError("\n".join(["Some episodes were left out.", *damaged]))
