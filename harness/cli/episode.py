"""`bimode episode`: the commands with which an external model plays one episode."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from bimode.base.errors import UsageError
from bimode.base.text import decode
from bimode.base.validation import first_problem

from ..agents.external.handle import EpisodeHandle, ExternalCommand
from ..episode.tool_client import MAX_REQUEST_BYTES
from ..record import AskedCall, Turn
from ..terminal import printable
from .options import AllowHost, AllowRead, NoSandbox, sandbox_flags

if TYPE_CHECKING:
    from ..scheduler.schedule import Schedule

episode = typer.Typer(
    help="Let a model that bimode does not call play one episode.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Id = Annotated[str, typer.Argument(metavar="ID", help="The id that `start` gave.")]
File = Annotated[
    Path | None,
    typer.Argument(metavar="[CONFIG.toml]", help="An experiment file, for its suite, arms and budget."),
]
AgentName = Annotated[
    str | None,
    typer.Option(
        "--agent", metavar="NAME", help="A program, such as codex, whose requests the model answers."
    ),
]
CommandLine = Annotated[
    str | None, typer.Option("--command", metavar="CMD", help="The command line of --agent command.")
]
ConfiguredAs = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model that the program is told it has.")
]


@episode.command()
def plan(
    config: File = None,
    out: Annotated[str | None, typer.Option(help="The run folder to plan.")] = None,
    suite: Annotated[str | None, typer.Option(help="A suite's name or path. Default: core.")] = None,
    arms: Annotated[str | None, typer.Option(help="Arms, with commas. Default: heredoc,repl.")] = None,
    seeds: Annotated[str | None, typer.Option(help="Such as 1-5. Default: 1.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that will play.")] = None,
    agent: AgentName = None,
    command: CommandLine = None,
    configured_as: ConfiguredAs = None,
) -> None:
    """Fix a study's episodes before it starts, and print their shuffled order: task, seed and arm.

    Until the first is played, running this again adds episodes to the schedule.
    """
    from ..scheduler.external_folder import schedule_external_run

    player = {"model": model, "agent": agent, "command": command, "configured_as": configured_as}
    for key in schedule_external_run(_schedule(config, player, suite=suite, arms=arms, seeds=seeds, out=out)):
        print(key.task, 1 if key.seed is None else key.seed, key.arm)


@episode.command()
def start(
    task: Annotated[str, typer.Option(help="The task's name.")],
    config: File = None,
    arm: Annotated[str, typer.Option(help="The arm's name.")] = "heredoc",
    seed: Annotated[int, typer.Option(min=0)] = 1,
    suite: Annotated[str | None, typer.Option(help="A suite's name or path. Default: core.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that will play, for the record.")] = None,
    agent: AgentName = None,
    command: CommandLine = None,
    configured_as: ConfiguredAs = None,
    out: Annotated[str | None, typer.Option(help="The run folder. Default: results/relayed.")] = None,
    idle: Annotated[float, typer.Option(min=1, help="Abandon it after this many idle seconds.")] = 900,
    hold: Annotated[bool, typer.Option("--hold", help="Print only the id; `brief` then begins it.")] = False,
    allow_read: AllowRead = None,
    allow_host: AllowHost = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Set up an episode and print its brief, which ends with the commands to play it."""
    from ..episode.sandboxing import missing_sandbox
    from ..scheduler.external_folder import check_can_add

    flags = {"tasks": [task], "arms": [arm], "seeds": seed, "repeats": 1, "out": out}
    player = {"model": model, "agent": agent, "command": command, "configured_as": configured_as}
    schedule = _schedule(
        config, player, suite=suite, **flags, **sandbox_flags(allow_read, allow_host, no_sandbox)
    )
    if problem := missing_sandbox(schedule.experiment, schedule.experiment.players[0]):
        raise UsageError(problem)
    check_can_add(schedule)
    settings, folder = schedule.experiment.model_dump(), schedule.experiment.out.resolve()
    handle = EpisodeHandle(key=schedule.keys[0], experiment=settings, out=folder, idle_s=idle)
    handle.save()
    if hold:
        print(handle.id)
    else:
        brief(handle.id)


@episode.command()
def brief(id: Id) -> None:
    """Print the brief. For a held episode, this sets it up and starts its clock."""
    handle = EpisodeHandle.find(id)
    if not handle.begun:
        handle.begin()
    print(printable(handle.send(ExternalCommand(show="brief"))))


@episode.command()
def call(
    id: Id, tool: str, arguments: Annotated[str, typer.Argument(help="JSON; - is stdin.")] = "-"
) -> None:
    """Make one tool call, and print its output."""
    _send(id, ExternalCommand(turn=Turn(calls=[AskedCall(tool=tool, arguments=_given(arguments))])))


@episode.command()
def reply(id: Id, turn: Annotated[str, typer.Argument(help="JSON; - is stdin.")] = "-") -> None:
    """Make several tool calls in one turn: {"said": "...", "calls": [{"tool": "...", "arguments": {}}]}."""
    try:
        given = Turn.model_validate_json(_given(turn))
    except ValidationError as error:
        raise UsageError(f"Cannot read the reply: {first_problem(error, Turn)}") from error
    if not given.calls:
        raise UsageError(f"The reply holds no calls. To end with text, run: bimode episode answer {id}")
    _send(id, ExternalCommand(turn=given))


@episode.command()
def show(id: Id) -> None:
    """Print the latest output or request again, as after a command that was stopped."""
    _send(id, ExternalCommand())


@episode.command(context_settings={"ignore_unknown_options": True})  # An answer may be a negative number.
def answer(id: Id, text: Annotated[str, typer.Argument(help="The answer; - is stdin.")] = "-") -> None:
    """Give the answer. The episode is graded, stored and cleared away."""
    _send(id, ExternalCommand(turn=Turn(said=_given(text).strip())))


@episode.command()
def abandon(id: Id) -> None:
    """End an episode without an answer. Once it has made a call, it counts as a failure."""
    handle = EpisodeHandle.find(id)
    if handle.begun:
        print(handle.send(None))
    handle.discard()


def _send(id: str, command: ExternalCommand) -> None:
    print(printable(EpisodeHandle.find(id).send(command)).removesuffix("\n"))


def _schedule(config: Path | None, player: dict[str, str | None], **flags: object) -> "Schedule":
    """Build the schedule for an external model.

    Raises UsageError if the program cannot play one of the arms.
    """
    from ..agents import make_program
    from ..experiment.reading import read_experiment
    from ..scheduler.preflight import cannot_play
    from ..scheduler.schedule import Schedule

    has_program = (player["agent"] or "relay").lower() != "relay"
    if player["configured_as"] and not has_program:
        raise UsageError("--configured-as is for a program. Name one with --agent.")
    flags |= player | ({"external": True} if has_program else {"agent": "relay"})
    experiment = read_experiment(config, flags, Path("results/relayed"))
    if has_program:
        make_program(experiment.players[0], experiment)
        for arm in experiment.arms:
            if experiment.arm(arm).player_changes:
                raise UsageError(f"Arm {arm} names an agent or a model of its own, so it cannot be relayed.")
            if problem := cannot_play(experiment, experiment.players[0], arm):
                raise UsageError(problem)
    return Schedule(experiment)


def _given(text: str) -> str:
    if text != "-":
        return text
    if sys.stdin.isatty():
        raise UsageError("Give the text as the last argument, or on stdin.")
    return decode(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1), "replace")
