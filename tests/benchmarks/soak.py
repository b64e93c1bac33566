"""Make many calls through both modes while killing parts of the runtime at random moments.

python -m tests.benchmarks.soak [CALLS]
"""

import os
import random
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.modes.driving import Driver, browser
from tests.runtime.processes import chromiums, daemon_of, started_by, wait_until

EXPLANATIONS = (
    "[bimode] ",
    "bimode-browser: ",
    "Error: ",
    "[exit status 137]",
    "[exit status -9]",
    "[the REPL exited",
)
HANG_S = 90


def _named(processes, word):
    return [process for process in processes if word in " ".join(process.cmdline())]


VICTIMS = {
    "client": lambda env: _named(started_by(env), "bin/bimode-browser"),
    "worker": lambda env: _named(daemon_of(env).children(), "python.worker"),
    "driver": lambda env: _named(daemon_of(env).children(recursive=True), "run-driver"),
    "daemon": lambda env: [daemon_of(env)],
    "browser": lambda env: list(chromiums(env, None)),
    "tab": lambda env: list(chromiums(env, "renderer")),
}


@dataclass
class Outcome:
    right: int = 0
    explained: int = 0
    faults: Counter = field(default_factory=Counter)
    problems: list = field(default_factory=list)


def _kill(kind, env, pick):
    with suppress(psutil.Error):
        if victims := VICTIMS[kind](env):
            victims[int(pick * len(victims))].kill()


def soak(home, calls, fault_every, seed):
    """A call during a fault, or the next in each mode, may fail if it says why. Any other must be right."""
    rng, outcome, env = random.Random(seed), Outcome(), os.environ | {"BIMODE_HOME": str(home)}
    kinds, excused = rng.sample(list(VICTIMS), len(VICTIMS)), set()
    cwd = Path(home).parent
    with Driver("heredoc", cwd, env) as heredoc, Driver("repl", cwd, env) as repl:
        for number in range(calls):
            driver, fault = rng.choice([heredoc, repl]), None
            if number % fault_every == fault_every // 2:
                kind = kinds[number // fault_every % len(kinds)]
                outcome.faults[kind] += 1
                fault = threading.Timer(rng.uniform(0, 0.15), _kill, (kind, env, rng.random()))
                fault.start()
                excused = {heredoc, repl}
            code = f"await page.set_content('<p>{number}</p>')\nprint('got', await page.inner_text('p'))"
            arguments = driver.mode.script([code])[-1][1] | {"timeout": HANG_S}
            text = driver.tool.call(arguments).text
            got = [line for line in text.splitlines() if line.startswith("got ")]
            if "[still running" in text or "was stopped after" in text:
                outcome.problems.append(f"call {number} hung: {text}")
            elif got == [f"got {number}"]:
                outcome.right += 1
            elif not got and driver in excused and any(sign in text for sign in EXPLANATIONS):
                outcome.explained += 1
            else:
                outcome.problems.append(f"call {number}, after {outcome.faults.total()} kills: {text}")
            if "[the REPL exited" in text:
                repl.tool.call({"action": "start"})
            if fault:
                fault.join()
            else:
                excused.discard(driver)
    browser(env, "stop")
    with suppress(AssertionError):
        wait_until(lambda: not started_by(env))
    outcome.problems += [f"orphan: {process}" for process in started_by(env)]
    return outcome


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = soak(
            Path(folder) / "home", int(sys.argv[1]) if sys.argv[1:] else 1000, fault_every=15, seed=1
        )
    print(f"{result.right} calls right, {result.explained} failed and said why; kills: {dict(result.faults)}")
    print("\n".join(result.problems) or "No hang, wrong output or orphan.")
    sys.exit(bool(result.problems))
