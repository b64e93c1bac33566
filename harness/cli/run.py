"""The commands that play: `bimode run` and `bimode mechanism`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import AllowHost, AllowRead, NoSandbox, sandbox_flags


def _flag(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def run(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG.toml]", help="An experiment file. Flags override it.")
    ] = None,
    suite: Annotated[str | None, _flag("NAME|PATH", "A suite's name, file or folder. Default: core.")] = None,
    tasks: Annotated[str | None, _flag("A,B", "Only these tasks of the suite.")] = None,
    level: Annotated[str | None, _flag("A,B", "Where the suite has levels, such as easy or hard.")] = None,
    sample: Annotated[int | None, _flag("N", "Only a random sample of this many of those tasks.")] = None,
    sample_seed: Annotated[int | None, _flag("N", "Which sample. Default: 0.")] = None,
    arms: Annotated[str | None, _flag("A,B", "The arms to compare. Default: heredoc,repl.")] = None,
    baseline: Annotated[
        str | None, _flag("ARM", "The arm that others are set against. Default: repl.")
    ] = None,
    seeds: Annotated[str | None, _flag("1-5,9", "Default: 1, or in a replay all that were recorded.")] = None,
    repeats: Annotated[
        int | None, _flag("N", "How often to play each seed or recording. Default: 1.")
    ] = None,
    agent: Annotated[
        str | None,
        _flag(
            "NAME",
            "replay (the default), reference, llm, codex, claude-code, opencode, pi, gemini or command.",
        ),
    ] = None,
    model: Annotated[list[str] | None, _flag("NAME", "Such as openai:gpt-5. Repeat it for several.")] = None,
    base_url: Annotated[str | None, _flag("URL", "The model's server, if not the provider's own.")] = None,
    command: Annotated[str | None, _flag("CMD", "The command line of --agent command.")] = None,
    recordings: Annotated[
        str | None, _flag("RUN_DIR", "Replay this run, with its suite, arms and players.", "--from")
    ] = None,
    judge: Annotated[str | None, _flag("MODEL", "The model that grades rubrics.")] = None,
    judge_base_url: Annotated[str | None, _flag("URL", "The judge's server.")] = None,
    judge_api_key_env: Annotated[str | None, _flag("NAME", "The variable with the judge's key.")] = None,
    budget_tool_calls: Annotated[int | None, _flag("N", "Tool calls an episode. Default: 100.")] = None,
    budget_model_calls: Annotated[int | None, _flag("N", "Requests to the model an episode.")] = None,
    budget_tokens: Annotated[int | None, _flag("N", "Tokens an episode.")] = None,
    budget_time_s: Annotated[float | None, _flag("SECONDS", "Time an episode. Default: 1800.")] = None,
    budget_cost_usd: Annotated[float | None, _flag("USD", "Cost an episode.")] = None,
    max_cost: Annotated[
        float | None, _flag("USD", "Start nothing that would take the run past this.")
    ] = None,
    jobs: Annotated[
        int | None,
        _flag("N", "Episodes at once. Default: 1; 4 for the bundled recordings; on Ray, its CPUs."),
    ] = None,
    ray: Annotated[str | None, _flag("ADDRESS", "Play on this Ray cluster: HOST:PORT or auto.")] = None,
    out: Annotated[
        str | None, _flag("DIR", "The run folder; the same one resumes. Default: results/TIME.")
    ] = None,
    allow_read: AllowRead = None,
    allow_host: AllowHost = None,
    no_sandbox: NoSandbox = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the schedule and briefs; play nothing.")
    ] = False,
) -> None:
    """Play a suite through each arm, and report the comparison.

    With no arguments, replay the bundled recordings, which needs no key and no network. The exit status is
    1 if an episode ended in an error or a recorded outcome was not reproduced.
    """
    from ..experiment.reading import read_experiment
    from ..scheduler.execution import execute
    from ..scheduler.replay_schedule import ReplaySchedule
    from ..scheduler.schedule import Schedule

    # Each flag has the name of its key in the experiment file, or of its table and its key.
    flags = {name: value for name, value in context.params.items() if value not in (None, ())}
    flags |= {"config": None, "dry_run": None, "model": None, "from": flags.pop("recordings", None)}
    flags |= sandbox_flags(allow_read, allow_host, no_sandbox)
    for table in ("budget", "judge"):
        names = [name for name in flags if name.startswith(table)]
        flags[table] = {name.partition("_")[2] or "model": flags.pop(name) for name in names} or None
    if len(models := dict.fromkeys(model or ())) > 1:
        flags["players"] = {name: {"model": name} for name in models}
    elif model:
        flags["model"] = model[0]
    experiment = read_experiment(config, flags)
    kind = ReplaySchedule if experiment.players[0].source == "replayed" else Schedule
    raise typer.Exit(execute(kind(experiment), dry=dry_run))


def mechanism(
    arms: Annotated[
        str, typer.Option(help="Names with commas. Default: every arm that submits code differently.")
    ] = "",
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="How often each program is sent.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print every round.")] = False,
) -> None:
    """Send the same programs through each arm, and measure what a round costs. No model is used."""
    from .round_cost import ARMS, measure, to_json, to_text

    rounds = measure([name.strip() for name in arms.split(",") if name.strip()] or ARMS, repeats)
    print(to_json(rounds) if as_json else to_text(rounds))
