"""Write an episode in ATIF, the Agent Trajectory Interchange Format that Harbor reads."""

from itertools import groupby
from typing import Any

from ..record import Call, Episode, Usage
from ..storage.folder import file_stem

SCHEMA_VERSION = "ATIF-v1.8"
Json = dict[str, Any]


def trajectory(episode: Episode, version: str) -> Json:
    """`version` is that of the bimode that ran it. ATIF has no place for most metrics: they go in `extra`."""
    steps = [
        {"source": "user", "message": episode.brief, "timestamp": episode.started},
        *_agent_steps(episode),
    ]
    totals: Json = {"total_steps": len(steps)}
    if episode.token_source == "provider":  # ATIF has no way to mark an estimate.
        totals |= {f"total_{name}": amount for name, amount in _metrics(episode).items()}
    extra = episode.row() | {"reason": episode.reason, "checks": [c.model_dump() for c in episode.checks]}
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": file_stem(episode.key),
        "agent": _known({"name": f"bimode-{episode.agent}", "version": version, "model_name": episode.model}),
        "steps": [_known({"step_id": number} | step) for number, step in enumerate(steps, 1)],
        "final_metrics": totals,
        "extra": {"bimode": extra},
    }


def _agent_steps(episode: Episode) -> list[Json]:
    """A step for each model request, with the calls that it asked for, or else one for each call."""
    steps: list[Json] = []
    unused = dict(enumerate(episode.requests))
    numbered = enumerate(episode.calls, 1)
    for request, group in groupby(
        numbered, lambda each: -each[0] if each[1].request is None else each[1].request
    ):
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
    measured = {"model_name": usage.model, "metrics": _metrics(usage)} if usage else {}
    return {"source": "agent", "message": message} | measured


def _calls(calls: list[tuple[int, Call]]) -> Json:
    return {
        "tool_calls": [
            {"tool_call_id": f"call-{number}", "function_name": call.tool, "arguments": call.arguments}
            for number, call in calls
        ],
        "observation": {
            "results": [
                {"source_call_id": f"call-{number}", "content": call.output} for number, call in calls
            ]
        },
    }


def _metrics(used: Usage | Episode) -> Json:
    return _known(
        {
            "prompt_tokens": used.input_tokens,
            "completion_tokens": used.output_tokens,
            "cached_tokens": used.cached_tokens,
            "cost_usd": used.cost_usd,
        }
    )


def _known(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
