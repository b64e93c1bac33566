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

from bimode.harness.experiment import Experiment
from bimode.harness.experiment.agents import Player
from bimode.harness.record import Call, Episode, Manifest
from bimode.harness.scheduler.coordinator import Coordinator
from bimode.harness.scheduler.progress import Progress
from bimode.harness.scheduler.schedule import Schedule
from bimode.harness.scheduler.state import RunState
from bimode.harness.scheduler.worker import Exited, NewEvents, Ready
from bimode.harness.storage.folder import RunFolder
from bimode.modes.registry import MODES
from bimode.modes.tools.tool import last_printed
from tests.harness.agents.model_server import ORIGIN, ModelServer, in_turn
from tests.harness.agents.playing import shell
from tests.harness.scheduler.study import new_study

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
    """From one stored episode to the next, less the agent's own time: sandbox, site, grading and storing."""
    study.run_for_real("paid.toml", "--seeds", "1-8", "--out", "overhead")
    bare = timeline(study, "overhead")[1:]
    study.run_for_real("scripted.toml", "--seeds", "1-5", "--out", "settling")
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
    return [calls[done]] if done < len(calls) else last_printed(conversation.outputs[-1])


def episodes_a_minute(study, jobs, each):
    """Over the time after every job has finished its first episode, which includes starting its worker."""
    with ModelServer(browsing_policy, MODEL_DELAY_S) as server:
        model = ("--agent", "llm", "--model", "scripted", "--base-url", server.url, "--arms", "heredoc")
        out = f"jobs-{jobs}"
        study.run_for_real(
            "scripted.toml", *model, "--seeds", f"1-{jobs * each}", "--jobs", jobs, "--out", out
        )
    ends = [end for end, _ in timeline(study, out)]
    return 60 * (len(ends) - jobs) / (ends[-1] - ends[jobs - 1])


CALLER = """
import json, os, time, urllib.request
call = json.dumps({"name": "shell", "arguments": {"command": "head -c 15000 /dev/urandom | base64"}}).encode()
for _ in range(310):
    began = time.perf_counter()
    urllib.request.urlopen(os.environ["BIMODE_TOOLS_URL"], call).read()
    print(time.perf_counter() - began)
"""


def call_costs_ms(study):
    """A call's round trip through a real run, less its time in the tool: around the 30th and the 300th."""
    (study.folder / "caller.py").write_text(CALLER)
    one = ("--arms", "heredoc", "--seeds", 1, "--budget-tool-calls", 400, "--out", "calls")
    study.run_for_real("paid.toml", "--command", f"{sys.executable} caller.py", *one)
    (episode,) = study.episodes("calls").values()
    trips = map(float, episode.answer.split())
    costs = [1000 * (trip - call.duration_s) for trip, call in zip(trips, episode.calls, strict=True)]
    return statistics.median(costs[20:40]), statistics.median(costs[290:310])


def thinking_s(study):
    """`model_s` over 100 calls of 20 KB, against a server that answers at once, and the server's own time."""
    policy = in_turn(*[shell("head -c 15000 /dev/urandom | base64")] * 100, "ok")
    with ModelServer(policy) as server:
        model = (
            "--agent",
            "llm",
            "--model",
            "scripted",
            "--base-url",
            server.url,
            "--budget-tool-calls",
            200,
        )
        study.run_for_real(
            "scripted.toml", *model, "--tasks", "say", "--arms", "heredoc", "--out", "thinking"
        )
    (episode,) = study.episodes("thinking").values()
    return episode.model_s, server.busy_s


class LightWorker:
    """Answers each job at once with a large transcript. It has no browser."""

    def __init__(self):
        self._events = queue.SimpleQueue()
        self._events.put(Ready())
        self.receive = self._events.get

    def send(self, job):
        calls = [Call(tool="shell", output=os.urandom(TRANSCRIPT_BYTES // 100).hex()) for _ in range(50)]
        episode = Episode(**job.key._asdict(), agent="reference", source="scripted", success=1, calls=calls)
        self._events.put(NewEvents([episode.model_dump()]))
        self._events.put(episode)

    def dismiss(self):
        self._events.put(Exited("dismissed"))


def coordinate(episodes):
    """Play, then take stock as a resume does, and print this process's peak memory in MiB."""
    seeds, players = tuple(range(episodes // 2)), (Player(agent="reference"),)
    plan = Schedule(Experiment(tasks=("timeline",), seeds=seeds, players=players))
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
        for _ in range(2):
            state = RunState(Path(out))
            state.open(Manifest(created="", config=plan.experiment.model_dump(mode="json"), plan=plan.keys))
            Coordinator(plan, state, Progress(state, episodes), LightWorker).run(4)
            assert len(state.finished) == episodes
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def peak_mib(episodes):
    return float(subprocess.check_output([sys.executable, "-m", __spec__.name, str(episodes)]))


def main():
    def row(measure, result):
        print(f"| {measure} | {result} |", flush=True)

    print("| Measure | Result |\n|---|---|")
    # First, while this process is small: on Linux a child's peak starts from its parent's.
    measure = "Coordinator's peak memory at 100 and 1,000 episodes (0.5 MB synthetic transcripts, no browser)"
    row(measure, f"{peak_mib(100):.0f} and {peak_mib(1000):.0f} MiB")
    with tempfile.TemporaryDirectory() as folder, new_study(Path(folder)) as study:
        early, late = call_costs_ms(study)
        row("The harness's cost for the 30th and the 300th call of 20 KB", f"{early:.1f} and {late:.1f} ms")
        ours, servers = thinking_s(study)
        row(
            "`model_s` over 100 such calls, and the scripted server's own time",
            f"{ours:.1f} and {servers:.1f} s",
        )
        bare, browsing = overhead_s(study)
        row("Harness overhead an episode, median", f"{bare:.2f} s")
        row("The same with a site, which settles after each of 2 or 3 calls", f"{browsing:.2f} s")
        one, four = episodes_a_minute(study, 1, 3), episodes_a_minute(study, 4, 4)
        result = f"{four / one:.1f} times ({four:.1f} and {one:.1f} episodes a minute)"
        row(f"4 jobs against 1, with a scripted model that takes {MODEL_DELAY_S} s a call", result)


if __name__ == "__main__":
    coordinate(int(sys.argv[1])) if sys.argv[1:] else main()
