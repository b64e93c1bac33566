"""The base class of agent programs: start the program in the sandbox, watch it, and work out its answer."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bimode.base.errors import BimodeError
from bimode.base.text import decode
from bimode.tasks import SetupError

from ...episode.active import ActiveEpisode
from ...episode.sandboxing import open_sandbox
from ...episode.tool_server import ToolServer
from ...episode.traffic import Traffic
from ...errors import EpisodeError, OutOfBudget
from ...experiment import Experiment
from ...experiment.agents import Player
from ...providers.account import Bill
from ...providers.meter import Meter
from ...providers.proxy import DUMMY_KEY, ModelProxy, without_version
from ...providers.upstream import Upstream
from ...record import OWN_TOOLS
from ...sandbox.advice import advice, flags_asked_for
from ...sandbox.outside import Sandbox
from ...timing import call_spans
from ..agent import Agent
from .model_access import ModelAccess

POLL_S = 0.05
MAX_OUTPUT_BYTES = 256 * 2**20
MAX_ANSWER_CHARS = 100_000
TRIAL_BRIEF = "Reply with the word OK. Use no tool."


@dataclass
class Start:
    """Everything needed to start a program once. Each kind of program adds its own variables."""

    sandbox: Sandbox
    brief: str
    reached_by: str
    """What the arm requires of the agent: a `shell`, a `tty`, or the use of the arm's own `tools`."""
    fields: dict[str, str]
    """The values of the placeholders, such as `base_url`."""
    env: dict[str, str]


@dataclass
class Exit:
    """The result of a program that has exited by itself."""

    sandbox: Sandbox
    status: int
    meter: Meter | None

    def read(self, path: Path) -> str:
        with open(path, "rb", opener=self.sandbox.opener) as file:
            return decode(file.read(MAX_OUTPUT_BYTES), "replace")

    def printed(self) -> str:
        return self.read(self.sandbox.folder / "stdout")

    def last_output(self) -> str:
        return self.read(self.sandbox.folder / "stderr")[-1000:].strip() or self.printed()[-1000:].strip()

    def model_outcome(self) -> Exception | None:
        """Return the exception that the model's last reply calls for, if any. See providers/endings.py."""
        return self.meter.outcome(self.meter.last.reply) if self.meter and self.meter.last else None


class Program(Agent):
    """An agent that is a separate program. A subclass sets `access` and `needs`, and implements `launch`."""

    access: ModelAccess

    def __init__(self, player: Player, experiment: Experiment) -> None:
        self._agent, self._open_sandbox = player.agent, partial(open_sandbox, experiment, player)

    @contextmanager
    def launch(self, start: Start) -> Iterator[list[str]]:
        """Prepare the program's files and yield its command. The block lasts until the program has ended."""
        raise NotImplementedError
        yield

    def watch(self, episode: ActiveEpisode) -> Callable[[bool], None]:
        """Return a function that is called regularly while the program runs.

        Its argument is True after the exit.
        """
        return lambda has_ended: None

    def answer(self, episode: ActiveEpisode, ended: Exit) -> str:
        """Return the model's final message. Raises if that reply was refused, cut off or failed."""
        if outcome := ended.model_outcome():
            raise outcome
        last = ended.meter and ended.meter.last
        if not (last or ended.status):
            raise EpisodeError(
                "agent-start", f"The agent asked the model proxy nothing: {ended.last_output()}"
            )
        return last.reply.text if last and last.reply.ending == "answer" else ""

    def flags(self, episode: ActiveEpisode) -> list[str]:
        """Return the `own-tools` flag if the program used the browser other than through bimode's tools."""
        spans = call_spans(ours := [call for call in episode.calls if not call.own])
        if not ours:
            return [OWN_TOOLS] if episode.calls or episode.clock.rounds() else []
        # A REPL's round may begin after the call that wrote it has returned, so those rounds prove nothing.
        has_repl = episode.mode.reached_by == "shell" or any(call.tool == "terminal" for call in ours)
        begun = [
            each.at_s or 0 for each in episode.clock.rounds() if not (has_repl and each.front_end == "repl")
        ]
        is_elsewhere = any(not any(start <= at_s <= end for start, end in spans) for at_s in begun)
        return [OWN_TOOLS] if is_elsewhere else []

    def has_known_cost(self) -> bool:
        return self.access.has_known_cost()

    def probe(self) -> float | None:
        bill = Bill()
        with self._open_sandbox(self.needs) as sandbox, self.access.proxy(bill) as proxy:
            start = self._start(sandbox, TRIAL_BRIEF, "shell", sandbox.env, proxy, None)
            meter = proxy.meter if proxy else None
            try:
                with self.launch(start) as words:
                    ended = Exit(sandbox, _run(start, words, lambda _: _raise_if_stopped(meter)), meter)
                problem = ended.model_outcome() or (ended.status and ended.last_output())
            except (EpisodeError, OutOfBudget) as error:
                problem = error
        if isinstance(problem, BimodeError):
            raise problem
        if problem:
            raise BimodeError(f"The {self._agent} agent cannot be used: {problem}")
        return bill.cost_usd

    def play(
        self,
        episode: ActiveEpisode,
        upstream: Upstream | None = None,
        check_abandoned: Callable[[], None] = lambda: None,
    ) -> str | None:
        """Run the program to its end, and return its answer.

        `upstream`, if given, answers the model requests in place of the player's provider. `check_abandoned`
        is called regularly, and can raise to stop the program.
        """
        sandbox, traffic, watch_program = episode.sandbox, Traffic(episode), self.watch(episode)
        episode.redactor.add_keys(self.access.keys().items())

        def after_call() -> None:
            """Enforce the cost cap on a program that does not use the proxy."""
            with episode.clock.stopped():
                watch_program(False)
                episode.check_cost_cap()

        with ExitStack() as stack:
            stack.callback(lambda: episode.report(flags=self.flags(episode)))
            stack.callback(self.access.report_model, episode)
            stack.callback(traffic.finish)
            proxy = stack.enter_context(self.access.proxy(traffic, upstream))
            meter = proxy.meter if proxy else None
            tools = stack.enter_context(ToolServer(episode, after_call))

            def watch(has_ended: bool) -> None:
                watch_program(has_ended)
                check_abandoned()
                _raise_if_stopped(meter)
                if tools.failure:
                    raise tools.failure
                if not (meter and meter.pending_requests):
                    episode.check_time()
                episode.check_machine_fault()

            start = self._start(sandbox, episode.brief, episode.mode.reached_by, episode.env, proxy, tools)
            with self.launch(start) as words, episode.clock:
                status = _run(start, words, watch)
        _raise_if_stopped(meter)
        ended = Exit(sandbox, status, meter)
        answer = self.answer(episode, ended).strip()[-MAX_ANSWER_CHARS:]
        if status:
            _report_crash(episode, ended)
        return answer

    def _start(
        self,
        sandbox: Sandbox,
        brief: str,
        reached_by: str,
        env: Mapping[str, str],
        proxy: ModelProxy | None,
        tools: ToolServer | None,
    ) -> Start:
        fields = {
            "brief_file": str(sandbox.add_read_only_file("brief.md", brief.encode())),
            "scratch": str(sandbox.scratch),
        }
        fields |= {"model": self.access.name, "key": DUMMY_KEY}
        given = {**env, **self.access.passed, **sandbox.proxy_variables}
        if proxy:
            fields["base_url"] = url = proxy.url(sandbox.network.forward(proxy.port))
            fields["root_url"] = without_version(url)
            given |= self.access.variables(url)
        if tools:
            fields["tools_url"] = tools.url(sandbox.network.forward(tools.port))
            fields |= _provide_mcp_server(sandbox, env, fields["tools_url"])
        return Start(sandbox, brief, reached_by, fields, given)


