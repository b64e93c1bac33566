"""The `bimode` command. Each subcommand imports what is slow only when it runs."""

import sys

import typer

from bimode.runtime.home import Unavailable
from bimode.tasks import SuiteError

from ..errors import BimodeError, UsageError
from .compare import compare
from .doctor import doctor
from .episode import episode
from .export import export
from .history import history
from .importing import import_
from .mechanism import mechanism
from .plan import plan
from .report import report
from .run import run
from .tasks import tasks

app = typer.Typer(
    help="Measure whether an agent drives a browser better through heredocs or a REPL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


app.command()(run)
app.command()(report)
app.command()(compare)
app.command()(plan)
app.command()(history)
app.command()(tasks)
app.command()(doctor)
app.command()(mechanism)
app.command("import")(import_)
app.command()(export)
app.add_typer(episode, name="episode")


def main() -> None:
    try:
        app()
    except Unavailable as error:
        print(f"bimode: {error}", file=sys.stderr)
        sys.exit(3)
    except (BimodeError, SuiteError) as error:
        print(f"bimode: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, BimodeError) else UsageError.exit_status)
