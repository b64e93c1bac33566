"""A tiny study in a folder of its own, which tests play with `bimode run`.

Its tasks have no site, so by default it starts no browser (see fakes.py). `run_for_real` leaves nothing out.
"""

import http.server
import io
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import psutil
import pytest

from bimode.harness import cli
from bimode.harness.errors import warn_once
from bimode.harness.storage.folder import RunFolder
from tests.harness import fakes
from tests.runtime.processes import wait_until

PRICE = 0.25
"""What each episode of the paid agent costs."""

SUITE = '''
[defaults]
seeded = true
prompt = "Give the title of page {seed}."

[[tasks]]
name = "title"
serve = "site"
start_url = "/"
checks = [{ name = "title", answer = "Tiny" }]
solution = ["await page.goto(given['start_url']);", """
import urllib.request
if given["seed"] > 2: urllib.request.urlopen("MODEL/wait")
print(await page.title())"""]

[[tasks]]
name = "say"
start_url = "http://127.0.0.1/never-opened"
checks = [{ answer = "ok" }]
'''

# It buys one request, and while `hold` exists it stops halfway through seed 2.
AGENT = """
ask() { python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' "$BIMODE_BASE_URL/$1"; }
brief=$(cat)
seed=$(echo "$brief" | sed -n 's/.*title of page \\([0-9]*\\).*/\\1/p')
case $brief in *REPL*) arm=repl ;; *) arm=heredoc ;; esac
ask "buy/$seed/$arm"
echo '{"input_tokens": 250000, "output_tokens": 0}' >> "$BIMODE_USAGE_FILE"
if [ "$seed" = 2 ]; then ask wait; fi
echo ok
"""

PAID = """
suite = "suite/suite.toml"
tasks = ["say"]
seeds = "1-2"
agent = "command"
command = "sh agent.sh"
model = "scripted"
base_url = "MODEL"
options = { reports_usage = true }
prices.scripted = { input = 1, output = 1 }
out = "run"
"""
WORKER = f"""{fakes.IMPORT}
from bimode.harness.scheduler import worker_process
fakes.start_browser_on_demand(patch)
worker_process.main()
"""
QUICK = f"""{fakes.IMPORT}
from bimode.harness.scheduler import worker
worker.PROGRAM = ["-c", {WORKER!r}]
fakes.skip_report()
"""


class _Model(http.server.BaseHTTPRequestHandler):
    """It stands for a provider. An agent in a sandbox can tell a test of nothing in any other way."""

    def do_GET(self):
        _, what, *purchase = self.path.split("/")
        if what == "buy":
            self.server.bought.append(" ".join(purchase))
        while what == "wait" and self.server.hold.exists():
            time.sleep(0.05)
        with suppress(ConnectionError):
            self.send_response(204)
            self.end_headers()

    def log_message(self, *args):
        pass


class Study:
    def __init__(self, folder, temporary):
        self.folder, self.temporary = folder, temporary
        self.out, self.hold = folder / "run", folder / "hold"
        self.env = os.environ | {"TMPDIR": str(temporary)}
        self.started = []
        self.model = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Model)
        self.model.bought, self.model.hold = [], self.hold
        threading.Thread(target=self.model.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{self.model.server_port}"
        (folder / "suite/site").mkdir(parents=True)
        (folder / "suite/site/index.html").write_text("<title>Tiny</title>")
        (folder / "suite/suite.toml").write_text(SUITE.replace("MODEL", url))
        (folder / "agent.sh").write_text(AGENT)
        (folder / "paid.toml").write_text(PAID.replace("MODEL", url))
        (folder / "scripted.toml").write_text(
            f'suite = "suite/suite.toml"\ntasks = "title"\nagent = "reference"\nallow_host = "{url}"'
        )

    def start(self, *words, prelude="", real=False):
        """Start the run in a new process.

        `prelude` is Python that runs there first, to bring about a fault.
        """
        program = f"{'' if real else QUICK}\n{prelude}\nfrom bimode.harness.cli import main\nmain()"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program, "run", *map(str, words)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *words, status=0):
        """Play the run in this process, with workers on threads. Returns all that it printed."""
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(printed):
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", ["bimode", "run", *map(str, words)])
            patch.setattr(tempfile, "tempdir", str(self.temporary))
            for name, value in self.env.items():
                patch.setenv(name, value)
            fakes.start_browser_on_demand(patch)
            fakes.play_on_threads(patch)
            fakes.skip_figures(patch)
            warn_once.cache_clear()
            with pytest.raises(SystemExit) as exited:
                cli.main()
        said = printed.buffer.getvalue().decode()
        assert exited.value.code == status and "Traceback" not in said, said
        return said

    def run_for_real(self, *words, status=0):
        return ended(self.start(*words, real=True), status)

    def episodes(self, out="run"):
        return {each.key: each for each in RunFolder(self.folder / out).episodes(_refuse)}

    def attempts(self, out="run"):
        return list(RunFolder(self.folder / out).superseded(_refuse))

    def partials(self):
        folder = RunFolder(self.out)
        return list(filter(None, map(folder.partial, folder.manifest().plan))) if folder.exists() else []

    def bought(self):
        return list(self.model.bought)

    def start_and_hold(self, *words, **how):
        """Returns once seed 1 is finished, and an episode of seed 2 has been paid for and is not."""
        self.hold.touch()
        process = self.start("paid.toml", *words, **how)
        wait_until(lambda: process.poll() is not None or any(p.seed == 2 for p in self.partials()), 180)
        assert process.poll() is None, process.communicate()[0]
        return process

    def leftovers(self):
        """The folders of this study's browsers, and the processes that name one."""
        found = list(self.temporary.glob("bimode-*"))
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if f"{self.temporary}/bimode-" in " ".join(process.cmdline()):
                    found.append(process)
        return found


def ended(process, status=0):
    said = process.communicate(timeout=200)[0]
    assert process.returncode == status, said
    assert "Traceback" not in said, said
    return said


def kill_with_workers(process):
    """As a power cut would, leave the run's workers no chance to clean up."""
    workers = psutil.Process(process.pid).children()
    process.kill()
    for worker in workers:
        with suppress(psutil.Error):
            worker.kill()


def _refuse(problem):
    raise AssertionError(problem)


@contextmanager
def new_study(folder):
    # A short path, since sockets are made in it.
    with tempfile.TemporaryDirectory(prefix="t", dir="/tmp", ignore_cleanup_errors=True) as temporary:
        study = Study(folder, Path(temporary).resolve())
        try:
            yield study
        finally:
            study.hold.unlink(missing_ok=True)
            for process in study.started:
                process.kill()
                process.wait()
            study.model.shutdown()
            study.model.server_close()
