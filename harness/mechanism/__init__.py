"""The cost of a round without a model: the same programs through every way of submitting them."""

import json
import os
import platform
import random
import time
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, median

from bimode.modes.registry import MODES
from bimode.modes.tools.timed import needs_poll
from bimode.runtime.rules import Rules
from bimode.tasks import SetupError

from ..errors import BimodeError, UsageError
from ..estimates import estimate_tokens
from ..sandbox import bubblewrap
from ..sandbox.outside import Sandbox
from ..sandbox.view import View
from ..terminal import Grid, markdown_grid

WAYS = (
    "heredoc",
    "repl",
    "code-tool",
    "heredoc-stateful",
    "repl-timer",
    "commands",
    "heredoc-js",
    "repl-js",
    "code-tool-js",
)
"""Left out: arms that differ only in their brief, and `repl-tmux`, whose cost is how its agent waits."""
START = "(start)"
PAUSE_S = 0.2
"""Stands for a model's thinking, untimed. Without it one way's clean-up would be charged to the next."""
MOST_POLLS = 12
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    arm: str
    program: str
    tool_calls: int
    call_s: float
    """From the first tool call to the output."""
    exec_s: float
    output_tokens: int


class _Way:
    """One arm's real tools, with a space of its own on the page."""

    def __init__(self, name: str, sandbox: Sandbox) -> None:
        self._name, self.mode, self._journal = name, MODES[name], sandbox.journal
        env = sandbox.env | {"BIMODE_SPACE": name}
        self._tools = sandbox.open_tools(self.mode, env, {}).tools
        page = sandbox.provide("page.html", (_HERE / "page.html").read_bytes())
        try:
            sandbox.run_code(f"await page.goto({page.as_uri()!r})", env)
        except SetupError as error:
            raise BimodeError(f"The page did not open: {error}") from error

    def start(self) -> Timing | None:
        if self.mode.front_end != "repl":
            return None
        began = time.perf_counter()
        output = self._tools["terminal"].call({"action": "start"}).text
        return Timing(self._name, START, 1, time.perf_counter() - began, 0, estimate_tokens(output))

    def send(self, name: str, program: dict[str, str]) -> Timing:
        tool, arguments = self.mode.script([program[self.mode.solution_kind]])[-1]
        earlier = len(self._journal.entries())
        time.sleep(PAUSE_S)
        began = time.perf_counter()
        output, calls = self._tools[tool].call(arguments).text, 1
        while needs_poll(self._tools[tool], output) and calls <= MOST_POLLS:
            output, calls = output + self._tools[tool].call({"action": "poll"}).text, calls + 1
        call_s = time.perf_counter() - began
        rounds = self._journal.entries()[earlier:]
        if [each.status for each in rounds] != ["ok"] or program["shows"] not in output or not rounds[0].end:
            raise BimodeError(f"The program {name!r} went wrong in {self._name}:\n{output[-600:]}")
        return Timing(
            self._name, name, calls, call_s, rounds[0].end - rounds[0].start, estimate_tokens(output)
        )


def _open_sandbox(stack: ExitStack, keep_variables: bool) -> Sandbox:
    """As an episode's is, where the machine has one, but with a daemon that takes every front end."""
    sandbox = stack.enter_context(Sandbox(None if bubblewrap.problem() else View()))
    sandbox.impose(Rules(str(sandbox.journal.path), keep_variables=keep_variables))
    sandbox.start_daemon()
    return sandbox


def measure(arms: Sequence[str], repeats: int) -> list[Timing]:
    """Every round, in the seeded and interleaved order of sending. A first pass warms up and is left out."""
    if unknown := [name for name in arms if name not in WAYS]:
        raise UsageError(f"{unknown[0]!r} is not a way of submitting. Choose from {', '.join(WAYS)}.")
    programs = tomllib.loads((_HERE / "programs.toml").read_text(encoding="utf-8"))
    with ExitStack() as stack:
        sandboxes = {
            keep: _open_sandbox(stack, keep) for keep in {MODES[name].keep_variables for name in arms}
        }
        ways = [_Way(name, sandboxes[MODES[name].keep_variables]) for name in dict.fromkeys(arms)]
        timings = [timing for way in ways if (timing := way.start())]
        turns, order = [(way, name) for way in ways for name in programs], random.Random(0)
        for repeat in range(repeats + 1):
            order.shuffle(turns)
            sent = [way.send(name, programs[name]) for way, name in turns]
            timings += sent if repeat else []
    return timings


_NOTE = (
    "Scripted: this times the plumbing, and says nothing of how a model behaves.\n"
    "Times are medians in ms. Overhead is a round's time less the time that its code ran, with the least\n"
    "and the most. Calls and estimated output tokens are means a round. A REPL is started once."
)


def to_json(timings: Sequence[Timing]) -> str:
    return json.dumps({"source": "scripted", "rounds": [asdict(timing) for timing in timings]}, indent=1)


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}"


def to_text(timings: Sequence[Timing]) -> str:
    """A Markdown table, one row a way of submitting."""
    programs = sorted({timing.program for timing in timings} - {START})
    rows = []
    for arm in WAYS:
        own = [timing for timing in timings if timing.arm == arm]
        if sent := [timing for timing in own if timing.program != START]:
            overheads = [timing.call_s - timing.exec_s for timing in sent]
            rows.append(
                [
                    arm,
                    *(_ms(median(each.call_s for each in sent if each.program == name)) for name in programs),
                    f"{_ms(median(overheads))} ({_ms(min(overheads))} to {_ms(max(overheads))})",
                    f"{fmean(timing.tool_calls for timing in sent):.2f}",
                    f"{fmean(timing.output_tokens for timing in sent):.0f}",
                    next((_ms(timing.call_s) for timing in own if timing.program == START), ""),
                ]
            )
    each = sum(timing.program != START for timing in timings) // len(rows)
    table = markdown_grid(Grid(["Arm", *programs, "Overhead", "Calls", "Tokens", "Start"], rows))
    return f"{table}\n\n{each} rounds an arm, {os.cpu_count()} cores, {platform.system()}.\n{_NOTE}"
