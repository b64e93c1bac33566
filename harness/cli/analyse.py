"""The commands that read finished runs: `report`, `compare`, `plan` and `history`."""

import math
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..terminal import print_grid, say

_STATUS = {"pass": 0, "regression": 1, "cannot tell": 3}
_Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=THEIRS", help="A CSV's own heading for a column. Repeatable."),
]


def _print_json(data: object) -> None:
    """In ASCII, since a name may hold characters that a terminal would act on."""
    print(dumps(data, indent=1))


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
    columns: _Columns = None,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Fail if NEW is worse than BASE. Exit status: 0 pass, 1 regression, 2 usage, 3 cannot tell."""
    if not 0 <= threshold <= 1:
        raise UsageError(f"--threshold is a share from 0 to 1, not {threshold:g}. For 10%, give 0.10.")
    if new_arm and not base_arm:
        raise UsageError("--new-arm needs --base-arm: name the arm that it is compared with.")

    from ..analysis.gate import run_gate
    from ..analysis.headings import parse_headings
    from ..analysis.run import load_both
    from ..report.text import print_gate

    arms = (base_arm, new_arm or base_arm) if base_arm else None
    gate = run_gate(*load_both((base, new), parse_headings(columns or ())), threshold, time=time, arms=arms)
    if json:
        _print_json(gate.model_dump())
    else:
        print_gate(gate)
    # An arm that was never really played is broken, which is more than a want of data.
    excused = allow_inconclusive and gate.outcome == "cannot tell" and not gate.diagnoses
    raise typer.Exit(0 if excused else _STATUS[gate.outcome])


def report(
    source: Annotated[Path, typer.Argument(metavar="RUN_DIR|FILE.csv", help="A run folder or a CSV.")],
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write. Default: the run folder, or FILE-report beside a CSV."),
    ] = None,
    columns: _Columns = None,
    json: Annotated[bool, typer.Option("--json", help="Print summary.json in place of the verdict.")] = False,
) -> None:
    """Give a run's verdict, and write its report."""
    from ..analysis.headings import parse_headings

    headings = parse_headings(columns or ())
    if json and not out and not source.is_dir():
        from ..analysis.run import load_run
        from ..analysis.summary import summarise

        _print_json(summarise(load_run(source, headings=headings), baseline).model_dump())
        return

    from ..report import write_report
    from ..report.text import print_summary

    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    summary = write_report(source, out, baseline, headings)
    if json:
        _print_json(summary.model_dump())
    else:
        print_summary(summary, out / "report.html")


def plan(
    pilot: Annotated[Path, typer.Option("--from", help="The pilot: a run folder or a CSV.")],
    effect: Annotated[
        float | None, typer.Option(help="The reduction to detect. Default: 0.2, which is 20% fewer.")
    ] = None,
    budget: Annotated[float | None, typer.Option(help="Dollars to spend: says what they can detect.")] = None,
    power: Annotated[float, typer.Option(help="The chance of detecting the effect if it is there.")] = 0.8,
    metric: Annotated[str | None, typer.Option(help="Default: the pilot's primary metric.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    columns: _Columns = None,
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

    from ..analysis.headings import parse_headings
    from ..analysis.power import plan_run
    from ..analysis.run import load_run
    from ..report.text import print_plans

    run = load_run(pilot, parse_every=None, headings=parse_headings(columns or ()))
    plans = plan_run(
        run, effect=abs(effect or 0.2), budget=budget, power=power, metric=metric, baseline=baseline
    )
    if json:
        _print_json([entry.model_dump() for entry in plans])
    else:
        print_plans(plans, run)


def history(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of run folders or CSVs.")],
    out: Annotated[Path | None, typer.Option(help="Where to write. Default: DIR.")] = None,
) -> None:
    """Plot each arm's metrics over many runs, oldest first."""
    from ..report.history import write_history

    table, notes = write_history(folder, out or folder)
    print_grid(table)
    for note in notes:
        say(note, "yellow")
    say(f"History: {(out or folder) / 'history.html'}")
