"""Time a round inside the sandbox against the same round outside, interleaved in one run.

python -m tests.benchmarks.sandbox [ROUNDS]
"""

import random
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from starlette.applications import Starlette
from starlette.routing import Route

from bimode.base.hosts import Address
from bimode.harness.episode.browser import start_browser
from bimode.harness.sandbox.outside import Sandbox
from bimode.harness.sandbox.view import FileView
from bimode.modes.registry import MODES
from bimode.runtime.rules import Rules
from bimode.tasks import Instance
from bimode.tasks.server import serve
from tests.benchmarks.speed import PAUSE_S, SECOND_CARD, page, timed

ARMS = ("heredoc", "repl")
PROGRAMS = {
    "Title": "print(await page.title())",
    "Navigate, read": "await page.goto(page.url); print(await page.inner_text('h1'))",
    "Fill, click, snapshot": (
        f"await page.fill('input[name=q]', 'lamp'); await page.click('{SECOND_CARD} button'); "
        "print(await page.snapshot())"
    ),
}


def inside(stack, mode, origin):
    """As an episode has it."""
    site = [Address.of_url(origin)]
    sandbox = stack.enter_context(Sandbox(FileView(), hosts=site))
    start_browser(sandbox, mode, Instance("", origin, list, origin=origin), site)
    return sandbox.open_tools(mode, sandbox.env | sandbox.proxy_variables, {}).tools


def outside(stack, mode, origin):
    """With no namespaces, no relay and no proxy, a journal in a file, and the tools in this process."""
    plain = stack.enter_context(Sandbox(view=None))
    plain.set_rules(
        Rules(str(plain.folder / "journal.jsonl"), context={"viewport": {"width": 1280, "height": 800}})
    )
    plain.start_daemon()
    return stack.enter_context(mode.open(plain.scratch, plain.env, {})).tools


def send(tools, calls):
    output = [tools[name].call(arguments).text for name, arguments in calls][-1]
    assert "Listing" in output or "All products" in output, output


def main(rounds):
    times, starts, order = defaultdict(list), defaultdict(list), random.Random(0)
    with serve(Starlette(routes=[Route("/{name}", page)])) as site, ExitStack() as stack:
        opened = {}
        for arm in ARMS:
            for place in (inside, outside):
                elapsed, opened[arm, place] = timed(place, stack, MODES[arm], site.origin)
                starts[place].append(elapsed)
                visit = f"await page.goto('{site.origin}/listing.html'); print(await page.title())"
                send(opened[arm, place], MODES[arm].script([visit]))
        for name, code in PROGRAMS.items():
            for _ in range(rounds):
                for arm, place in order.sample(list(opened), len(opened)):
                    time.sleep(PAUSE_S)
                    calls = MODES[arm].script([code])[-1:]
                    times[name, arm, place].append(timed(send, opened[arm, place], calls)[0])
    print("\n| Median ms, inside / outside (ratio) | " + " | ".join(ARMS) + " |\n|---|---|---|")
    for name in PROGRAMS:
        pairs = [(median(times[name, arm, inside]), median(times[name, arm, outside])) for arm in ARMS]
        print(f"| {name} | " + " | ".join(f"{a:.1f} / {b:.1f} ({a / b:.2f})" for a, b in pairs) + " |")
    print(
        f"\nA start, off the clock: {min(starts[inside]):.0f} ms inside, {min(starts[outside]):.0f} outside."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
