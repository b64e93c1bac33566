"""Measure what a long run costs beyond its episodes: overhead, throughput with jobs, and memory.

Run it as `python -m tests.benchmarks.long_runs` on a quiet machine. The model is a scripted server.
"""

import contextlib
import io
import os
import queue
import resource
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from bimode.harness.config import Experiment, Player
from bimode.harness.record import Call, Episode, Manifest
from bimode.harness.running.coordinator import Coordinator
from bimode.harness.running.ledger import Ledger
from bimode.harness.running.plan import make_plan
from bimode.harness.running.progress import Progress
from bimode.harness.running.seat import Finished, Gone, Ready, Stepped
from bimode.harness.store import RunFolder
from bimode.modes.registry import MODES
from tests.harness.agents.model_server import ORIGIN, ModelServer
from tests.harness.running.study import new_study

MODEL_DELAY_S = 2
TRANSCRIPT_BYTES = 500_000


def timeline(study, out):
    """Each episode with the moment at which it was stored, in that order."""
    episodes, folder = study.episodes(out), RunFolder(study.folder / out)
    assert all(episode.success for episode in episodes.values())
    return sorted(
        ((folder.episode_path(k).stat().st_mtime, e) for k, e in episodes.items()), key=lambda x: x[0]
    )


def overhead_s(study):
    """From one stored episode to the next, less the agent's own time: reset, site, grading and storing."""
    study.run("paid.toml", "--seeds", "1-8", "--out", "overhead")
    bare = timeline(study, "overhead")[1:]
    study.run("scripted.toml", "--seeds", "1-5", "--out", "settling")
    browsing = timeline(study, "settling")[1:]
    return [
        statistics.median(end - start - episode.time_s for (start, _), (end, episode) in pairwise(stored))
        for stored in (bare, browsing)
    ]


def browsing_policy(conversation):
    """Three tool calls and an answer, so four requests an episode."""
    steps = [f"await page.goto({ORIGIN.search(conversation.brief)[0]!r});", "await page.snapshot()"]
    calls = MODES["heredoc"].script([*steps, "print(await page.title())"])
    done = len(conversation.outputs)
    return [calls[done]] if done < len(calls) else conversation.outputs[-1].strip()


def episodes_a_minute(study, jobs, each):
    """Over the time after every job has finished its first episode, which includes starting a browser."""
    with ModelServer(browsing_policy, MODEL_DELAY_S) as server:
        model = ("--agent", "llm", "--model", "scripted", "--base-url", server.url, "--arms", "heredoc")
        out = f"jobs-{jobs}"
        study.run("scripted.toml", *model, "--seeds", f"1-{jobs * each}", "--jobs", jobs, "--out", out)
    ends = [end for end, _ in timeline(study, out)]
    return 60 * (len(ends) - jobs) / (ends[-1] - ends[jobs - 1])


class LightSeat:
    """Answers each job at once with a large transcript. It has no browser."""

    def __init__(self):
        self._events = queue.SimpleQueue()
        self._events.put(Ready())
        self.receive = self._events.get

    def send(self, job):
        calls = [Call(tool="shell", output=os.urandom(TRANSCRIPT_BYTES // 100).hex()) for _ in range(50)]
        episode = Episode(**job.key._asdict(), agent="reference", source="scripted", success=1, calls=calls)
        self._events.put(Stepped(episode))
        self._events.put(Finished(episode))

    def dismiss(self):
        self._events.put(Gone("dismissed"))


def coordinate(episodes):
    """Play, then take stock as a resume does, and print this process's peak memory in MiB."""
    seeds, players = tuple(range(episodes // 2)), (Player(agent="reference"),)
    plan = make_plan(Experiment(tasks=("timeline",), seeds=seeds, players=players))
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
        for _ in range(2):
            ledger = Ledger(Path(out), print)
            ledger.open(Manifest(created="", plan=plan.keys()))
            Coordinator(plan, ledger, Progress(ledger, episodes), LightSeat, None).run(4)
            assert len(ledger.finished) == episodes
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def peak_mib(episodes):
    return float(subprocess.check_output([sys.executable, "-m", __spec__.name, str(episodes)]))


def main():
    def row(measure, result, target, met):
        print(
            f"| {measure} | {result} | {target} | {'' if met is None else 'yes' if met else 'no'} |",
            flush=True,
        )

    print("| Measure | Result | Target | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, new_study(Path(folder)) as study:
        bare, browsing = overhead_s(study)
        row("Harness overhead an episode, warm, median", f"{bare:.2f} s", "under 0.5 s", bare < 0.5)
        row("The same with a site, which settles after each of 2 or 3 calls", f"{browsing:.2f} s", "", None)
        one, four = episodes_a_minute(study, 1, 3), episodes_a_minute(study, 4, 4)
        result = f"{four / one:.1f} times ({four:.1f} and {one:.1f} episodes a minute)"
        measure = f"4 jobs against 1, warm, with a scripted model that takes {MODEL_DELAY_S} s a call"
        row(measure, result, "at least 3 times", four >= 3 * one)
    small, large = peak_mib(100), peak_mib(1000)
    measure = "Coordinator's peak memory at 100 and 1,000 episodes (0.5 MB synthetic transcripts, no browser)"
    added_mib = 900 * TRANSCRIPT_BYTES / 2**20
    target = "grows by under 2% of the added transcripts"
    row(measure, f"{small:.0f} and {large:.0f} MiB", target, large - small < 0.02 * added_mib)


if __name__ == "__main__":
    coordinate(int(sys.argv[1])) if sys.argv[1:] else main()
