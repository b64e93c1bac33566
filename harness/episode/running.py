"""An episode while it is played: what the agent is given, and where it reports what it does."""

import base64
import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from bimode.modes.mode import Session
from bimode.modes.repl.screen import PROMPT
from bimode.modes.tools.tool import LONGEST_WAIT_S, NO_OUTPUT, Result, schema
from bimode.runtime import images
from bimode.tasks import Instance, Outcome
from bimode.tasks.nesting import TOO_DEEP, is_too_deep
from bimode.tasks.validation import first_fault

from ..errors import CostCapReached, OutOfBudget
from ..experiment import Experiment, Job
from ..experiment.settings import Budget, Player
from ..record import Call, Episode, Event, Image, Usage, from_events
from ..sandbox.outside import Sandbox
from ..sandbox.process import SandboxEnded
from ..storage.redaction import Placeholders, pixelated
from .access import Needs
from .browser import read_outcome
from .clock import Clock
from .faults import raise_machine_fault

Save = Callable[[list[Event]], None]


class Events:
    """Each is redacted once and saved once, and the record is built from them."""

    def __init__(self, blank: Episode, save: Save | None, placeholders: Placeholders) -> None:
        self.placeholders = placeholders
        self._events, self._saved, self._save = [blank.model_dump(exclude_defaults=True)], 0, save

    def add(self, **fields: Any) -> None:
        """Fields of the record. A list is added to what is there."""
        self._events.append(self.placeholders.redact_event({name: _plain(v) for name, v in fields.items()}))

    def save(self) -> None:
        """Hand over what is new, so that it outlives a crash."""
        new, self._saved = self._events[self._saved :], len(self._events)
        if self._save:
            self._save(new)

    def record(self) -> Episode:
        return from_events(self._events)


def _plain(part: object) -> object:
    if isinstance(part, list):
        return list(map(_plain, part))
    return part.model_dump() if isinstance(part, BaseModel) else part


