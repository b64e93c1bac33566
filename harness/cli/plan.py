"""`bimode plan`: how large a fresh run must be, from a pilot."""

import math
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError


def plan(
    pilot: Annotated[Path, typer.Option("--from", help="The pilot: a run folder or a CSV.")],
    effect: Annotated[
        float | None, typer.Option(help="The reduction to detect. Default: 0.2, which is 20% fewer.")
    ] = None,
    budget: Annotated[float | None, typer.Option(help="Dollars to spend: says what they can detect.")] = None,
    power: Annotated[float, typer.Option(help="The chance of detecting the effect if it is there.")] = 0.8,
    metric: Annotated[str | None, typer.Option(help="Default: the pilot's primary metric.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the plans as JSON.")] = False,
) -> None:
    """Say how many pairs and dollars a fresh run needs, or what a budget can detect."""
    if effect is not None and budget is not None:
        raise UsageError("Give --effect or --budget, not both: each is worked out from the other.")
    if effect is not None and not 0 < abs(effect) < 1:
        raise UsageError(f"--effect is a share between 0 and 1, not {effect:g}. For 20% fewer, give 0.2.")
    if budget is not None and not 0 < budget < math.inf:
        raise UsageError("--budget must be a positive number of dollars.")
    if not 0.5 <= power <= 0.999:
        raise UsageError(f"--power must be from 0.5 to 0.999, not {power:g}.")

    from ..analysis.power import plan_run
    from ..analysis.run import load_run
    from ..report.text import print_plans

    run = load_run(pilot, parse_every=None)
    plans = plan_run(
        run, effect=abs(effect or 0.2), budget=budget, power=power, metric=metric, baseline=baseline
    )
    if json:
        print(dumps([entry.model_dump() for entry in plans], indent=1))
    else:
        print_plans(plans, run)
