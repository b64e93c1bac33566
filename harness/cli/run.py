"""`bimode run`."""

from datetime import datetime
from pathlib import Path


def run(
    suite: str = "core",
    tasks: str = "",
    arms: str = "heredoc,repl",
    seeds: str | None = None,
    repeats: int = 1,
    agent: str = "replay",
    model: str | None = None,
    base_url: str | None = None,
    command: str | None = None,
    out: Path | None = None,
) -> None:
    """Play a suite through each arm, and report the comparison."""
    from .. import runner
    from ..config import Experiment, Player, parse_seeds
    from ..report import publish

    experiment = Experiment(
        suite=suite,
        tasks=tuple(filter(None, tasks.split(","))),
        arms=tuple(arms.split(",")),
        seeds=parse_seeds(seeds) if seeds else None,
        repeats=repeats,
        players=(Player(agent=agent, model=model, base_url=base_url, command=command),),
    )
    out = out or Path("results") / f"{datetime.now():%Y%m%d-%H%M%S}"
    runner.run(experiment, out)
    publish(out)
