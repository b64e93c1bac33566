"""Find the processes of one BIMODE_HOME, and no others."""

import time
from contextlib import suppress

import psutil

from bimode.runtime import lifecycle
from bimode.runtime.home import Home


def daemon_of(env):
    pid = lifecycle.running_pid(Home(env["BIMODE_HOME"]))
    if pid is None:
        raise psutil.NoSuchProcess(0)
    return psutil.Process(pid)


def chromiums(env, kind):
    """Its Chromium's processes of one `--type`; None is the main one."""
    for process in daemon_of(env).children(recursive=True):
        with suppress(psutil.Error):
            line = " ".join(process.cmdline())
            if f"--type={kind}" in line or (not kind and "--user-data-dir" in line and "--type=" not in line):
                yield process


def main_browser(env):
    return next(chromiums(env, None))


def started_by(env):
    """Every live process that has the home in its environment or its command line."""
    home, found = Home(env["BIMODE_HOME"]), []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get("BIMODE_HOME") == home.path or home.sockets in " ".join(
                process.cmdline()
            )
            if ours and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
