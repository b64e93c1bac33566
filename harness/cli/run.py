"""`bimode run`."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def run(
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG.toml]", help="An experiment file. Flags override it.")
    ] = None,
    suite: Annotated[str | None, _flag("NAME|FILE", "A suite's name or file. Default: core.")] = None,
    tasks: Annotated[str | None, _flag("A,B", "Only these tasks of the suite.")] = None,
    level: Annotated[str | None, _flag("A,B", "Of an Odysseys file: easy, medium or hard.")] = None,
    arms: Annotated[str | None, _flag("A,B", "The arms to compare. Default: heredoc,repl.")] = None,
    baseline: Annotated[
        str | None, _flag("ARM", "The arm that others are set against. Default: repl.")
    ] = None,
    seeds: Annotated[str | None, _flag("1-5,9", "Default: 1, or in a replay all that were recorded.")] = None,
    repeats: Annotated[
        int | None, _flag("N", "How often to play each seed or recording. Default: 1.")
    ] = None,
    agent: Annotated[
        str | None, _flag("NAME", "replay (the default), reference, llm, codex or command.")
    ] = None,
    model: Annotated[list[str] | None, _flag("NAME", "Such as openai:gpt-5. Repeat it for several.")] = None,
    base_url: Annotated[str | None, _flag("URL", "The model's server, if not the provider's own.")] = None,
    command: Annotated[str | None, _flag("CMD", "The command line of --agent command.")] = None,
    recordings: Annotated[
        str | None, _flag("RUN_DIR", "Replay this run, with its suite, arms and players.", "--from")
    ] = None,
    judge: Annotated[str | None, _flag("MODEL", "The model that grades rubrics.")] = None,
    judge_base_url: Annotated[str | None, _flag("URL", "The judge's server.")] = None,
    budget_tool_calls: Annotated[int | None, _flag("N", "Tool calls an episode. Default: 100.")] = None,
    budget_model_calls: Annotated[int | None, _flag("N", "Requests to the model an episode.")] = None,
    budget_tokens: Annotated[int | None, _flag("N", "Tokens an episode.")] = None,
    budget_time_s: Annotated[float | None, _flag("SECONDS", "Time an episode. Default: 1800.")] = None,
    budget_cost_usd: Annotated[float | None, _flag("USD", "Cost an episode.")] = None,
    max_cost: Annotated[
        float | None, _flag("USD", "Start no pair that would take the run past this.")
    ] = None,
    jobs: Annotated[
        int | None,
        _flag("N", "Episodes at once. Default: 1; 4 for the bundled recordings; on Ray, its CPUs."),
    ] = None,
    ray: Annotated[str | None, _flag("ADDRESS", "Play on this Ray cluster: HOST:PORT or auto.")] = None,
    out: Annotated[
        str | None, _flag("DIR", "The run folder; the same one resumes. Default: results/TIME.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan and briefs; play nothing.")
    ] = False,
) -> None:
    """Play a suite through each arm, and report the comparison.

    With no arguments, replay the bundled recordings, which needs no key and no network. The exit status is
    1 if an episode ended in an error or a recorded outcome was not reproduced.
    """
    from ..running.request import Request, read_file, read_flags
    from ..running.resolve import resolve
    from ..running.run import run as play_run

    def table(**keys: object) -> dict[str, object] | None:
        return {key: value for key, value in keys.items() if value is not None} or None

    file = read_file(config) if config else Request()
    models = list(dict.fromkeys(model or ()))
    if judge_base_url and not (judge := judge or (file.judge and file.judge.model) or None):
        raise typer.BadParameter("it needs --judge.", param_hint="--judge-base-url")
    flags = {
        "suite": suite,
        "tasks": tasks,
        "level": level,
        "arms": arms,
        "baseline": baseline,
        "seeds": seeds,
        "repeats": repeats,
        "agent": agent,
        "model": models[0] if len(models) == 1 else None,
        "players": {name: {"model": name} for name in models} if len(models) > 1 else None,
        "base_url": base_url,
        "command": command,
        "from": recordings,
        "judge": table(model=judge, base_url=judge_base_url),
        "budget": table(
            tool_calls=budget_tool_calls,
            model_calls=budget_model_calls,
            tokens=budget_tokens,
            time_s=budget_time_s,
            cost_usd=budget_cost_usd,
        ),
        "max_cost": max_cost,
        "jobs": jobs,
        "ray": ray,
        "out": out,
    }
    raise typer.Exit(play_run(*resolve(file, read_flags(flags)), dry=dry_run))