def _provide_mcp_server(sandbox: Sandbox, env: Mapping[str, str], tools_url: str) -> dict[str, str]:
    """Write an `mcpServers` config and a script, either of which starts the MCP server.

    Returns their paths, as the placeholders `mcp_config` and `mcp_server`.
    """
    needed = {name: env[name] for name in ("PYTHONPATH", "PYTHONUSERBASE") if name in env}
    needed["BIMODE_TOOLS_URL"] = tools_url
    args = ["-P", str(Path(__file__).with_name("mcp_server.py"))]  # -P: our files shadow no module.
    config = {"mcpServers": {"bimode": {"command": sys.executable, "args": args, "env": needed}}}
    words = ["env", *(f"{name}={value}" for name, value in needed.items()), sys.executable, *args]
    script = sandbox.add_read_only_file("mcp-server", f"#!/bin/sh\nexec {shlex.join(words)}\n".encode())
    script.chmod(0o700)
    return {
        "mcp_config": str(sandbox.add_read_only_file("mcp.json", json.dumps(config).encode())),
        "mcp_server": str(script),
    }


def _run(start: Start, words: list[str], watch: Callable[[bool], None]) -> int:
    """Run the program, and return its exit status. The program is killed if `watch` raises."""
    sandbox = start.sandbox
    with (
        open(os.devnull if start.brief in words else start.fields["brief_file"], "rb") as stdin,
        (sandbox.folder / "stdout").open("wb") as stdout,
        (sandbox.folder / "stderr").open("wb") as stderr,
    ):
        try:
            process = sandbox.start_program(
                words, start.env, [stdin.fileno(), stdout.fileno(), stderr.fileno()]
            )
        except SetupError as error:
            raise EpisodeError("agent-start", f"{error}{advice(sandbox, str(error))}") from error
        try:
            while True:
                status = process.wait(POLL_S)
                watch(status is not None)
                if status is not None:
                    return status
                if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in (stdout, stderr)):
                    raise OutOfBudget(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
        finally:
            process.end()


def _raise_if_stopped(meter: Meter | None) -> None:
    if meter and meter.stopped_by:
        raise meter.stopped_by


def _report_crash(episode: ActiveEpisode, ended: Exit) -> None:
    """Flag a non-zero exit status as `agent-crashed`, or raise if the agent is not to blame.

    This raises EpisodeError if the agent had not begun to work, or if its output names a file or a host that
    the sandbox lacks.
    """
    output = ended.last_output()
    reason = f"The agent's command ended with status {ended.status}: {output}{advice(ended.sandbox, output)}"
    has_begun = episode.calls or episode.requests or episode.clock.rounds()
    if not has_begun or flags_asked_for(ended.sandbox, output):
        raise EpisodeError("agent-start", reason)
    episode.report(reason=reason, flags=["agent-crashed"])
