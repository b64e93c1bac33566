"""`bimode episode`: an agent that bimode does not start plays one episode."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bimode.tasks.text import decode

from ..agents.external.ticket import Ticket
from ..episode.tool_client import MAX_REQUEST_BYTES
from ..errors import UsageError
from ..terminal import printable
from .options import AllowHost, AllowRead, NoSandbox, sandbox_flags

if TYPE_CHECKING:
    from ..running.plan import Plan

episode = typer.Typer(
    help="Let an agent that bimode does not start play one episode.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Id = Annotated[str, typer.Argument(metavar="ID", help="The id that `start` gave.")]
File = Annotated[
    Path | None,
    typer.Argument(metavar="[CONFIG.toml]", help="An experiment file, for its suite, arms and budget."),
]


@episode.command()
def plan(
    config: File = None,
    out: Annotated[str | None, typer.Option(help="The run folder to plan.")] = None,
    suite: Annotated[str | None, typer.Option(help="A suite's name or path. Default: core.")] = None,
    arms: Annotated[str | None, typer.Option(help="Arms, with commas. Default: heredoc,repl.")] = None,
    seeds: Annotated[str | None, typer.Option(help="Such as 1-5. Default: 1.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that will play.")] = None,
) -> None:
    """Fix a study's episodes before it starts, and print their shuffled order: task, seed and arm.

    Until the first is played, planning again adds to the plan.
    """
    from ..running.study import plan_study

    for key in plan_study(_plan(config, suite=suite, arms=arms, seeds=seeds, model=model, out=out)):
        print(key.task, 1 if key.seed is None else key.seed, key.arm)


@episode.command()
def start(
    task: Annotated[str, typer.Option(help="The task's name.")],
    config: File = None,
    arm: Annotated[str, typer.Option(help="The arm's name.")] = "heredoc",
    seed: Annotated[int, typer.Option(min=0)] = 1,
    suite: Annotated[str | None, typer.Option(help="A suite's name or path. Default: core.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that will play, for the record.")] = None,
    out: Annotated[str | None, typer.Option(help="The run folder. Default: results/relayed.")] = None,
    idle: Annotated[float, typer.Option(min=1, help="Abandon it after this many idle seconds.")] = 900,
    hold: Annotated[bool, typer.Option("--hold", help="Print only the id; `brief` then begins it.")] = False,
    allow_read: AllowRead = None,
    allow_host: AllowHost = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Set up an episode and print its brief, which ends with the commands to play it."""
    from ..episode.access import missing_sandbox
    from ..running.study import check_can_grow

    flags = {"tasks": [task], "arms": [arm], "seeds": seed, "repeats": 1, "model": model, "out": out}
    one = _plan(config, suite=suite, **flags, **sandbox_flags(allow_read, allow_host, no_sandbox))
    if problem := missing_sandbox(one.experiment, one.experiment.players[0]):
        raise UsageError(problem)
    check_can_grow(one)
    settings, folder = one.experiment.model_dump(), one.experiment.out.resolve()
    ticket = Ticket(key=one.keys[0], experiment=settings, out=folder, idle_s=idle)
    ticket.post("ticket", ticket.model_dump(mode="json"))
    if hold:
        print(ticket.id)
    else:
        brief(ticket.id)


@episode.command()
def brief(id: Id) -> None:
    """Print the brief. For a held episode, this sets it up and starts its clock."""
    ticket = Ticket.find(id)
    if not ticket.begun:
        ticket.begin()
    print(printable(ticket.ask()))


@episode.command()
def call(
    id: Id, tool: str, arguments: Annotated[str, typer.Argument(help="JSON; - is stdin.")] = "-"
) -> None:
    """Make one tool call, and print its output."""
    print(printable(Ticket.find(id).ask({"name": tool, "arguments": _given(arguments)})).removesuffix("\n"))


@episode.command(context_settings={"ignore_unknown_options": True})  # An answer may be a negative number.
def answer(id: Id, text: Annotated[str, typer.Argument(help="The answer; - is stdin.")] = "-") -> None:
    """Give the answer. The episode is graded, stored and cleared away."""
    print(Ticket.find(id).ask(ending={"answer": _given(text).strip()}))


@episode.command()
def abandon(id: Id) -> None:
    """End an episode without an answer. Once it has made a call, it counts as a failure."""
    ticket = Ticket.find(id)
    if ticket.begun:
        print(ticket.ask(ending={"abandon": ""}))
    ticket.discard()


def _plan(config: Path | None, **flags: object) -> "Plan":
    from ..experiment.reading import read_experiment
    from ..running.plan import Plan

    return Plan(read_experiment(config, flags | {"agent": "relay"}, Path("results/relayed")))


def _given(text: str) -> str:
    if text != "-":
        return text
    if sys.stdin.isatty():
        raise UsageError("Give the text as the last argument, or on stdin.")
    return decode(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1), "replace")
