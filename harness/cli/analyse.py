"""The commands that read finished runs: `report`, `plan` and `history`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..terminal import print_grid, say
from .options import Columns, Encoding, ExcludesCache, Units, Values, print_json


def report(
    source: Annotated[Path, typer.Argument(metavar="RUN_DIR|FILE.csv", help="A run folder or a table.")],
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write. Default: the run folder, or FILE-report beside a table."),
    ] = None,
    ladder: Annotated[
        str | None, typer.Option(help="Your own arms in order, with commas, each one change from the next.")
    ] = None,
    columns: Columns = None,
    values: Values = None,
    units: Units = None,
    encoding: Encoding = None,
    input_excludes_cache: ExcludesCache = False,
    json: Annotated[bool, typer.Option("--json", help="Print summary.json in place of the verdict.")] = False,
) -> None:
    """Give a run's verdict, and write its report."""
    from ..analysis.dialect import Dialect

    dialect, rungs = (
        Dialect.from_flags(columns, values, units, encoding, input_excludes_cache),
        ladder.split(",") if ladder else [],
    )
    if json and not out and not source.is_dir():
        from ..analysis.run import load_run
        from ..report.summary import summarise

        print_json(summarise(load_run(source, dialect=dialect), baseline, rungs).model_dump())
        return

    from ..report import write_report
    from ..report.text import print_summary

    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    summary = write_report(source, out, baseline, dialect, rungs)
    if json:
        print_json(summary.model_dump())
    else:
        print_summary(summary, out / "report.html")


def plan(
    pilot: Annotated[Path, typer.Option("--from", help="The pilot: a run folder or a table.")],
    effect: Annotated[
        float | None, typer.Option(help="The reduction to detect. Default: 0.2. With --gate, a rise: 0.3.")
    ] = None,
    budget: Annotated[float | None, typer.Option(help="Dollars to spend: says what they can detect.")] = None,
    power: Annotated[float, typer.Option(help="The chance of detecting the effect if it is there.")] = 0.8,
    metric: Annotated[
        str | None, typer.Option(help="Default: the pilot's primary metric; with --gate, tokens.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Size `bimode gate`, and not a comparison.")] = False,
    threshold: Annotated[float | None, typer.Option(help="With --gate, as the gate's own.")] = None,
    margin: Annotated[float | None, typer.Option(help="With --gate, as the gate's own.")] = None,
    columns: Columns = None,
    values: Values = None,
    units: Units = None,
    encoding: Encoding = None,
    input_excludes_cache: ExcludesCache = False,
    json: Annotated[bool, typer.Option("--json", help="Print the plans as JSON.")] = False,
) -> None:
    """Say how many pairs and dollars a fresh run needs, or what a budget can detect."""
    if not gate and (threshold, margin) != (None, None):
        raise UsageError("--threshold and --margin need --gate.")
    if effect is not None and budget is not None and not gate:
        raise UsageError("Give --effect or --budget, not both: each is worked out from the other.")
    if effect is not None and not 0 < abs(effect) < 1:
        raise UsageError(f"--effect is a share between 0 and 1, not {effect:g}. For 20% fewer, give 0.2.")
    if budget is not None and not 0 < budget < math.inf:
        raise UsageError("--budget must be a positive number of dollars.")
    if not 0.5 <= power <= 0.999:
        raise UsageError(f"--power must be from 0.5 to 0.999, not {power:g}.")

    from ..analysis.dialect import Dialect
    from ..analysis.planning import plan_run
    from ..analysis.run import load_run
    from ..gate.rule import Rule
    from ..gate.sizing import size_gate
    from ..gate.text import print_sizes
    from ..report.text import print_plans

    run = load_run(
        pilot,
        dialect=Dialect.from_flags(columns, values, units, encoding, input_excludes_cache),
    )
    if gate:
        rule = Rule.of(metric=metric, threshold=threshold, margin=margin)
        sizes = size_gate(run, rule, effect=abs(effect or 0.3), power=power, budget=budget, baseline=baseline)
        if json:
            print_json(sizes.model_dump())
        else:
            print_sizes(sizes)
        return
    plans = plan_run(
        run, effect=abs(effect or 0.2), budget=budget, power=power, metric=metric, baseline=baseline
    )
    if json:
        print_json([entry.model_dump() for entry in plans])
    else:
        print_plans(plans, run)


def history(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of run folders or tables.")],
    out: Annotated[Path | None, typer.Option(help="Where to write. Default: DIR.")] = None,
    columns: Columns = None,
    values: Values = None,
    units: Units = None,
    encoding: Encoding = None,
    input_excludes_cache: ExcludesCache = False,
) -> None:
    """Say which of many runs got worse, and plot each arm's metrics over them, oldest first."""
    from ..analysis.dialect import Dialect
    from ..gate.history import write_history

    dialect = Dialect.from_flags(columns, values, units, encoding, input_excludes_cache)
    verdicts, table, notes = write_history(folder, out or folder, dialect)
    for verdict in verdicts:
        say(verdict, "bold")
    print_grid(table)
    for note in notes:
        say(note, "yellow")
    say(f"History: {(out or folder) / 'history.html'}")
