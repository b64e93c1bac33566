"""Any agent that is a program. It gets the brief, a scratch directory, and the arm's tools by MCP or HTTP."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from bimode.runtime import journal

from ..config import Experiment, Player, Settings
from ..errors import UsageError, require_extra
from ..exchange.importer import read_log
from ..notices import warn_once
from ..prices import Prices
from ..record import OWN_TOOLS, Source
from ..stage import EpisodeError, OutOfBudget, Stage
from .command_line import CommandLine
from .options import read_options
from .tool_server import ToolServer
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


class Command:
    name = "command"
    source: Source = "live"

    def __init__(self, player: Player, experiment: Experiment) -> None:
        self.model, self._base_url = player.model, player.base_url
        self._options = read_options(CommandOptions, player)
        self._prices = Prices(experiment.prices, player.base_url)
        text = player.command or ""
        self._line = CommandLine(text)
        self._line.check_program(f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ.get('PATH', '')}")
        if "mcp_config" in text.lower():
            require_extra("mcp", "mcp")
        if "{model}" in text and not self.model:
            raise UsageError("The command holds {model}, but no model is named. Add --model.")
        names = [*self._options.pass_env, *os.environ.get("BIMODE_PASS_ENV", "").replace(",", " ").split()]
        if unset := [name for name in names if name not in os.environ]:
            raise UsageError(f"{unset[0]} is to be passed to the agent's command, but it is not set.")
        self._passed = {name: os.environ[name] for name in names}

    def has_known_cost(self) -> bool:
        return self._options.reports_usage and self._prices.known(self.model)

    def play(self, stage: Stage) -> str | None:
        episode = stage.episode
        if self._options.own_tools:
            episode.brief = stage.mode.brief(stage.instance.prompt, own_tools=True)
        try:
            with ToolServer(stage) as tools:
                status = self._run(stage, tools)
        finally:
            _note_own_tools(stage)
        answer = self._answer(stage)
        self._check_enforcement(stage)
        stage.check_budget(for_last_request=True)
        if status:
            said = _read(stage.folder / "stderr")[-1000:].strip() or answer[-1000:]
            episode.reason = f"The agent's command ended with status {status}: {said}"
            if not (episode.calls or episode.requests or OWN_TOOLS in episode.flags):
                raise EpisodeError("agent-start", episode.reason)
            episode.flags.append("agent-crashed")  # It had begun to play, so the fault is its own: scored.
        return answer

    def _run(self, stage: Stage, tools: ToolServer) -> int:
        files = {field: stage.folder / name for field, name in _FILES.items()}
        fields = {field: str(path) for field, path in files.items()}
        fields |= {"scratch": str(stage.scratch), "model": self.model or ""}
        given = fields | {"tools_url": tools.url, "base_url": self._base_url or ""}
        env = (
            stage.env
            | self._passed
            | {f"BIMODE_{name.upper()}": text for name, text in given.items() if text}
        )
        files["brief_file"].write_text(stage.episode.brief, encoding="utf-8")
        files["mcp_config"].write_text(json.dumps(_mcp_config(stage, tools.url)))
        usage = UsageFile(files["usage_file"])
        with (
            files["brief_file"].open("rb") as brief,
            (stage.folder / "stdout").open("wb") as stdout,
            (stage.folder / "stderr").open("wb") as stderr,
        ):
            words = self._line.words(stage.episode.brief, fields)
            stage.start_clock()
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL if stage.episode.brief in words else brief,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=stage.scratch,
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
                        stage.count_request(self._prices.priced(request, request.model or self.model))
                    if tools.failure:
                        raise tools.failure
                    if ended:
                        return process.returncode
                    stage.check_budget(for_last_request=True)
                    if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in (stdout, stderr)):
                        raise OutOfBudget(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
            finally:
                _end(process, stage)

    def _answer(self, stage: Stage) -> str:
        """The answer file, or else the output. Claude Code's stream-json also gives the usage."""
        episode, output = stage.episode, _read(stage.folder / "stdout")
        with suppress(UsageError):
            log = read_log(output, "the output")
            output, episode.model = log.answer or "", episode.model or log.model
            if not episode.requests:
                episode.requests = log.requests
                episode.output_tokens, episode.cost_usd = log.output_tokens, log.cost_usd
            if log.limit:
                raise OutOfBudget(log.limit)
            if log.error:
                raise EpisodeError("provider", log.error)
        written = stage.folder / _FILES["answer_file"]
        return (_read(written) if written.is_file() else output).strip()[-MAX_ANSWER_CHARS:]

    def _check_enforcement(self, stage: Stage) -> None:
        requests, budget = stage.episode.requests, stage.budget
        seen = {
            "model_calls": bool(requests),
            "tokens": bool(requests) and all(each.output_tokens is not None for each in requests),
            "cost_usd": bool(requests) and all(each.cost_usd is not None for each in requests),
        }
        if unkept := [name for name, known in seen.items() if getattr(budget, name) and not known]:
            stage.episode.flags.append("budget-unenforced")
            warn_once(
                f"The budget {' and '.join(unkept)} is not being kept: the agent's command must write "
                "each request to BIMODE_USAGE_FILE, and its model must have a price."
            )


def _mcp_config(stage: Stage, url: str) -> dict[str, object]:
    env = {name: stage.env[name] for name in ("PYTHONPATH", "PYTHONUSERBASE") if name in stage.env}
    server = {
        "command": sys.executable,
        "args": ["-P", "-m", f"{__package__}.mcp_server"],  # -P: the agent's files must not shadow a module.
        "env": env | {"BIMODE_TOOLS_URL": url},
    }
    return {"mcpServers": {"bimode": server}}


def _end(process: "subprocess.Popen[bytes]", stage: Stage) -> None:
    """End the program with all that it started, and any tool call that it left running."""
    children: list[psutil.Process] = []
    if process.returncode is None:
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    process.wait()
    stage.end_calls()


def _note_own_tools(stage: Stage) -> None:
    """A round that began before any call of ours, or between two, came from a tool that we cannot see."""
    spans = [(call.at_s or 0, call.duration_s) for call in stage.episode.calls]
    for entry in journal.read(stage.folder / "journal.jsonl"):
        at_s = entry.start - stage.began
        if entry.front_end == "repl" and any(call.tool == "terminal" for call in stage.episode.calls):
            continue  # A write that was not waited for may begin after its call has returned.
        if not any(start <= at_s and (length is None or at_s <= start + length) for start, length in spans):
            stage.episode.flags.append(OWN_TOOLS)
            return


def _read(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_OUTPUT_BYTES)
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n")
