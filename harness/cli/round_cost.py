"""`bimode mechanism`: measure what a round costs, by sending the same programs through each arm."""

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

from bimode.base.errors import BimodeError, UsageError
from bimode.modes.registry import MODES
from bimode.modes.tools.timed import needs_poll
from bimode.runtime.rules import Rules
from bimode.tasks import SetupError

from ..estimates import estimate_tokens
from ..sandbox import bubblewrap
from ..sandbox.outside import Sandbox
from ..sandbox.view import FileView
from ..terminal import TextTable, markdown_table

ARMS = (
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
"""The arms that can be timed.

Arms that differ only in their brief are left out. So is `repl-tmux`, whose cost depends on how its agent
waits.
"""
START = "(start)"
PAUSE_S = 0.2
"""An untimed pause that stands for a model's thinking. Without it, one arm's clean-up would slow the next."""
MAX_POLLS = 12
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    arm: str
    program: str
    tool_calls: int
    call_s: float
    """The time from the first tool call until the output has arrived."""
    exec_s: float
    output_tokens: int


class _OpenArm:
    """One arm's real tools, with the test page open in a space of its own."""

    def __init__(self, name: str, sandbox: Sandbox) -> None:
        self._name, self.mode, self._journal = name, MODES[name], sandbox.journal
        env = sandbox.env | {"BIMODE_SPACE": name}
        self._tools = sandbox.open_tools(self.mode, env, {}).tools
        page = sandbox.add_read_only_file("page.html", (_HERE / "round_cost.html").read_bytes())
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
        while needs_poll(self._tools[tool], output) and calls <= MAX_POLLS:
            output, calls = output + self._tools[tool].call({"action": "poll"}).text, calls + 1
        call_s = time.perf_counter() - began
        rounds = self._journal.entries()[earlier:]
        if [each.status for each in rounds] != ["ok"] or program["shows"] not in output or not rounds[0].end:
            raise BimodeError(f"The program {name!r} went wrong in {self._name}:\n{output[-600:]}")
        return Timing(
            self._name, name, calls, call_s, rounds[0].end - rounds[0].start, estimate_tokens(output)
        )


def _open_sandbox(stack: ExitStack, keep_variables: bool) -> Sandbox:
    """Open a sandbox like an episode's, but with a daemon that accepts every front end."""
    sandbox = stack.enter_context(Sandbox(None if bubblewrap.problem() else FileView()))
    sandbox.set_rules(Rules(str(sandbox.journal.path), keep_variables=keep_variables))
    sandbox.start_daemon()
    return sandbox


def measure(arms: Sequence[str], repeats: int) -> list[Timing]:
    """Send each test program through each arm `repeats` times, and return the timings.

    The order is shuffled, so that the arms are interleaved. An extra first pass warms up and is discarded.
    The start of each REPL is timed once too.
    """
    if unknown := [name for name in arms if name not in ARMS]:
        raise UsageError(f"{unknown[0]!r} is not an arm that can be timed. Choose from {', '.join(ARMS)}.")
    programs = tomllib.loads((_HERE / "round_cost.toml").read_text(encoding="utf-8"))
    with ExitStack() as stack:
        sandboxes = {
            keep: _open_sandbox(stack, keep) for keep in {MODES[name].keep_variables for name in arms}
        }
        open_arms = [_OpenArm(name, sandboxes[MODES[name].keep_variables]) for name in dict.fromkeys(arms)]
        timings = [timing for arm in open_arms if (timing := arm.start())]
        turns, order = [(arm, name) for arm in open_arms for name in programs], random.Random(0)
        for repeat in range(repeats + 1):
            order.shuffle(turns)
            sent = [arm.send(name, programs[name]) for arm, name in turns]
            if repeat > 0:
                timings += sent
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
    """Format the timings as a Markdown table, with one row for each arm."""
    programs = sorted({timing.program for timing in timings} - {START})
    rows = []
    for arm in ARMS:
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
    table = markdown_table(TextTable(["Arm", *programs, "Overhead", "Calls", "Tokens", "Start"], rows))
    return f"{table}\n\n{each} rounds an arm, {os.cpu_count()} cores, {platform.system()}.\n{_NOTE}"
