"""`bimode import` and `bimode export`: move episodes between bimode and other programs' log formats."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bimode.base.errors import BimodeError, UsageError

from ..terminal import say


def import_(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Codex or Claude Code logs, or ATIF files.")
    ],
    out: Annotated[Path, typer.Option(help="The run folder. It is made, or added to.")],
    task: Annotated[str, typer.Option(help="The task that they played. bimode's own export names it.")] = "",
    arm: Annotated[str, typer.Option(help="Their arm. bimode's own export names it.")] = "",
    seed: Annotated[int | None, typer.Option(help="The task's seed, if it has one.")] = None,
    passed: Annotated[
        bool | None, typer.Option("--passed/--failed", help="How they ended. Default: unknown.")
    ] = None,
) -> None:
    """Add agents' own logs to a run folder, one episode a file."""
    from ..logs.importer import import_logs
    from ..providers.prices import Prices
    from ..record import Key

    added = import_logs(files, Key(task.strip(), seed, 1, arm.strip()), out, Prices({}), passed)
    for episode in added:
        figures = episode.model_dump(include={"model_calls", "tool_calls", "tokens", "cached_tokens"})
        counts = ", ".join(
            f"{name} {'unknown' if value is None else value}" for name, value in figures.items()
        )
        say(f"{episode.task} {episode.arm} repeat {episode.repeat} ({episode.agent}): {counts}")

    from ..report.writing import write_report

    write_report(out, out, None)
    say(f"Added {len(added)} of {len(files)}. Report: {out / 'report.html'}")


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
    from ..logs.atif import trajectory
    from ..storage.files import write_atomically
    from ..storage.folder import RunFolder, file_stem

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
    say(f"Trajectories written to {out}: {written}")
    if damaged:
        raise BimodeError("\n".join(["Some episodes were left out.", *damaged]))
