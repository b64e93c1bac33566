"""An episode while it is played: what the agent is given, and where it reports what it does."""

import base64
import hashlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from bimode.modes.mode import Session
from bimode.modes.repl.screen import PROMPT
from bimode.modes.tools.tool import LONGEST_WAIT_S, NO_OUTPUT, Result, schema
from bimode.runtime import images
from bimode.runtime.home import Home
from bimode.tasks import Instance, Outcome
from bimode.tasks.validation import first_fault

from ..errors import OutOfBudget
from ..experiment import Experiment, Job
from ..experiment.settings import Budget, Player
from ..record import Call, Episode, Event, Image, Usage, from_events
from ..storage.hiding import Placeholders
from .clock import Clock

JOURNAL, SCRATCH = "journal.jsonl", "work"
Save = Callable[[list[Event]], None]


class Events:
    """Each is hidden once and saved once, and the record is built from them."""

    def __init__(self, blank: Episode, save: Save | None) -> None:
        self.placeholders = Placeholders()
        self._events, self._saved, self._save = [blank.model_dump(exclude_defaults=True)], 0, save

    def add(self, **fields: Any) -> None:
        """Fields of the record. A list is added to what is there."""
        self._events.append(self.placeholders.hide_event({name: _plain(v) for name, v in fields.items()}))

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
        folder: Path,
        budget: Budget,
        events: Events,
        inspect: Callable[[str, Path], tuple[Outcome, str | None]],
    ) -> None:
        self.inspect = inspect
        """From the answer and the scratch directory to the outcome, and a screenshot."""
        self.job, self.mode, self.brief, self.instance, self.budget = (
            job,
            job.arm.mode,
            brief,
            instance,
            budget,
        )
        self.tools, self.env = session
        self.folder = folder
        """For the episode's own files. It is deleted afterwards."""
        self.scratch = folder / SCRATCH
        """The agent's working directory."""
        self.clock = Clock(folder / JOURNAL)
        self.placeholders, self.report = events.placeholders, events.add
        self.calls: list[Call] = []
        self.requests: list[Usage] = []
        self.images: dict[str, Image] = {}
        """Those that the calls showed, by their `id`."""
        self._shown: set[Path] = set()
        self._session, self._events, self._model_calls = session, events, 0
        self._one_call, self._one_step = threading.Lock(), threading.Lock()

    def tool_definitions(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": schema(tool)}
            for tool in self.tools.values()
        ]

    def check_budget(self, for_last_request: bool = False) -> None:
        """Raises OutOfBudget if another model request may not be made, or the last should not have been."""
        requests = self.requests[: -1 if for_last_request else None]
        self._refuse_past(
            time_s=self.clock.elapsed_s(),
            model_calls=self._model_calls - for_last_request,
            tokens=sum(usage.input_tokens + (usage.output_tokens or 0) for usage in requests),
            cost_usd=sum(usage.cost_usd or 0 for usage in requests),
        )

    def _refuse_past(self, **used: float) -> None:
        for name, amount in used.items():
            if (limit := getattr(self.budget, name)) is not None and amount >= limit:
                raise OutOfBudget(f"{name} reached {limit:g}")

    def report_request(self, usage: Usage | None) -> int | None:
        """A request to the model, with its usage if that is known. Returns the index of that usage."""
        self._model_calls += 1
        self.requests += [usage] if usage else []
        self._step(model_calls=self._model_calls, requests=[usage] if usage else [])
        return len(self.requests) - 1 if usage else None

    def report_call(self, call: Call) -> None:
        """With the images that its output names."""
        new = []
        for shown in images.named_in(call.output, images.folder_of(Home(self.env["BIMODE_HOME"]))):
            if shown.path not in self._shown:  # A terminal's screen has the same line again and again.
                self._shown.add(shown.path)
                data = base64.b64encode(shown.path.read_bytes()).decode()
                call.images.append(name := hashlib.sha256(data.encode()).hexdigest()[:16])
                if name not in self.images:
                    size = {"width": shown.width, "height": shown.height}
                    self.images[name] = Image(id=name, media_type=shown.media_type, data=data, **size)
                    new.append(self.images[name])
        self.calls.append(call)
        self._step(calls=[call], images=new)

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
                call.output, call.control = self._dispatch(call, arguments)
            if not (call.output if call.control else call.output.removesuffix(PROMPT)).strip():
                call.output = NO_OUTPUT + call.output
            with self.clock.stopped():
                self.report_call(call)
                if not self.clock.code_is_running():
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
        if not (tool := self.tools.get(call.tool)):
            problem = f"There is no tool {call.tool!r}. The tools are: {', '.join(self.tools)}."
        elif isinstance(parsed, dict):
            left_s = max(1.0, self.budget.time_s - self.clock.elapsed_s())
            try:
                call.timer = tool.has_timer
                return tool.call(parsed, min(left_s, LONGEST_WAIT_S))
            except ValidationError as error:
                problem = f"Wrong arguments for {call.tool}: {first_fault(error, tool.arguments)}"
        call.malformed = True
        return Result(problem)

    def end_calls(self) -> None:
        """Cut short a call that another thread is making, and wait until it is reported."""
        self._session.close()
        while not self._one_call.acquire(timeout=0.1):
            self._session.close()
        self._one_call.release()


class Agent(Protocol):
    """A brief and tools go in, and an answer comes out. It keeps nothing from one episode to the next."""

    destination: str = ""
    """Which of the user's keys it sends to which host."""
    files: Sequence[Path] = ()
    """The user's files that it is made of. A change to one is a change to the experiment."""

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
