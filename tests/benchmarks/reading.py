"""What an agent has to read: our snapshots beside agent-browser's, and a replay beside its recordings.

python -m tests.benchmarks.reading [--webarena CHECKOUT] [--replay RUN_DIR]
"""

import argparse
import json
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from bimode import tasks
from bimode.tasks.suites import load_suite
from tests.benchmarks.contenders import AgentBrowser, Bimode

APPLICATIONS = ("gmail", "xero-invoicing", "superhuman-general", "gitlab-plan-and-track")


def first_pages(checkout):
    """By name, a task whose first page is measured. The bundled sites stand in for a missing checkout."""
    if checkout:
        return {name: load_suite(str(Path(checkout, "apps", name)))[0] for name in APPLICATIONS}
    print("No checkout of WebArena-Infinity was given, so these are the bundled sites.\n")
    return {task.name: task for task in load_suite("core")}


def snapshot_bytes(kind, task):
    """From a browser that has just started, so that both number their refs from 1."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        task.setup(1 if task.seeded else None) as instance,
    ):
        contender = kind(Path(folder, "home"))
        contender.start(instance.start_url)
        try:
            instance.wait_idle()
            return len(contender.snapshot().encode())
        finally:
            contender.stop()


def print_snapshots(checkout):
    pages = first_pages(checkout)
    sizes = {
        name: [snapshot_bytes(kind, task) for kind in (Bimode, AgentBrowser)] for name, task in pages.items()
    }
    sizes["All"] = [sum(column) for column in zip(*sizes.values(), strict=True)]
    print("| Bytes of the first page | bimode | agent-browser | Ratio |\n|---|---|---|---|")
    for name, (ours, theirs) in sizes.items():
        print(f"| {name} | {ours:,} | {theirs:,} | {ours / theirs:.3f} |")


def output_bytes(episode):
    return sum(len(call["output"].encode()) for call in json.loads(episode.read_bytes())["calls"])


def print_replay(run):
    recordings = Path(tasks.__file__).with_name("recordings") / "wagtail" / "episodes"
    episodes = sorted(Path(run, "episodes").glob("*.json"))
    replayed = sum(map(output_bytes, episodes))
    recorded = sum(output_bytes(recordings / episode.name) for episode in episodes)
    print("\n| Bytes of output | Replayed | Recorded | Ratio |\n|---|---|---|---|")
    print(f"| {len(episodes)} `wagtail` episodes | {replayed:,} | {recorded:,} | {replayed / recorded:.3f} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--webarena", help="a checkout of WebArena-Infinity")
    parser.add_argument(
        "--replay", help="a finished `bimode run --suite wagtail`, to use in place of a new one"
    )
    flags = parser.parse_args()
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    if AgentBrowser.installed():
        print_snapshots(flags.webarena)
    else:
        print("agent-browser is not on PATH, so snapshots are not compared.")
    with tempfile.TemporaryDirectory() as folder:
        if not flags.replay:
            replay = ["bimode", "run", "--suite", "wagtail", "--jobs", "2", "--out", folder]
            subprocess.run(replay, stdout=subprocess.DEVNULL)
        print_replay(flags.replay or folder)


if __name__ == "__main__":
    main()
