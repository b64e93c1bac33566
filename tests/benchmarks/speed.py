"""Time bimode, the floor and whichever peers are installed, interleaved in one run.

python -m tests.benchmarks.speed [--rounds N] [--only bimode,floor] [--memory-calls N]
"""

import argparse
import os
import random
import sysconfig
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import jinja2
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from bimode.runtime import journal
from bimode.tasks.server import serve
from tests.benchmarks.contenders import CONTENDERS
from tests.modes.driving import Driver, browser, printed
from tests.runtime.processes import daemon_of

PAUSE_S = 0.25
"""An agent thinks between calls, which lets each contender finish its own housekeeping."""
SECOND_CARD = "li:nth-child(2)"


def page(request):
    name, outside = request.path_params["name"], os.environ.get("BIMODE_TEST_DATA")
    if outside and (Path(outside) / name).exists():
        return HTMLResponse((Path(outside) / name).read_text())
    return HTMLResponse(jinja2.Template((Path(__file__).with_name("pages") / name).read_text()).render())


def workloads(origin):
    """Each is (the page to be on, the steps, text that the output must have)."""
    listing, form = f"{origin}/listing.html", f"{origin}/form.html"
    act = [("fill", "input[name=q]", "lamp"), ("click", f"{SECOND_CARD} button"), ("read", "h1")]
    fields = [("fill", f"#f{n}", f"v{n}") for n in range(7)]
    return {
        "Title": (listing, [("title",)], "Listing"),
        "Title, back to back": (listing, [("title",)], "Listing"),
        "Navigate, read": (listing, [("open", listing), ("read", "h1")], "All products"),
        "Fill, click, read": (listing, act, "All products"),
        "Ten-step form": (
            form,
            [*fields, ("click", "#agree"), ("click", "#send"), ("read", "#result")],
            "sent v0 v6",
        ),
    }


def timed(action, *arguments):
    start = time.perf_counter()
    result = action(*arguments)
    return (time.perf_counter() - start) * 1000, result


def race(contenders, origin, rounds):
    times, rng, work = defaultdict(list), random.Random(0), workloads(origin)
    for _ in range(max(3, rounds // 3)):
        for each in rng.sample(contenders, len(contenders)):
            time.sleep(2 * PAUSE_S)
            times[each.name, "Cold start"].append(timed(each.start, work["Title"][0])[0])
            each.stop()
    with ExitStack() as running:
        for each in contenders:
            each.start(work["Title"][0])
            running.callback(each.stop)
        for name, (url, steps, expected) in work.items():
            for each in contenders:
                each.do([("open", url)])
            for number in range(rounds + 1):
                for each in rng.sample(contenders, len(contenders)):
                    time.sleep(PAUSE_S)
                    if "back to back" in name:
                        each.do(steps)
                    elapsed, output = timed(each.do, steps)
                    assert expected in output, (each.name, name, output)
                    times[each.name, name] += [elapsed] * (number > 0)
    return {key: median(values) for key, values in times.items()}, [*work, "Cold start"]


def print_race(medians, names, contenders):
    print("| Median ms (times bimode's) | " + " | ".join(each.name for each in contenders) + " |")
    print("|---" * (len(contenders) + 1) + "|")
    for name in names:
        ours = medians["bimode", name]
        others = (medians[each.name, name] for each in contenders[1:])
        print(f"| {name} | {ours:.0f} | " + " | ".join(f"{ms:.0f} ({ms / ours:.2f})" for ms in others) + " |")


def print_repl(env, folder, rounds):
    print("\n| REPL, median ms | Start to the prompt | A round, over the executor's time |\n|---|---|---|")
    for term in ("dumb", "xterm-256color"):
        starts, overheads = [], []
        for _ in range(rounds):
            time.sleep(PAUSE_S)
            elapsed, repl = timed(Driver, "repl", folder, env | {"TERM": term})
            starts.append(elapsed)
            with repl:
                for _ in range(5):
                    elapsed = timed(repl.run, "await page.title()")[0]
                    entry = journal.read(Path(env["BIMODE_JOURNAL"]))[-1]
                    overheads.append(elapsed - (entry.end - entry.start) * 1000)
        print(f"| TERM={term} | {median(starts):.0f} | {median(overheads):.1f} |")


def print_memory(env, calls):
    print("\n| Heredocs so far | Resident MiB: daemon | workers and drivers | Chromium |\n|---|---|---|---|")
    for number in range(1, calls + 1):
        printed(env, "data = list(range(10_000))\nawait page.evaluate('1')\nawait page.snapshot()")
        if number in (calls // 10, calls // 4, calls // 2, calls * 3 // 4, calls):
            time.sleep(PAUSE_S)
            sizes = [daemon_of(env).memory_info().rss, 0, 0]
            for child in daemon_of(env).children(recursive=True):
                sizes[2 if "chrom" in child.name().lower() else 1] += child.memory_info().rss
            print(f"| {number} | " + " | ".join(f"{size / 2**20:.0f}" for size in sizes) + " |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", default="")
    parser.add_argument("--memory-calls", type=int, default=1000)
    flags = parser.parse_args()
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    chosen = [kind for kind in CONTENDERS if not flags.only or kind.name in flags.only.split(",")]
    if absent := [kind.name for kind in chosen if not kind.installed()]:
        print(f"Not on PATH, so left out: {', '.join(absent)}\n")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as name,
        serve(Starlette(routes=[Route("/{name}", page)])) as site,
    ):
        folder = Path(name)
        contenders = [kind(folder / str(number)) for number, kind in enumerate(chosen) if kind.installed()]
        print_race(*race(contenders, site.origin, flags.rounds), contenders)
        env = os.environ | {"BIMODE_HOME": name, "BIMODE_JOURNAL": str(folder / "journal")}
        try:
            printed(env, f"await browser.open_or_reuse_tab('{site.origin}/form.html')")
            print_repl(env, folder, flags.rounds)
            print_memory(env, flags.memory_calls)
        finally:
            browser(env, "stop")


if __name__ == "__main__":
    main()
