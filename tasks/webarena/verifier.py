"""Run one verifier in a process of its own, with a deadline and none of the user's environment."""

import subprocess
import sys
from pathlib import Path

from pydantic import StrictBool, TypeAdapter, ValidationError

from bimode.tasks.task import Check, SetupError

NAME = "verifier"
DEADLINE_S = 30.0
_LONGEST_DETAIL = 1000

# What the verifier itself prints goes to standard error, so that standard output holds only its result.
_RUN = """
import contextlib, json, runpy, sys
with contextlib.redirect_stdout(sys.stderr):
    passed, message = runpy.run_path(sys.argv[1])["verify"](sys.argv[2])
json.dump([passed, str(message)], sys.stdout, default=repr)
"""


def verify(path: Path, origin: str) -> Check:
    """Raises SetupError if the verifier gives no verdict, since that says nothing of the agent."""
    command = [sys.executable, "-P", "-X", "utf8", "-c", _RUN, str(path), origin]
    env = {"PYTHONPATH": ":".join(filter(None, sys.path)), "NO_PROXY": "*"}
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=DEADLINE_S, check=False
        )
        passed, message = TypeAdapter(tuple[StrictBool, str]).validate_json(done.stdout)
    except subprocess.TimeoutExpired:
        raise SetupError(f"The verifier {path.name} ran for over {DEADLINE_S:g} s.") from None
    except ValidationError:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:_LONGEST_DETAIL]
        cause = last_line if done.returncode else "it must return True or False, and a message"
        raise SetupError(f"The verifier {path.name} broke: {cause or 'it was killed'}") from None
    return Check(NAME, passed, message[:_LONGEST_DETAIL])
