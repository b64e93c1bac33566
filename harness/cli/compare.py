"""`bimode compare`: the regression gate, with an exit status for CI."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError

_STATUS = {"pass": 0, "regression": 1, "cannot tell": 3}


def compare(
    base: Annotated[Path, typer.Argument(help="A run folder or a CSV.")],
    new: Annotated[
        Path, typer.Argument(help="The run to judge. The same as BASE to compare two of its arms.")
    ],
    threshold: Annotated[float, typer.Option(help="How much worse is too much: 0.10 is 10%.")] = 0.10,
    time: Annotated[bool, typer.Option("--time", help="Also gate time.")] = False,
    allow_inconclusive: Annotated[
        bool, typer.Option("--allow-inconclusive", help="Exit with 0 when it cannot tell.")
    ] = False,
    base_arm: Annotated[str | None, typer.Option(help="Gate only this arm of BASE.")] = None,
    new_arm: Annotated[str | None, typer.Option(help="The arm of NEW that faces --base-arm.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Fail if NEW is worse than BASE. Exit status: 0 pass, 1 regression, 2 usage, 3 cannot tell."""
    if not 0 <= threshold <= 1:
        raise UsageError(f"--threshold is a share from 0 to 1, not {threshold:g}. For 10%, give 0.10.")
    if new_arm and not base_arm:
        raise UsageError("--new-arm needs --base-arm: name the arm that it is compared with.")

    from ..analysis.gate import run_gate
    from ..analysis.run import load_run
    from ..report.text import print_gate

    arms = (base_arm, new_arm or base_arm) if base_arm else None
    gate = run_gate(
        load_run(base, parse_every=None), load_run(new, parse_every=None), threshold, time=time, arms=arms
    )
    if json:
        print(gate.model_dump_json(indent=1))
    else:
        print_gate(gate)
    raise typer.Exit(0 if allow_inconclusive and gate.outcome == "cannot tell" else _STATUS[gate.outcome])
