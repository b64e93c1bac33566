"""The commands that fail on a regression: `compare` gates two finished runs, and `gate` plays its own."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from bimode.base.errors import BimodeError, UsageError

from ..terminal import note
from .options import (
    AllowHost,
    AllowRead,
    Columns,
    Encoding,
    ExcludesCache,
    NoSandbox,
    Units,
    Values,
    print_json,
    sandbox_flags,
)

if TYPE_CHECKING:
    from ..gate.result import Gate

_STATUS = {"pass": 0, "regression": 1, "cannot tell": 3}
Threshold = Annotated[float, typer.Option(min=0, max=1, help="How much worse is too much: 0.10 is 10%.")]
Margin = Annotated[
    float | None, typer.Option(min=0, max=1, help="Pass once a rise this large is ruled out. Default: 0.25.")
]
MinSuccess = Annotated[
    float | None, typer.Option(min=0, max=1, help="Fail if the new success rate is under this: 0.9.")
]
Inconclusive = Annotated[
    bool, typer.Option("--allow-inconclusive", help="Exit with 0 when it only lacks the pairs to tell.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print the result for a pull request.")]


def compare(
    base: Annotated[Path, typer.Argument(help="A run folder or a table.")],
    new: Annotated[
        Path, typer.Argument(help="The run to gate. The same as BASE to compare two of its arms.")
    ],
    metric: Annotated[
        str | None, typer.Option(help="Default: tokens if they are the provider's, else the primary metric.")
    ] = None,
    threshold: Threshold = 0.10,
    margin: Margin = None,
    min_success: MinSuccess = None,
    time: Annotated[bool, typer.Option("--time", help="Gate time as well.")] = False,
    allow_inconclusive: Inconclusive = False,
    base_arm: Annotated[str | None, typer.Option(help="Gate only this arm of BASE.")] = None,
    new_arm: Annotated[str | None, typer.Option(help="The arm of NEW that faces --base-arm.")] = None,
    columns: Columns = None,
    values: Values = None,
    units: Units = None,
    encoding: Encoding = None,
    input_excludes_cache: ExcludesCache = False,
    json: Json = False,
    markdown: Markdown = False,
) -> None:
    """Fail if NEW is worse than BASE. Exit status: 0 pass, 1 regression, 2 usage, 3 cannot tell."""
    from ..analysis.loading import load_both
    from ..gate.compare import compare_runs
    from ..gate.settings import Rule
    from ..spreadsheet.dialect import Dialect

    _refuse_two_formats(json, markdown)
    if new_arm and not base_arm:
        raise UsageError("--new-arm needs --base-arm: name the arm that it is compared with.")
    rule = Rule.of(metric=metric, threshold=threshold, margin=margin, min_success=min_success)
    arms = (base_arm, new_arm or base_arm) if base_arm else None
    runs = load_both((base, new), Dialect.from_flags(columns, values, units, encoding, input_excludes_cache))
    _finish(compare_runs(*runs, rule, time=time, arms=arms), json, markdown, allow_inconclusive)


def gate(
    config: Annotated[Path, typer.Argument(metavar="EXPERIMENT.toml", help="Its size is the most to play.")],
    base_arm: Annotated[str, typer.Option(help="The arm as it is now.")],
    new_arm: Annotated[str, typer.Option(help="The arm with the change.")],
    metric: Annotated[str, typer.Option(help="The one metric to gate. Success is guarded too.")] = "tokens",
    threshold: Threshold = 0.10,
    margin: Margin = None,
    min_success: MinSuccess = None,
    allow_inconclusive: Inconclusive = False,
    max_cost: Annotated[
        float | None, typer.Option(help="Start nothing that would spend more dollars.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Episodes at once. Default: 1.")] = None,
    out: Annotated[str | None, typer.Option(help="The run folder; the same one resumes.")] = None,
    allow_read: AllowRead = None,
    allow_host: AllowHost = None,
    no_sandbox: NoSandbox = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the stages and briefs; play nothing.")
    ] = False,
    json: Json = False,
    markdown: Markdown = False,
) -> None:
    """Play two arms in stages until it is clear whether the new one is worse. Exit statuses are compare's."""
    from ..experiment.reading import read_experiment
    from ..gate.settings import Rule
    from ..scheduler.execution import execute
    from ..scheduler.gate_schedule import GateSchedule

    _refuse_two_formats(json, markdown)
    rule = Rule.of(metric=metric, threshold=threshold, margin=margin, min_success=min_success)
    flags = {"arms": [base_arm, new_arm], "baseline": base_arm, "primary_metric": metric}
    flags |= sandbox_flags(allow_read, allow_host, no_sandbox)
    schedule = GateSchedule(
        read_experiment(config, flags | {"max_cost": max_cost, "jobs": jobs, "out": out}), rule
    )
    try:
        status = execute(schedule, dry_run, schedule.conclude)
    except UsageError:
        raise
    except BimodeError as error:  # Its exit status, 1, would be taken for a regression.
        status = 0
        try:
            schedule.conclude_stopped(str(error))
        except BimodeError as unwritten:
            note(f"bimode: {unwritten}")
    if status or not schedule.gate:
        raise typer.Exit(status)
    if (page := schedule.experiment.out / "report.html").exists():
        note(f"Report: {page}")
    _finish(schedule.gate, json, markdown, allow_inconclusive)


def _refuse_two_formats(json: bool, markdown: bool) -> None:
    if json and markdown:
        raise UsageError("Give --json or --markdown, not both.")


def _finish(found: "Gate", json: bool, markdown: bool, allow_inconclusive: bool) -> NoReturn:
    from ..gate.text import print_gate, render_markdown

    if json:
        print_json(found.model_dump())
    elif markdown:
        print(render_markdown(found), end="")
    else:
        print_gate(found)
    if allow_inconclusive and found.only_lacks_pairs:
        raise typer.Exit(0)
    if allow_inconclusive and found.outcome == "cannot tell":
        note("--allow-inconclusive does not apply: something is missing, or points to a regression.")
    raise typer.Exit(_STATUS[found.outcome])
