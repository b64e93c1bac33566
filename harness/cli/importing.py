"""`bimode import`: add logs that Codex or Claude Code wrote to a run folder."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError


def import_(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Codex rollouts or Claude Code stream-json logs.")
    ],
    task: Annotated[str, typer.Option(help="The name of the task that they played.")],
    arm: Annotated[str, typer.Option(help="The name of their arm.")],
    out: Annotated[Path, typer.Option(help="The run folder. It is made, or added to.")],
    seed: Annotated[int | None, typer.Option(help="The task's seed, if it has one.")] = None,
    passed: Annotated[
        bool | None, typer.Option("--passed/--failed", help="How they ended. Default: unknown.")
    ] = None,
) -> None:
    """Add agents' own logs to a run folder, one episode a file."""
    from ..exchange.importer import import_logs
    from ..prices import Prices
    from ..record import Key

    if not (task.strip() and arm.strip()):
        raise UsageError("--task and --arm each need a name.")
    added = import_logs(files, Key(task.strip(), seed, 1, arm.strip()), out, Prices({}), passed)
    for episode in added:
        figures = episode.model_dump(include={"model_calls", "tool_calls", "tokens", "cached_tokens"})
        told = ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in figures.items())
        print(f"{episode.task} {episode.arm} repeat {episode.repeat} ({episode.agent}): {told}")

    from ..report import write_report

    write_report(out, out, None)
    print(f"Added {len(added)} of {len(files)}. Report: {out / 'report.html'}")