class RunningEpisode:
    def __init__(
        self,
        job: Job,
        brief: str,
        instance: Instance,
        session: Session,
        sandbox: Sandbox,
        budget: Budget,
        events: Events,
    ) -> None:
        self.job, self.mode, self.brief, self.instance = job, job.arm.mode, brief, instance
        self.sandbox, self.budget = sandbox, budget
        self.tools, self.env = session.tools, session.env
        self.clock = Clock(sandbox.journal.entries)
        self.placeholders, self.report = events.placeholders, events.add
        self.dollars_left: Callable[[], float] | None = None
        """Under the run's cost cap, counting every job."""
        self.calls: list[Call] = []
        self.requests: list[Usage] = []
        self.images: dict[str, Image] = {}
        """Those that the calls showed, by their `id`."""
        self._shown: set[Path] = set()
        self._session, self._events = session, events
        self._one_call, self._one_step = threading.Lock(), threading.Lock()

    def tool_definitions(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": schema(tool)}
            for tool in self.tools.values()
        ]

    def check_budget(self, for_last_request: bool = False) -> None:
        """Raises OutOfBudget if another model request may not be made, or the last should not have been."""
        requests = self.requests[: -1 if for_last_request else None]
        turns = [usage for usage in requests if not usage.failed]
        self._refuse_past(
            time_s=self.clock.elapsed_s(),
            model_calls=len(turns),
            tokens=sum((usage.input_tokens or 0) + (usage.output_tokens or 0) for usage in turns),
            cost_usd=sum(usage.cost_usd or 0 for usage in requests),
        )

    def check_time(self) -> None:
        self._refuse_past(time_s=self.clock.elapsed_s())

    @property
    def has_cost_cap(self) -> bool:
        return self.dollars_left is not None

    def check_cost_cap(self, for_last_request: bool = False) -> None:
        """Raises CostCapReached if the run may make no other request, or should not have made the last."""
        last = self.requests[-1].cost_usd if for_last_request and self.requests else 0
        if self.dollars_left and self.dollars_left() + (last or 0) <= 0:
            raise CostCapReached

    def _refuse_past(self, **used: float) -> None:
        for name, amount in used.items():
            if (limit := getattr(self.budget, name)) is not None and amount >= limit:
                raise OutOfBudget(f"{name} reached {limit:g}")

    def report_request(self, usage: Usage) -> int:
        """Returns its index."""
        self.requests.append(usage)
        self._step(requests=[usage])
        return len(self.requests) - 1

    def report_call(self, call: Call) -> None:
        """With the images that its output names."""
        new = []
        for shown in images.named_in(call.output, self.sandbox.images):
            if shown.path in self._shown:  # A terminal's screen has the same line again and again.
                continue
            self._shown.add(shown.path)
            with suppress(FileNotFoundError), open(shown.path, "rb", opener=self.sandbox.opener) as file:
                data = base64.b64encode(file.read(images.MAX_INPUT_BYTES)).decode()
                call.images.append(name := hashlib.sha256(data.encode()).hexdigest()[:16])
                if name not in self.images:
                    size = {"width": shown.width, "height": shown.height}
                    self.images[name] = Image(id=name, media_type=shown.media_type, data=data, **size)
                    new.append(self.images[name])
        self.calls.append(call)
        self._step(calls=[call], images=list(map(pixelated, new)) if self.instance.secrets else new)

    def report_unreadable_call(self, reason: str, request: int | None) -> None:
        """One that the provider could not parse, and so did not pass on."""
        self._refuse_past(tool_calls=len(self.calls))
        call = Call(tool="(unreadable)", arguments={"unparsed": reason}, malformed=True, request=request)
        with self.clock.timing(call):
            call.output = "The provider could not read this call."
        self.report_call(call)

    def _step(self, **fields: object) -> None:
        with self._one_step:  # A program's calls and its requests are reported by different threads.
            self._events.add(**fields)
            self._events.save()

    def call(self, tool: str, arguments: Mapping[str, Any] | str, **known: Any) -> Call:
        """Make a tool call and report it. A malformed one is reported too, with an error as its output.

        `known` are those of a call's fields that the agent knows, such as what the model said before it.
        """
        with self._one_call:
            self._refuse_past(tool_calls=len(self.calls), time_s=self.clock.elapsed_s())
            call = Call(tool=tool, **known)
            with self.clock.timing(call):
                call.output, call.control, call.is_error = self._dispatch(call, arguments)
            if not (call.output if call.control else call.output.removesuffix(PROMPT)).strip():
                call.output = NO_OUTPUT + call.output
            with self.clock.stopped():
                self.report_call(call)
                self.raise_machine_fault()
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
                return tool.call(call.arguments, min(left_s, LONGEST_WAIT_S))
            except ValidationError as error:
                problem = f"Wrong arguments for {call.tool}: {first_fault(error, tool.arguments)}"
            except SandboxEnded as error:  # Whose doing that was is settled once the call is reported.
                return Result(str(error))
        call.malformed = True
        return Result(problem)

    def sent_texts(self) -> Iterator[str]:
        """The arguments of every call, and the code of every round."""
        for call in self.calls:
            yield from (
                each if isinstance(each, str) else json.dumps(each) for each in call.arguments.values()
            )
        yield from (each.code for each in self.clock.rounds())

    def raise_machine_fault(self) -> None:
        raise_machine_fault(self.sandbox, self.sent_texts())

    def outcome(self, answer: str) -> tuple[Outcome, str | None]:
        """End the agent's code. Returns what it left for the checks, and a screenshot of its current tab."""
        return read_outcome(self.sandbox, self.mode, answer, self.placeholders.secret_values())

    def end_calls(self) -> None:
        """Cut short a call that another thread is making, and wait until it is reported."""
        self._session.close()
        while not self._one_call.acquire(timeout=0.1):
            self._session.close()
        self._one_call.release()


def parse_arguments(arguments: Mapping[str, Any] | str) -> tuple[dict[str, Any], str]:
    """The arguments as a call's record holds them, and what is wrong with them, if anything is."""
    unparsed = {"unparsed": arguments if isinstance(arguments, str) else f"({TOO_DEEP})"}
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError as error:
        return unparsed, f"The arguments are not valid JSON: {error}"
    except RecursionError:
        return unparsed, f"The arguments are {TOO_DEEP}."
    if is_too_deep(parsed):
        return unparsed, f"The arguments are {TOO_DEEP}."
    return (
        (dict(parsed), "")
        if isinstance(parsed, Mapping)
        else (unparsed, "The arguments must be a JSON object.")
    )


class Agent(Protocol):
    """A brief and tools go in, and an answer comes out. It keeps nothing from one episode to the next."""

    destination: str = ""
    """Which of the user's keys it sends to which host."""
    files: Sequence[Path] = ()
    """The user's files that it is made of. A change to one is a change to the experiment."""
    needs: Needs = Needs()
    """What its program needs in the sandbox."""

    def __init__(self, player: Player, experiment: Experiment) -> None:
        """Raises UsageError if the settings cannot work."""

    def has_known_cost(self) -> bool:
        """Whether what it spends will be known, so that a cap on it can be kept."""
        return True

    def try_out(self) -> float | None:
        """Ask its model for a word, and return the cost. Raises BimodeError if the model cannot be used."""
        return None

    def play(self, episode: RunningEpisode) -> str | None:
        """Act through `episode` and return the answer. May raise OutOfBudget, Declined or EpisodeError."""
