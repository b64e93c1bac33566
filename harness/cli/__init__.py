"""The `bimode` command. Subcommands import slow modules only when they run, so that it starts quickly."""

import sys
from typing import Annotated

import typer

from bimode.base.errors import BimodeError
from bimode.runtime import VERSION
from bimode.runtime.home import Unavailable

from ..terminal import note
from .analyse import history, plan, report
from .doctor import doctor
from .episode import episode
from .gate import compare, gate
from .logs import export, import_
from .run import mechanism, run
from .tasks import tasks

app = typer.Typer(
    help="Measure whether an agent drives a browser better through heredocs or a REPL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bimode {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for _command in (run, report, compare, gate, plan, history, tasks, doctor, mechanism):
    app.command()(_command)
app.command("import")(import_)
app.command()(export)
app.add_typer(episode, name="episode")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Unavailable as error:
        note(f"bimode: {error}")
        sys.exit(3)
    except BimodeError as error:
        note(f"bimode: {error}")
        sys.exit(error.exit_status)
