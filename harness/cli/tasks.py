"""`bimode tasks`: list suites and tasks, open a task's site for a person, or try a suite without a model."""

import json
import tempfile
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from bimode.base.errors import BimodeError, UsageError
from bimode.runtime.home import Unavailable
from bimode.tasks import SetupError, Task
from bimode.tasks.suites import BUNDLED, load_suite, sample, select, suite_names, unmet_needs

from ..terminal import TextTable, print_table, printable, say
from .options import AllowHost, AllowRead, NoSandbox, sandbox_flags

DEFAULT_SUITE = "core"


def tasks(
    suite: Annotated[str | None, typer.Argument(help="A suite's name, file or folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list, one object a task.")] = False,
    level: Annotated[
        str | None, typer.Option(help="Where the suite has levels, such as easy or hard.")
    ] = None,
    names: Annotated[str, typer.Option("--tasks", help="Only these tasks, separated by commas.")] = "",
    size: Annotated[
        int | None, typer.Option("--sample", min=1, help="Only a random sample of this many of them.")
    ] = None,
    sample_seed: Annotated[int, typer.Option(help="Which sample.")] = 0,
    check: Annotated[
        bool, typer.Option("--check", help="Try each task in the browser, with no model.")
    ] = False,
    to_open: Annotated[
        str | None, typer.Option("--open", metavar="TASK", help="Serve this task's site and open it.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed for --open and --check.")] = 1,
    allow_read: AllowRead = None,
    allow_host: AllowHost = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """List the suites or one suite's tasks, open a task's site, or check a suite."""
    if to_open is not None and (check or as_json):
        raise UsageError("--open goes with neither --check nor --json. Leave one out.")
    chosen = select(load_suite(suite or DEFAULT_SUITE, level), [to_open] if to_open else names.split(","))
    chosen = sample(chosen, size, sample_seed)
    if to_open:
        _open(chosen[0], seed)
    elif check:
        try:
            _check(
                chosen, seed, as_json, {"suite": suite, **sandbox_flags(allow_read, allow_host, no_sandbox)}
            )
        except Unavailable as error:
            raise BimodeError(str(error)) from error
    elif as_json:
        print(json.dumps([_describe(task, suite or DEFAULT_SUITE) for task in chosen], indent=2))
    else:
        if suite is None:
            print("Suites (see one with `bimode tasks SUITE`):")
            print_table(
                TextTable(
                    [], [[name, BUNDLED.get(name, "From an installed package")] for name in suite_names()]
                )
            )
            print()
        say(f"Tasks of {suite or DEFAULT_SUITE}:")
        print_table(TextTable([], [[task.name, _summary(task)] for task in chosen]))


def _describe(task: Task, suite: str) -> dict[str, object]:
    return {
        "name": task.name,
        "suite": suite,
        "description": task.description,
        "seeded": task.seeded,
        "exclusive": task.exclusive,
        "needs_network": task.needs_network,
        "unmet_need": unmet_needs([task]).get(task.name),
    }


def _summary(task: Task) -> str:
    remarks = ["[network]"] if task.needs_network else []
    remarks += [f"[needs {need}]" for need in unmet_needs([task]).values()]
    return " ".join([task.description, *remarks])


def _open(task: Task, seed: int) -> None:
    try:
        with (
            task.setup(seed if task.seeded else None) as instance,
            tempfile.TemporaryDirectory(prefix="bimode-task-") as folder,
            suppress(KeyboardInterrupt),
        ):
            print(printable(f"{instance.prompt}\n"))
            for name, content in instance.files.items():
                Path(folder, name).write_bytes(content)
                print(f"File: {Path(folder, name)}")
            print(f"Site: {instance.start_url}\nPress Ctrl-C to stop.", flush=True)
            webbrowser.open(instance.start_url)
            threading.Event().wait()
    except SetupError as error:
        raise BimodeError(str(error)) from error


def _check(chosen: Sequence[Task], seed: int, as_json: bool, flags: dict[str, object]) -> None:
    from ..experiment.reading import read_experiment
    from .task_check import try_task

    experiment, reports = read_experiment(None, flags | {"agent": "reference"}), []
    for task in chosen:
        results = try_task(task, seed if task.seeded else None, experiment)
        ok = all(result.passed for result in results)
        reports.append({"name": task.name, "ok": ok, "findings": [vars(each) for each in results]})
        if not as_json:
            say(task.name)
            for each in results:
                first, *rest = each.detail.splitlines() or [""]
                say(f"  {'ok  ' if each.passed else 'FAIL'}  {each.name}: {first}")
                for line in rest:
                    print(printable(f"        {line}"))
    if as_json:
        print(json.dumps(reports, indent=2))
    if failed := [str(report["name"]) for report in reports if not report["ok"]]:
        raise BimodeError(f"{len(failed)} of {len(reports)} tasks did not pass: {', '.join(failed)}.")
