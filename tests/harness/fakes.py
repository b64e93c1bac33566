"""Stand-ins for the slow parts of a run, for tests that are about something else.

Starting Chromium takes most of an episode's time, and importing the libraries most of a process's. Each
function takes a `pytest.MonkeyPatch`. The sandbox, the tools, the model proxy and the run folder stay real.
"""

import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from types import SimpleNamespace

from bimode.harness.episode import play
from bimode.harness.episode.browser import start_browser
from bimode.harness.sandbox.outside import FinalState
from bimode.harness.scheduler import execution
from bimode.harness.scheduler.worker import Exited
from bimode.harness.scheduler.worker_process import JobRunner

NO_SITE = ("about:blank", "http://127.0.0.1/never-opened")
NO_PAGES = FinalState(pages=[], screenshot=None)
IMPORT = f"""
import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from tests.harness import fakes
class patch: setattr = staticmethod(setattr)
"""
"""Python that makes `fakes` and `patch` usable in another process."""

FAKE_CLIENT = """#!{python} -IS
import json, os, socket, sys, time
entry = dict(space="default", front_end="heredoc", language="python")
entry |= dict(code=sys.stdin.read(), start=time.time())
exec(entry["code"])
with socket.socket(socket.AF_UNIX) as journal:
    journal.connect({journal!r})
    journal.sendall(json.dumps(entry | dict(id=os.urandom(8).hex(), end=time.time(), status="ok")).encode())
"""


def start_browser_on_demand(patch):
    """On a task with no site, Chromium starts only if the agent runs browser code."""

    def start(sandbox, mode, instance, hosts):
        if mode.browser != "runtime" or instance.start_url not in NO_SITE or instance.storage_state:
            return start_browser(sandbox, mode, instance, hosts)
        start_daemon, final_state = sandbox.start_daemon, sandbox.final_state

        def final_state_if_used(secrets):
            if not sandbox.journal.entries():
                return NO_PAGES
            start_daemon()  # It finds the daemon that the agent's code has started.
            return final_state(secrets)

        sandbox.start_daemon = lambda: None
        sandbox.final_state = final_state_if_used
        return start_browser(sandbox, mode, instance, hosts)

    patch.setattr(play, "start_browser", start)


def fake_the_browser(patch):
    """`bimode-browser` runs its input as plain Python, and journals that as a round."""

    def start(sandbox, mode, instance, hosts):
        script = FAKE_CLIENT.format(python=sys.executable, journal=str(sandbox.journal.path))
        client = sandbox.add_read_only_file("bimode-browser", script.encode())
        client.chmod(0o700)
        sandbox.env["PATH"] = f"{client.parent}:{sandbox.env['PATH']}"
        sandbox.final_state = lambda secrets: NO_PAGES
        return {}

    patch.setattr(play, "start_browser", start)


class ThreadWorker:
    """It runs a real worker's jobs on a thread of this process."""

    def __init__(self, setup, keep_open=()):
        self._connection, theirs = Pipe()
        self._runner = JobRunner(theirs)
        threading.Thread(target=self._serve, args=(theirs,), daemon=True).start()
        self.send(setup)

    def _serve(self, connection):
        with connection, suppress(AttributeError):  # `dismiss` sends None, which is no job.
            self._runner.serve()

    def send(self, job):
        with suppress(OSError):
            self._connection.send(job)

    def receive(self):
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            return Exited("The worker's thread has ended.")

    def dismiss(self):
        self.send(None)


def play_on_threads(patch):
    patch.setattr(execution, "LocalWorker", ThreadWorker)


def skip_figures(patch):
    from bimode.harness.report import writing

    patch.setattr(writing, "draw_figures", lambda run, summary: {})


def skip_report():
    """For a new process, which is then also spared importing pandas and Matplotlib."""
    sys.modules["bimode.harness.report.writing"] = SimpleNamespace(publish=lambda *arguments: None)
