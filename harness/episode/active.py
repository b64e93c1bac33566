"""An episode in progress. The agent makes its tool calls and reports its model requests through this."""

import base64
import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bimode.base.nesting import TOO_DEEP, is_too_deep
from bimode.base.validation import first_problem
from bimode.modes.mode import ToolSession
from bimode.modes.repl.screen import PROMPT
from bimode.modes.tools.tool import MAX_WAIT_S, NO_OUTPUT, Result, schema
from bimode.runtime import images
from bimode.tasks import Instance, Outcome

from ..errors import CostCapReached, OutOfBudget
from ..experiment import Job
from ..experiment.settings import Budget
from ..record import Call, Image, Usage
from ..sandbox.outside import Sandbox
from ..sandbox.process import SandboxEnded
from ..storage.redaction import pixelated
from .browser import read_outcome
from .clock import Clock
from .events import EventLog
from .faults import check_machine_fault


class ActiveEpisode:
    def __init__(
        self,
        job: Job,
        brief: str,
        instance: Instance,
        session: ToolSession,
        sandbox: Sandbox,
        budget: Budget,
        events: EventLog,
    ) -> None:
        self.job = job
        self.mode = job.arm.mode
        self.brief = brief
        self.instance = instance
        self.sandbox = sandbox
        self.budget = budget
        self.tools = session.tools
        self.env = session.env
        self.clock = Clock(sandbox.journal.entries)
        self.redactor = events.redactor
        self.report = events.add
        """Sets fields of the episode's record. A list is appended to the field's earlier value."""
        self.dollars_left: Callable[[], float] | None = None
        """Returns what the whole run may still spend. None if the run has no cost cap."""
        self.calls: list[Call] = []
        self.requests: list[Usage] = []
        self.images: dict[str, Image] = {}
        """The images that tool calls have shown, by `id`."""
        self._image_paths: set[Path] = set()
        self._session = session
        self._events = events
        self._call_lock = threading.Lock()
        self._report_lock = threading.Lock()

    def tool_definitions(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": schema(tool)}
            for tool in self.tools.values()
        ]

    def check_budget(self, for_last_request: bool = False) -> None:
        """Raise OutOfBudget if the budget allows no further model request.

        With `for_last_request`, the latest request is left out of the totals. That checks whether a request
        which has already been made should have been allowed.
        """
        requests = self.requests[:-1] if for_last_request else self.requests
        turns = [usage for usage in requests if not usage.failed]
        self._check_limits(
            time_s=self.clock.elapsed_s(),
            model_calls=len(turns),
            tokens=sum((usage.input_tokens or 0) + (usage.output_tokens or 0) for usage in turns),
            cost_usd=sum(usage.cost_usd or 0 for usage in requests),
        )

    def check_time(self) -> None:
        self._check_limits(time_s=self.clock.elapsed_s())

    @property
    def has_cost_cap(self) -> bool:
        return self.dollars_left is not None

    def check_cost_cap(self, for_last_request: bool = False) -> None:
        """Raise CostCapReached if the run's cap allows no further request.

        `for_last_request` is as in `check_budget`.
        """
        last = self.requests[-1].cost_usd if for_last_request and self.requests else 0
        if self.dollars_left and self.dollars_left() + (last or 0) <= 0:
            raise CostCapReached

    def _check_limits(self, **used: float) -> None:
        for name, amount in used.items():
            if (limit := getattr(self.budget, name)) is not None and amount >= limit:
                raise OutOfBudget(f"{name} reached {limit:g}")

    def report_request(self, usage: Usage) -> int:
        """Record a model request, and return its index."""
        self.requests.append(usage)
        self._report_and_save(requests=[usage])
        return len(self.requests) - 1

    def report_call(self, call: Call) -> None:
        """Record a finished tool call, with the images that its output refers to."""
        new_images = self._load_images(call)
        if self.instance.secrets:
            new_images = [pixelated(image) for image in new_images]
        self.calls.append(call)
        self._report_and_save(calls=[call], images=new_images)

    def _load_images(self, call: Call) -> list[Image]:
        """Attach the images in a call's output to the call, and return those that are new to the episode."""
        new_images = []
        for shown in images.mentioned_in(call.output, self.sandbox.images):
            if shown.path in self._image_paths:  # A terminal's screen repeats its earlier lines.
                continue
            self._image_paths.add(shown.path)
            with suppress(FileNotFoundError), open(shown.path, "rb", opener=self.sandbox.opener) as file:
                data = base64.b64encode(file.read(images.MAX_INPUT_BYTES)).decode()
                image_id = hashlib.sha256(data.encode()).hexdigest()[:16]
                call.images.append(image_id)
                if image_id not in self.images:
                    self.images[image_id] = Image(
                        id=image_id,
                        media_type=shown.media_type,
                        data=data,
                        width=shown.width,
                        height=shown.height,
                    )
                    new_images.append(self.images[image_id])
        return new_images

    def report_unreadable_call(self, reason: str, request: int | None) -> None:
        """Record a tool call that the provider could not parse, and so never passed on."""
        self._check_limits(tool_calls=len(self.calls))
        call = Call(tool="(unreadable)", arguments={"unparsed": reason}, malformed=True, request=request)
        with self.clock.timing(call):
            call.output = "The provider could not read this call."
        self.report_call(call)

    def _report_and_save(self, **fields: object) -> None:
        with self._report_lock:  # A program's calls and its requests are reported by different threads.
            self._events.add(**fields)
            self._events.save()

    def call(self, tool: str, arguments: Mapping[str, Any] | str, **known: Any) -> Call:
        """Make a tool call, time it and record it. A malformed call gets an error as its output.

        `known` sets further fields of the `Call`, such as what the model `said` before it.
        """
        with self._call_lock:
            self._check_limits(tool_calls=len(self.calls), time_s=self.clock.elapsed_s())
            call = Call(tool=tool, **known)
            with self.clock.timing(call):
                call.output, call.control, call.is_error = self._dispatch(call, arguments)
            printed = call.output if call.control else call.output.removesuffix(PROMPT)
            if not printed.strip():
                call.output = NO_OUTPUT + call.output
            with self.clock.stopped():
                self.report_call(call)
                self.check_machine_fault()
                if not self.clock.code_is_running():
                    self.instance.wait_idle()
            return call

    def _dispatch(self, call: Call, arguments: Mapping[str, Any] | str) -> Result:
        call.arguments, problem = parse_arguments(arguments)
        if not (tool := self.tools.get(call.tool)):
            problem = f"There is no tool {call.tool!r}. The tools are: {', '.join(self.tools)}."
        elif not problem:
            left_s = max(1.0, self.budget.time_s - self.clock.elapsed_s())
            try:
                call.timer = tool.has_timer
                return tool.call(call.arguments, min(left_s, MAX_WAIT_S))
            except ValidationError as error:
                problem = f"Wrong arguments for {call.tool}: {first_problem(error, tool.arguments)}"
            except SandboxEnded as error:  # `check_machine_fault` decides later who is to blame.
                return Result(str(error))
        call.malformed = True
        return Result(problem)

    def sent_texts(self) -> Iterator[str]:
        """Yield everything that the agent has sent: each call's arguments and each round's code."""
        for call in self.calls:
            yield from (
                each if isinstance(each, str) else json.dumps(each) for each in call.arguments.values()
            )
        yield from (each.code for each in self.clock.rounds())

    def check_machine_fault(self) -> None:
        check_machine_fault(self.sandbox, self.sent_texts())

    def outcome(self, answer: str) -> tuple[Outcome, str | None]:
        """Stop the agent's code, and return the state that the checks need and a screenshot, if any."""
        return read_outcome(self.sandbox, self.mode, answer, self.redactor.secret_values())

    def end_calls(self) -> None:
        """Interrupt a tool call that another thread is making, and wait until it has been recorded."""
        self._session.close()
        while not self._call_lock.acquire(timeout=0.1):
            self._session.close()
        self._call_lock.release()


def parse_arguments(arguments: Mapping[str, Any] | str) -> tuple[dict[str, Any], str]:
    """Parse a tool call's arguments, and return them as a dictionary together with an error message.

    The message is empty if they are valid. If they are not, the dictionary has only the key `unparsed`.
    """
    unparsed = {"unparsed": arguments if isinstance(arguments, str) else f"({TOO_DEEP})"}
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError as error:
        return unparsed, f"The arguments are not valid JSON: {error}"
    except RecursionError:
        return unparsed, f"The arguments are {TOO_DEEP}."
    if is_too_deep(parsed):
        return unparsed, f"The arguments are {TOO_DEEP}."
    if not isinstance(parsed, Mapping):
        return unparsed, "The arguments must be a JSON object."
    return dict(parsed), ""
