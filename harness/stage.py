"""The stage of one episode: what an agent is given, and the record of all that it does there."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bimode.modes.mode import Mode
from bimode.modes.tools.tool import LONGEST_WAIT_S, Result, schema
from bimode.tasks import Instance

from .config import Budget
from .placeholders import Placeholders
from .record import Call, Episode, ErrorKind, Usage


class OutOfBudget(Exception):
    """The episode ends here, and is scored as a failure."""


class EpisodeError(Exception):
    """The episode ends here through no fault of the agent's. It is counted and rerun, not scored."""

    def __init__(self, kind: ErrorKind, reason: str) -> None:
        super().__init__(reason)
        self.kind: ErrorKind = kind


class Stage:
    def __init__(
        self,
        episode: Episode,
        mode: Mode,
        instance: Instance,
        folder: Path,
        env: Mapping[str, str],
        budget: Budget,
        on_progress: Callable[["Stage"], None],
    ) -> None:
        self.episode = episode
        self.mode = mode
        self.instance = instance
        self.budget = budget
        self.folder = folder
        """For the episode's own files. It is deleted afterwards."""
        self.scratch = folder / "work"
        """The agent's working directory."""
        self.env = {**env, **instance.secrets}
        self.tools = {tool.name: tool for tool in mode.tools(self.scratch, self.env)}
        paths = {"scratch": self.scratch, "home": Path(env["BIMODE_HOME"])}
        # A suite file's served folder has a new port each time too, though its browser may go elsewhere.
        self.placeholders = Placeholders(instance.origin or instance.start_url, paths, instance.secrets)
        self._on_progress = on_progress
        self._one_call = threading.Lock()
        episode.brief = mode.brief(instance.prompt)
        self.start_clock()

    def start_clock(self) -> None:
        """Time counts from here. An agent with set-up of its own calls this again when that is done."""
        self.began = time.time()
        self._left_out_s = self._last_call_end_s = 0.0

    def elapsed_s(self) -> float:
        return time.time() - self.began - self._left_out_s

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """For waits that are not the agent's, such as a rate limit."""
        start = time.time()
        try:
            yield
        finally:
            self._left_out_s += time.time() - start

    def leave_out(self, seconds: float) -> None:
        """For time that turns out afterwards not to be the agent's, such as a request that was refused."""
        self._left_out_s += seconds

    def tool_definitions(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": schema(tool)}
            for tool in self.tools.values()
        ]

    def check_budget(self, for_last_request: bool = False) -> None:
        """Raises OutOfBudget if another model request may not be made, or the last should not have been."""
        requests, budget = self.episode.requests[: -1 if for_last_request else None], self.budget
        used = {
            "time_s": self.elapsed_s(),
            "model_calls": len(requests),
            "tokens": sum(usage.input_tokens + (usage.output_tokens or 0) for usage in requests),
            "cost_usd": sum(usage.cost_usd or 0 for usage in requests),
        }
        for name, amount in used.items():
            if (limit := getattr(budget, name)) is not None and amount >= limit:
                raise OutOfBudget(f"{name} reached {limit:g}")

    def count_request(self, usage: Usage) -> int:
        """Record a model request, and return its index."""
        self.episode.requests.append(usage)
        self._on_progress(self)
        return len(self.episode.requests) - 1

    def call(
        self, tool: str, arguments: Mapping[str, Any] | str, said: str = "", request: int | None = None
    ) -> Call:
        """Make a tool call and record it. A malformed one is recorded too, with an error as its output."""
        with self._one_call:
            if len(self.episode.calls) >= self.budget.tool_calls:
                raise OutOfBudget(f"tool_calls reached {self.budget.tool_calls}")
            if self.elapsed_s() >= self.budget.time_s:
                raise OutOfBudget(f"time_s reached {self.budget.time_s:g}")
            call = Call(
                tool=tool, said=said, request=request, think_s=self.elapsed_s() - self._last_call_end_s
            )
            call.at_s = time.time() - self.began
            self.episode.calls.append(call)
            call.output, call.control = self._dispatch(call, arguments)
            call.duration_s = time.time() - self.began - call.at_s
            self._last_call_end_s = self.elapsed_s()
            with self.clock_stopped():
                self._on_progress(self)
                self.instance.wait_idle()
            return call

    def _dispatch(self, call: Call, arguments: Mapping[str, Any] | str) -> Result:
        try:
            parsed = json.loads(arguments) if isinstance(arguments, str) else dict(arguments)
        except ValueError as error:
            parsed, problem = None, f"The arguments are not valid JSON: {error}"
        else:
            problem = "The arguments must be a JSON object."
        call.arguments = parsed if isinstance(parsed, dict) else {"unparsed": arguments}
        if call.tool not in self.tools:
            problem = f"There is no tool {call.tool!r}. The tools are: {', '.join(self.tools)}."
        elif isinstance(parsed, dict):
            left_s = max(1.0, self.budget.time_s - self.elapsed_s())
            try:
                return self.tools[call.tool].call(parsed, min(left_s, LONGEST_WAIT_S))
            except ValidationError as error:
                faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
                problem = f"Wrong arguments for {call.tool}: {'; '.join(faults)}."
        call.malformed = True
        return Result(problem)

    def record(self) -> Episode:
        """The episode so far, fit to be stored: ports, local paths and secrets are placeholders."""
        hidden = self.placeholders.hide(self.episode.model_dump(exclude={"screenshot"}))
        return Episode.model_validate(hidden | {"screenshot": self.episode.screenshot})

    def end_calls(self) -> None:
        """Cut short a call that another thread is making, and wait until it is recorded."""
        self.close()
        while not self._one_call.acquire(timeout=0.1):
            self.close()
        self._one_call.release()

    def close(self) -> None:
        for tool in self.tools.values():
            tool.close()
