"""Convert episodes to and from ATIF, Harbor's Agent Trajectory Interchange Format."""

import os
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeFloat

from bimode.base.text import read_text

from ..record import Call, Count, Episode, Finite, Usage
from ..storage.folder import file_stem
from .log import MAX_LOG_BYTES, Log, MalformedLog, Text, load_limited_json, parse

SCHEMA_VERSION = "ATIF-v1.8"
Json = dict[str, Any]


def trajectory(episode: Episode, version: str) -> Json:
    """Convert an episode to ATIF.

    `version` is the version of bimode that played it. The episode's fields that ATIF lacks go in `extra`.
    """
    steps = [
        {"source": "user", "message": episode.brief, "timestamp": episode.started},
        *_agent_steps(episode),
    ]
    totals: Json = {"total_steps": len(steps)}
    if episode.token_source == "provider":  # ATIF has no way to mark an estimate.
        totals |= {f"total_{name}": amount for name, amount in _metrics(episode).items()}
    extra = episode.model_dump(exclude={"format", "brief", "calls", "screenshot"}) | episode.row()
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": file_stem(episode.key),
        "agent": _without_none(
            {"name": f"bimode-{episode.agent}", "version": version, "model_name": episode.model}
        ),
        "steps": [_without_none({"step_id": number} | step) for number, step in enumerate(steps, 1)],
        "final_metrics": totals,
        "extra": {"bimode": extra},
    }


def _agent_steps(episode: Episode) -> list[Json]:
    """Return one step for each model request, with its tool calls.

    A call with no known request is its own step.
    """
    steps: list[Json] = []
    unused = {index: usage for index, usage in enumerate(episode.requests) if not usage.failed}

    def request_of(numbered_call: tuple[int, Call]) -> int:
        """A call without a request gets a unique negative key, so that it is grouped with no other."""
        number, call = numbered_call
        return -number if call.request is None else call.request

    for request, group in groupby(enumerate(episode.calls, 1), request_of):
        steps += [_step("", unused.pop(index)) for index in range(request) if index in unused]
        calls = list(group)
        said = "\n".join(call.said for _, call in calls if call.said)
        steps.append(_step(said, unused.pop(request, None)) | _calls(calls))
    rest = [_step("", usage) for usage in unused.values()]
    if episode.answer is not None:
        rest = rest or [_step("", None)]
        rest[-1]["message"] = episode.answer
    return steps + rest


def _step(message: str, usage: Usage | None) -> Json:
    measured: Json = {"model_name": usage.model, "metrics": _metrics(usage)} if usage else {}
    if usage and usage.cache_write_tokens is not None:
        measured["metrics"] = _metrics(usage) | {
            "extra": {"cache_creation_input_tokens": usage.cache_write_tokens}
        }
    return {"source": "agent", "message": message} | measured


def _calls(calls: list[tuple[int, Call]]) -> Json:
    return {
        "tool_calls": [
            {"tool_call_id": f"call-{number}", "function_name": call.tool, "arguments": call.arguments}
            | {"extra": {"bimode": call.model_dump(exclude={"tool", "arguments", "output"})}}
            for number, call in calls
        ],
        "observation": {
            "results": [
                {"source_call_id": f"call-{number}", "content": call.output} for number, call in calls
            ]
        },
    }


def _metrics(used: Usage | Episode) -> Json:
    return _without_none(
        {
            "prompt_tokens": used.input_tokens,
            "completion_tokens": used.output_tokens,
            "cached_tokens": used.cached_tokens,
            "cost_usd": used.cost_usd,
        }
    )


