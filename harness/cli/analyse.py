"""The commands that read finished runs: `report`, `plan` and `history`."""

from pathlib import Path
from typing import Annotated

import typer

from bimode.base.errors import UsageError

from ..terminal import print_table, say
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
    from ..spreadsheet.dialect import Dialect

    dialect = Dialect.from_flags(columns, values, units, encoding, input_excludes_cache)
    arms = ladder.split(",") if ladder else []
    if json and not out and not source.is_dir():
        from ..analysis.loading import load_run
        from ..report.summary import summarise

        print_json(summarise(load_run(source, dialect=dialect), baseline, arms).model_dump())
        return

    from ..report.text import print_summary
    from ..report.writing import write_report

    out = out or (source if source.is_dir() else source.with_name(f"{source.stem}-report"))
    summary = write_report(source, out, baseline, dialect, arms)
    if json:
        print_json(summary.model_dump())
    else:
        print_summary(summary, out / "report.html")


def plan(
    pilot: Annotated[Path, typer.Option("--from", help="The pilot: a run folder or a table.")],
    effect: Annotated[
        float | None,
        typer.Option(
            min=-0.999, max=0.999, help="The reduction to detect. Default: 0.2. With --gate, a rise: 0.3."
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(min=0, help="Dollars to spend: says what they can detect.")
    ] = None,
    power: Annotated[
        float, typer.Option(min=0.5, max=0.999, help="The chance of detecting the effect if it is there.")
    ] = 0.8,
    metric: Annotated[
        str | None, typer.Option(help="Default: the pilot's primary metric; with --gate, tokens.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The arm that the others are compared with.")] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Size `bimode gate`, and not a comparison.")] = False,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --gate, as the gate's own.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --gate, as the gate's own.")
    ] = None,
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
    if effect == 0:
        raise UsageError("--effect cannot be 0. For 20% fewer, give 0.2.")

    from ..analysis.loading import load_run
    from ..gate.settings import Rule
    from ..gate.sizing import size_gate
    from ..gate.text import print_sizes
    from ..report.plan import plan_run
    from ..report.text import print_plans
    from ..spreadsheet.dialect import Dialect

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
    from ..gate.history import write_history
    from ..spreadsheet.dialect import Dialect

    dialect = Dialect.from_flags(columns, values, units, encoding, input_excludes_cache)
    verdicts, table, notes = write_history(folder, out or folder, dialect)
    for verdict in verdicts:
        say(verdict, "bold")
    print_table(table)
    for note in notes:
        say(note, "yellow")
    say(f"History: {(out or folder) / 'history.html'}")
