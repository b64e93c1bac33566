"""Time bimode, the floor and whichever peers are installed, interleaved in one run.

python -m tests.benchmarks.speed [--rounds N] [--only bimode,floor] [--memory-calls N]
"""

import argparse
import json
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

from bimode.tasks import Outcome
from bimode.tasks.server import serve
from bimode.tasks.suites import load_suite
from tests.benchmarks.contenders import CONTENDERS
from tests.modes.driving import Driver, browser, printed
from tests.runtime.processes import daemon_of

PAUSE_S = 0.25
"""An agent thinks between calls, which lets each contender finish its own housekeeping."""
SECOND_CARD = "li:nth-child(2)"
TASK = "The `mortgage` task"
ROWS = (1000, 4000)
TIME_SNAPSHOTS = """import time
async def timed(call):
    start = time.perf_counter()
    await call
    return time.perf_counter() - start
await page.goto(url)
await page.snapshot()
ways = [page.snapshot, lambda: page.snapshot(settle=False)]
ways += [lambda: page.aria_snapshot_json(mode="ai", timeout=0), lambda: page.snapshot("h1", settle=False)]
print([[await timed(way()) for way in ways] for _ in range(rounds)])"""


def page(request):
    name, outside = request.path_params["name"], os.environ.get("BIMODE_TEST_DATA")
    if outside and (Path(outside) / name).exists():
        return HTMLResponse((Path(outside) / name).read_text())
    template = jinja2.Template((Path(__file__).with_name("pages") / name).read_text())
    return HTMLResponse(template.render(request.query_params))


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


def race_a_task(contenders, rounds):
    """Each plays the task's scripted solution on the same seeds, from a warm browser with one blank tab."""
    (task,) = (each for each in load_suite("core") if each.name == "mortgage")
    times, rng, players = defaultdict(list), random.Random(0), [each for each in contenders if each.solution]
    with ExitStack() as running:
        for each in players:
            each.start("about:blank")
            running.callback(each.stop)
        for seed in range(rounds + 1):
            for each in rng.sample(players, len(players)):
                times[each.name, TASK] += [play(each, task, seed)] * (seed > 0)
                each.close_second_tab()
                each.do([("open", "about:blank")])
    return {key: median(values) for key, values in times.items()}


def play(contender, task, seed):
    with task.setup(seed) as instance:
        time.sleep(PAUSE_S)
        elapsed, output = timed(contender.play, "".join(instance.solutions[contender.solution]))
        checks = instance.check(Outcome(output.splitlines()[-1]))
    assert all(check.passed for check in checks), (contender.name, checks)
    return elapsed


def print_race(medians, names, contenders):
    print("| Median ms (times bimode's) | " + " | ".join(each.name for each in contenders) + " |")
    print("|---" * (len(contenders) + 1) + "|")
    for name in names:
        ours = medians["bimode", name]
        others = (medians.get((each.name, name)) for each in contenders[1:])
        cells = (f"{ms:.0f} ({ms / ours:.2f})" if ms else "" for ms in others)
        print(f"| {name} | {ours:.0f} | {' | '.join(cells)} |")


def print_snapshots(env, origin, rounds):
    print("\n| Snapshot of a quiet page, median ms | Settled | Not settled | Playwright's | Of its `h1` |")
    print("|---" * 5 + "|")
    for name, path in (
        ("A listing", "listing.html"),
        *((f"{n:,} rows", f"rows.html?rows={n}") for n in ROWS),
    ):
        times = json.loads(printed(env, f"url, rounds = {origin + '/' + path!r}, {rounds}\n{TIME_SNAPSHOTS}"))
        print(
            f"| {name} | "
            + " | ".join(f"{1000 * median(each):.0f}" for each in zip(*times, strict=True))
            + " |"
        )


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
                    entry = json.loads(Path(env["BIMODE_JOURNAL"]).read_text().splitlines()[-1])
                    overheads.append(elapsed - (entry["end"] - entry["start"]) * 1000)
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
        medians, names = race(contenders, site.origin, flags.rounds)
        print_race(medians | race_a_task(contenders, flags.rounds), [*names, TASK], contenders)
        env = os.environ | {"BIMODE_HOME": name, "BIMODE_JOURNAL": str(folder / "journal")}
        try:
            print_snapshots(env, site.origin, max(3, flags.rounds // 2))
            printed(env, f"await browser.open_or_reuse_tab('{site.origin}/form.html')")
            print_repl(env, folder, flags.rounds)
            print_memory(env, flags.memory_calls)
        finally:
            browser(env, "stop")


if __name__ == "__main__":
    main()