def _without_none(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class _Extra(BaseModel):
    bimode: Json | None = None
    cache_creation_input_tokens: Count | None = None


class _Metrics(Finite):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: NonNegativeFloat | None = None
    extra: _Extra | None = None


class _Totals(Finite):
    input_tokens: Count | None = Field(default=None, alias="total_prompt_tokens")
    output_tokens: Count | None = Field(default=None, alias="total_completion_tokens")
    cached_tokens: Count | None = Field(default=None, alias="total_cached_tokens")
    cost_usd: NonNegativeFloat | None = Field(default=None, alias="total_cost_usd")


class _ToolCall(BaseModel):
    tool_call_id: str
    function_name: str
    arguments: Json
    extra: _Extra | None = None


class _Result(BaseModel):
    source_call_id: str | None = None
    content: Text = ""


class _Observation(BaseModel):
    results: list[_Result]


class _Step(BaseModel):
    source: Literal["system", "user", "agent"]
    message: Text
    timestamp: datetime | None = None
    model_name: str | None = None
    tool_calls: list[_ToolCall] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    llm_call_count: Count | None = None
    is_copied_context: bool | None = None

    def acted_without_a_call(self) -> bool:
        """Return whether the step has results but no tool call, as when its message holds commands."""
        return bool(self.observation and self.observation.results and not self.tool_calls)


class _Agent(BaseModel):
    name: str
    model_name: str | None = None


class _Trajectory(BaseModel):
    agent: _Agent
    steps: list[_Step] = Field(min_length=1)
    final_metrics: _Totals | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[_Trajectory] | None" = None
    """ATIF's name for the logs of the agents that this one started."""
    extra: _Extra | None = None

    def turns(self) -> Iterator[tuple[_Step, str | None]]:
        """Yield each agent step, including those of the agents that this one started, with its model."""
        for step in self.steps:
            if step.source == "agent" and not step.is_copied_context:
                yield step, step.model_name or self.agent.model_name
        for started in self.subagent_trajectories or ():
            yield from started.turns()


def read_trajectory(data: Json, path: Path) -> Log:
    """Parse a trajectory and the continuation files beside it. If one is missing, the log is unfinished."""
    read, files = parse(_Trajectory, data), [path.resolve()]
    while read.continued_trajectory_ref:
        # Only the name is followed, so that a log cannot make us read a file from elsewhere.
        file = files[-1].with_name(Path(read.continued_trajectory_ref).name or "?")
        if file in files:
            raise MalformedLog(f"continued_trajectory_ref: {file.name} continues itself.")
        if not os.path.isfile(file):
            break
        try:
            read = _joined(read, parse(_Trajectory, load_limited_json(read_text(file, MAX_LOG_BYTES))))
        except ValueError as error:
            raise MalformedLog(f"its continuation {file.name}: {error}") from error
        files.append(file)
    log = Log(read.agent.name, read.agent.model_name, finished=not read.continued_trajectory_ref)
    log.continuations = files[1:]
    log.brief = next((step.message for step in read.steps if step.source == "user"), "")
    model_calls = sum(_read_step(log, step, model) for step, model in read.turns())
    if read.extra and read.extra.bimode:
        fields = read.extra.bimode | {"flags": str(read.extra.bimode.get("flags", "")).split()}
        ours = parse(Episode, fields, "extra", "bimode")
        log.stated = ours.model_dump(exclude_unset=True)
    else:
        _read_totals(log, read.final_metrics or _Totals(), model_calls)
        if any(step.acted_without_a_call() for step, _ in read.turns()) and not log.calls:
            log.stated |= dict.fromkeys(("tool_calls", "control_calls", "tool_s", "model_s"))
    first, last = read.steps[0], read.steps[-1]
    if last.source == "agent" and not last.tool_calls:
        log.answer = last.message
    if first.timestamp:
        log.note_start(first.timestamp)
        if last.timestamp and (seconds := last.timestamp.timestamp() - first.timestamp.timestamp()) > 0:
            log.time_s = seconds
    return log


def _joined(first: _Trajectory, rest: _Trajectory) -> _Trajectory:
    """Join a trajectory and its continuation.

    Harbor's totals are cumulative across files. If a continuation's totals cover only its own steps, they are
    added.
    """
    before, totals = first.final_metrics, rest.final_metrics
    if before and totals and _covers_only_its_steps(rest, totals, before):
        earlier = before.model_dump(exclude_none=True)
        later = totals.model_dump(exclude_none=True)
        totals = _Totals().model_copy(
            update={name: earlier[name] + later[name] for name in earlier.keys() & later}
        )
    return first.model_copy(
        update={
            "steps": first.steps + rest.steps,
            "final_metrics": totals,
            "continued_trajectory_ref": rest.continued_trajectory_ref,
            "subagent_trajectories": [
                *(first.subagent_trajectories or ()),
                *(rest.subagent_trajectories or ()),
            ],
        }
    )


def _covers_only_its_steps(rest: _Trajectory, totals: _Totals, before: _Totals) -> bool:
    own = sum(step.metrics.prompt_tokens or 0 for step, _ in rest.turns() if step.metrics)
    has_fallen = any(value is not None and value < (getattr(before, name) or 0) for name, value in totals)
    return has_fallen or (totals.input_tokens == own and bool(before.input_tokens))


def _read_step(log: Log, step: _Step, model: str | None) -> int:
    """Add a step's request and tool calls to the log, and return how many model calls the step stands for."""
    used, request = step.metrics or _Metrics(), None
    if used.prompt_tokens is not None:
        request = len(log.requests)
        usage = Usage(input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens, model=model)
        usage.cached_tokens, usage.cost_usd = used.cached_tokens, used.cost_usd
        usage.cache_write_tokens = used.extra.cache_creation_input_tokens if used.extra else None
        log.requests.append(usage)
    outputs = (
        {each.source_call_id: each.content for each in step.observation.results} if step.observation else {}
    )
    for index, asked in enumerate(step.tool_calls or ()):
        fields = {"tool": asked.function_name, "arguments": asked.arguments, "request": request}
        if index == 0:  # The message, and a result that names no call, belong to the step's first call.
            fields |= {"said": step.message, "output": outputs.get(None, "")}
        if asked.tool_call_id in outputs:
            fields["output"] = outputs[asked.tool_call_id]
        if asked.extra and asked.extra.bimode:
            fields |= asked.extra.bimode
        log.calls.append(parse(Call, fields, "tool_calls", index))
    return int(request is not None) if step.llm_call_count is None else step.llm_call_count


def _read_totals(log: Log, totals: _Totals, model_calls: int) -> None:
    """Use the trajectory's totals where they differ from the steps' sum, since steps may lack their usage."""
    log.output_tokens, log.cost_usd = totals.output_tokens, totals.cost_usd
    log.stated["model_calls"] = model_calls or None
    if totals.input_tokens not in (None, sum(request.input_tokens or 0 for request in log.requests)):
        log.stated |= totals.model_dump() | {"token_source": "provider", "tokens": None}
        if totals.input_tokens is not None and totals.output_tokens is not None:
            log.stated["tokens"] = totals.input_tokens + totals.output_tokens
