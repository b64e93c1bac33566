"""`bimode episode`: an agent that bimode does not start plays one episode."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError

episode = typer.Typer(
    help="Let an agent that bimode does not start play one episode.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Id = Annotated[str, typer.Argument(metavar="ID", help="The id that `start` gave.")]


@episode.command()
def plan(
    out: Annotated[Path, typer.Option(help="The run folder to plan.")],
    suite: Annotated[str, typer.Option(help="A suite's name or path.")] = "core",
    arms: Annotated[str, typer.Option(help="Arms, with commas between.")] = "heredoc,repl",
    seeds: Annotated[str, typer.Option(help="Such as 1-5.")] = "1",
    model: Annotated[str | None, typer.Option(help="The model that will play.")] = None,
) -> None:
    """Fix a study's episodes before it starts, and print their shuffled order: task, seed and arm.

    Until the first is played, planning again adds to the plan.
    """
    from ..config import Experiment, Player, parse_seeds
    from ..relay.study import plan_study

    names = tuple(arm.strip() for arm in arms.split(","))
    player = Player(agent="relay", model=model)
    for key in plan_study(
        out, Experiment(suite=suite, arms=names, seeds=parse_seeds(seeds), players=(player,))
    ):
        print(key.task, 1 if key.seed is None else key.seed, key.arm)


@episode.command()
def start(
    task: Annotated[str, typer.Option(help="The task's name.")],
    arm: Annotated[str, typer.Option(help="The arm's name.")] = "heredoc",
    seed: Annotated[int, typer.Option(min=0)] = 1,
    suite: Annotated[str, typer.Option(help="A suite's name or path.")] = "core",
    model: Annotated[str | None, typer.Option(help="The model that will play, for the record.")] = None,
    out: Annotated[Path, typer.Option(help="The run folder that gets the episode.")] = Path(
        "results/relayed"
    ),
    idle: Annotated[float, typer.Option(min=1, help="Abandon it after this many idle seconds.")] = 900,
    hold: Annotated[bool, typer.Option("--hold", help="Print only the id; `brief` then begins it.")] = False,
) -> None:
    """Set up an episode and print its brief, which ends with the commands to play it."""
    from bimode.tasks.suites import load_suite, select

    from ..arms import find_arm
    from ..config import Experiment, Player
    from ..manifest import check_can_grow
    from ..record import Key
    from ..relay.ticket import Ticket

    player = Player(agent="relay", model=model)
    experiment = Experiment(suite=suite, tasks=(task,), arms=(arm,), players=(player,))
    (chosen,) = select(load_suite(suite), [task])[:1]
    find_arm(arm, experiment)
    key = Key(chosen.name, seed if chosen.seeded else None, 1, arm)
    check_can_grow(out, experiment, chosen, key)
    ticket = Ticket.issue(key, experiment, out, idle)
    if hold:
        print(ticket.id)
    else:
        brief(ticket.id)


@episode.command()
def brief(id: Id) -> None:
    """Print the brief. For a held episode, this sets it up and starts its clock."""
    from ..relay.ticket import Ticket

    ticket = Ticket.find(id)
    if not ticket.begun:
        ticket.begin()
    print(ticket.ask("brief"))


@episode.command()
def call(
    id: Id, tool: str, arguments: Annotated[str, typer.Argument(help="JSON; - is stdin.")] = "-"
) -> None:
    """Make one tool call, and print its output."""
    from ..relay.ticket import Ticket

    print(Ticket.find(id).ask("call", tool=tool, arguments=_given(arguments)).removesuffix("\n"))


@episode.command(context_settings={"ignore_unknown_options": True})  # An answer may be a negative number.
def answer(id: Id, text: Annotated[str, typer.Argument(help="The answer; - is stdin.")] = "-") -> None:
    """Give the answer. The episode is graded, stored and cleared away."""
    from ..relay.ticket import Ticket

    print(Ticket.find(id).ask("answer", text=_given(text).strip()))


@episode.command()
def abandon(id: Id) -> None:
    """End an episode without an answer. Once it has made a call, it counts as a failure."""
    from ..relay.ticket import Ticket

    ticket = Ticket.find(id)
    if ticket.begun:
        print(ticket.ask("abandon"))
    ticket.discard()


def _given(text: str) -> str:
    from ..relay.ticket import MAX_REQUEST_BYTES

    if text != "-":
        return text
    if sys.stdin.isatty():
        raise UsageError("Give the text as the last argument, or on stdin.")
    return sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1).decode("utf-8-sig", errors="replace")
