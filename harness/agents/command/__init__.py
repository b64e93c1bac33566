"""Any agent that is a program. It gets the brief, a scratch directory, and the arm's tools by MCP or HTTP."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from bimode.tasks import SetupError
from bimode.tasks.text import decode

from ...episode.access import Needs
from ...episode.running import Agent, RunningEpisode
from ...episode.tool_server import ToolServer
from ...errors import EpisodeError, OutOfBudget, UsageError, require_extra, warn_once
from ...experiment import Experiment
from ...experiment.settings import Player, Settings
from ...hosts import Address
from ...providers.prices import Prices
from ...providers.services import usual_urls
from ...record import OTHER_BROWSER, OWN_TOOLS, Usage
from ...sandbox.advice import advice, flags_asked_for
from ...sandbox.outside import Sandbox
from ...sandbox.programs import Share
from ...timing import call_spans
from .line import CommandLine
from .usage import ClaudeCodeOutput, UsageFile

POLL_S = 0.05
MAX_OUTPUT_BYTES = 256 * 2**20
MAX_ANSWER_CHARS = 100_000
_ANSWER_FILE, _USAGE_FILE = "answer.txt", "usage.jsonl"
_NAMES_A_SERVER = re.compile(r"(BASE_URL|API_BASE|API_URL|ENDPOINT(_URL)?)$", re.I)


class CommandOptions(Settings):
    pass_env: tuple[str, ...] = ()
    """The user's variables that the program needs, such as its key. BIMODE_PASS_ENV names more."""
    reports_usage: bool = False
    """It writes the usage file, so its cost can be known beforehand."""
    own_tools: bool = False
    """Its brief speaks of a shell and a tty in general, not of bimode's tools."""


