"""When its coordinator dies, a worker loses its connection and is sent SIGTERM, in either order."""

import signal
import subprocess
import sys

TERMINATED_AT_EACH_LINE = """
import os, signal, socket, sys
from bimode.harness.scheduler import worker_process

def terminate_at(lines_left):
    def trace(frame, event, _):
        nonlocal lines_left
        lines_left -= event == "line"
        if lines_left == 0:
            sys.settrace(None)
            signal.raise_signal(signal.SIGTERM)
        return trace if frame.f_code.co_filename == worker_process.__file__ else None
    return trace

worker_process.Watchdog = lambda **_: None
for line in range(1, 40):
    if not (child := os.fork()):
        os.setsid()
        ours, coordinators = socket.socketpair()
        coordinators.close()
        sys.argv[1:] = [str(ours.detach()), "0"]
        sys.settrace(terminate_at(line))
        sys.exit(worker_process.main())
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_worker_ends_quietly_whenever_sigterm_comes():
    result = subprocess.run([sys.executable, "-c", TERMINATED_AT_EACH_LINE], capture_output=True, text=True)
    assert result.stderr == ""
    # SIGTERM ends it until its handler is set. From then on, it kills its own group.
    assert set(map(int, result.stdout.split())) == {-signal.SIGTERM, -signal.SIGKILL}
