"""Any agent that is a program. It gets the brief, a scratch directory, and the arm's tools by MCP or HTTP."""

import json
import os
import subprocess
import sys
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from bimode.runtime.processes import kill_trees, signal_group
from bimode.tasks.text import decode

from ...episode.running import Agent, RunningEpisode
from ...episode.tool_server import ToolServer
from ...errors import EpisodeError, OutOfBudget, UsageError, require_extra, warn_once
from ...exchange.importer import read_log
from ...experiment import Experiment
from ...experiment.settings import Player, Settings
from ...models.prices import Prices
from ...record import OWN_TOOLS
from ...timing import call_spans
from .line import CommandLine
from .usage_file import UsageFile

POLL_S = 0.05
MAX_OUTPUT_BYTES = 256 * 2**20
MAX_ANSWER_CHARS = 100_000
_FILES = {
    "brief_file": "brief.md",
    "mcp_config": "mcp.json",
    "answer_file": "answer.txt",
    "usage_file": "usage.jsonl",
}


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
        self.own_tools = self._options.own_tools
        self._prices = Prices(experiment.prices, player.base_url)
        text = player.command or ""
        self._line = CommandLine(text)
        self._line.check_program(f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ.get('PATH', '')}")
        if "mcp_config" in text.lower():
            require_extra("mcp")
        if "{model}" in text and not self.model:
            raise UsageError("The command holds {model}, but no model is named. Add --model.")
        names = [*self._options.pass_env, *os.environ.get("BIMODE_PASS_ENV", "").replace(",", " ").split()]
        if unset := [name for name in names if name not in os.environ]:
            raise UsageError(f"{unset[0]} is to be passed to the agent's command, but it is not set.")
        self._passed = {name: os.environ[name] for name in names}

    def has_known_cost(self) -> bool:
        return self._options.reports_usage and self._prices.known(self.model)

    def play(self, episode: RunningEpisode) -> str | None:
        try:
            with ToolServer(episode) as tools:
                status = self._run(episode, tools)
        finally:
            unseen = _used_own_tools(episode)
            episode.report(flags=[OWN_TOOLS] * unseen)
        answer = self._answer(episode)
        self._check_enforcement(episode)
        episode.check_budget(for_last_request=True)
        if status:
            said = _read(episode.folder / "stderr")[-1000:].strip() or answer[-1000:]
            reason = f"The agent's command ended with status {status}: {said}"
            if not (episode.calls or episode.requests or unseen):
                raise EpisodeError("agent-start", reason)
            # It had begun to play, so the fault is its own, and is scored.
            episode.report(reason=reason, flags=["agent-crashed"])
        return answer

    def _run(self, episode: RunningEpisode, tools: ToolServer) -> int:
        files = {field: episode.folder / name for field, name in _FILES.items()}
        fields = {field: str(path) for field, path in files.items()}
        fields |= {"scratch": str(episode.scratch), "model": self.model or ""}
        given = fields | {"tools_url": tools.url, "base_url": self._base_url or ""}
        env = (
            episode.env
            | self._passed
            | {f"BIMODE_{name.upper()}": text for name, text in given.items() if text}
        )
        files["brief_file"].write_text(episode.brief, encoding="utf-8")
        files["mcp_config"].write_text(json.dumps(_mcp_config(episode, tools.url)))
        usage = UsageFile(files["usage_file"])
        with (
            files["brief_file"].open("rb") as brief,
            (episode.folder / "stdout").open("wb") as stdout,
            (episode.folder / "stderr").open("wb") as stderr,
            episode.clock,
        ):
            words = self._line.words(episode.brief, fields)
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL if episode.brief in words else brief,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=episode.scratch,
                    env=env,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise EpisodeError("agent-start", f"Cannot start {words[0]}: {error}") from error
            waiter = threading.Thread(target=process.wait, daemon=True)
            waiter.start()
            try:
                while True:
                    waiter.join(POLL_S)
                    ended = not waiter.is_alive()
                    for request in usage.new_requests(ended):
                        episode.report_request(self._prices.priced(request, request.model or self.model))
                    if tools.failure:
                        raise tools.failure
                    if ended:
                        return process.returncode
                    episode.check_budget(for_last_request=True)
                    if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in (stdout, stderr)):
                        raise OutOfBudget(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
            finally:
                _end(process)

    def _answer(self, episode: RunningEpisode) -> str:
        """The answer file, or else the output. Claude Code's stream-json also gives the usage."""
        output = _read(episode.folder / "stdout")
        with suppress(UsageError):
            log = read_log(output, "the output")
            output = log.answer or ""
            episode.report(model=self.model or log.model)
            if not episode.requests:
                episode.report(output_tokens=log.output_tokens, cost_usd=log.cost_usd)
                for request in log.requests:
                    episode.report_request(request)
            if log.limit:
                raise OutOfBudget(log.limit)
            if log.error:
                raise EpisodeError("provider", log.error)
        written = episode.folder / _FILES["answer_file"]
        return (_read(written) if written.is_file() else output).strip()[-MAX_ANSWER_CHARS:]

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


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End the program with all that it started."""
    if process.returncode is None:
        with suppress(psutil.Error):
            kill_trees([psutil.Process(process.pid)])
    signal_group(process.pid)
    process.wait()


def _used_own_tools(episode: RunningEpisode) -> bool:
    """A round that began before any call of ours, or between two, came from a tool that we cannot see."""
    spans, has_repl = call_spans(episode.calls), any(call.tool == "terminal" for call in episode.calls)
    return any(
        not any(start <= (each.at_s or 0) <= end for start, end in spans)
        for each in episode.clock.rounds()
        # A write that was not waited for may begin after its call has returned.
        if not (has_repl and each.front_end == "repl")
    )


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return decode(file.read(MAX_OUTPUT_BYTES), "replace")