class Command(Agent):
    def __init__(self, player: Player, experiment: Experiment) -> None:
        self.model, self._base_url = player.model, player.base_url
        self._options = player.options_as(CommandOptions)
        self._prices = Prices(experiment.prices, player.base_url)
        text = player.command or ""
        self._line = CommandLine(text)
        self._line.check_program()
        if "mcp_config" in text.lower():
            require_extra("mcp")
        if "{model}" in text and not self.model:
            raise UsageError("The command holds {model}, but no model is named. Add --model.")
        names = [*self._options.pass_env, *os.environ.get("BIMODE_PASS_ENV", "").replace(",", " ").split()]
        for name in names:
            if name not in os.environ:
                raise UsageError(f"{name} is to be passed to the agent's command, but it is not set.")
            if not os.environ[name].strip():  # As a secret is in a CI job that may not read it.
                raise UsageError(f"{name} is to be passed to the agent's command, but it is empty. Set it.")
        self._passed = {name: os.environ[name] for name in names}
        self.files = self._line.files()
        passed_files = [
            Share(Path(v)) for v in self._passed.values() if os.path.isabs(v) and os.path.isfile(v)
        ]
        self.needs = Needs([*self._line.needs(), *passed_files], set(_model_hosts(player, self._passed)))
        if names:
            self.destination = f"{Path(self._line.program).name} is given {', '.join(names)}"

    def has_known_cost(self) -> bool:
        return self._options.reports_usage and self._prices.known(self.model)

    def play(self, episode: RunningEpisode) -> str | None:
        sandbox = episode.sandbox
        output = ClaudeCodeOutput(sandbox.folder / "stdout", self.model)
        usage = UsageFile(sandbox.temp / _USAGE_FILE, sandbox.opener)
        episode.placeholders.add_keys(self._passed.items())
        reporting = threading.Lock()

        def catch_up(ended: bool = False) -> bool:
            """Report the requests that the program has made since. Returns whether there were any."""
            with reporting:
                logged = output.new_requests(ended)
                new = usage.new_requests(ended) if usage.exists() else logged
                self._report_requests(episode, new)
                return bool(new)

        def before_next_request() -> None:
            with episode.clock.stopped():
                catch_up()
                episode.check_cost_cap()

        try:
            with ToolServer(episode, before_next_request) as tools:
                status = self._run(episode, tools, catch_up)
        finally:
            episode.report(flags=(unseen := _unseen(episode, output)))
            if output.found and not usage.exists():
                self._report_log(episode, output)
        output.raise_if_it_failed()
        try:
            answer = _read(sandbox.temp / _ANSWER_FILE, sandbox)
        except FileNotFoundError:
            answer = (output.log.answer or "") if output.found else _read(sandbox.folder / "stdout", sandbox)
        answer = answer.strip()[-MAX_ANSWER_CHARS:]
        self._check_enforcement(episode)
        episode.check_budget(for_last_request=True)
        if status:
            said = _read(sandbox.folder / "stderr", sandbox)[-1000:].strip() or answer[-1000:]
            reason = f"The agent's command ended with status {status}: {said}{advice(sandbox, said)}"
            has_begun = episode.calls or episode.requests or unseen == [OWN_TOOLS]
            if not has_begun or flags_asked_for(sandbox, said):
                raise EpisodeError("agent-start", reason)
            # It had begun to play and lacked nothing that it names, so the fault is its own, and is scored.
            episode.report(reason=reason, flags=["agent-crashed"])
        return answer

    def _report_log(self, episode: RunningEpisode, output: ClaudeCodeOutput) -> None:
        """What only the end of Claude Code's log tells. A program that was stopped keeps what it had used."""
        log = output.log
        self._report_requests(episode, output.new_requests(ended=True))
        episode.report(model=self.model or log.model, flags=["retried"] if log.retried else [])
        if any(request.cost_usd is None for request in episode.requests):
            episode.report(output_tokens=log.output_tokens, cost_usd=log.cost_usd)

    def _report_requests(self, episode: RunningEpisode, requests: list[Usage]) -> None:
        for request in requests:
            episode.report_request(self._prices.priced(request, request.model or self.model))

    def _command(self, episode: RunningEpisode, tools: ToolServer) -> tuple[list[str], dict[str, str]]:
        """The program's words and its environment."""
        sandbox = episode.sandbox
        tools_url = tools.url(sandbox.network.forward(tools.server_port))
        paths = {
            "brief_file": sandbox.provide("brief.md", episode.brief.encode()),
            "mcp_config": sandbox.provide("mcp.json", json.dumps(_mcp_config(episode, tools_url)).encode()),
            "answer_file": sandbox.temp / _ANSWER_FILE,
            "usage_file": sandbox.temp / _USAGE_FILE,
            "scratch": sandbox.scratch,
        }
        fields = {field: str(path) for field, path in paths.items()} | {"model": self.model or ""}
        given = fields | {"tools_url": tools_url, "base_url": self._base_url or ""}
        env = episode.env | self._passed | sandbox.proxy_variables
        env |= {f"BIMODE_{name.upper()}": text for name, text in given.items() if text}
        return self._line.words(episode.brief, fields), env

    def _run(self, episode: RunningEpisode, tools: ToolServer, catch_up: Callable[[bool], bool]) -> int:
        sandbox, (words, env) = episode.sandbox, self._command(episode, tools)
        with (
            open(os.devnull if episode.brief in words else env["BIMODE_BRIEF_FILE"], "rb") as stdin,
            (sandbox.folder / "stdout").open("wb") as stdout,
            (sandbox.folder / "stderr").open("wb") as stderr,
            episode.clock,
        ):
            try:
                program = sandbox.start_program(
                    words, env, [stdin.fileno(), stdout.fileno(), stderr.fileno()]
                )
            except SetupError as error:
                raise EpisodeError("agent-start", f"{error}{advice(sandbox, str(error))}") from error
            try:
                while True:
                    status = program.wait(POLL_S)
                    has_asked = catch_up(status is not None)
                    if tools.failure:
                        raise tools.failure
                    if status is not None:
                        return status
                    if has_asked:
                        episode.check_cost_cap(for_last_request=True)
                    episode.check_budget(for_last_request=True)
                    episode.raise_machine_fault()
                    if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in (stdout, stderr)):
                        raise OutOfBudget(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
            finally:
                program.end()

    def _check_enforcement(self, episode: RunningEpisode) -> None:
        requests, budget = episode.requests, episode.budget
        seen = {
            "model_calls": bool(requests),
            "tokens": bool(requests) and all(each.output_tokens is not None for each in requests),
            "cost_usd": bool(requests) and all(each.cost_usd is not None for each in requests),
        }
        if unkept := [name for name, known in seen.items() if getattr(budget, name) and not known]:
            episode.report(flags=["budget-unenforced"])
            warn_once(
                f"The budget {' and '.join(unkept)} is not being kept: the agent's command must write "
                "each request to BIMODE_USAGE_FILE, and its model must have a price."
            )


def _mcp_config(episode: RunningEpisode, url: str) -> dict[str, object]:
    env = {name: episode.env[name] for name in ("PYTHONPATH", "PYTHONUSERBASE") if name in episode.env}
    server = {
        "command": sys.executable,
        "args": ["-P", str(Path(__file__).with_name("mcp_server.py"))],  # -P: our files shadow no module.
        "env": env | {"BIMODE_TOOLS_URL": url},
    }
    return {"mcpServers": {"bimode": server}}


def _model_hosts(player: Player, passed: Mapping[str, str]) -> Iterator[Address]:
    """The servers that the run or a passed variable names. With none, those of the model and the keys."""
    named = [value for name, value in passed.items() if _NAMES_A_SERVER.search(name)]
    for url in [*filter(None, [player.base_url]), *named] or usual_urls(player.model, passed):
        with suppress(ValueError):
            yield Address.of_url(url)


def _unseen(episode: RunningEpisode, output: ClaudeCodeOutput) -> list[str]:
    """The flags for what the program did with tools of its own, whose calls are unknown."""
    rounds, spans = episode.clock.rounds(), call_spans(episode.calls)
    if not (rounds or spans):  # Unless its log says that it did nothing.
        return [] if output.found and not output.log.calls else [OWN_TOOLS, OTHER_BROWSER]
    # A write that was not waited for may begin after its call has returned.
    has_repl = any(call.tool == "terminal" or episode.mode.reached_by == "shell" for call in episode.calls)
    begun = [each.at_s or 0 for each in rounds if not (has_repl and each.front_end == "repl")]
    return [OWN_TOOLS] * any(not any(start <= at_s <= end for start, end in spans) for at_s in begun)


def _read(path: Path, sandbox: Sandbox) -> str:
    with open(path, "rb", opener=sandbox.opener) as file:
        return decode(file.read(MAX_OUTPUT_BYTES), "replace")
